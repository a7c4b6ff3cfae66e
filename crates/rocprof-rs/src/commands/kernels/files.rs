//! Reads the kernels of the files and folders that the user named, and says what it passed over.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use codeobj::{FileError, FileKernel, LARGEST_FILE};

use crate::terminal::messages;
use crate::terminal::table::counted;

/// A warning about many files names this many.
const NAMED_FILES: usize = 5;

pub struct KernelFile {
    pub path: String,
    pub kernels: Vec<FileKernel>,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a regular file")]
    NotAFile,
    #[error("it is larger than the limit of {} GiB", LARGEST_FILE >> 30)]
    TooLarge,
    #[error(transparent)]
    Malformed(#[from] FileError),
    #[error("it has no AMD GPU kernels; they may be in a library that it loads")]
    NoKernels,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{}: {cause}", file.display())]
    File { file: PathBuf, cause: Cause },
    #[error("{subject} no kernel for {arch}; {has} code for {targets}")]
    OtherArchitectures {
        subject: String,
        arch: String,
        has: &'static str,
        targets: String,
    },
    #[error("no file that could be read in {0} has AMD GPU kernels")]
    NoKernels(String),
}

/// The files that have kernels for `arch`, of which there is at least one.
///
/// A file that was named and cannot be read is an error. One in a folder is a warning.
pub fn read(paths: &[PathBuf], arch: Option<&str>) -> Result<Vec<KernelFile>, ReadError> {
    let mut search = Search {
        arch,
        ..Search::default()
    };
    for path in paths {
        let outcome = match path.is_dir() {
            true => search.add_folder(path),
            false => search.add_file(path),
        };
        match outcome {
            Ok(()) => {}
            // A shell's pattern may have matched it.
            Err(cause) if paths.len() > 1 && has_no_kernels(&cause) => {
                search.pass_over(path, &cause);
            }
            Err(cause) => {
                let file = path.clone();
                return Err(ReadError::File { file, cause });
            }
        }
    }
    search.warn();
    match arch {
        _ if !search.files.is_empty() => Ok(search.files),
        Some(arch) if !search.targets.is_empty() => Err(ReadError::OtherArchitectures {
            subject: match paths {
                [path] => format!("{}: it has", path.display()),
                _ => "the files have".to_owned(),
            },
            arch: arch.to_owned(),
            has: if paths.len() == 1 {
                "it has"
            } else {
                "they have"
            },
            targets: Vec::from_iter(search.targets).join(", "),
        }),
        _ => Err(ReadError::NoKernels(some_of(paths))),
    }
}

pub fn map(path: &Path) -> io::Result<memmap2::Mmap> {
    // SAFETY: the bytes are only read. A file that is rewritten meanwhile can at worst end this
    // process.
    unsafe { memmap2::MmapOptions::new().map_copy_read_only(&File::open(path)?) }
}

fn has_no_kernels(cause: &Cause) -> bool {
    matches!(
        cause,
        Cause::NoKernels | Cause::NotAFile | Cause::Malformed(FileError::UnknownFormat)
    )
}

fn some_of(paths: &[PathBuf]) -> String {
    let named = paths.iter().take(NAMED_FILES);
    let named = Vec::from_iter(named.map(|path| path.display().to_string())).join(", ");
    match paths.len().saturating_sub(NAMED_FILES) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

#[derive(Default)]
struct Search<'a> {
    arch: Option<&'a str>,
    files: Vec<KernelFile>,
    /// Those that were not asked for too.
    targets: BTreeSet<String>,
    /// Each by its device and inode, since a library has several names.
    visited: HashSet<(u64, u64)>,
    /// By the reason.
    passed_over: BTreeMap<String, Vec<PathBuf>>,
}

impl Search<'_> {
    fn is_new(&mut self, about: &fs::Metadata) -> bool {
        self.visited.insert((about.dev(), about.ino()))
    }

    fn add_folder(&mut self, folder: &Path) -> Result<(), Cause> {
        if !self.is_new(&folder.metadata()?) {
            return Ok(());
        }
        let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<io::Result<Vec<PathBuf>>>()?;
        // A file goes by its own name, and not by a link's.
        paths.sort_by_cached_key(|path| (path.is_symlink(), path.clone()));
        for path in paths {
            let outcome = match path.is_dir() {
                true => self.add_folder(&path),
                false => self.add_file(&path),
            };
            if let Some(cause) = outcome.err().filter(|cause| !has_no_kernels(cause)) {
                self.pass_over(&path, &cause);
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path) -> Result<(), Cause> {
        let about = path.metadata()?;
        if !about.is_file() {
            return Err(Cause::NotAFile);
        }
        if !self.is_new(&about) {
            return Ok(());
        }
        if about.len() > LARGEST_FILE {
            return Err(Cause::TooLarge);
        }
        let (kernels, targets) = codeobj::kernels_in(&map(path)?, self.arch)?;
        if !kernels.is_empty() {
            let path = path.display().to_string();
            self.files.push(KernelFile { path, kernels });
        } else if targets.is_empty() || self.arch.is_none() {
            return Err(Cause::NoKernels);
        }
        self.targets.extend(targets);
        Ok(())
    }

    fn pass_over(&mut self, path: &Path, cause: &Cause) {
        let paths = self.passed_over.entry(cause.to_string()).or_default();
        paths.push(path.to_owned());
    }

    fn warn(&self) {
        for (cause, paths) in &self.passed_over {
            let count = counted(paths.len() as u64, "file", "files");
            messages::warning(match &paths[..] {
                [path] => format!("{} is left out: {cause}", path.display()),
                _ => format!(
                    "{count} are left out ({}). Of each: {cause}",
                    some_of(paths)
                ),
            });
        }
    }
}

//! The files that code is mapped from. Each is opened once, however many processes map it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use nix::sys::memfd::{MFdFlags, memfd_create};
use rustc_hash::FxHashMap;

use crate::unwind::tables::UnwindTables;

pub(crate) const VDSO: &str = "[vdso]";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModuleId(usize);

/// A program or a shared library.
pub struct Module {
    path: PathBuf,
    inode: u64,
    first_mapped: SystemTime,
    /// Read when the module is first in a stack.
    tables: Option<UnwindTables>,
    /// Open from then until it is taken.
    file: Option<File>,
}

#[derive(Default)]
pub(crate) struct Modules {
    all: Vec<Module>,
    ids: FxHashMap<(PathBuf, u64), ModuleId>,
}

impl Modules {
    pub fn id_of(&mut self, path: PathBuf, inode: u64) -> ModuleId {
        *self
            .ids
            .entry((path, inode))
            .or_insert_with_key(|(path, _)| {
                self.all.push(Module {
                    path: path.clone(),
                    inode,
                    first_mapped: SystemTime::now(),
                    tables: None,
                    file: None,
                });
                ModuleId(self.all.len() - 1)
            })
    }

    pub fn get(&mut self, id: ModuleId) -> &mut Module {
        &mut self.all[id.0]
    }
}

impl Module {
    /// The path as the process that mapped the file sees it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Hands over the file that was opened for unwinding, so that symbols come from the same file
    /// even if it has been replaced since. Later calls return `None`.
    pub fn take_file(&mut self) -> Option<File> {
        self.file.take()
    }

    /// The tables are empty if the file cannot be read. `pid` is a process that maps the file.
    pub(crate) fn tables(&mut self, pid: u32) -> &UnwindTables {
        if self.tables.is_none() {
            let is_libc = self.name_starts_with("libc.") || self.name_starts_with("libpthread");
            self.file = self.open(pid);
            self.tables = self
                .file
                .as_ref()
                .and_then(|file| UnwindTables::read(file, is_libc));
        }
        self.tables.get_or_insert_default()
    }

    pub(crate) fn is_dynamic_loader(&self) -> bool {
        self.name_starts_with("ld-")
    }

    fn name_starts_with(&self, prefix: &str) -> bool {
        self.path
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
    }

    fn open(&self, pid: u32) -> Option<File> {
        if self.path == Path::new(VDSO) {
            return copy_own_vdso().ok();
        }
        // The process may be in a container, or have ended.
        let in_container =
            Path::new(&format!("/proc/{pid}/root")).join(self.path.strip_prefix("/").ok()?);
        // Overlay file systems renumber inodes, so a file that is older than the mapping counts
        // too.
        let is_mapped_file = |metadata: fs::Metadata| {
            let is_older = metadata
                .modified()
                .is_ok_and(|time| time < self.first_mapped);
            metadata.is_file() && (metadata.ino() == self.inode || is_older)
        };
        [&in_container, &self.path]
            .into_iter()
            .filter(|path| path.metadata().is_ok_and(is_mapped_file))
            .find_map(|path| File::open(path).ok())
    }
}

/// The vDSO has no file, but every process has the same one.
fn copy_own_vdso() -> io::Result<File> {
    let maps = fs::read_to_string("/proc/self/maps")?;
    let range = maps
        .lines()
        .find(|line| line.ends_with(VDSO))
        .and_then(|line| line.split(' ').next()?.split_once('-'));
    let [start, end] = <[&str; 2]>::from(range.unwrap_or_default())
        .map(|address| u64::from_str_radix(address, 16).unwrap_or(0));
    let mut image = vec![0; (end - start) as usize];
    File::open("/proc/self/mem")?.read_exact_at(&mut image, start)?;
    let mut file = File::from(memfd_create(c"vdso", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(&image)?;
    Ok(file)
}

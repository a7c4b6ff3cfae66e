//! `rocprof-rs kernels`: the registers, memory and occupancy of the kernels in a file. It needs no
//! GPU and no ROCm.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use codeobj::{FileKernel, LARGEST_FILE, NameStyle, abbreviate};
use recording::files::formulas;
use serde::Serialize;

use crate::options::subcommands::KernelsOptions;
use crate::terminal::failure::Failure;
use crate::terminal::listing::{self, Format};
use crate::terminal::{messages, table};

/// The names of its fields are the columns of the CSV, and the keys of the JSON.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct KernelRow {
    arch: String,
    name: String,
    symbol: String,
    vgprs: u32,
    agprs: u32,
    sgprs: u32,
    vgpr_spills: u32,
    sgpr_spills: u32,
    static_lds_bytes: u32,
    scratch_bytes: u32,
    max_workgroup_size: u32,
    wave_size: u32,
    occupancy: Option<u32>,
    max_occupancy: Option<u32>,
    limiter: Option<String>,
    next_step: Option<String>,
}

impl KernelRow {
    fn new(kernel: FileKernel) -> Self {
        let metadata = kernel.metadata;
        let occupancy = kernel.needs.occupancy();
        Self {
            name: NameStyle::Demangled.apply(kernel.symbol.as_bytes()),
            symbol: kernel.symbol.trim_end_matches(".kd").to_owned(),
            arch: kernel.target,
            vgprs: kernel.needs.vgprs,
            agprs: metadata.agprs,
            sgprs: metadata.sgprs,
            vgpr_spills: metadata.vgpr_spills,
            sgpr_spills: metadata.sgpr_spills,
            static_lds_bytes: kernel.needs.lds_bytes,
            scratch_bytes: kernel.scratch_bytes,
            max_workgroup_size: kernel.needs.workgroup[1],
            wave_size: metadata.wave_size,
            occupancy: occupancy.as_ref().map(|occupancy| occupancy.waves),
            max_occupancy: occupancy.as_ref().map(|occupancy| occupancy.most),
            limiter: occupancy.as_ref().map(|occupancy| occupancy.limiter()),
            next_step: occupancy.and_then(|occupancy| occupancy.next_step),
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a regular file")]
    NotAFile,
    #[error("it is larger than the limit of {} GiB", LARGEST_FILE >> 30)]
    TooLarge,
    #[error(transparent)]
    Malformed(#[from] codeobj::FileError),
    #[error("it has no kernel for {arch}; it has code for {}", targets.join(", "))]
    OtherArchitectures { arch: String, targets: Vec<String> },
    #[error("it has no AMD GPU kernels; they may be in a library that it loads")]
    NoKernels,
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", file.display())]
struct FileError {
    file: PathBuf,
    cause: ReadError,
}

fn read(path: &Path, arch: Option<&str>) -> Result<Vec<FileKernel>, ReadError> {
    let about = path.metadata()?;
    if !about.is_file() {
        return Err(ReadError::NotAFile);
    }
    if about.len() > LARGEST_FILE {
        return Err(ReadError::TooLarge);
    }
    let file = File::open(path)?;
    // SAFETY: the bytes are only read. A file that is rewritten meanwhile can at worst end this
    // process.
    let bytes = unsafe { memmap2::MmapOptions::new().map_copy_read_only(&file) }?;
    let (kernels, targets) = codeobj::kernels_in(&bytes, arch)?;
    match arch {
        _ if !kernels.is_empty() => Ok(kernels),
        Some(arch) if !targets.is_empty() => Err(ReadError::OtherArchitectures {
            arch: arch.to_owned(),
            targets: Vec::from_iter(targets),
        }),
        _ => Err(ReadError::NoKernels),
    }
}

pub fn run(options: &KernelsOptions) -> Result<(), Failure> {
    let kernels = read(&options.file, options.arch.as_deref()).map_err(|cause| {
        Failure::usage(FileError {
            file: options.file.clone(),
            cause,
        })
    })?;
    let mut rows: Vec<KernelRow> = kernels.into_iter().map(KernelRow::new).collect();
    // A template is compiled once in each source file that uses it.
    let mut seen = HashSet::new();
    rows.retain(|row| seen.insert(row.clone()));
    rows.sort_by(|one, other| one.arch.cmp(&other.arch));
    if options.format == Format::Csv && !options.raw_csv {
        guard_formulas(&mut rows);
    }
    let tables = || {
        let width = table::width_of(&console::Term::stdout());
        let by_arch = rows.chunk_by(|one, next| one.arch == next.arch);
        let titled = by_arch.map(|rows| format!("{}\n{}", rows[0].arch, render_table(rows, width)));
        Vec::from_iter(titled).join("\n")
    };
    Ok(listing::print(options.format, "kernels", &rows, tables)?)
}

/// Puts an apostrophe before each name that a spreadsheet would take for a formula.
fn guard_formulas(rows: &mut [KernelRow]) {
    let mut has_guards = false;
    for text in rows
        .iter_mut()
        .flat_map(|row| [&mut row.name, &mut row.symbol])
    {
        if formulas::needs_guard(text.as_bytes()) {
            text.insert(0, '\'');
            has_guards = true;
        }
    }
    if has_guards {
        messages::warning(formulas::NOTICE);
    }
}

fn render_table(kernels: &[KernelRow], width: usize) -> String {
    let header = [
        "VGPR",
        "AGPR",
        "SGPR",
        "Spills V/S",
        "LDS",
        "Scratch",
        "Waves",
        "Limit",
        "Kernel",
    ];
    let cells = |kernel: &KernelRow| {
        let limit = kernel.next_step.as_ref().or(kernel.limiter.as_ref());
        vec![
            kernel.vgprs.to_string(),
            kernel.agprs.to_string(),
            kernel.sgprs.to_string(),
            format!("{}/{}", kernel.vgpr_spills, kernel.sgpr_spills),
            kernel.static_lds_bytes.to_string(),
            kernel.scratch_bytes.to_string(),
            table::pair(kernel.occupancy, kernel.max_occupancy),
            table::or_dash(limit.filter(|limit| *limit != "none")),
        ]
    };
    let name = |index: usize, room| abbreviate(&kernels[index].name, room);
    table::with_names(&header, kernels.iter().map(cells).collect(), width, name)
}

//! `rocprof-rs kernels`: what the kernels in a file take of a GPU. It needs no GPU and no ROCm.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;

use codeobj::{FileKernel, LARGEST_FILE, NameStyle, abbreviate};
use export::formulas;
use serde::Serialize;

use crate::cli;
use crate::terminal::failure::Failure;
use crate::terminal::listing::{self, Format, or_dash};
use crate::terminal::messages;

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Entry {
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

impl Entry {
    fn new(kernel: FileKernel) -> Self {
        let (metadata, occupancy) = (kernel.metadata, kernel.needs.occupancy());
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
            occupancy: occupancy.as_ref().map(|it| it.waves),
            max_occupancy: occupancy.as_ref().map(|it| it.most),
            limiter: occupancy.as_ref().map(|it| it.limiter()),
            next_step: occupancy.and_then(|it| it.next_step),
        }
    }
}

fn read(flags: &cli::Kernels) -> Result<Vec<FileKernel>, String> {
    let about = flags.file.metadata().map_err(|error| error.to_string())?;
    if !about.is_file() {
        return Err("it is not a regular file".to_owned());
    }
    if about.len() > LARGEST_FILE {
        return Err(format!(
            "it is larger than the limit of {} GiB",
            LARGEST_FILE >> 30
        ));
    }
    // SAFETY: the bytes are only read. A file that is rewritten meanwhile can at worst end this process.
    let bytes = File::open(&flags.file)
        .and_then(|file| unsafe { memmap2::MmapOptions::new().map_copy_read_only(&file) })
        .map_err(|error| error.to_string())?;
    let arch = flags.arch.as_ref().map(|arch| arch.to_ascii_lowercase());
    match (
        codeobj::kernels_in(&bytes, arch.as_deref()).map_err(|error| error.to_string())?,
        arch,
    ) {
        ((kernels, _), _) if !kernels.is_empty() => Ok(kernels),
        ((_, targets), Some(arch)) if !targets.is_empty() => Err(format!(
            "it has no kernel for {arch}; it has code for {}",
            Vec::from_iter(targets).join(", ")
        )),
        _ => Err("it has no AMD GPU kernels; they may be in a library that it loads".to_owned()),
    }
}

pub fn run(flags: &cli::Kernels) -> Result<(), Failure> {
    let kernels = read(flags)
        .map_err(|cause| Failure::usage(format!("{}: {cause}", flags.file.display())))?;
    // A template is compiled once in each source file that uses it.
    let mut seen = HashSet::new();
    let mut entries: Vec<Entry> = kernels
        .into_iter()
        .map(Entry::new)
        .filter(|entry| seen.insert(entry.clone()))
        .collect();
    entries.sort_by(|one, other| one.arch.cmp(&other.arch));
    if flags.format == Format::Csv && !flags.raw.raw_csv {
        let texts = entries
            .iter_mut()
            .flat_map(|entry| [&mut entry.name, &mut entry.symbol]);
        let formulas = texts.filter(|text| formulas::needs_guard(text.as_bytes()));
        if formulas.map(|text| text.insert(0, '\'')).count() > 0 {
            messages::warning(formulas::NOTICE);
        }
    }
    Ok(listing::print(flags.format, "kernels", &entries, || {
        let mut by_arch: BTreeMap<&str, Vec<&Entry>> = BTreeMap::new();
        entries
            .iter()
            .for_each(|entry| by_arch.entry(&entry.arch).or_default().push(entry));
        by_arch
            .into_iter()
            .map(|(arch, entries)| format!("{arch}\n{}", table(&entries)))
            .collect::<Vec<_>>()
            .join("\n")
    })?)
}

fn table(entries: &[&Entry]) -> String {
    let row = |entry: &&Entry| {
        let figures = [
            entry.vgprs.to_string(),
            entry.agprs.to_string(),
            entry.sgprs.to_string(),
            format!("{}/{}", entry.vgpr_spills, entry.sgpr_spills),
            entry.static_lds_bytes.to_string(),
            entry.scratch_bytes.to_string(),
        ];
        let waves = or_dash(
            entry
                .occupancy
                .zip(entry.max_occupancy)
                .map(|(waves, most)| format!("{waves}/{most}")),
        );
        let limit = or_dash(
            entry
                .next_step
                .as_ref()
                .or(entry.limiter.as_ref())
                .filter(|limit| *limit != "none"),
        );
        figures.into_iter().chain([waves, limit]).collect()
    };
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
    listing::with_names(
        &header,
        entries.iter().map(row).collect(),
        &console::Term::stdout(),
        |index, width| abbreviate(&entries[index].name, width),
    )
}

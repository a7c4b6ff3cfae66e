//! A row for each kernel, with its names, and the orders that rows can have.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use codeobj::{FileKernel, NameStyle};
use names::Family;
use serde::Serialize;

use super::files::KernelFile;
use crate::options::subcommands::KernelOrder;

/// The names of its fields are the columns of the CSV, and the keys of the JSON.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
pub struct KernelRow<'a> {
    pub arch: &'a str,
    pub name: Cow<'a, str>,
    pub symbol: Cow<'a, str>,
    pub vgprs: u32,
    pub agprs: u32,
    pub sgprs: u32,
    pub vgpr_spills: u32,
    pub sgpr_spills: u32,
    pub static_lds_bytes: u32,
    pub scratch_bytes: u32,
    pub max_workgroup_size: u32,
    pub wave_size: u32,
    pub occupancy: Option<u32>,
    pub max_occupancy: Option<u32>,
    pub limiter: Option<String>,
    pub next_step: Option<String>,
    pub short_name: Cow<'a, str>,
    pub family: Option<Family>,
    pub file: Cow<'a, str>,
}

pub struct Names {
    pub full: String,
    pub short: String,
    family: Family,
}

/// The names of each symbol. A library has most symbols once for each architecture.
pub fn names_of(files: &[KernelFile]) -> HashMap<&str, Names> {
    let kernels = files.iter().flat_map(|file| &file.kernels);
    let symbols: HashSet<&str> = kernels.map(|kernel| &*kernel.symbol).collect();
    let demangle = |symbol: &&str| NameStyle::Demangled.apply(symbol.as_bytes());
    let full = Vec::from_iter(symbols.iter().map(demangle));
    let short = names::short_names(&Vec::from_iter(full.iter().map(String::as_str)));
    let names = full.into_iter().zip(short).map(|(full, short)| Names {
        family: Family::of(&full),
        full,
        short,
    });
    symbols.into_iter().zip(names).collect()
}

/// The rows of the kernels that are among `names`, in the order of the files.
pub fn of_files<'a>(
    files: &'a [KernelFile],
    names: &'a HashMap<&str, Names>,
) -> Vec<KernelRow<'a>> {
    let mut rows = Vec::new();
    for file in files {
        let row = |kernel: &'a FileKernel| {
            Some(KernelRow::new(
                kernel,
                names.get(&*kernel.symbol)?,
                &file.path,
            ))
        };
        // A template is compiled once in each source file that uses it.
        let mut seen = HashSet::new();
        let of_file = file.kernels.iter().filter_map(row);
        rows.extend(of_file.filter(|row| seen.insert(row.clone())));
    }
    rows
}

impl<'a> KernelRow<'a> {
    fn new(kernel: &'a FileKernel, names: &'a Names, file: &'a str) -> Self {
        let metadata = kernel.metadata;
        let occupancy = kernel.needs.occupancy();
        Self {
            arch: &kernel.target,
            name: names.full.as_str().into(),
            symbol: kernel.symbol.trim_end_matches(".kd").into(),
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
            short_name: names.short.as_str().into(),
            family: Some(names.family),
            file: file.into(),
        }
    }

    /// Two source files may each have a kernel of one symbol.
    pub fn is_of(&self, kernel: &FileKernel) -> bool {
        let needs = kernel.needs;
        (self.arch, &*self.symbol) == (&kernel.target, kernel.symbol.trim_end_matches(".kd"))
            && [self.vgprs, self.sgprs, self.static_lds_bytes]
                == [needs.vgprs, kernel.metadata.sgprs, needs.lds_bytes]
    }

    pub fn spills(&self) -> bool {
        self.vgpr_spills > 0 || self.sgpr_spills > 0
    }

    /// In thousandths of the waves that the architecture holds. What is not known is the highest.
    pub fn occupancy_share(&self) -> u32 {
        let known = self.occupancy.zip(self.max_occupancy);
        let share = known.and_then(|(waves, most)| (1000 * waves).checked_div(most));
        share.unwrap_or(u32::MAX)
    }
}

/// Rows that are equal in that respect keep their order.
pub fn sort(rows: &mut [&KernelRow], order: KernelOrder) {
    match order {
        KernelOrder::Name => rows.sort_by(|one, other| one.short_name.cmp(&other.short_name)),
        KernelOrder::Vgprs => rows.sort_by_key(|row| Reverse(row.vgprs)),
        KernelOrder::Agprs => rows.sort_by_key(|row| Reverse(row.agprs)),
        KernelOrder::Sgprs => rows.sort_by_key(|row| Reverse(row.sgprs)),
        KernelOrder::Spills => rows.sort_by_key(|row| Reverse((row.vgpr_spills, row.sgpr_spills))),
        KernelOrder::Lds => rows.sort_by_key(|row| Reverse(row.static_lds_bytes)),
        KernelOrder::Scratch => rows.sort_by_key(|row| Reverse(row.scratch_bytes)),
        KernelOrder::Occupancy => rows.sort_by_key(|row| row.occupancy_share()),
    }
}

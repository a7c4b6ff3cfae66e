//! What the names of output files say.

use std::path::{Path, PathBuf};

use export::Published;

#[rustfmt::skip]
pub const KINDS: [&str; 11] = [
    "kernel_trace", "counter_collection", "counters", "kernels", "kernel_stats", "domain_stats", "agent_info", "memory_copy_trace",
    "hip_api_trace", "hsa_api_trace", "marker_api_trace",
];

/// The file of another kind from the same process or run.
pub fn sibling(file: &Path, kind: &str) -> Option<PathBuf> {
    let stem = file.file_stem()?.to_str()?;
    let start = KINDS.iter().find_map(|own| stem.strip_suffix(own))?;
    Some(file.with_file_name(format!("{start}{kind}.csv")))
        .filter(|path| path.is_file() && Published::age_of(path) == Published::age_of(file))
}

/// The pass that a file is from, if the passes were spelt out.
pub fn pass_of(file: &Path) -> Option<u32> {
    file.ancestors().find_map(|folder| {
        let name = folder.file_name()?.to_str()?;
        name.strip_prefix("pmc_")
            .or(name.strip_prefix("pass_"))?
            .parse()
            .ok()
    })
}

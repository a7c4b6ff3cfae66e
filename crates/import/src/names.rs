//! What the names of output files say.

use std::path::{Path, PathBuf};

use recording::files::Published;

/// The ends of the names of the CSV files that a report may be pointed at, without `.csv`.
const KINDS: [&str; 11] = [
    "kernel_trace",
    "counter_collection",
    "counters",
    "kernels",
    "kernel_stats",
    "domain_stats",
    "agent_info",
    "memory_copy_trace",
    "hip_api_trace",
    "hsa_api_trace",
    "marker_api_trace",
];

/// What comes before the kind in a file's name, which is the same for all files of one process.
pub fn without_kind(stem: &str) -> Option<&str> {
    KINDS.iter().find_map(|kind| stem.strip_suffix(kind))
}

/// The file of another kind from the same process or run.
pub fn sibling(file: &Path, kind: &str) -> Option<PathBuf> {
    let stem = file.file_stem()?.to_str()?;
    let start = without_kind(stem)?;
    Some(file.with_file_name(format!("{start}{kind}.csv")))
        .filter(|path| path.is_file() && Published::age_of(path) == Published::age_of(file))
}

/// Empty for a file that is named without one.
pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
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

#[test]
fn a_pass_is_named_by_any_folder_above_the_file() {
    let files = [
        "out/pmc_2/node1/7_counter_collection.csv",
        "pass_10/a.csv",
        "pmc_perf/a.csv",
    ];
    assert_eq!(
        files.map(|file| pass_of(Path::new(file))),
        [Some(2), Some(10), None]
    );
}

//! What the names of output files say.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use recording::files::Published;

/// The ends of the names of the CSV files that a report may be pointed at, without `.csv`.
const KINDS: [&str; 13] = [
    "pc_sampling_host_trap",
    "pc_sampling_stochastic",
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
    let plain = unpacked(file);
    let start = without_kind(plain.file_stem()?.to_str()?)?;
    // Where files are there both plain and compressed, the sibling is of the same sort.
    let ends = if plain == file {
        ["", ".gz"]
    } else {
        [".gz", ""]
    };
    ends.map(|end| file.with_file_name(format!("{start}{kind}.csv{end}")))
        .into_iter()
        .find(|path| path.is_file() && Published::age_of(path) == Published::age_of(file))
}

/// Empty for a file that is named without one.
pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}

/// The pass that a file is from, if the passes were spelt out.
pub fn pass_of(file: &Path) -> Option<u32> {
    file.ancestors().find_map(pass_named)
}

/// The pass that a folder's own name stands for.
pub fn pass_named(folder: &Path) -> Option<u32> {
    let name = folder.file_name()?.to_str()?;
    name.strip_prefix("pmc_")
        .or(name.strip_prefix("pass_"))?
        .parse()
        .ok()
}

/// A path without the folders of passes, which is the same for all passes of a run.
pub fn without_passes(path: &Path) -> PathBuf {
    let is_kept = |part: &&OsStr| pass_named(part.as_ref()).is_none();
    path.iter().filter(is_kept).collect()
}

/// The files of each pass, in the order of the passes.
pub fn by_pass(files: &[PathBuf], pass: impl Fn(&Path) -> Option<u32>) -> Vec<Vec<&Path>> {
    let mut all: BTreeMap<Option<u32>, Vec<&Path>> = BTreeMap::new();
    for file in files {
        all.entry(pass(file)).or_default().push(file);
    }
    all.into_values().collect()
}

/// A file's name before it was compressed.
pub fn unpacked(file: &Path) -> PathBuf {
    match file.extension().is_some_and(|end| end == "gz") {
        true => file.with_extension(""),
        false => file.to_owned(),
    }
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

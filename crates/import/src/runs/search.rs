//! Finding the files that can be read, and which of them are of one process.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::formats::Format;
use crate::names::{folder_of, pass_named, without_passes};
use crate::{csv, reruns};

/// Folders deeper than this under a path are not searched.
const DEEPEST: usize = 6;

/// What was written under one name, by one process or one merge. Or a workload's folder.
pub struct Source {
    /// The common start of its files, or the folder of a workload.
    pub name: PathBuf,
    pub is_workload: bool,
    /// With the best format first.
    pub files: Vec<(Format, PathBuf)>,
}

impl Source {
    pub fn best(&self) -> (Format, &Path) {
        (self.files[0].0, &self.files[0].1)
    }
}

/// A folder's files and its folders, but for hidden ones and those of shards.
fn entries(folder: &Path) -> [Vec<PathBuf>; 2] {
    let mut found = [Vec::new(), Vec::new()];
    let entries = fs::read_dir(Path::new(".").join(folder))
        .into_iter()
        .flatten();
    for entry in entries.flatten() {
        let name = entry.file_name();
        let (bytes, path) = (name.as_encoded_bytes(), folder.join(&name));
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if !bytes.starts_with(b".") && !bytes.ends_with(b".shards") && (is_folder || path.is_file())
        {
            found[usize::from(is_folder)].push(path);
        }
    }
    found
}

fn search(folder: &Path, depth: usize, files: &mut Vec<PathBuf>, workloads: &mut Vec<Source>) {
    let counters = csv::workload_files(folder);
    let [mut own, mut folders] = entries(folder);
    if !counters.is_empty() {
        // The rest of the folder has the same dispatches again, and `out` is where its passes ran.
        own.clear();
        folders.retain(|inner| !inner.ends_with("out"));
        workloads.push(Source {
            name: folder.to_owned(),
            is_workload: true,
            files: counters
                .into_iter()
                .map(|file| (Format::Dispatches, file))
                .collect(),
        });
    }
    files.extend(own);
    for inner in folders.iter().filter(|_| depth < DEEPEST) {
        search(inner, depth + 1, files, workloads);
    }
}

/// The sources under a folder, and a note on the files that a later run of their name has outdated.
pub fn under(folder: &Path) -> (Vec<Source>, Option<String>) {
    let (mut files, mut workloads) = (Vec::new(), Vec::new());
    search(folder, 0, &mut files, &mut workloads);
    let (mut all, older) = sources(files, |_| true);
    all.extend(workloads);
    all.sort_by(|a, b| a.name.cmp(&b.name));
    (all, older)
}

/// Like [`under`], for the files that begin with a name, also in the folders of its passes.
pub fn named(name: &Path) -> (Vec<Source>, Option<String>) {
    let Some(start) = name.file_name() else {
        return Default::default();
    };
    let [mut files, folders] = entries(folder_of(name));
    let of_passes = folders.iter().filter(|folder| pass_named(folder).is_some());
    files.extend(
        of_passes
            .flat_map(|folder| entries(folder).into_iter().next())
            .flatten(),
    );
    files.retain(|file| {
        let own = file.file_name().unwrap_or_default();
        own.as_encoded_bytes().starts_with(start.as_encoded_bytes())
    });
    sources(files, |found| without_passes(found) == without_passes(name))
}

fn sources(
    mut files: Vec<PathBuf>,
    is_wanted: impl Fn(&Path) -> bool,
) -> (Vec<Source>, Option<String>) {
    files.sort();
    // Beside a run's own files, one under another name is a copy that someone has made.
    let named = files.iter().filter(|file| Format::of_name(file).is_some());
    let with_own_files = BTreeSet::from_iter(named.map(|file| folder_of(file).to_owned()));
    let is_copy = |file: &Path, format| {
        format == Format::Dispatches
            && Format::of_name(file).is_none()
            && with_own_files.contains(folder_of(file))
            && !csv::is_of_older_tool(file)
    };
    let mut described = BTreeMap::new();
    files.retain(|file| {
        let found =
            Format::of_found(file).map(|(format, start)| (format, folder_of(file).join(start)));
        let found = found.filter(|(format, name)| is_wanted(name) && !is_copy(file, *format));
        found.is_some_and(|found| described.insert(file.clone(), found).is_none())
    });
    let older = reruns::take_older(&mut files);
    let mut by_name: BTreeMap<&PathBuf, Vec<(Format, PathBuf)>> = BTreeMap::new();
    let mut all = Vec::new();
    for file in files {
        let (format, name) = &described[&file];
        let known = by_name.entry(name).or_default();
        // A file beside its own compressed copy may be from another run.
        let unpacked = file.with_extension("");
        match known.iter().any(|(_, known)| *known == unpacked) {
            true => all.push((file.clone(), vec![(*format, file)])),
            false => known.push((*format, file)),
        }
    }
    all.extend(
        by_name
            .into_iter()
            .map(|(name, files)| (name.clone(), files)),
    );
    let source = |(name, mut files): (PathBuf, Vec<(Format, PathBuf)>)| {
        files.sort();
        Source {
            name,
            is_workload: false,
            files,
        }
    };
    (all.into_iter().map(source).collect(), older)
}

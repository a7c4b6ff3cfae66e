//! What a path holds.

use std::fs;
use std::path::{Path, PathBuf};

use launch::{Launch, Output};

use crate::error::{ImportError, Result};
use crate::input::Input;
use crate::rocpd::RocpdShards;
use crate::{csv, reruns};

/// Folders deeper than this under a path are not searched.
const DEEPEST: usize = 6;
/// A run's files differ only in these ends of their names.
const DISPATCH_ENDS: [&str; 2] = ["kernel_trace.csv", "counter_collection.csv"];
const STATISTICS_END: &str = "kernel_stats.csv";

/// Shards are preferred, since they hold the most. A path may also be the common start of a run's
/// files.
///
/// `notes` is told of what is passed over.
pub fn find(path: &Path, notes: &mut Vec<String>) -> Result<Input> {
    if path.is_file() && !ends_with(path, ".shard") {
        return of_file(path, notes);
    }
    if path.exists() && !path.is_dir() && !path.is_file() {
        return Err(ImportError::NotAFile(path.to_owned()));
    }
    match current_launches(path, notes) {
        Some(launches) => Ok(Input::Launches(launches)),
        None => of_files_under(path, notes),
    }
}

fn ends_with(path: &Path, end: &str) -> bool {
    path.as_os_str()
        .as_encoded_bytes()
        .ends_with(end.as_bytes())
}

fn of_file(file: &Path, notes: &mut Vec<String>) -> Result<Input> {
    notes.extend(reruns::note_on(file));
    if RocpdShards::is_database(file) {
        return Ok(Input::Databases(vec![file.to_owned()]));
    }
    if ends_with(file, STATISTICS_END) || csv::is_renamed_statistics(file) {
        return Ok(Input::Statistics(vec![file.to_owned()]));
    }
    let files = csv::dispatch_files_of_run(file)?;
    if !files.iter().any(|found| found == file) {
        let [asked, read] = [file, &files[0]].map(Path::display);
        notes.push(format!(
            "{asked} has no dispatches, so this is the report of {read}"
        ));
    }
    Ok(Input::DispatchFiles(files))
}

/// `None` if there are no shards, or later runs have written files since.
fn current_launches(path: &Path, notes: &mut Vec<String>) -> Option<Vec<Launch>> {
    // A path that cannot be read gets its error from the search for files.
    let mut launches = Launch::find(&[path.to_owned()]).ok()?;
    launches.retain(|launch| launch.shards().is_ok_and(|shards| !shards.is_empty()));
    let names_shards = path.ancestors().any(|folder| ends_with(folder, ".shards"));
    if !launches
        .iter()
        .any(|launch| names_shards || !reruns::is_outdated(launch))
    {
        return None;
    }
    // Of several launches of one name, the caller takes the newest.
    let newest = launches.iter().max_by_key(|launch| launch.settings.started);
    notes.extend(newest.and_then(reruns::note_on_launch));
    Some(launches)
}

fn of_files_under(path: &Path, notes: &mut Vec<String>) -> Result<Input> {
    let workload = csv::workload_files(path);
    if !workload.is_empty() {
        return Ok(Input::DispatchFiles(workload));
    }
    let named = |end: &&str| Output(path.to_owned()).with_suffix(&format!("_{end}"));
    let named = DISPATCH_ENDS.iter().chain(&["results.db"]).map(named);
    let mut found: Vec<PathBuf> = named.filter(|file| file.is_file()).collect();
    if found.is_empty() {
        fs::read_dir(path).map_err(|error| ImportError::unreadable(path, error))?;
        search(path, 0, &mut found);
        found.sort();
    }
    found.retain(|file| is_database(file) || has_dispatches(file) || has_statistics(file));
    let older = reruns::take_older(&mut found);
    notes.extend(older.clone());
    notes.extend(found.first().and_then(|file| reruns::note_on(file)));

    let all = |is_wanted: fn(&Path) -> bool| {
        let files = Vec::from_iter(found.iter().filter(|file| is_wanted(file)).cloned());
        (!files.is_empty()).then_some(files)
    };
    all(is_database)
        .map(Input::Databases)
        .or_else(|| all(has_dispatches).map(Input::DispatchFiles))
        .or_else(|| all(has_statistics).map(Input::Statistics))
        .ok_or_else(|| ImportError::NothingFound {
            path: path.to_owned(),
            older,
        })
}

fn is_database(file: &Path) -> bool {
    ends_with(file, ".db") && RocpdShards::is_database(file)
}

fn has_dispatches(file: &Path) -> bool {
    DISPATCH_ENDS.iter().any(|end| ends_with(file, end))
}

fn has_statistics(file: &Path) -> bool {
    ends_with(file, STATISTICS_END)
}

/// Adds the files under a folder, but for hidden ones.
fn search(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            true if depth < DEEPEST => search(&entry.path(), depth + 1, found),
            true => {}
            false => found.push(entry.path()),
        }
    }
}

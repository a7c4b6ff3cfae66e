//! What a path holds, and reading it.

mod columns;
mod files;
mod names;
mod numbers;
mod recording;
mod reruns;
mod sheet;
mod side_tables;
mod sieve;
mod statistics;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use export::Imported;
use launch::Launch;

use crate::Profile;

/// Folders deeper than this under a path are not searched.
const DEEPEST: usize = 6;
/// A run's files differ only in these ends of their names.
const CSV_ENDS: [&str; 2] = ["kernel_trace.csv", "counter_collection.csv"];
const STATISTICS_END: &str = "kernel_stats.csv";

pub enum Source {
    /// Perhaps of several runs, among which the caller chooses.
    Launches(Vec<Launch>),
    Databases(Vec<PathBuf>),
    Sheets(Vec<PathBuf>),
    Statistics(Vec<PathBuf>),
}

fn search(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
    {
        match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            true if depth < DEEPEST => search(&entry.path(), depth + 1, found),
            true => {}
            false => found.push(entry.path()),
        }
    }
}

fn ends_with(path: &Path, end: &str) -> bool {
    path.as_os_str()
        .as_encoded_bytes()
        .ends_with(end.as_bytes())
}

fn of_file(file: &Path, notes: &mut Vec<String>) -> Result<Source> {
    notes.extend(reruns::note_on(file));
    if Imported::is_database(file) {
        return Ok(Source::Databases(vec![file.to_owned()]));
    }
    if ends_with(file, STATISTICS_END) || statistics::is_renamed(file) {
        return Ok(Source::Statistics(vec![file.to_owned()]));
    }
    let sheets = files::run_of(file)?;
    if !sheets.iter().any(|sheet| sheet == file) {
        let [asked, read] = [file, &sheets[0]].map(Path::display);
        notes.push(format!(
            "{asked} has no dispatches, so this is the report of {read}"
        ));
    }
    Ok(Source::Sheets(sheets))
}

/// Shards are preferred, since they hold the most. A path may also be the common start of a run's files.
///
/// `notes` is told of what is passed over.
pub fn find(path: &Path, notes: &mut Vec<String>) -> Result<Source> {
    if path.is_file() && !ends_with(path, ".shard") {
        return of_file(path, notes);
    }
    ensure!(
        path.is_dir() || path.is_file() || !path.exists(),
        "{} is a pipe or a device, and the input is read more than once; save it to a file",
        path.display()
    );
    let mut launches = Launch::find(&[path.to_owned()]).unwrap_or_default();
    launches.retain(|launch| launch.shards().is_ok_and(|shards| !shards.is_empty()));
    let names_shards = path.ancestors().any(|folder| ends_with(folder, ".shards"));
    if launches
        .iter()
        .any(|launch| names_shards || !reruns::is_outdated(launch))
    {
        // Of several launches of one name, the caller takes the newest.
        let newest = launches.iter().max_by_key(|launch| launch.settings.started);
        notes.extend(newest.and_then(reruns::note_on_launch));
        return Ok(Source::Launches(launches));
    }
    let named = |end: &&str| launch::Output(path.to_owned()).with_suffix(&format!("_{end}"));
    let mut found: Vec<PathBuf> = CSV_ENDS
        .iter()
        .chain(&["results.db"])
        .map(named)
        .filter(|file| file.is_file())
        .collect();
    if found.is_empty() {
        fs::read_dir(path).with_context(|| format!("cannot read {}", path.display()))?;
        search(path, 0, &mut found);
        found.sort();
    }
    let is_sheet = |file: &PathBuf| CSV_ENDS.iter().any(|end| ends_with(file, end));
    let is_database = |file: &PathBuf| ends_with(file, ".db") && Imported::is_database(file);
    let is_statistics = |file: &PathBuf| ends_with(file, STATISTICS_END);
    found.retain(|file| is_sheet(file) || is_database(file) || is_statistics(file));
    let older = reruns::take_older(&mut found);
    notes.extend(
        older
            .iter()
            .chain(found.first().and_then(|it| reruns::note_on(it)).iter())
            .cloned(),
    );
    let all = |is_wanted: &dyn Fn(&PathBuf) -> bool| {
        Some(Vec::from_iter(
            found.iter().filter(|it| is_wanted(it)).cloned(),
        ))
        .filter(|all| !all.is_empty())
    };
    let source = all(&is_database)
        .map(Source::Databases)
        .or_else(|| all(&is_sheet).map(Source::Sheets))
        .or_else(|| all(&is_statistics).map(Source::Statistics));
    source.with_context(|| {
        format!(
            "there is no recording, kernel_trace.csv, counter_collection.csv or rocpd file under {}{}",
            path.display(),
            older.map(|older| format!("; {older}")).unwrap_or_default()
        )
    })
}

impl Source {
    pub fn read(&self) -> Result<Profile> {
        let mut profile = match self {
            Self::Launches(launches) => recording::read(launches)?,
            Self::Databases(files) => {
                let passes = files
                    .iter()
                    .map(|file| (&**file, names::pass_of(file).unwrap_or(0) as usize));
                recording::read(&[Imported::read(passes)?.launch()])?
            }
            Self::Sheets(files) => files::read(files)?,
            Self::Statistics(files) => statistics::read(files)?,
        };
        if let Self::Databases(files) | Self::Sheets(files) | Self::Statistics(files) = self {
            profile.notes.splice(..0, reruns::problems_of(files));
        }
        if profile
            .kernels
            .iter()
            .any(|kernel| kernel.counters.withholds_any())
        {
            profile.notes.push(export::WITHHELD_MEANS.to_owned());
        }
        profile.sort_lanes();
        Ok(profile)
    }
}

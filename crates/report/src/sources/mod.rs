//! What a path holds, and reading it.

mod columns;
mod files;
mod names;
mod recording;
mod sheet;
mod side_tables;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use export::{Imported, Launch};

use crate::Profile;

/// Folders deeper than this under a path are not searched.
const DEEPEST: usize = 6;
/// A run's files differ only in these ends of their names.
const CSV_ENDS: [&str; 2] = ["kernel_trace.csv", "counter_collection.csv"];

pub enum Source {
    /// Perhaps of several runs, among which the caller chooses.
    Launches(Vec<Launch>),
    Databases(Vec<PathBuf>),
    Sheets(Vec<PathBuf>),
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
    path.as_os_str().as_encoded_bytes().ends_with(end.as_bytes())
}

/// Shards are preferred, since they hold the most. A path may also be the common start of a run's files.
pub fn find(path: &Path) -> Result<Source> {
    if path.is_file() && !ends_with(path, ".shard") {
        return Ok(if Imported::is_database(path) {
            Source::Databases(vec![path.to_owned()])
        } else {
            Source::Sheets(files::run_of(path)?)
        });
    }
    let mut launches = Launch::find(&[path.to_owned()]).unwrap_or_default();
    launches.retain(|launch| launch.shards().is_ok_and(|shards| !shards.is_empty()));
    if !launches.is_empty() {
        return Ok(Source::Launches(launches));
    }
    let named = |end: &&str| export::Output(path.to_owned()).with_suffix(&format!("_{end}"));
    let mut found: Vec<PathBuf> =
        CSV_ENDS.iter().chain(&["results.db"]).map(named).filter(|file| file.is_file()).collect();
    if found.is_empty() {
        fs::read_dir(path).with_context(|| format!("cannot read {}", path.display()))?;
        search(path, 0, &mut found);
        found.sort();
    }
    let (sheets, mut others): (Vec<PathBuf>, Vec<PathBuf>) =
        found.into_iter().partition(|file| CSV_ENDS.iter().any(|end| ends_with(file, end)));
    others.retain(|file| ends_with(file, ".db") && Imported::is_database(file));
    ensure!(
        !sheets.is_empty() || !others.is_empty(),
        "there is no recording, kernel_trace.csv, counter_collection.csv or rocpd file under {}",
        path.display()
    );
    Ok(if others.is_empty() { Source::Sheets(sheets) } else { Source::Databases(others) })
}

impl Source {
    pub fn read(&self) -> Result<Profile> {
        let mut profile = match self {
            Self::Launches(launches) => recording::read(launches)?,
            Self::Databases(files) => {
                let passes =
                    files.iter().map(|file| (&**file, names::pass_of(file).unwrap_or(0) as usize));
                recording::read(&[Imported::read(passes)?.launch()])?
            }
            Self::Sheets(files) => files::read(files)?,
        };
        profile.sort_lanes();
        Ok(profile)
    }
}

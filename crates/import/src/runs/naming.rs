//! Names for the runs under a path, each of which leads to that run alone.

use std::path::{Path, PathBuf};

use super::formats::Format;
use super::grouping::Run;
use super::search::Source;
use crate::names::{folder_of, pass_named, without_passes};

/// What follows an `@` at the end of a folder's path.
#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    /// One of its runs, counting from 1.
    Run(usize),
    /// All of its files, as one run.
    All,
}

impl Choice {
    /// The folder, and what is chosen of it. A path that exists is only itself.
    pub fn split(path: &Path) -> (&Path, Option<Self>) {
        let split = || {
            let (folder, word) = path.to_str().filter(|_| !path.exists())?.rsplit_once('@')?;
            let choice = if word == "all" {
                Self::All
            } else {
                Self::Run(word.parse().ok()?)
            };
            Path::new(folder)
                .is_dir()
                .then_some((Path::new(folder), Some(choice)))
        };
        split().unwrap_or((path, None))
    }

    pub fn of(self, folder: &Path) -> String {
        let folder = folder.components().as_path().display();
        match self {
            Self::Run(number) => format!("{folder}@{number}"),
            Self::All => format!("{folder}@all"),
        }
    }
}

/// A run's own folder, or else its files' common start, or else its number under `root`.
pub fn names(root: &Path, runs: &[Run]) -> Vec<String> {
    let name = |(index, run): (usize, &Run)| {
        let others = runs
            .iter()
            .enumerate()
            .filter(move |(other, _)| *other != index);
        let others = Vec::from_iter(others.flat_map(|(_, run)| run.sources.iter().copied()));
        let found = own_folder(root, run, &others).or_else(|| common_start(run, &others));
        found.map_or(Choice::Run(index + 1).of(root), |path| {
            path.display().to_string()
        })
    };
    runs.iter().enumerate().map(name).collect()
}

/// The highest folder under `root` that has the whole run and nothing else.
fn own_folder(root: &Path, run: &Run, others: &[&Source]) -> Option<PathBuf> {
    let is_in = |source: &&Source, folder: &Path| source.best().1.starts_with(folder);
    let above = folder_of(run.sources[0].best().1).ancestors();
    let own = above.take_while(|folder| *folder != root).filter(|folder| {
        run.sources.iter().all(|source| is_in(source, folder))
            && !others.iter().any(|source| is_in(source, folder))
    });
    own.last().map(Path::to_owned)
}

fn common_start(run: &Run, others: &[&Source]) -> Option<PathBuf> {
    let first = run.sources[0];
    let folder = folder_of(&first.name);
    let name = match pass_named(folder) {
        Some(_) => folder_of(folder).join(first.name.file_name()?),
        None => first.name.clone(),
    };
    let has_name = |source: &&Source| without_passes(&source.name) == without_passes(&name);
    let (_, file) = first.best();
    let leads_to_run =
        !name.exists() && run.sources.iter().all(has_name) && !others.iter().any(has_name);
    match run.sources.len() {
        1 if !leads_to_run || Format::of_name(file).is_none() => {
            let is_whole = !first.is_workload || first.files.len() == 1;
            is_whole.then(|| file.to_owned())
        }
        _ => leads_to_run.then_some(name),
    }
}

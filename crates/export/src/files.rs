//! The names of output files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

const SHARDS: &str = ".shards";

/// What a file holds. Its name is the recording's and the suffix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    KernelTrace,
    CounterCollection,
    AgentInfo,
    Run,
}

impl Kind {
    pub const ALL: [Self; 4] =
        [Self::KernelTrace, Self::CounterCollection, Self::AgentInfo, Self::Run];

    pub fn suffix(self) -> &'static str {
        match self {
            Self::KernelTrace => "_kernel_trace.csv",
            Self::CounterCollection => "_counter_collection.csv",
            Self::AgentInfo => "_agent_info.csv",
            Self::Run => "_run.json",
        }
    }
}

/// Where a recording goes: `DIR/NAME`, the common start of all its paths.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Output(pub PathBuf);

impl Output {
    /// The name that a launch's folder was recorded under, unless it has been moved out of it.
    pub fn of_launch(launch: &Path) -> Option<Self> {
        let shards = launch
            .parent()
            .filter(|folder| folder.extension().is_some_and(|it| it == &SHARDS[1..]))?;
        Some(Self(shards.with_extension("")))
    }

    fn with_suffix(&self, suffix: &str) -> PathBuf {
        let mut path = self.0.clone().into_os_string();
        path.push(suffix);
        path.into()
    }

    /// The folder that holds a folder of shards for each launch under this name.
    pub fn shards(&self) -> PathBuf {
        self.with_suffix(SHARDS)
    }

    pub fn folder(&self) -> &Path {
        self.0.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
    }

    pub(crate) fn path(&self, kind: Kind) -> PathBuf {
        self.with_suffix(kind.suffix())
    }
}

/// An output name, in the pieces between which a process's rank goes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(pub Vec<OsString>);

impl Name {
    pub fn is_by_rank(&self) -> bool {
        self.0.len() > 1
    }

    pub fn with(&self, rank: impl ToString) -> Output {
        Output(self.0.join(rank.to_string().as_ref() as &std::ffi::OsStr).into())
    }

    /// What [`Self::recorded`] needs beyond the place of the shards, which may be moved.
    pub fn ranked_end(&self) -> Vec<String> {
        let mut pieces: Vec<String> =
            self.0.iter().map(|piece| piece.to_string_lossy().into_owned()).collect();
        pieces[0] = pieces[0].rsplit('/').next().unwrap_or_default().to_owned();
        if self.is_by_rank() { pieces } else { Vec::new() }
    }

    /// The name of a recording whose shards are under `output`.
    pub fn recorded(output: &Output, ranked_end: &[String]) -> Self {
        let end = PathBuf::from(ranked_end.join("0"));
        let stays_inside =
            end.components().all(|part| matches!(part, std::path::Component::Normal(_)));
        let start = output.0.ancestors().nth(end.components().count()).filter(|_| stays_inside);
        let Some((start, (first, rest))) = start.zip(ranked_end.split_first()) else {
            return Self(vec![output.0.clone().into()]);
        };
        Self(
            [start.join(first).into()].into_iter().chain(rest.iter().map(OsString::from)).collect(),
        )
    }
}

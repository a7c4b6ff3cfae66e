//! The name that a recording is written under, which also says where its launches' folders are.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::settings::SpeltOutPass;

const SHARDS: &str = ".shards";
/// What the name of `explain`'s second run has after that of the first.
const COUNTED: &str = "_counted";

/// Where a recording goes: `DIR/NAME`, the common start of all its paths.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Output(pub PathBuf);

impl Output {
    /// The name that a launch's folder was recorded under, unless it has been moved out of it.
    pub fn of_launch(launch: &Path) -> Option<Self> {
        let shards = launch
            .parent()
            .filter(|folder| folder.extension().is_some_and(|end| end == &SHARDS[1..]))?;
        Some(Self(shards.with_extension("")))
    }

    pub fn with_suffix(&self, suffix: &str) -> PathBuf {
        let mut path = self.0.clone().into_os_string();
        path.push(suffix);
        path.into()
    }

    /// The folder that holds a folder of shards for each launch under this name.
    pub fn shards(&self) -> PathBuf {
        self.with_suffix(SHARDS)
    }

    pub fn folder(&self) -> &Path {
        self.0
            .parent()
            .filter(|folder| *folder != Path::new(""))
            .unwrap_or(Path::new("."))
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
        Output(
            self.0
                .join(rank.to_string().as_ref() as &std::ffi::OsStr)
                .into(),
        )
    }

    /// The name of the run that counts the kernels which were traced under this name.
    pub fn of_counted_run(&self) -> Self {
        let mut pieces = self.0.clone();
        if let Some(last) = pieces.last_mut() {
            last.push(COUNTED);
        }
        Self(pieces)
    }

    /// The reverse of [`Self::of_counted_run`].
    pub fn of_traced_run(&self) -> Option<Self> {
        let mut pieces = self.0.clone();
        let last = pieces.last_mut()?;
        *last = OsString::from_vec(last.as_bytes().strip_suffix(COUNTED.as_bytes())?.to_vec());
        Some(Self(pieces))
    }

    /// The name of a spelt-out pass under this one.
    pub fn inside(&self, part: &SpeltOutPass) -> Self {
        self.with_components(|all| {
            all.insert(
                all.len().saturating_sub(part.depth),
                part.folder.clone().into_bytes(),
            )
        })
    }

    /// The name above a spelt-out pass, unless that has been moved out of its folder.
    pub fn above(&self, part: &SpeltOutPass) -> Option<Self> {
        let above = self.with_components(|all| {
            all.len()
                .checked_sub(part.depth.saturating_add(1))
                .map(|index| all.remove(index));
        });
        (above.inside(part) == *self).then_some(above)
    }

    fn with_components(&self, change: impl FnOnce(&mut Vec<Vec<u8>>)) -> Self {
        // No path has a zero byte, so one can stand for the rank.
        let path = self
            .0
            .iter()
            .map(|piece| piece.as_bytes())
            .collect::<Vec<_>>()
            .join(&0);
        let mut components = path
            .split(|byte| *byte == b'/')
            .map(<[u8]>::to_vec)
            .collect();
        change(&mut components);
        Self(
            components
                .join(&b'/')
                .split(|byte| *byte == 0)
                .map(|piece| OsString::from_vec(piece.to_vec()))
                .collect(),
        )
    }

    /// What [`Self::recorded`] needs beyond the place of the shards, which may be moved.
    pub fn ranked_end(&self) -> Vec<String> {
        let mut pieces: Vec<String> = self
            .0
            .iter()
            .map(|piece| piece.to_string_lossy().into_owned())
            .collect();
        pieces[0] = pieces[0].rsplit('/').next().unwrap_or_default().to_owned();
        if self.is_by_rank() {
            pieces
        } else {
            Vec::new()
        }
    }

    /// The name of a recording whose shards are under `output`.
    pub fn recorded(output: &Output, ranked_end: &[String]) -> Self {
        let end = PathBuf::from(ranked_end.join("0"));
        let stays_inside = end
            .components()
            .all(|part| matches!(part, std::path::Component::Normal(_)));
        let start = output
            .0
            .ancestors()
            .nth(end.components().count())
            .filter(|_| stays_inside);
        let Some((start, (first, rest))) = start.zip(ranked_end.split_first()) else {
            return Self(vec![output.0.clone().into()]);
        };
        Self(
            [start.join(first).into()]
                .into_iter()
                .chain(rest.iter().map(OsString::from))
                .collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(text: &str) -> Name {
        Name(text.split("%rank%").map(OsString::from).collect())
    }

    #[test]
    fn a_spelt_out_pass_has_a_folder_above_the_name_s_last_components() {
        let part = SpeltOutPass {
            folder: "pmc_2".into(),
            depth: 2,
            count: 3,
        };
        let inside = name("out/host/run_%rank%").inside(&part);
        assert_eq!(inside, name("out/pmc_2/host/run_%rank%"));
        assert_eq!(inside.above(&part), Some(name("out/host/run_%rank%")));
        assert_eq!(name("moved/host/run").above(&part), None);
    }

    #[test]
    fn a_name_by_rank_is_found_again_after_its_shards_have_moved() {
        let end = name("out/r%rank%/run").ranked_end();
        let moved = Output("copy/r3/run".into());
        assert_eq!(Name::recorded(&moved, &end), name("copy/r%rank%/run"));
    }

    #[test]
    fn a_recorded_name_cannot_lead_out_of_its_folder() {
        let end = ["../../etc/x".to_owned(), String::new()];
        assert_eq!(
            Name::recorded(&Output("out/run".into()), &end),
            name("out/run")
        );
    }
}

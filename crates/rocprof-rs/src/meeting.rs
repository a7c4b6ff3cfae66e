//! How the launchers of one launch find their common folder, with nothing but the file system.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use export::roster;
use shard::Rank;

use crate::job::Shared;

/// Without a unique id, a folder older than this is taken for an earlier launch's.
const LONGEST_START_UP: Duration = Duration::from_secs(600);

/// Joins this launch's folder in `parent`. The first launcher's `fill` makes its contents, and it appears whole.
///
/// A rank that has been in that folder before is running again, and goes on to the next one.
pub fn join(
    parent: &Path,
    prefix: &str,
    shared: &Shared,
    rank: Rank,
    fill: impl Fn(&Path) -> io::Result<()>,
) -> io::Result<PathBuf> {
    fs::create_dir_all(parent)?;
    let mut round = 0;
    loop {
        round += 1;
        let folder = parent.join(format!("{prefix}{}-{round}", shared.id));
        if !folder.exists() {
            create(&folder, &fill)?;
        }
        let age = || {
            fs::metadata(folder.join(STARTED))
                .and_then(|it| it.modified())
                .ok()?
                .elapsed()
                .ok()
        };
        if (shared.is_unique || age().is_none_or(|age| age < LONGEST_START_UP))
            && roster::claim(&folder, rank)?
        {
            return Ok(folder);
        }
    }
}

/// A file that holds the time at which the folder was made.
const STARTED: &str = "started";

/// When the first launcher came.
pub fn started(folder: &Path) -> Option<jiff::Timestamp> {
    fs::read_to_string(folder.join(STARTED)).ok()?.parse().ok()
}

fn create(folder: &Path, fill: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    let draft = folder.with_file_name(format!(
        ".new-{}-{}",
        roster::this_host(),
        std::process::id()
    ));
    let _ = fs::remove_dir_all(&draft);
    DirBuilder::new().mode(0o755).create(&draft)?;
    let filled = fs::write(draft.join(STARTED), jiff::Timestamp::now().to_string())
        .and_then(|()| fill(&draft));
    // A rename onto a folder that holds anything fails, so one launcher wins.
    match filled.and_then(|()| fs::rename(&draft, folder)) {
        Ok(()) => Ok(()),
        Err(error) => {
            let _ = fs::remove_dir_all(&draft);
            if folder.exists() { Ok(()) } else { Err(error) }
        }
    }
}

/// Whether every rank that is to be profiled has come, so that no other will.
pub fn is_full(folder: &Path, request: &shard::Request) -> bool {
    let joined = roster::joined(folder);
    let world = joined.first().and_then(|rank| rank.world_size);
    world.is_some_and(|world| {
        (0..world)
            .filter(|rank| request.wants(*rank))
            .take(joined.len() + 1)
            .count()
            <= joined.len()
    })
}

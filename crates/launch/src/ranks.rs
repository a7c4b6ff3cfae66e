//! Who has joined a launch that ranks share, and who is the last to leave.
//!
//! It is all folders, since `mkdir` and `rmdir` are decided by the server on NFS and Lustre, where
//! listings may be stale and locks may be off. No launcher waits for another here.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use shard::Rank;

/// Has a folder for each rank that ever joined.
const JOINED: &str = "joined";
/// Has a folder for each launcher that runs, so only the last launcher can remove it.
const RUNNING: &str = "running";

/// A launcher that has joined.
pub struct Presence {
    own: PathBuf,
}

/// Claims a rank's place in a launch. False if that rank has been in it before.
pub fn claim(launch: &Path, rank: Rank) -> io::Result<bool> {
    let _ = fs::create_dir(launch.join(JOINED));
    match fs::create_dir(launch.join(JOINED).join(format!(
        "{}-of-{}",
        rank.index,
        rank.world_size.unwrap_or(0)
    ))) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

pub fn joined(launch: &Path) -> Vec<Rank> {
    let rank = |entry: fs::DirEntry| {
        let name = entry.file_name();
        let (index, size) = name.to_str()?.split_once("-of-")?;
        Some(Rank {
            index: index.parse().ok()?,
            world_size: size.parse().ok().filter(|size| *size > 0),
        })
    };
    fs::read_dir(launch.join(JOINED))
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(rank)
        .collect()
}

pub fn is_occupied(launch: &Path) -> bool {
    launch.join(RUNNING).exists()
}

/// Whether a launcher on another host has not left. It may also have been killed.
pub fn runs_on(launch: &Path, host: &str) -> bool {
    launchers(launch).any(|(_, name, _)| name == host)
}

/// Each running launcher's folder, host and process.
fn launchers(launch: &Path) -> impl Iterator<Item = (PathBuf, String, u32)> + use<> {
    fs::read_dir(launch.join(RUNNING))
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| {
            let name = entry.file_name();
            let (host, pid) = name.to_str()?.rsplit_once('-')?;
            Some((entry.path(), host.to_owned(), pid.parse().ok()?))
        })
}

pub fn this_host() -> String {
    nix::unistd::gethostname()
        .unwrap_or_default()
        .to_string_lossy()
        .replace('/', "_")
}

/// Goes by the shard's name, which is `HOST-PID-TIME.shard`.
pub fn is_of_this_host(shard: &Path) -> bool {
    shard
        .file_name()
        .is_some_and(|name| name.to_string_lossy().rsplitn(3, '-').nth(2) == Some(&this_host()))
}

/// Whether a process of this host runs. A zombie does not, and has no program in `/proc`.
pub fn is_alive(pid: u32) -> bool {
    !fs::read_link(format!("/proc/{pid}/exe"))
        .is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

impl Presence {
    pub fn enter(launch: &Path) -> io::Result<Self> {
        let own = launch
            .join(RUNNING)
            .join(format!("{}-{}", this_host(), std::process::id()));
        let mut attempts = 0;
        // The last launcher so far may remove the folder between these two steps.
        loop {
            let _ = fs::create_dir(launch.join(RUNNING));
            match fs::create_dir(&own) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(Self { own }),
                Err(_) if attempts < 100 => attempts += 1,
                outcome => return outcome.map(|()| Self { own }),
            }
        }
    }

    /// Returns whether this launcher was the last.
    pub fn leave(self, launch: &Path) -> bool {
        let was_present = fs::remove_dir(&self.own).is_ok();
        let here = this_host();
        for (killed, ..) in
            launchers(launch).filter(|(_, host, pid)| *host == here && !is_alive(*pid))
        {
            let _ = fs::remove_dir(killed);
        }
        match fs::remove_dir(launch.join(RUNNING)) {
            // Someone took this launcher for dead, and merged without it.
            Err(error) if error.kind() == ErrorKind::NotFound => !was_present,
            outcome => outcome.is_ok(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_can_join_a_launch_only_once() {
        let launch = tempfile::tempdir().unwrap();
        let rank = Rank {
            index: 3,
            world_size: Some(8),
        };
        let claims = [(); 2].map(|()| claim(launch.path(), rank).unwrap());
        assert_eq!(claims, [true, false]);
        assert_eq!(joined(launch.path()), [rank]);
    }

    #[test]
    fn a_launcher_is_not_the_last_while_another_host_s_runs() {
        let launch = tempfile::tempdir().unwrap();
        let other = launch.path().join("running/another-host-17");
        fs::create_dir_all(&other).unwrap();
        assert!(runs_on(launch.path(), "another-host"));
        assert!(!Presence::enter(launch.path()).unwrap().leave(launch.path()));
        fs::remove_dir(other).unwrap();
        assert!(Presence::enter(launch.path()).unwrap().leave(launch.path()));
    }
}

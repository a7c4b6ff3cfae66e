//! How the launchers of a parallel job wait for each other after a run, and agree on what follows.
//!
//! Each says that it has ended by making a folder, and the last to do so speaks for all. Until then
//! a launcher keeps touching one file, so the others can tell a long run from a launcher that was
//! killed. The decision goes into that same file: NFS looks at a file afresh each time that it is
//! opened, but may go on saying for a minute that a new one does not exist.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, SystemTime};

use shard::Rank;

use crate::request::ChosenCalls;

/// Has a folder `RANK-ok` or `RANK-failed` for each rank that has ended.
const ENDED: &str = "ended";
/// The folder that only one launcher can make.
const SPEAKER: &str = "speaker";
/// Empty until the speaker has decided.
const DECISION: &str = "decision.json";

/// When no launcher has been at work for this long, those that have not ended never will.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const BEATS_IN_A_SILENCE: u32 = 10;
const FIRST_POLL: Duration = Duration::from_millis(10);

pub struct Meeting {
    folder: PathBuf,
    rank: Rank,
    longest_silence: Duration,
    /// The thread that touches the file ends when this is dropped.
    heartbeat: Option<Sender<()>>,
}

/// What became of the job's ranks.
#[derive(Debug, Default, PartialEq)]
pub struct Attendance {
    pub failed: Vec<u32>,
    /// They never began, or their launchers were killed. `None` if the job's size is not known.
    pub absent: Option<Vec<u32>>,
}

#[derive(Debug, PartialEq)]
pub enum Turn {
    /// This launcher is to [decide](Meeting::decide) for all.
    Speak(Attendance),
    /// The speaker has chosen these calls to count.
    Follow(ChosenCalls),
    /// This launcher is to go without a decision.
    Leave,
    /// The speaker has gone without deciding.
    Abandoned,
}

impl Meeting {
    /// Joins the meeting in a launch's folder, before the application starts.
    pub fn join(launch: &Path, rank: Rank) -> io::Result<Self> {
        Self::with_patience(launch, rank, LONGEST_SILENCE)
    }

    fn with_patience(launch: &Path, rank: Rank, longest_silence: Duration) -> io::Result<Self> {
        fs::create_dir_all(launch.join(ENDED))?;
        File::options()
            .create(true)
            .append(true)
            .open(launch.join(DECISION))?;
        let mut meeting = Self {
            folder: launch.to_owned(),
            rank,
            longest_silence,
            heartbeat: None,
        };
        meeting.start_heartbeat()?;
        Ok(meeting)
    }

    fn period(&self) -> Duration {
        self.longest_silence / BEATS_IN_A_SILENCE
    }

    fn start_heartbeat(&mut self) -> io::Result<()> {
        let (file, period) = (self.folder.join(DECISION), self.period());
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            loop {
                // The next beat makes up for one that fails.
                let _ = File::open(&file).and_then(|file| file.set_modified(SystemTime::now()));
                if receiver.recv_timeout(period) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
            }
        })?;
        self.heartbeat = Some(sender);
        Ok(())
    }

    /// Says that this rank has ended, and waits for the others until `is_interrupted`.
    ///
    /// A rank that has failed does not wait, since the scheduler may need its exit status to end
    /// the ranks that are waiting for it in a collective.
    pub fn end(
        &mut self,
        has_succeeded: bool,
        is_interrupted: impl Fn() -> bool,
    ) -> io::Result<Turn> {
        let outcome = if has_succeeded { "ok" } else { "failed" };
        let own = format!("{}-{outcome}", self.rank.index);
        fs::create_dir(self.folder.join(ENDED).join(own))?;
        let attendance = self.attendance()?;
        if attendance.absent.as_ref().is_some_and(Vec::is_empty) && self.becomes_speaker() {
            return Ok(Turn::Speak(attendance));
        }
        self.heartbeat = None;
        if !has_succeeded {
            return Ok(Turn::Leave);
        }
        self.wait(is_interrupted)
    }

    fn wait(&mut self, is_interrupted: impl Fn() -> bool) -> io::Result<Turn> {
        let mut last_beat = None;
        // Sleeps are added up, since a clock would go on while the whole job is suspended.
        let mut silence = Duration::ZERO;
        let mut pause = FIRST_POLL;
        while !is_interrupted() {
            let file = match File::open(self.folder.join(DECISION)) {
                // The folder of a launch that has recorded nothing is removed.
                Err(error) if error.kind() == io::ErrorKind::NotFound => break,
                opened => opened?,
            };
            if let Ok(calls) = serde_json::from_reader(io::BufReader::new(&file)) {
                return Ok(Turn::Follow(calls));
            }
            let beat = Some(file.metadata()?.modified()?);
            if std::mem::replace(&mut last_beat, beat) != beat {
                silence = Duration::ZERO;
            }
            if silence > 2 * self.longest_silence {
                return Ok(Turn::Abandoned);
            }
            if silence > self.longest_silence && self.becomes_speaker() {
                self.start_heartbeat()?;
                return self.attendance().map(Turn::Speak);
            }
            thread::sleep(pause);
            silence += pause;
            pause = (2 * pause).min(self.period() / 3);
        }
        Ok(Turn::Leave)
    }

    fn becomes_speaker(&self) -> bool {
        fs::create_dir(self.folder.join(SPEAKER)).is_ok()
    }

    fn attendance(&self) -> io::Result<Attendance> {
        let parse = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let (rank, outcome) = name.to_str()?.split_once('-')?;
            Some((rank.parse().ok()?, outcome == "ok"))
        };
        let entries = fs::read_dir(self.folder.join(ENDED))?.flatten();
        let ended: BTreeMap<u32, bool> = entries.filter_map(parse).collect();
        let failed = ended.iter().filter(|(_, has_succeeded)| !**has_succeeded);
        let absent = |world: u32| {
            (0..world)
                .filter(|rank| !ended.contains_key(rank))
                .collect()
        };
        Ok(Attendance {
            failed: failed.map(|(rank, _)| *rank).collect(),
            absent: self.rank.world_size.map(absent),
        })
    }

    /// Lets the launchers that wait go on. With no calls, they do not run the application again.
    pub fn decide(&self, calls: &ChosenCalls) -> io::Result<()> {
        let mut file = File::options()
            .write(true)
            .open(self.folder.join(DECISION))?;
        file.write_all(&serde_json::to_vec(calls)?)?;
        file.sync_all()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHORT: Duration = Duration::from_millis(30);

    fn join(launch: &Path, index: u32, longest_silence: Duration) -> Meeting {
        let rank = Rank {
            index,
            world_size: Some(3),
        };
        Meeting::with_patience(launch, rank, longest_silence).unwrap()
    }

    fn speak(failed: &[u32], absent: &[u32]) -> Turn {
        Turn::Speak(Attendance {
            failed: failed.to_vec(),
            absent: Some(absent.to_vec()),
        })
    }

    #[test]
    fn one_rank_speaks_and_the_others_get_its_choice() {
        let launch = tempfile::tempdir().unwrap();
        let calls = ChosenCalls::from([("gemm<\"a\">".to_owned(), vec![2, 3])]);
        let end = |index| {
            let mut meeting = join(launch.path(), index, LONGEST_SILENCE);
            let turn = meeting.end(true, || false).unwrap();
            if turn == speak(&[], &[]) {
                meeting.decide(&calls).unwrap();
            }
            turn
        };
        let turns = thread::scope(|scope| {
            let ranks = [0, 1, 2].map(|index| scope.spawn(move || end(index)));
            ranks.map(|rank| rank.join().unwrap())
        });
        let follows = |turn: &&Turn| **turn == Turn::Follow(calls.clone());
        assert_eq!(turns.iter().filter(follows).count(), 2, "{turns:?}");
    }

    #[test]
    fn ranks_that_fail_or_are_interrupted_do_not_wait_and_the_last_still_speaks() {
        let launch = tempfile::tempdir().unwrap();
        let end = |index, has_succeeded, is_interrupted| {
            let mut meeting = join(launch.path(), index, LONGEST_SILENCE);
            meeting.end(has_succeeded, || is_interrupted).unwrap()
        };
        assert_eq!(end(2, false, false), Turn::Leave);
        assert_eq!(end(1, true, true), Turn::Leave);
        assert_eq!(end(0, false, false), speak(&[0, 2], &[]));
    }

    #[test]
    fn after_a_silence_a_rank_speaks_without_the_absent_and_nobody_waits_for_a_dead_speaker() {
        let launch = tempfile::tempdir().unwrap();
        let end = |index| join(launch.path(), index, SHORT).end(true, || false);
        assert_eq!(end(1).unwrap(), speak(&[], &[0, 2]));
        assert_eq!(end(0).unwrap(), Turn::Abandoned);
    }
}

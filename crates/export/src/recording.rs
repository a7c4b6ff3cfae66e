//! A launch's folder: which shards it has, in what order they merge, and what they have in common.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use shard::{Library, NoticeKind, Process, ReadError, Settings, ShardReader, Status};

use crate::Problems;
use crate::agents::Agents;

/// A process that left a shard.
pub struct Member {
    pub path: PathBuf,
    pub bytes: u64,
    /// `None` if that record is damaged.
    pub process: Option<Process>,
    pub finished: bool,
}

impl Member {
    pub fn hostname(&self) -> &str {
        self.process.as_ref().map_or("", |process| &process.hostname)
    }

    /// Names the process in a message.
    pub fn describe(&self) -> String {
        match &self.process {
            Some(Process { rank: Some(rank), pid, hostname, .. }) => {
                format!("rank {} (process {pid} on {hostname})", rank.index)
            }
            Some(Process { pid, hostname, .. }) => format!("process {pid} on {hostname}"),
            None => self.path.display().to_string(),
        }
    }

    fn is_still_running(&self) -> bool {
        let here = nix::unistd::gethostname().is_ok_and(|name| name == self.hostname());
        let exists = |process: &Process| {
            Path::new("/proc").join(process.pid.to_string()).join("exe").exists()
        };
        !self.finished && here && self.process.as_ref().is_some_and(exists)
    }
}

pub struct Recording {
    pub folder: PathBuf,
    pub settings: Settings,
    /// By rank, host and starting time.
    pub members: Vec<Member>,
    pub libraries: BTreeSet<Library>,
    pub problems: Problems,
    pub(crate) agents: Agents,
    /// Whether some process had to trace without the counters that were asked for.
    pub(crate) lacks_counters: bool,
}

impl Recording {
    /// Looks at each shard in turn. One that cannot be read becomes a loss, not an error.
    pub fn open(folder: &Path) -> Result<Self> {
        let cannot_read = || format!("cannot read the recording in {}", folder.display());
        let mut recording = Self {
            folder: folder.to_owned(),
            settings: Settings::read(folder).with_context(cannot_read)?,
            members: Vec::new(),
            libraries: BTreeSet::new(),
            problems: Problems::default(),
            agents: Agents::default(),
            lacks_counters: false,
        };
        let entries = fs::read_dir(folder).with_context(cannot_read)?;
        let mut paths = entries
            .map(|entry| Ok(entry?.path()))
            .collect::<io::Result<Vec<_>>>()
            .with_context(cannot_read)?;
        paths.sort();
        for path in paths
            .into_iter()
            .filter(|path| path.extension().is_some_and(|it| it == shard::EXTENSION))
        {
            if let Err(error) = recording.add(&path) {
                recording
                    .problems
                    .losses
                    .insert(format!("{} is left out: {error}", path.display()));
            }
        }
        recording.members.sort_by_key(|member| {
            let process = member.process.as_ref();
            process.map(|it| (it.rank.map(|rank| rank.index), it.hostname.clone(), it.started))
        });
        Ok(recording)
    }

    pub fn bytes(&self) -> u64 {
        self.members.iter().map(|member| member.bytes).sum()
    }

    /// The backend that the processes used, or `mixed`.
    pub fn backend(&self) -> Option<String> {
        let mut used =
            self.members.iter().filter_map(|member| Some(member.process.as_ref()?.backend));
        let first = used.next()?;
        Some(if used.all(|backend| backend == first) {
            first.to_string()
        } else {
            "mixed".to_owned()
        })
    }

    fn add(&mut self, path: &Path) -> Result<(), ReadError> {
        let shard = ShardReader::open(path)?;
        let definitions = shard.definitions()?;
        let bytes = fs::metadata(path)?.len();
        let member = Member {
            path: path.to_owned(),
            bytes,
            process: definitions.process,
            finished: shard.status.finished,
        };
        self.note_losses(&member, shard.status);
        self.agents.add(member.hostname(), definitions.agents);
        self.libraries.extend(definitions.libraries);
        for notice in definitions.notices {
            self.lacks_counters |= notice.kind == NoticeKind::NoCounters;
            match notice.kind {
                NoticeKind::Detail => self.problems.details.insert(notice.text),
                NoticeKind::Warning => self.problems.warnings.insert(notice.text),
                NoticeKind::Loss | NoticeKind::NoCounters => {
                    self.problems.losses.insert(notice.text)
                }
            };
        }
        self.members.push(member);
        Ok(())
    }

    fn note_losses(&mut self, member: &Member, status: Status) {
        let (who, losses) = (member.describe(), &mut self.problems.losses);
        if status.lost_records > 0 {
            let cause = status.write_error.map_or("a record was too large".into(), |errno| {
                io::Error::from_raw_os_error(errno).to_string()
            });
            losses.insert(format!(
                "{who} could not write {} records to its shard: {cause}",
                status.lost_records
            ));
        }
        if status.missing_bytes > 0 {
            losses.insert(format!(
                "the last {} bytes of {} are missing",
                status.missing_bytes,
                member.path.display()
            ));
        }
        if member.is_still_running() {
            losses.insert(format!("{who} is still running and recording; what it does from now on is not in these files"));
        }
    }
}

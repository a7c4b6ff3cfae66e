//! A recording: its shards, the order in which they merge, and what they have in common.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use launch::{Control, Launch, Request, Settings, Unrecorded, ranks};
use shard::{
    Agent, Backend, Library, NoticeKind, Process, Rank, ReadError, ShardReader, Status, Stop,
};

use crate::Problems;
use crate::agents::Agents;
use crate::clocks::Clocks;

const MOST_PASSES: usize = 1 << 12;

/// A process that left a shard.
pub struct Member {
    pub path: PathBuf,
    pub bytes: u64,
    /// `None` if that record is damaged.
    pub process: Option<Process>,
    pub request: Arc<Request>,
    pub status: Status,
    pub is_running: bool,
    /// Nanoseconds to add to its times.
    pub clock_shift: i64,
}

impl Member {
    pub fn hostname(&self) -> &str {
        self.process
            .as_ref()
            .map_or("", |process| &process.hostname)
    }

    pub fn rank(&self) -> Option<Rank> {
        self.process.as_ref()?.rank
    }

    pub(crate) fn cannot_read(&self) -> String {
        format!("cannot read {}", self.path.display())
    }

    /// Names the process in a message.
    pub fn describe(&self) -> String {
        match &self.process {
            Some(Process {
                backend: None,
                pid,
                hostname,
                ..
            }) => {
                format!("the CPU sampler (process {pid} on {hostname})")
            }
            Some(Process {
                rank: Some(rank),
                pid,
                hostname,
                ..
            }) => {
                format!("rank {} (process {pid} on {hostname})", rank.index)
            }
            Some(Process { pid, hostname, .. }) => format!("process {pid} on {hostname}"),
            None => self.path.display().to_string(),
        }
    }
}

#[derive(Default)]
pub struct Recording {
    /// Those of its first launch.
    pub settings: Settings,
    /// By rank, host and starting time.
    pub members: Vec<Member>,
    /// The launchers that sampled their applications, in the same order.
    pub hosts: Vec<Member>,
    /// What any of them was asked for.
    pub counters: Vec<String>,
    pub libraries: BTreeSet<Library>,
    pub missing_ranks: Vec<u32>,
    pub problems: Problems,
    /// Whether it is the name above spelt-out passes, whose other files are in their own folders.
    pub joins_parts: bool,
    pub(crate) agents: Agents,
    /// Whether any process was asked for a kernel trace, or had to fall back to one.
    pub(crate) kernel_trace: bool,
    /// Whether any process said that it could not record something.
    pub(crate) has_stated_loss: bool,
    /// By their JSON, since thousands of shards have the same.
    requests: BTreeMap<String, Arc<Request>>,
}

impl Recording {
    /// Looks at each of the shards in turn. One that cannot be read becomes a loss, not an error.
    pub fn open(launches: &[Launch], shards: &[PathBuf], joins_parts: bool) -> Self {
        let settings = launches
            .first()
            .map(|launch| launch.settings.clone())
            .unwrap_or_default();
        let mut recording = Self {
            settings,
            joins_parts,
            ..Self::default()
        };
        recording.problems.warnings.extend(
            launches
                .iter()
                .filter_map(|launch| launch.unreadable_settings.clone()),
        );
        let unrecorded = launches
            .iter()
            .flat_map(|launch| Unrecorded::all(&launch.folder));
        recording
            .problems
            .losses
            .extend(unrecorded.map(|process| process.to_string()));
        for path in shards {
            if let Err(error) = recording.add(path) {
                recording
                    .problems
                    .losses
                    .insert(format!("{} is left out: {error}", path.display()));
            }
        }
        recording.members.sort_by_key(|member| {
            member.process.as_ref().map(|it| {
                (
                    it.rank.map(|rank| rank.index),
                    it.hostname.clone(),
                    it.started,
                )
            })
        });
        let mut clocks = Clocks::default();
        for member in &mut recording.members {
            member.clock_shift = member
                .process
                .as_ref()
                .map_or(0, |process| clocks.shift(process));
        }
        let is_launcher = |member: &mut Member| {
            member
                .process
                .as_ref()
                .is_some_and(|it| it.backend.is_none())
        };
        recording.hosts = recording.members.extract_if(.., is_launcher).collect();
        // Each spelt-out pass has sampled the same work.
        let first_pass = recording
            .hosts
            .iter()
            .map(|host| host.request.pass.index)
            .min();
        recording
            .hosts
            .retain(|host| Some(host.request.pass.index) == first_pass);
        recording.gather_requests(launches);
        recording.note_abrupt_ends();
        recording.note_killed_applications(launches);
        recording
    }

    /// Finds what was asked for in all, and which passes are missing.
    fn gather_requests(&mut self, launches: &[Launch]) {
        let mut requests: Vec<&Request> =
            self.requests.values().map(|request| &**request).collect();
        requests.sort_by_key(|request| request.pass.index);
        let mut seen = BTreeSet::new();
        self.counters = requests
            .iter()
            .flat_map(|request| &request.counters)
            .filter(|name| seen.insert(*name))
            .cloned()
            .collect();
        self.kernel_trace |= !self.members.is_empty()
            && requests.iter().any(|request| {
                request.kernel_trace || request.counters.is_empty() && request.records_dispatches()
            });

        let run = self.passes();
        let planned = requests.iter().flat_map(|request| {
            request.pass.index..=request.pass.index + request.pass.later.min(MOST_PASSES)
        });
        let missing: BTreeSet<usize> = planned.filter(|index| !run.contains(index)).collect();
        let parts: BTreeSet<&String> = launches
            .iter()
            .filter_map(|launch| Some(&launch.settings.part.as_ref()?.folder))
            .collect();
        let missing_parts = self
            .settings
            .part
            .as_ref()
            .filter(|_| self.joins_parts)
            .map_or(0, |part| part.count.saturating_sub(parts.len()));
        if let count @ 1.. = missing.len() + missing_parts {
            self.problems.losses.insert(format!("{count} of {} passes did not run or recorded nothing, so their counters have no values", count + run.len()));
        }
    }

    /// Those that left shards.
    pub fn passes(&self) -> BTreeSet<usize> {
        self.requests
            .values()
            .map(|request| request.pass.index)
            .collect()
    }

    /// Whether groups of counters took turns.
    pub fn is_multiplexed(&self) -> bool {
        self.requests.values().any(|request| request.turn.is_some())
    }

    /// The block that counts a counter on a GPU, unless it is derived.
    pub(crate) fn block(&self, agent: &Agent, counter: &str) -> Option<&str> {
        let targets = self
            .requests
            .values()
            .filter_map(|request| request.target(&agent.name, agent.type_index));
        let formula = self
            .formula(agent, counter)
            .filter(|formula| !formula.contains('('))?;
        targets
            .flat_map(|target| target.groups.iter().flatten())
            .find(|event| event.name == formula)
            .map(|event| event.block.as_str())
    }

    /// A counter's expression on a GPU, if it was asked for there. Where passes differ, the first one's counts.
    pub(crate) fn formula(&self, agent: &Agent, counter: &str) -> Option<&str> {
        let formulas = self.requests.values().filter_map(|request| {
            let target = request.target(&agent.name, agent.type_index)?;
            Some((request.pass.index, target.formulas.get(counter)?.as_str()))
        });
        formulas.min().map(|(_, formula)| formula)
    }

    /// The shards of these launches, in one group or else in one for each rank.
    pub fn groups(launches: &[Launch], by_rank: bool) -> Result<Vec<(u32, Vec<PathBuf>)>> {
        let shards = launches
            .iter()
            .map(Launch::shards)
            .collect::<Result<Vec<_>, _>>()?
            .concat();
        if !by_rank || shards.is_empty() {
            return Ok(vec![(0, shards)]);
        }
        let rank = |path: &Path| {
            Some(
                ShardReader::open(path)
                    .ok()?
                    .definitions()
                    .ok()?
                    .process?
                    .rank?
                    .index,
            )
        };
        let mut groups = BTreeMap::<u32, Vec<PathBuf>>::new();
        for path in shards {
            groups
                .entry(rank(&path).unwrap_or(0))
                .or_default()
                .push(path);
        }
        Ok(groups.into_iter().collect())
    }

    /// Removes the application's arguments, as if they had not been recorded.
    pub fn hide_arguments(&mut self) {
        self.settings.command = launch::without_arguments(&self.settings.command);
        for process in self
            .members
            .iter_mut()
            .flat_map(|member| &mut member.process)
        {
            process.command = launch::without_arguments(&process.command);
        }
        for host in &mut self.hosts {
            Arc::make_mut(&mut host.request).hides_arguments = true;
        }
    }

    pub fn bytes(&self) -> u64 {
        self.members
            .iter()
            .chain(&self.hosts)
            .map(|member| member.bytes)
            .sum()
    }

    /// The backend that the processes used, or `mixed`.
    pub fn backend(&self) -> Option<String> {
        let mut used = self
            .members
            .iter()
            .filter_map(|member| member.process.as_ref()?.backend);
        let first = used.next()?;
        Some(if used.all(|backend| backend == first) {
            first.to_string()
        } else {
            "mixed".to_owned()
        })
    }

    /// Why the SDK was the backend, if it was that of any process.
    pub fn reason_for_sdk(&self) -> Option<&'static str> {
        let on_sdk = |member: &&Member| {
            member
                .process
                .as_ref()
                .is_some_and(|process| process.backend == Some(Backend::Sdk))
        };
        let request = &self.members.iter().find(on_sdk)?.request;
        Some(
            request
                .reason_for_sdk()
                .unwrap_or("the application's ROCr is newer than rocprof-rs knows"),
        )
    }

    fn add(&mut self, path: &Path) -> Result<(), ReadError> {
        let shard = ShardReader::open(path)?;
        let definitions = shard.definitions()?;
        let is_running = |process: &Process| match process.hostname == ranks::this_host() {
            true => fs::read_link(format!("/proc/{}/exe", process.pid))
                .is_ok_and(|it| it == Path::new(&process.program)),
            false => ranks::runs_on(&path.with_file_name(""), &process.hostname),
        };
        let member = Member {
            path: path.to_owned(),
            bytes: fs::metadata(path)?.len(),
            is_running: !shard.status.finished
                && definitions.process.as_ref().is_some_and(is_running),
            process: definitions.process,
            request: self.request(definitions.request.unwrap_or_default()),
            status: shard.status,
            clock_shift: 0,
        };
        self.note_losses(&member);
        self.agents.add(member.hostname(), definitions.agents);
        self.libraries.extend(definitions.libraries);
        for notice in definitions.notices {
            self.kernel_trace |= notice.kind == NoticeKind::NoCounters;
            self.has_stated_loss |= notice.kind == NoticeKind::Loss;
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

    /// A shard's own request, or the launch's if that record is damaged.
    fn request(&mut self, json: String) -> Arc<Request> {
        let decode =
            |json: &String| Request::decode(json).unwrap_or_else(|| self.settings.request.clone());
        Arc::clone(
            self.requests
                .entry(json)
                .or_insert_with_key(|json| Arc::new(decode(json))),
        )
    }

    fn note_losses(&mut self, member: &Member) {
        let (who, status, losses) = (member.describe(), member.status, &mut self.problems.losses);
        if status.lost_records > 0 {
            let cause = status
                .stop
                .map_or("a record was too large".to_owned(), |stop| stop.to_string());
            losses.insert(format!(
                "{who} could not write {} records to its shard: {cause}",
                status.lost_records
            ));
        }
        if let Some(cause @ Stop::LateErrno(_)) = status.stop {
            losses.insert(format!(
                "records that {who} had written may be missing: {cause}"
            ));
        }
        if status.is_copied && !status.finished && !member.is_running {
            losses.insert(format!(
                "{who} ended abruptly, and its file system has no shared mappings, so about its last {} ms may be missing",
                shard::COPY_INTERVAL.as_millis()
            ));
        }
        if status.missing_bytes > 0 {
            losses.insert(format!(
                "the last {} bytes of {} are missing",
                status.missing_bytes,
                member.path.display()
            ));
        }
        // One that `control stop` has paused adds nothing until it is started again.
        let is_paused = || {
            status.is_paused != Some(false)
                && Control::is_paused_at(&member.path.with_file_name(""))
        };
        if member.is_running && !is_paused() {
            let state = if member.hostname() == ranks::this_host() {
                "is still running and recording"
            } else {
                "is still running, or was killed with its launcher"
            };
            losses.insert(format!(
                "{who} {state}; what it does from now on is not in these files"
            ));
        }
    }
}

//! `--cpu-sample`: the launcher samples the application's threads from outside, into a shard of its own.
//!
//! Three threads of ours form a line, so that nothing slow keeps the kernel's buffers from being emptied:
//! `reader` puts records in order, `tracker` follows threads and unwinds their stacks, and `symbols` names addresses.

mod account;
mod blocked;
mod events;
mod inbox;
mod journal;
mod modules;
mod perf;
mod reader;
mod records;
mod symbols;
mod tracker;
mod unwind;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use launch::{ControlWatcher, RecordingSwitch, Settings};
use shard::{Notice, NoticeKind, Record, ShardWriter};

pub use events::parse_event;
use inbox::Inbox;
use journal::Journal;
use perf::Perf;
pub use perf::paranoid_level;
use reader::Reader;
use tracker::Tracker;

/// Samples the next program that the thread which made it starts, and all that that starts in turn.
pub struct Sampler {
    shard: Arc<ShardWriter>,
    socket: String,
    /// Takes the application's process id.
    root: Option<mpsc::Sender<u32>>,
    has_begun: bool,
    stop: Arc<AtomicBool>,
    threads: Vec<JoinHandle<Vec<Notice>>>,
    definitions: shard::Lane,
}

impl Sampler {
    /// The signals that its threads must not take have to be blocked.
    pub fn new(launch: &Path, settings: &Settings) -> Result<Self> {
        let sampling = settings
            .request
            .cpu
            .as_ref()
            .context("no sampling was asked for")?;
        let (perf, inbox) = (
            Perf::open(sampling)?,
            Inbox::open().context("cannot open a socket")?,
        );
        let (shard, definitions) = ::launch::create_shard(launch, &settings.request, None)
            .with_context(|| format!("cannot write in {}", launch.display()))?;
        let ((root, root_out), (rounds, rounds_out), (work, work_out)) =
            (mpsc::channel(), mpsc::channel(), mpsc::channel());
        let mut sampler = Self {
            shard,
            socket: inbox.name.clone(),
            root: Some(root),
            has_begun: false,
            stop: Arc::default(),
            threads: Vec::new(),
            definitions,
        };

        let journal = Journal::new(
            sampler.shard.event_lane(),
            work,
            sampling,
            perf.sees_kernel,
            settings.request.hides_arguments,
        );
        let (follower, shard) = (
            ControlWatcher::new(settings, launch),
            Arc::clone(&sampler.shard),
        );
        let (switches, names, stop) = (
            RecordingSwitch::new(settings, &follower),
            sampler.shard.event_lane(),
            Arc::clone(&sampler.stop),
        );
        let reader = Reader::new(perf, inbox, sampling);
        sampler.spawn(move || {
            reader.run(&stop, &rounds);
            Vec::new()
        })?;
        sampler.spawn(move || {
            root_out
                .recv()
                .map(|root| Tracker::new(root, journal, switches).run(rounds_out, follower, &shard))
                .unwrap_or_default()
        })?;
        sampler.spawn(move || symbols::run(names, &work_out))?;
        Ok(sampler)
    }

    fn spawn(&mut self, work: impl FnOnce() -> Vec<Notice> + Send + 'static) -> Result<()> {
        let thread = thread::Builder::new()
            .name("cpu-sample".into())
            .stack_size(16 << 20)
            .spawn(work);
        self.threads.push(thread.context("cannot start a thread")?);
        Ok(())
    }

    /// The variable that the application needs, and its value.
    pub fn variable(&self) -> (&str, &str) {
        (launch::spawning::SAMPLER_VARIABLE, &self.socket)
    }

    pub fn follow(&mut self, application: u32) {
        self.has_begun |= self
            .root
            .take()
            .is_some_and(|root| root.send(application).is_ok());
    }
}

/// Ends the sampling, and waits until all is in the shard.
impl Drop for Sampler {
    fn drop(&mut self) {
        self.root = None;
        self.stop.store(true, Ordering::Release);
        self.threads
            .iter()
            .take(1)
            .for_each(|reader| reader.thread().unpark());
        for thread in self.threads.drain(..) {
            let bug = |_| {
                vec![Notice {
                    code: String::new(),
                    kind: NoticeKind::Loss,
                    text: "the CPU sampler has a bug, and samples are missing".to_owned(),
                }]
            };
            thread
                .join()
                .unwrap_or_else(bug)
                .into_iter()
                .for_each(|notice| self.definitions.append(&Record::Notice(notice)));
        }
        if self.has_begun {
            self.shard.finish()
        } else {
            self.shard.discard()
        }
    }
}

//! The backend's own thread. It records dispatches as they end, and lets counted ones run in turn.
//!
//! The application must not hang if this thread fails, so after a panic it opens every gate.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use crate::hsa::gate::grant_turns;
use crate::hsa::in_flight::InFlightQueue;
use crate::hsa::session::Session;
use crate::process::backoff::{LONGEST_SLEEP, PollBackoff};
use crate::process::panics::{contained, lock};
use crate::process::threads;
use crate::record::notice_code::NoticeCode;

pub struct Collector {
    session: &'static Session,
    handle: Mutex<Option<JoinHandle<()>>>,
    new_queues: Mutex<Vec<InFlightQueue>>,
    has_new_queues: AtomicBool,
}

impl Collector {
    pub fn new(session: &'static Session) -> Self {
        Self {
            session,
            handle: Mutex::new(None),
            new_queues: Mutex::default(),
            has_new_queues: AtomicBool::new(false),
        }
    }

    /// Starts the thread, unless it runs already.
    pub fn start(&'static self) -> io::Result<()> {
        let mut handle = lock(&self.handle);
        if handle.is_none() {
            let spawned = handle.insert(threads::spawn(|| self.run())?);
            self.session.collector.connect(spawned.thread());
        }
        Ok(())
    }

    pub fn add_queue(&self, queue: InFlightQueue) {
        lock(&self.new_queues).push(queue);
        self.has_new_queues.store(true, Ordering::Release);
        self.session.collector.wake();
    }

    /// Waits for the thread, which ends when its ROCr does.
    pub fn join(&self) {
        self.session.collector.wake();
        if let Some(handle) = lock(&self.handle).take() {
            // The thread contains its own panics.
            let _ = handle.join();
        }
    }

    fn run(&self) {
        let link = &self.session.collector;
        let mut queues = Vec::new();
        if contained(|| self.collect(&mut queues)).is_none() {
            link.fail();
        }
        if link.has_failed() {
            self.keep_gates_open(&mut queues);
        }
    }

    /// Records dispatches until ROCr ends, or the tool has failed.
    fn collect(&self, queues: &mut Vec<InFlightQueue>) {
        let Session {
            rocr,
            counter_users,
            collector: link,
            ..
        } = self.session;
        let policy = &rocr.policy;
        let has_gates = policy.counts_dispatches || policy.serves_event_sets;
        let mut tickets = 0;
        let mut backoff = PollBackoff::for_this_thread();
        while !link.has_failed() {
            // Both are read first, so that this round sees every dispatch from before them.
            let is_live = rocr.is_live();
            let drain_request = link.drain_request();
            if self.has_new_queues.swap(false, Ordering::Acquire) {
                queues.append(&mut lock(&self.new_queues));
            }
            let mut has_any_ended = false;
            for queue in queues.iter_mut() {
                has_any_ended |= queue.collect(&mut tickets);
            }
            queues
                .extract_if(.., |queue| !is_live || queue.is_released())
                .for_each(InFlightQueue::close);
            if !is_live {
                return;
            }
            link.note_round();
            let has_granted = has_gates && grant_turns(queues);
            if has_any_ended {
                link.wait.note_progress();
            }
            let is_busy = queues.iter().any(InFlightQueue::is_busy);
            if !is_busy {
                link.note_drained(drain_request);
            }
            if has_any_ended || has_granted {
                backoff.note_work();
            }
            // While counting, each dispatch waits at its gate for this thread.
            let is_awaited = policy.counts_dispatches
                || counter_users.known().any(|users| users.sets.are_gating());
            backoff.pause(is_awaited, is_busy);
        }
    }

    /// What is left to do after a failure. A submitting thread may be in the midst of a batch, so
    /// more gates can come at any time.
    fn keep_gates_open(&self, queues: &mut Vec<InFlightQueue>) {
        let rocr = self.session.rocr;
        let link = &self.session.collector;
        let text = "kernels are missing: the tool library failed, and the application ran on \
                    unrecorded";
        contained(|| rocr.recorder.state_loss(NoticeCode::CollectorFailed, text));
        while rocr.is_live() {
            let drain_request = link.drain_request();
            contained(|| {
                queues.append(&mut lock(&self.new_queues));
                queues.iter_mut().for_each(InFlightQueue::open_all_gates);
            });
            link.note_round();
            link.note_drained(drain_request);
            thread::park_timeout(LONGEST_SLEEP);
        }
    }
}

//! The tool's own thread. It records dispatches as they end, and lets counted ones run in turn.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use shard::NoticeKind;

use super::Session;
use super::pace::Pace;
use super::watched::Watched;
use crate::patience::Patience;
use crate::{contained, lock, threads};

/// While counting, each dispatch waits for this thread, which therefore spins this long after one.
const SPIN: Duration = Duration::from_micros(200);
const SHORTEST_SLEEP_COUNTING: Duration = Duration::from_micros(100);
/// Otherwise nothing waits for it, and each wake-up may take a core from the application.
const SHORTEST_SLEEP: Duration = Duration::from_micros(400);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);
/// After this long with nothing in flight it sleeps until woken, which costs the waker a system call.
const IDLE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Collector {
    thread: OnceLock<Thread>,
    handle: Mutex<Option<JoinHandle<()>>>,
    new_queues: Mutex<Vec<Watched>>,
    has_new_queues: AtomicBool,
    pub patience: Patience,
    drains_asked: AtomicU64,
    drains_done: AtomicU64,
    rounds: AtomicU64,
    /// Set after a panic. From then on packets pass as they are, and the thread only opens gates.
    has_failed: AtomicBool,
}

impl Collector {
    /// Starts the thread, unless it runs already.
    pub fn start(&self, session: &'static Session) -> io::Result<()> {
        let mut handle = lock(&self.handle);
        if handle.is_none() {
            let spawned = handle.insert(threads::spawn(move || session.collector.run(session))?);
            self.thread.get_or_init(|| spawned.thread().clone());
        }
        Ok(())
    }

    pub fn watch(&self, queue: Watched) {
        lock(&self.new_queues).push(queue);
        self.has_new_queues.store(true, Ordering::Release);
        self.wake();
    }

    /// One atomic swap, unless the thread has gone idle.
    pub fn wake(&self) {
        if let Some(thread) = self.thread.get() {
            thread.unpark();
        }
    }

    /// Waits until nothing is in flight, for a bounded time. Safe in a signal handler.
    pub fn drain(&self) {
        if self.thread.get().is_some() {
            let request = self.drains_asked.fetch_add(1, Ordering::AcqRel) + 1;
            self.wake();
            self.patience
                .wait_until(|| self.drains_done.load(Ordering::Acquire) >= request);
        }
    }

    /// Waits for a round that begins after this call.
    pub fn sweep(&self, session: &Session) {
        let awaited = self.rounds.load(Ordering::Acquire) + 2;
        while self.thread.get().is_some()
            && session.is_live()
            && self.rounds.load(Ordering::Acquire) < awaited
        {
            self.wake();
            thread::sleep(SHORTEST_SLEEP_COUNTING);
        }
    }

    /// Waits for the thread, which ends when the session does.
    pub fn join(&self) {
        self.wake();
        if let Some(handle) = lock(&self.handle).take() {
            let _ = handle.join();
        }
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }

    pub fn fail(&self) {
        self.has_failed.store(true, Ordering::Relaxed);
        self.wake();
    }

    fn run(&self, session: &Session) {
        let mut queues = Vec::new();
        if contained(|| self.collect(session, &mut queues)).is_none() {
            self.fail();
        }
        if !self.has_failed() {
            return;
        }
        let text =
            "kernels are missing: the tool library failed, and the application ran on unrecorded";
        contained(|| session.recorder.notice(NoticeKind::Loss, text.to_owned()));
        // A launching thread may be in the midst of a batch, so more gates can come at any time.
        while session.is_live() {
            let drains_asked = self.drains_asked.load(Ordering::Acquire);
            contained(|| {
                queues.append(&mut lock(&self.new_queues));
                queues.iter_mut().for_each(Watched::open_gates);
            });
            self.rounds.fetch_add(1, Ordering::Release);
            self.drains_done.store(drains_asked, Ordering::Release);
            thread::park_timeout(LONGEST_SLEEP);
        }
    }

    /// Records dispatches until the session ends, or the tool has failed.
    fn collect(&self, session: &Session, queues: &mut Vec<Watched>) {
        let mut last_work = Instant::now();
        let mut tickets = 0;
        let mut pace = Pace::of_this_thread();
        let (counts_all, is_guest) = (
            !session.recorder.request.counters.is_empty(),
            session.recorder.launch.is_guest,
        );
        while !self.has_failed() {
            let (live, drains_asked) =
                (session.is_live(), self.drains_asked.load(Ordering::Acquire));
            if self.has_new_queues.swap(false, Ordering::Acquire) {
                queues.append(&mut lock(&self.new_queues));
            }
            let mut ended = false;
            for queue in queues.iter_mut() {
                ended |= queue.collect(&mut tickets);
            }
            queues
                .extract_if(.., |queue| !live || queue.is_released())
                .for_each(Watched::close);
            if !live {
                return;
            }
            self.rounds.fetch_add(1, Ordering::Release);
            let granted = (counts_all || is_guest) && grant(queues);
            let counting = counts_all || session.gpus.known().any(|gpu| gpu.meters.are_gating());
            let shortest = if counting {
                SHORTEST_SLEEP_COUNTING
            } else {
                SHORTEST_SLEEP
            };
            if ended {
                self.patience.renew();
            }
            let busy = queues.iter().any(Watched::is_busy);
            if !busy {
                self.drains_done.store(drains_asked, Ordering::Release);
            }
            if ended || granted {
                last_work = Instant::now();
            }
            match last_work.elapsed() {
                quiet if counting && quiet < SPIN => pace.pause(),
                quiet if busy || quiet < IDLE => {
                    thread::sleep((quiet / 8).clamp(shortest, LONGEST_SLEEP))
                }
                _ => {
                    thread::park();
                    last_work = Instant::now();
                }
            }
        }
    }
}

/// Gives each free GPU to the queue that has been ready longest. Returns whether any was given.
///
/// The order of submission would deadlock when one stream waits for another's later kernel.
fn grant(queues: &mut [Watched]) -> bool {
    let mut granted = false;
    for index in 0..queues.len() {
        let Some(ticket) = queues[index].ticket() else {
            continue;
        };
        let (node, runs_alone) = (queues[index].node(), queues[index].runs_alone());
        // Uncounted dispatches may wait for each other, so then they pass a counted one that has not begun.
        let may_pass = !runs_alone
            && queues
                .iter()
                .any(|other| other.node() == node && other.seems_stuck());
        let mut rivals = queues.iter_mut().filter(|other| other.node() == node);
        if !rivals.any(|other| other.blocks(ticket, runs_alone, may_pass)) {
            queues[index].grant();
            granted = true;
        }
    }
    granted
}

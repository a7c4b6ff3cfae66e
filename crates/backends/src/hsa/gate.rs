//! Whose turn it is on a GPU. A counted dispatch runs alone; other gated dispatches may run
//! together.
//!
//! Turns go in the order in which queues reached their gates. The order of submission would
//! deadlock when one stream waits for another's later kernel.

use std::time::{Duration, Instant};

use shard::NodeId;

/// A kernel that keeps others waiting this long is named.
pub const LONG_TURN: Duration = Duration::from_secs(10);
/// A kernel that has run this long may be waiting for another.
const MAY_BE_WAITING: Duration = Duration::from_millis(50);

/// Where a queue's first dispatch in flight stands, if it has a gate.
#[derive(Clone, Copy)]
pub enum Turn {
    NotReady,
    /// The queue waits at the gate. Lower tickets go first.
    Ready {
        ticket: u64,
    },
    Running {
        since: Instant,
        is_reported: bool,
    },
}

/// A queue, as far as turns go.
pub trait Contender {
    fn node(&self) -> NodeId;
    /// Whether the queue's first dispatch in flight is counted.
    fn runs_alone(&self) -> bool;
    fn turn(&self) -> Turn;
    fn set_turn(&mut self, turn: Turn);
    /// Lets the queue's first dispatch in flight run.
    fn open_gate(&self);
    /// Says that the queue's running dispatch has kept another waiting for [`LONG_TURN`].
    fn report_long_turn(&self);
}

/// A dispatch that waits at its gate.
#[derive(Clone, Copy)]
struct Waiter {
    ticket: u64,
    runs_alone: bool,
    /// Whether it may pass a counted dispatch that has waited longer.
    may_pass: bool,
}

/// Opens the gate of each queue whose turn it is. Returns whether there was any.
pub fn grant_turns(queues: &mut [impl Contender]) -> bool {
    let mut has_granted = false;
    for index in 0..queues.len() {
        let Turn::Ready { ticket } = queues[index].turn() else {
            continue;
        };
        let node = queues[index].node();
        let runs_alone = queues[index].runs_alone();
        // Uncounted dispatches may wait for each other, so then they pass a counted one that has
        // not begun.
        let may_pass = !runs_alone
            && queues
                .iter()
                .any(|other| other.node() == node && seems_stuck(other.turn()));
        let waiter = Waiter {
            ticket,
            runs_alone,
            may_pass,
        };
        let mut rivals = queues.iter_mut().filter(|other| other.node() == node);
        if !rivals.any(|rival| blocks(rival, waiter)) {
            queues[index].open_gate();
            queues[index].set_turn(Turn::Running {
                since: Instant::now(),
                is_reported: false,
            });
            has_granted = true;
        }
    }
    has_granted
}

fn seems_stuck(turn: Turn) -> bool {
    matches!(turn, Turn::Running { since, .. } if since.elapsed() > MAY_BE_WAITING)
}

/// Whether `rival` keeps `waiter` off the GPU. A rival that has done so for long is reported once.
fn blocks(rival: &mut impl Contender, waiter: Waiter) -> bool {
    if !waiter.runs_alone && !rival.runs_alone() {
        return false;
    }
    match rival.turn() {
        Turn::NotReady => false,
        Turn::Ready { ticket } => !waiter.may_pass && ticket < waiter.ticket,
        Turn::Running { since, is_reported } => {
            if !is_reported && since.elapsed() > LONG_TURN {
                rival.set_turn(Turn::Running {
                    since,
                    is_reported: true,
                });
                rival.report_long_turn();
            }
            true
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    const COUNTED: bool = true;
    const UNCOUNTED: bool = false;

    struct FakeQueue {
        node: u32,
        runs_alone: bool,
        turn: Turn,
        is_open: Cell<bool>,
        reports: Cell<u32>,
    }

    impl Contender for FakeQueue {
        fn node(&self) -> NodeId {
            NodeId(self.node)
        }
        fn runs_alone(&self) -> bool {
            self.runs_alone
        }
        fn turn(&self) -> Turn {
            self.turn
        }
        fn set_turn(&mut self, turn: Turn) {
            self.turn = turn;
        }
        fn open_gate(&self) {
            self.is_open.set(true);
        }
        fn report_long_turn(&self) {
            self.reports.set(self.reports.get() + 1);
        }
    }

    fn ready(runs_alone: bool, ticket: u64) -> FakeQueue {
        FakeQueue {
            node: 1,
            runs_alone,
            turn: Turn::Ready { ticket },
            is_open: Cell::new(false),
            reports: Cell::new(0),
        }
    }

    fn running(runs_alone: bool, since: Instant) -> FakeQueue {
        FakeQueue {
            turn: Turn::Running {
                since,
                is_reported: false,
            },
            ..ready(runs_alone, 0)
        }
    }

    /// A start that stays recent however slowly the test runs.
    fn just_now() -> Instant {
        Instant::now() + Duration::from_secs(3600)
    }

    fn seconds_ago(seconds: u64) -> Instant {
        Instant::now() - Duration::from_secs(seconds)
    }

    fn opened<const N: usize>(mut queues: [FakeQueue; N]) -> [bool; N] {
        grant_turns(&mut queues);
        queues.map(|queue| queue.is_open.get())
    }

    #[test]
    fn the_queue_that_was_ready_first_runs_alone_on_its_gpu() {
        let elsewhere = FakeQueue {
            node: 2,
            ..ready(COUNTED, 4)
        };
        let queues = [
            ready(COUNTED, 2),
            ready(COUNTED, 1),
            ready(UNCOUNTED, 3),
            elsewhere,
        ];
        assert_eq!(opened(queues), [false, true, false, true]);
    }

    #[test]
    fn uncounted_dispatches_run_together_and_a_counted_one_waits_for_them() {
        let queues = [ready(UNCOUNTED, 1), ready(UNCOUNTED, 2), ready(COUNTED, 3)];
        assert_eq!(opened(queues), [true, true, false]);
    }

    #[test]
    fn an_uncounted_dispatch_passes_a_counted_one_only_to_free_a_kernel_that_seems_stuck() {
        let beside = |since| {
            opened([
                running(UNCOUNTED, since),
                ready(COUNTED, 1),
                ready(UNCOUNTED, 2),
            ])
        };
        assert_eq!(beside(just_now()), [false, false, false]);
        assert_eq!(beside(seconds_ago(1)), [false, false, true]);
    }

    #[test]
    fn nothing_runs_beside_a_counted_kernel_and_a_long_one_is_reported_once() {
        let mut queues = [running(COUNTED, seconds_ago(11)), ready(UNCOUNTED, 1)];
        assert!(!grant_turns(&mut queues));
        assert!(!grant_turns(&mut queues));
        assert_eq!(queues[0].reports.get(), 1);
    }
}

//! The pool behind ROCr's counted queues, whose users share a few hardware queues. What is counted
//! is those users: these queues have nothing to do with hardware counters.
//!
//! The pool is kept here in ROCr's place, by ROCr's rules.

use rocm::hsa::{Agent, Queue, QueueAlias};
use rustc_hash::FxHashMap;

/// A queue in the pool. It stays until ROCr shuts down.
pub struct PooledQueue {
    agent: Agent,
    priority: u32,
    handle: usize,
    /// ROCr's id of the queue.
    pub id: u64,
    pub users: u32,
}

#[derive(Default)]
pub struct CountedQueues {
    queues: Vec<PooledQueue>,
    /// By the address of each user's own handle: that handle, and its queue's place in `queues`.
    users: FxHashMap<usize, (Box<QueueAlias>, usize)>,
}

impl CountedQueues {
    /// The place of the least used queue, once a GPU has its `most` queues of this priority.
    pub fn place_to_share(&self, agent: Agent, priority: u32, most: usize) -> Option<usize> {
        let places = self.queues.iter().enumerate();
        let alike = places.filter(|(_, queue)| queue.agent == agent && queue.priority == priority);
        let is_full = alike.clone().count() >= most;
        let (place, _) = alike.min_by_key(|(_, queue)| queue.users)?;
        is_full.then_some(place)
    }

    /// Adds a queue, and returns its place.
    ///
    /// # Safety
    /// The queue is live, and is never destroyed.
    pub unsafe fn add(&mut self, agent: Agent, priority: u32, handle: *mut Queue) -> usize {
        self.queues.push(PooledQueue {
            agent,
            priority,
            handle: handle.expose_provenance(),
            // SAFETY: the caller's promise.
            id: unsafe { (*handle).id },
            users: 0,
        });
        self.queues.len() - 1
    }

    /// A new user's handle for the queue at `place`.
    pub fn acquire(&mut self, place: usize) -> *mut Queue {
        let queue = &mut self.queues[place];
        queue.users += 1;
        // SAFETY: the pool's queues are never destroyed.
        let alias = unsafe { QueueAlias::of(queue.handle as *const Queue) };
        let entry = self.users.entry(std::ptr::from_ref(&*alias).addr());
        entry.or_insert((alias, place)).0.handle()
    }

    /// Takes a user off its queue. Returns whether `handle` was a user's.
    pub fn release(&mut self, handle: *const Queue) -> bool {
        let user = self.users.remove(&handle.addr());
        user.map(|(_, place)| self.queues[place].users -= 1)
            .is_some()
    }

    pub fn queue_of(&self, handle: *const Queue) -> Option<&PooledQueue> {
        self.users
            .get(&handle.addr())
            .map(|(_, place)| &self.queues[*place])
    }
}

#[test]
fn users_get_new_queues_up_to_the_limit_and_then_the_least_used() {
    #[repr(align(4096))]
    struct Page(#[allow(dead_code, reason = "the pool copies it")] [u8; 4096]);

    let mut pool = CountedQueues::default();
    let acquire = |pool: &mut CountedQueues, priority| {
        let place = pool
            .place_to_share(Agent(1), priority, 2)
            .unwrap_or_else(|| {
                let queue = Box::into_raw(Box::new(Page([0; _]))).cast();
                // SAFETY: the page is leaked, and all zeros is a valid `Queue`.
                unsafe { pool.add(Agent(1), priority, queue) }
            });
        (place, pool.acquire(place))
    };
    let users = [1, 1, 1, 1, 2].map(|priority| acquire(&mut pool, priority));
    assert_eq!(users.map(|(place, _)| place), [0, 1, 0, 1, 2]);

    let (_, second) = users[1];
    assert!(pool.release(second));
    assert!(!pool.release(second));
    assert_eq!(acquire(&mut pool, 1).0, 1);
}

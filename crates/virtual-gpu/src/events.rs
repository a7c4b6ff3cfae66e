//! Events: how a signal's interrupt wakes a waiting thread.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::c_int;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::errno::Outcome;
use crate::kfd_abi::EventData;
use crate::mutex::lock;

/// Signal events are numbered by their slot in the mailbox page. Other events follow.
const SIGNAL_SLOTS: u32 = 4096;

struct Event {
    /// Tells apart events that had the same id.
    serial: u64,
    age: u64,
    auto_reset: bool,
    signaled: bool,
    waiters: u32,
}

#[derive(Default)]
struct Table {
    events: HashMap<u32, Event>,
    created: u64,
}

impl Table {
    fn get(&mut self, id: u32) -> Result<&mut Event, c_int> {
        self.events.get_mut(&id).ok_or(libc::EINVAL)
    }
}

#[derive(Default)]
pub struct Events {
    table: Mutex<Table>,
    fired: Condvar,
}

thread_local! {
    /// The age at which this thread last saw each event. ROCr 7.2's event thread can pass age 1
    /// for ever and so never sleeps, which would take a core from whatever is being measured.
    static SEEN: RefCell<HashMap<u64, u64>> = RefCell::default();
}

impl Events {
    pub fn create(&self, is_signal: bool, auto_reset: bool) -> Result<u32, c_int> {
        let mut table = lock(&self.table);
        let mut ids = if is_signal {
            1..SIGNAL_SLOTS
        } else {
            SIGNAL_SLOTS..u32::MAX
        };
        let id = ids
            .find(|id| !table.events.contains_key(id))
            .ok_or(libc::ENOSPC)?;
        table.created += 1;
        let event = Event {
            serial: table.created,
            age: 1,
            auto_reset,
            signaled: false,
            waiters: 0,
        };
        table.events.insert(id, event);
        Ok(id)
    }

    pub fn destroy(&self, id: u32) -> Outcome {
        lock(&self.table).events.remove(&id).ok_or(libc::EINVAL)?;
        self.fired.notify_all();
        Ok(())
    }

    pub fn fire(&self, id: u32) -> Outcome {
        let mut table = lock(&self.table);
        let event = table.get(id)?;
        event.age += 1;
        event.signaled = !event.auto_reset || event.waiters == 0;
        if event.waiters > 0 {
            self.fired.notify_all();
        }
        Ok(())
    }

    pub fn reset(&self, id: u32) -> Outcome {
        lock(&self.table).get(id)?.signaled = false;
        Ok(())
    }

    /// Waits for any or all of `wanted`. Returns false on a time-out.
    pub fn wait(
        &self,
        wanted: &mut [EventData],
        for_all: bool,
        milliseconds: u32,
    ) -> Result<bool, c_int> {
        let deadline = Instant::now() + Duration::from_millis(milliseconds.into());
        let mut table = lock(&self.table);
        wanted
            .iter()
            .try_for_each(|data| table.get(data.id).map(drop))?;
        // An event is ready once its age differs from this; 0 differs from every age.
        let mut idle_ages = Vec::with_capacity(wanted.len());
        for data in wanted.iter() {
            let event = table.get(data.id)?;
            let remembered = SEEN.try_with(|seen| seen.borrow().get(&event.serial).copied());
            let seen = data.age.max(remembered.ok().flatten().unwrap_or(0));
            let ready = event.signaled || (data.age != 0 && seen != event.age);
            idle_ages.push(if ready { 0 } else { event.age });
            event.signaled &= !event.auto_reset;
            event.waiters += 1;
        }
        let complete = loop {
            let mut ready = wanted.iter().zip(&idle_ages).map(|(data, idle)| {
                table
                    .events
                    .get(&data.id)
                    .is_none_or(|event| event.age != *idle)
            });
            let is_complete = match for_all {
                true => ready.all(|is_ready| is_ready),
                false => ready.any(|is_ready| is_ready),
            };
            if is_complete {
                break true;
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                break false;
            };
            table = self
                .fired
                .wait_timeout(table, left)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        };
        for data in wanted {
            let Ok(event) = table.get(data.id) else {
                continue;
            };
            event.waiters = event.waiters.saturating_sub(1);
            if complete && data.age != 0 {
                data.age = event.age;
                let _ = SEEN.try_with(|seen| seen.borrow_mut().insert(event.serial, event.age));
            }
        }
        Ok(complete)
    }
}

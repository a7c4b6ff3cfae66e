//! Where events go: each thread's own lane, or memory until a GPU runtime has started.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ptr::null_mut;
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, Ordering};

use shard::{Domain, LabelId, Lane, Operations, Record};

use super::waiting::Waiting;
use crate::forks::Forkable;
use crate::recorder::Recorder;
use crate::rocr::origins;
use crate::threads::BlockedSignals;

/// Null until a runtime has started in this very process.
static RECORDER: AtomicPtr<Recorder> = AtomicPtr::new(null_mut());
static STOCK: Forkable<Stock> = Forkable::new(Stock {
    definitions: Vec::new(),
    labels: BTreeMap::new(),
    waiting: Waiting::new(),
    pid: 0,
});

struct Stock {
    /// Every shard needs them, also that of a forked child.
    definitions: Vec<Record<'static>>,
    labels: BTreeMap<Vec<u8>, LabelId>,
    waiting: Waiting,
    /// The process whose events wait.
    pid: u32,
}

struct Own(Option<(&'static Recorder, Lane)>);

impl Drop for Own {
    fn drop(&mut self) {
        match self.0.take() {
            Some((owner, lane)) if recorder().is_some_and(|now| std::ptr::eq(now, owner)) => {
                owner.return_event_lane(lane)
            }
            other => std::mem::forget(other),
        }
    }
}

thread_local! {
    static OWN: RefCell<Own> = const { RefCell::new(Own(None)) };
    static HAS_WRITTEN: Cell<bool> = const { Cell::new(false) };
}

fn recorder() -> Option<&'static Recorder> {
    // SAFETY: recorders are never freed.
    unsafe { RECORDER.load(Ordering::Acquire).as_ref() }
}

fn follow_forks() {
    extern "C" fn in_child() {
        RECORDER.store(null_mut(), Ordering::Release);
        origins::forget_thread();
    }
    static ONCE: Once = Once::new();
    // SAFETY: the handler only stores to an atomic and a thread-local.
    ONCE.call_once(|| unsafe {
        libc::pthread_atfork(None, None, Some(in_child));
    });
}

impl Stock {
    fn drop_a_parent_s_events(&mut self) {
        if std::mem::replace(&mut self.pid, std::process::id()) != self.pid {
            self.waiting = Waiting::new();
        }
    }

    fn define(&mut self, record: Record<'static>) {
        recorder().inspect(|recorder| recorder.define(&record));
        self.definitions.push(record);
    }
}

/// Sends events to a new shard, beginning with those that have waited.
pub fn open(recorder: &'static Recorder) {
    follow_forks();
    let mut stock = STOCK.lock();
    stock.drop_a_parent_s_events();
    stock
        .definitions
        .iter()
        .for_each(|record| recorder.define(record));
    std::mem::replace(&mut stock.waiting, Waiting::new()).write(recorder);
    RECORDER.store(std::ptr::from_ref(recorder).cast_mut(), Ordering::Release);
}

pub fn name_operations(domain: Domain, names: Vec<String>) {
    STOCK
        .lock()
        .define(Record::Operations(Operations { domain, names }));
}

pub fn label(text: &[u8]) -> LabelId {
    let mut stock = STOCK.lock();
    stock.labels.get(text).copied().unwrap_or_else(|| {
        let id = LabelId(stock.labels.len() as u32);
        stock.labels.insert(text.to_vec(), id);
        stock.define(Record::Label(id, text.to_vec()));
        id
    })
}

/// `record` is an event, or the beginning of a range.
pub fn write(record: Record<'_>) {
    let Some(recorder) = recorder() else {
        return keep(record);
    };
    // A thread's first event allocates, and a `fork` in a signal handler would wait for the allocator's lock.
    let _blocked = (!HAS_WRITTEN.replace(true)).then(BlockedSignals::new);
    let through_own = OWN.try_with(|own| {
        let mut own = own.try_borrow_mut().ok()?;
        if !own
            .0
            .as_ref()
            .is_some_and(|(owner, _)| std::ptr::eq(*owner, recorder))
        {
            let name = nix::sys::prctl::get_name().unwrap_or_default();
            recorder.define(&Record::Thread(
                origins::thread_id(),
                name.to_string_lossy().into_owned(),
            ));
            *own = Own(Some((recorder, recorder.take_event_lane())));
        }
        own.0.as_mut().map(|(_, lane)| lane.append(&record))
    });
    // A thread that is ending has given its lane back.
    if through_own.ok().flatten().is_none() {
        let mut lane = recorder.take_event_lane();
        lane.append(&record);
        recorder.return_event_lane(lane);
    }
}

#[cold]
fn keep(record: Record<'_>) {
    let _blocked = BlockedSignals::new();
    follow_forks();
    let mut stock = STOCK.lock();
    if recorder().is_some() {
        drop(stock);
        return write(record);
    }
    stock.drop_a_parent_s_events();
    stock.waiting.add(record);
}

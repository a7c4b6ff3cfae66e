//! Where events go: each thread's own lane, or memory until a GPU runtime has started.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ptr::null_mut;
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, Ordering};

use shard::{Domain, Event, LabelId, Lane, NoticeKind, Operations, Record, What};

use crate::forks::Forkable;
use crate::recorder::Recorder;
use crate::rocr::origins;
use crate::threads::BlockedSignals;

/// Most processes never start a runtime, so what waits for one is bounded.
const MOST_WAITING_BYTES: usize = 16 << 20;

/// Null until a runtime has started in this very process.
static RECORDER: AtomicPtr<Recorder> = AtomicPtr::new(null_mut());
static STOCK: Forkable<Stock> = Forkable::new(Stock {
    definitions: Vec::new(),
    labels: BTreeMap::new(),
    waiting: Vec::new(),
    waiting_bytes: 0,
    pid: 0,
});

struct Stock {
    /// Every shard needs them, also that of a forked child.
    definitions: Vec<Record<'static>>,
    labels: BTreeMap<Vec<u8>, LabelId>,
    waiting: Vec<Event<'static>>,
    /// With those that found no room.
    waiting_bytes: usize,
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
            (self.waiting, self.waiting_bytes) = Default::default();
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
    stock.definitions.iter().for_each(|record| recorder.define(record));
    if !stock.waiting.is_empty() {
        let mut lane = recorder.take_event_lane();
        std::mem::take(&mut stock.waiting)
            .into_iter()
            .for_each(|event| lane.append(&Record::Event(event)));
        recorder.return_event_lane(lane);
    }
    if std::mem::take(&mut stock.waiting_bytes) > MOST_WAITING_BYTES {
        let text = format!(
            "of the markers and calls before the GPU runtime started, only the first {} MiB were kept",
            MOST_WAITING_BYTES >> 20
        );
        recorder.notice(NoticeKind::Loss, text);
    }
    RECORDER.store(std::ptr::from_ref(recorder).cast_mut(), Ordering::Release);
}

pub fn name_operations(domain: Domain, names: Vec<String>) {
    STOCK.lock().define(Record::Operations(Operations { domain, names }));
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

pub fn write(event: Event<'_>) {
    let Some(recorder) = recorder() else { return keep(event) };
    // A thread's first event allocates, and a `fork` in a signal handler would wait for the allocator's lock.
    let _blocked = (!HAS_WRITTEN.replace(true)).then(BlockedSignals::new);
    let record = Record::Event(event);
    let through_own = OWN.try_with(|own| {
        let mut own = own.try_borrow_mut().ok()?;
        if !own.0.as_ref().is_some_and(|(owner, _)| std::ptr::eq(*owner, recorder)) {
            let name = nix::sys::prctl::get_name().unwrap_or_default();
            recorder
                .define(&Record::Thread(origins::thread_id(), name.to_string_lossy().into_owned()));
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
fn keep(event: Event<'_>) {
    let _blocked = BlockedSignals::new();
    follow_forks();
    let mut stock = STOCK.lock();
    if recorder().is_some() {
        drop(stock);
        return write(event);
    }
    stock.drop_a_parent_s_events();
    let (what, bytes) = match event.what {
        What::Call { domain, operation } => (What::Call { domain, operation }, 0),
        What::Marker { kind, ref text } => {
            (What::Marker { kind, text: Cow::Owned(text.to_vec()) }, text.len())
        }
        _ => return,
    };
    stock.waiting_bytes += size_of::<Event>() + bytes;
    if stock.waiting_bytes <= MOST_WAITING_BYTES {
        let Event { thread, correlation, parent_distance, start, nanoseconds, .. } = event;
        stock.waiting.push(Event {
            thread,
            correlation,
            parent_distance,
            start,
            nanoseconds,
            what,
        });
    }
}

//! Which HIP stream a thread is launching on, learnt from HIP's tracer callback.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use rocm::hip::{self, Call, StreamArgument, Tracer};
use rocm::libraries;
use shard::{NoticeKind, StreamId};

use super::{Rocr, origins};
use crate::recorder::Recorder;
use crate::{contained, lock};

/// The handles of the null stream and of `hipStreamLegacy` are below this, `hipStreamPerThread`.
const PER_THREAD: u64 = 2;
const NOT_WANTED: c_int = -1;

/// By operation number.
static ARGUMENTS: OnceLock<Vec<Option<StreamArgument>>> = OnceLock::new();
/// Set if there is a HIP, but its calls cannot be followed.
static UNKNOWN: AtomicBool = AtomicBool::new(false);
/// Where HIP keeps its one tracer callback.
static PLACE: OnceLock<&AtomicUsize> = OnceLock::new();
static IDS: Mutex<Ids> = Mutex::new(Ids { by_handle: BTreeMap::new(), created: 0 });
/// Changes whenever a handle is given to a new stream.
pub static GENERATION: AtomicU64 = AtomicU64::new(0);

struct Ids {
    by_handle: BTreeMap<u64, StreamId>,
    created: u32,
}

thread_local! {
    /// The stream of the HIP call that this thread is in, or 0.
    static CURRENT: Cell<u64> = const { Cell::new(0) };
}

/// Starts following HIP, if it is loaded and not followed yet.
pub fn follow(recorder: &Recorder) {
    if ARGUMENTS.get().is_some() || UNKNOWN.load(Ordering::Relaxed) {
        return;
    }
    let Some(path) = libraries::loaded(hip::LIBRARY) else { return };
    recorder.define_library("hip", &path);
    match Tracer::of(&path) {
        Ok(tracer) => {
            ARGUMENTS.get_or_init(|| {
                tracer.operations.iter().map(|name| StreamArgument::of(name)).collect()
            });
            // SAFETY: HIP is loaded, and this library is preloaded and so stays.
            if let Some(place) = unsafe { tracer.register(on_call) } {
                PLACE.get_or_init(|| place);
            }
        }
        Err(cause) => {
            UNKNOWN.store(true, Ordering::Relaxed);
            recorder.notice(
                NoticeKind::Warning,
                format!("Stream_Id is empty, since this HIP cannot be followed: {cause}"),
            );
        }
    }
}

/// The handle of the stream that this thread is launching on.
pub fn current() -> Option<u64> {
    (!UNKNOWN.load(Ordering::Relaxed) && is_our_turn()).then(|| CURRENT.get())
}

/// The application's own tracer goes first. We take the place back when that has left it.
fn is_our_turn() -> bool {
    let ours = on_call as hip::Callback as usize;
    let Some(place) = PLACE.get().filter(|place| place.load(Ordering::Relaxed) != ours) else {
        return true;
    };
    let _ = place.compare_exchange(0, ours, Ordering::Relaxed, Ordering::Relaxed);
    static SAID: AtomicBool = AtomicBool::new(false);
    if let Some(rocr) = Rocr::current().filter(|_| !SAID.swap(true, Ordering::Relaxed)) {
        let text = "Stream_Id is empty where the application traced HIP itself, as torch.profiler and roctracer do";
        rocr.recorder.notice(NoticeKind::Warning, text.to_owned());
    }
    false
}

/// A stream's number. One that was not seen being made gets its number now.
pub fn id(handle: u64) -> StreamId {
    if handle < PER_THREAD {
        return StreamId(0);
    }
    let mut ids = lock(&IDS);
    ids.by_handle.get(&handle).copied().unwrap_or_else(|| ids.add(handle))
}

impl Ids {
    fn add(&mut self, handle: u64) -> StreamId {
        self.created += 1;
        if self.by_handle.insert(handle, StreamId(self.created)).is_some() {
            GENERATION.fetch_add(1, Ordering::Release);
        }
        StreamId(self.created)
    }
}

fn argument(operation: u32) -> Option<StreamArgument> {
    *ARGUMENTS.get()?.get(operation as usize)?
}

unsafe extern "C" fn on_call(domain: u32, operation: u32, call: *mut Call) -> c_int {
    if domain != hip::API_DOMAIN || call.is_null() || argument(operation).is_none() {
        return NOT_WANTED;
    }
    // SAFETY: in this domain `call` is HIP's record, and these are the fields that a tool fills in.
    unsafe {
        (*call).correlation_id = 0;
        (*call).enter = Some(on_enter);
        (*call).exit = Some(on_exit);
    }
    0
}

unsafe extern "C" fn on_enter(operation: u32, call: *mut Call) {
    // SAFETY: HIP has filled in the arguments of this operation.
    unsafe {
        (*call).saved = CURRENT.get();
        match argument(operation)
            .filter(|argument| *argument != StreamArgument::Creates)
            .map(|it| it.read(call))
        {
            // One handle stands for a stream in each thread. Real handles are aligned, so this is none.
            Some(PER_THREAD) => CURRENT.set((u64::from(origins::thread_id()) << 2) | PER_THREAD),
            Some(handle) => CURRENT.set(handle),
            None => {}
        }
    }
}

unsafe extern "C" fn on_exit(operation: u32, call: *mut Call) {
    // SAFETY: `on_enter` has run for this call.
    unsafe {
        CURRENT.set((*call).saved);
        if argument(operation) == Some(StreamArgument::Creates) {
            let handle = StreamArgument::Creates.read(call);
            contained(|| lock(&IDS).add(handle));
        }
    }
}

//! The ROCTx ranges that are open, and recording them as they begin and end.
//!
//! ROCTx's own functions take no lock, so a program may `fork` in a signal handler that interrupts one. `fork` takes our locks
//! and the allocator's. So whatever locks or allocates here does so with signals blocked.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Once, OnceLock};

use regex_lite::Regex;
use shard::{Domain, EventKind, LabelId, MarkerKind};

use crate::forks::Forkable;
use crate::launch::Launch;
use crate::threads::{BlockedSignals, without_signals};
use crate::trace::calls::{self, Open};
use crate::trace::journal;

/// Longer texts are cut, so that a record stays far below a chunk's size.
const LONGEST_TEXT: usize = 1 << 20;

/// What a dispatch takes from the ranges that it is launched in: one more than a label, then a bit for `--roctx-include`.
#[derive(Clone, Copy, Default)]
pub struct InRanges(pub u32);

impl InRanges {
    pub fn is_selected(self) -> bool {
        self.0 & 1 != 0
    }

    pub fn label(self) -> Option<LabelId> {
        (self.0 >> 1).checked_sub(1).map(LabelId)
    }
}

struct Pushed {
    outer: InRanges,
    /// With where its text starts among the thread's.
    traced: Option<(Open, usize)>,
}

/// A thread's nested ranges. Its memory is kept, so that pushing and popping seldom allocate.
struct Stack {
    ranges: Vec<Pushed>,
    texts: Vec<u8>,
}

/// Each library numbers the ranges that it starts by itself.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RangeId {
    /// An address that stands for the library.
    pub library: usize,
    pub id: u64,
}

struct Started {
    is_selected: bool,
    traced: Option<(Open, Vec<u8>)>,
}

thread_local! {
    static PUSHED: RefCell<Stack> = const { RefCell::new(Stack { ranges: Vec::new(), texts: Vec::new() }) };
    /// The first use of `PUSHED` allocates, to register its destructor.
    static HAS_PUSHED: Cell<bool> = const { Cell::new(false) };
    static CURRENT: Cell<InRanges> = const { Cell::new(InRanges(0)) };
}

/// These belong to the whole process.
static STARTED: Forkable<BTreeMap<RangeId, Started>> = Forkable::new(BTreeMap::new());
static STARTED_COUNT: AtomicUsize = AtomicUsize::new(0);
static STARTED_AND_SELECTED: AtomicUsize = AtomicUsize::new(0);

fn is_selected(text: &[u8]) -> bool {
    static PATTERN: OnceLock<Option<Regex>> = OnceLock::new();
    let Some(wanted) = Launch::of_any_rank().and_then(|it| it.request.selection.range.as_ref())
    else {
        return false;
    };
    without_signals(|| {
        let pattern = PATTERN.get_or_init(|| Regex::new(wanted).ok());
        pattern
            .as_ref()
            .is_some_and(|pattern| pattern.is_match(&String::from_utf8_lossy(text)))
    })
}

/// Whether ROCTx's calls make any difference to what is recorded.
pub fn are_heeded() -> bool {
    Launch::of_any_rank().is_some_and(|launch| {
        let request = &launch.request;
        launch.traces(Domain::Marker)
            || request.renames_kernels
            || request.window.selected_regions
            || request.selection.range.is_some()
    })
}

pub fn in_ranges() -> InRanges {
    InRanges(CURRENT.get().0 | u32::from(STARTED_AND_SELECTED.load(Relaxed) > 0))
}

fn cut(text: &[u8]) -> &[u8] {
    &text[..text.len().min(LONGEST_TEXT)]
}

pub fn mark(text: &[u8]) {
    if calls::is_recording(Domain::Marker) {
        Open::within(0).instant(EventKind::Marker {
            kind: MarkerKind::Mark,
            text: Cow::Borrowed(cut(text)),
        });
    }
}

pub fn push(text: &[u8]) {
    let (outer, text) = (CURRENT.get(), cut(text));
    let renames = Launch::of_any_rank().is_some_and(|launch| launch.request.renames_kernels)
        && !text.is_empty();
    let label = if renames {
        (journal::label(text).0 + 1) << 1
    } else {
        outer.0 & !1
    };
    if !HAS_PUSHED.replace(true) {
        let _ = without_signals(|| PUSHED.try_with(|_| ()));
    }
    let _ = PUSHED.try_with(|pushed| {
        let Stack { ranges, texts } = &mut *pushed.borrow_mut();
        let kept = calls::is_recording(Domain::Marker).then_some(text);
        let bytes = kept.map_or(0, <[u8]>::len);
        if ranges.len() == ranges.capacity() || texts.len() + bytes > texts.capacity() {
            without_signals(|| (ranges.reserve(1), texts.reserve(bytes)));
        }
        CURRENT.set(InRanges(
            label | u32::from(outer.is_selected() || is_selected(text)),
        ));
        let traced = kept.map(|_| (Open::enter(Domain::Marker), texts.len()));
        if let Some((open, _)) = traced {
            open.announce(EventKind::Marker {
                kind: MarkerKind::ThreadRange,
                text: text.into(),
            });
        }
        ranges.push(Pushed { outer, traced });
        texts.extend_from_slice(kept.unwrap_or_default());
    });
}

pub fn pop() {
    if !HAS_PUSHED.get() {
        return;
    }
    let _ = PUSHED.try_with(|pushed| {
        let Stack { ranges, texts } = &mut *pushed.borrow_mut();
        let Some(Pushed { outer, traced }) = ranges.pop() else {
            return;
        };
        CURRENT.set(outer);
        if let Some((open, start)) = traced {
            let text = Cow::Borrowed(&texts[start..]);
            open.leave(EventKind::Marker {
                kind: MarkerKind::ThreadRange,
                text,
            });
            texts.truncate(start);
        }
    });
}

pub fn start(id: RangeId, text: &[u8]) {
    let (is_selected, is_traced) = (is_selected(text), calls::is_recording(Domain::Marker));
    if is_selected || is_traced {
        STARTED_COUNT.fetch_add(1, Relaxed);
        STARTED_AND_SELECTED.fetch_add(is_selected.into(), Relaxed);
        let (open, text) = (is_traced.then(|| Open::within(0)), cut(text));
        if let Some(open) = open {
            open.announce(EventKind::Marker {
                kind: MarkerKind::ProcessRange,
                text: text.into(),
            });
        }
        let mut started = STARTED.lock();
        let traced = open.map(|open| (open, text.to_vec()));
        started.insert(
            id,
            Started {
                is_selected,
                traced,
            },
        );
    }
}

pub fn stop(id: RangeId) {
    if STARTED_COUNT.load(Relaxed) == 0 {
        return;
    }
    without_signals(|| {
        let Some(Started {
            is_selected,
            traced,
        }) = STARTED.lock().remove(&id)
        else {
            return;
        };
        STARTED_COUNT.fetch_sub(1, Relaxed);
        STARTED_AND_SELECTED.fetch_sub(is_selected.into(), Relaxed);
        if let Some((open, text)) = traced {
            open.finish(EventKind::Marker {
                kind: MarkerKind::ProcessRange,
                text: text.into(),
            });
        }
    });
}

/// `roctxProfilerResume` or `roctxProfilerPause`.
pub fn switch(resumes: bool) {
    let Some(launch) = Launch::of_any_rank() else {
        return;
    };
    let open = launch.traces(Domain::Marker).then(|| Open::within(0));
    launch.window.switch(resumes);
    if let Some(open) = open {
        static NAMED: Once = Once::new();
        NAMED.call_once(|| {
            let _blocked = BlockedSignals::new();
            journal::name_operations(
                Domain::MarkerControl,
                vec!["roctxProfilerPause".into(), "roctxProfilerResume".into()],
            )
        });
        open.finish(EventKind::Call {
            domain: Domain::MarkerControl,
            operation: resumes.into(),
        });
    }
}

//! The ROCTx ranges that are open, and recording them when they end.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Once, OnceLock};

use regex_lite::Regex;
use shard::{Domain, LabelId, MarkerKind, What};

use crate::forks::Forkable;
use crate::launch::Launch;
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
    traced: Option<(Open, Vec<u8>)>,
}

struct Started {
    is_selected: bool,
    traced: Option<(Open, Vec<u8>)>,
}

thread_local! {
    static PUSHED: RefCell<Vec<Pushed>> = const { RefCell::new(Vec::new()) };
    static CURRENT: Cell<InRanges> = const { Cell::new(InRanges(0)) };
}

/// These belong to the whole process.
static STARTED: Forkable<BTreeMap<u64, Started>> = Forkable::new(BTreeMap::new());
static STARTED_AND_SELECTED: AtomicUsize = AtomicUsize::new(0);

fn is_selected(text: &[u8]) -> bool {
    static PATTERN: OnceLock<Option<Regex>> = OnceLock::new();
    let pattern = PATTERN
        .get_or_init(|| Regex::new(Launch::of_any_rank()?.request.selection.range.as_ref()?).ok());
    pattern.as_ref().is_some_and(|pattern| pattern.is_match(&String::from_utf8_lossy(text)))
}

pub fn in_ranges() -> InRanges {
    InRanges(CURRENT.get().0 | u32::from(STARTED_AND_SELECTED.load(Relaxed) > 0))
}

fn cut(text: &[u8]) -> &[u8] {
    &text[..text.len().min(LONGEST_TEXT)]
}

pub fn mark(text: &[u8]) {
    if calls::is_recording(Domain::Marker) {
        Open::within(0)
            .instant(What::Marker { kind: MarkerKind::Mark, text: Cow::Borrowed(cut(text)) });
    }
}

pub fn push(text: &[u8]) {
    let (outer, text) = (CURRENT.get(), cut(text));
    let renames = Launch::of_any_rank().is_some_and(|launch| launch.request.renames_kernels)
        && !text.is_empty();
    let label = if renames { (journal::label(text).0 + 1) << 1 } else { outer.0 & !1 };
    let _ = PUSHED.try_with(|pushed| {
        CURRENT.set(InRanges(label | u32::from(outer.is_selected() || is_selected(text))));
        let text = calls::is_recording(Domain::Marker).then(|| text.to_vec());
        pushed
            .borrow_mut()
            .push(Pushed { outer, traced: text.map(|text| (Open::enter(Domain::Marker), text)) });
    });
}

pub fn pop() {
    if let Ok(Some(Pushed { outer, traced })) = PUSHED.try_with(|pushed| pushed.borrow_mut().pop())
    {
        CURRENT.set(outer);
        if let Some((open, text)) = traced {
            open.leave(What::Marker { kind: MarkerKind::ThreadRange, text: text.into() });
        }
    }
}

pub fn start(id: u64, text: &[u8]) {
    let range = Started {
        is_selected: is_selected(text),
        traced: calls::is_recording(Domain::Marker).then(|| (Open::within(0), cut(text).to_vec())),
    };
    if range.is_selected || range.traced.is_some() {
        STARTED_AND_SELECTED.fetch_add(range.is_selected.into(), Relaxed);
        STARTED.lock().insert(id, range);
    }
}

pub fn stop(id: u64) {
    let Some(Started { is_selected, traced }) = STARTED.lock().remove(&id) else { return };
    STARTED_AND_SELECTED.fetch_sub(is_selected.into(), Relaxed);
    if let Some((open, text)) = traced {
        open.finish(What::Marker { kind: MarkerKind::ProcessRange, text: text.into() });
    }
}

/// `roctxProfilerResume` or `roctxProfilerPause`.
pub fn switch(resumes: bool) {
    let Some(launch) = Launch::of_any_rank() else { return };
    let open = launch.traces(Domain::Marker).then(|| Open::within(0));
    launch.window.switch(resumes);
    if let Some(open) = open {
        static NAMED: Once = Once::new();
        NAMED.call_once(|| {
            journal::name_operations(
                Domain::MarkerControl,
                vec!["roctxProfilerPause".into(), "roctxProfilerResume".into()],
            )
        });
        open.finish(What::Call { domain: Domain::MarkerControl, operation: resumes.into() });
    }
}

//! Tracing the functions of a table without knowing their types.
//!
//! No function of HSA or HIP returns a float, or takes more than two floats. So a wrapper passes on
//! the registers that can hold arguments and as much of the stack as any function takes, and
//! returns one register.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use shard::{Domain, EventKind};

use crate::api::hip_call;
use crate::api::stack::StackArguments;
use crate::context::calls::{self, OpenEvent};
use crate::process::panics::contained;

/// How many integer arguments go in registers.
const REGISTERS: usize = 6;

/// ROCr lets an exception from the application's callback go on to the application.
type AnyFunction =
    unsafe extern "C-unwind" fn(u64, u64, u64, u64, u64, u64, f64, f64, StackArguments) -> usize;

/// Each domain's wrappers, among all. Each has room for a table to grow.
const RANGES: [(Domain, Range<usize>); 6] = [
    (Domain::HipRuntime, 0..672),
    (Domain::HipCompiler, 672..688),
    (Domain::HsaCore, 688..816),
    (Domain::HsaAmd, 816..928),
    (Domain::HsaImage, 928..944),
    (Domain::HsaFinalizer, 944..960),
];
const ROW: usize = 32;
const ROWS: usize = 30;

/// The function that each wrapper calls.
static ORIGINALS: [AtomicUsize; ROWS * ROW] = [const { AtomicUsize::new(0) }; ROWS * ROW];

/// Records a call however it ends.
struct TracedCall {
    open: OpenEvent,
    domain: Domain,
    operation: u32,
}

impl Drop for TracedCall {
    fn drop(&mut self) {
        contained(|| {
            self.open.leave(EventKind::Call {
                domain: self.domain,
                operation: self.operation,
            })
        });
    }
}

/// The body of every wrapper.
///
/// # Safety
/// The arguments are those that the wrapper with this `index` was called with.
#[inline(never)]
unsafe fn call(
    index: usize,
    registers: [u64; REGISTERS],
    [x, y]: [f64; 2],
    stack: *const StackArguments,
) -> usize {
    let (domain, range) = RANGES
        .iter()
        .find(|(_, range)| index < range.end)
        .unwrap_or(&RANGES[0]);
    let domain = *domain;
    let operation = index - range.start;
    let call = || {
        let has_name = domain != Domain::HipRuntime || hip_call::is_known(operation);
        let enter = || (has_name && calls::is_recording(domain)).then(|| OpenEvent::enter(domain));
        let _call = contained(enter).flatten().map(|open| TracedCall {
            open,
            domain,
            operation: operation as u32,
        });
        let [a, b, c, d, e, f] = registers;
        // SAFETY: a wrapper is in a table only after its original is stored, and the arguments are
        // the caller's.
        unsafe {
            let original =
                std::mem::transmute::<usize, AnyFunction>(ORIGINALS[index].load(Acquire));
            original(a, b, c, d, e, f, x, y, StackArguments::copy(stack))
        }
    };
    if !matches!(domain, Domain::HipRuntime | Domain::HipCompiler) {
        return call();
    }
    // SAFETY: only words that the function has among its arguments are asked for.
    unsafe {
        let word = |index: usize| match index.checked_sub(REGISTERS) {
            Some(on_stack) => stack.cast::<u64>().add(on_stack).read(),
            None => registers[index],
        };
        hip_call::around_call(domain, operation, word, call)
    }
}

unsafe extern "C-unwind" fn wrapper<const HIGH: usize, const LOW: usize>(
    a: u64,
    b: u64,
    c: u64,
    d: u64,
    e: u64,
    f: u64,
    x: f64,
    y: f64,
    stack: StackArguments,
) -> usize {
    // SAFETY: the caller's arguments, as they are.
    unsafe {
        call(
            ROW * HIGH + LOW,
            [a, b, c, d, e, f],
            [x, y],
            &raw const stack,
        )
    }
}

macro_rules! wrappers {
    ($($high:literal)*) => {
        [$(wrappers!(@row $high:
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
        )),*]
    };
    (@row $high:literal: $($low:literal)*) => { [$(wrapper::<$high, $low> as AnyFunction),*] };
}

static WRAPPERS: [[AnyFunction; ROW]; ROWS] =
    wrappers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29);

fn range_of(domain: Domain) -> Range<usize> {
    let found = RANGES.iter().find(|(known, _)| *known == domain);
    found.map(|(_, range)| range.clone()).unwrap_or_default()
}

/// How many entries of a domain's table can be wrapped.
pub fn capacity(domain: Domain) -> usize {
    range_of(domain).len()
}

/// Each of a table's entries, with its wrapper's address and the place of the function that the
/// wrapper calls.
fn with_wrappers(
    domain: Domain,
    entries: &[AtomicUsize],
) -> impl Iterator<Item = (&AtomicUsize, usize, &'static AtomicUsize)> {
    entries.iter().zip(range_of(domain)).map(|(entry, index)| {
        (
            entry,
            WRAPPERS.as_flattened()[index] as usize,
            &ORIGINALS[index],
        )
    })
}

/// Wraps those of a table's `entries` whose operation numbers are wanted. Other threads may be
/// calling them.
///
/// # Safety
/// The entries are that domain's functions, and none of them leads to its own wrapper.
pub unsafe fn wrap(domain: Domain, entries: &[AtomicUsize], is_wanted: impl Fn(usize) -> bool) {
    for (operation, (entry, wrapper, original)) in with_wrappers(domain, entries).enumerate() {
        let function = entry.load(Relaxed);
        if is_wanted(operation) && function != 0 && function != wrapper {
            original.store(function, Release);
            entry.store(wrapper, Release);
        }
    }
}

/// Puts each wrapper back where the table has again the very function that it wrapped.
pub fn rewrap(domain: Domain, entries: &[AtomicUsize]) {
    for (entry, wrapper, original) in with_wrappers(domain, entries) {
        if let original @ 1.. = original.load(Relaxed) {
            let _ = entry.compare_exchange(original, wrapper, Release, Relaxed);
        }
    }
}

#[test]
fn every_known_function_has_a_wrapper_of_its_own() {
    use rocm::{hip, hsa};

    for (domain, functions) in [
        (Domain::HipRuntime, hip::Api::Runtime.names().count()),
        (Domain::HipCompiler, hip::Api::Compiler.names().count()),
        (Domain::HsaCore, hsa::Api::Core.known_length()),
        (Domain::HsaAmd, hsa::Api::Amd.known_length()),
        (Domain::HsaImage, hsa::Api::Image.known_length()),
        (Domain::HsaFinalizer, hsa::Api::Finalizer.known_length()),
    ] {
        assert!(functions <= capacity(domain), "{domain:?}");
    }
    let indexes = RANGES.into_iter().flat_map(|(_, range)| range);
    assert!(indexes.eq(0..ORIGINALS.len()));
}

//! Tracing the functions of a table without knowing their types.
//!
//! None of them takes or returns a float. So a wrapper passes on the six argument registers and as much of
//! the stack as any of them takes, and returns one register.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use rocm::hip;
use shard::{Domain, What};

use super::calls::{self, Open};
use super::journal;
use crate::contained;
use crate::launch::Launch;

/// `hsa_ext_program_finalize` takes the most, with a struct of 144 bytes.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Stack(MaybeUninit<[u8; 160]>);

/// ROCr lets an exception from the application's callback go on to the application.
type Any = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize, Stack) -> usize;

/// Each domain's wrappers, among all.
const RANGES: [(Domain, Range<usize>); 5] = [
    (Domain::HsaCore, 0..128),
    (Domain::HsaAmd, 128..216),
    (Domain::HsaImage, 216..232),
    (Domain::HsaFinalizer, 232..240),
    (Domain::HipCompiler, 240..256),
];

static ORIGINALS: [AtomicUsize; 256] = [const { AtomicUsize::new(0) }; 256];
/// A bit for each domain that has had a table wrapped.
static WRAPPED: AtomicU32 = AtomicU32::new(0);

/// Records a call however it ends.
struct Call(Open, Domain, u32);

impl Drop for Call {
    fn drop(&mut self) {
        contained(|| self.0.leave(What::Call { domain: self.1, operation: self.2 }));
    }
}

#[inline(never)]
unsafe fn call(index: usize, [a, b, c, d, e, f]: [usize; 6], stack: &Stack) -> usize {
    let traced = RANGES.iter().find(|(_, range)| range.contains(&index));
    let enter = |domain: Domain| {
        contained(|| calls::is_recording(domain).then(|| Open::enter(domain))).flatten()
    };
    let _call = traced.and_then(|(domain, range)| {
        Some(Call(enter(*domain)?, *domain, (index - range.start) as u32))
    });
    // SAFETY: a wrapper is in a table only after its original is stored, and the arguments are the caller's.
    unsafe {
        std::mem::transmute::<usize, Any>(ORIGINALS[index].load(Relaxed))(a, b, c, d, e, f, *stack)
    }
}

unsafe extern "C-unwind" fn wrapper<const HIGH: usize, const LOW: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
    stack: Stack,
) -> usize {
    // SAFETY: the caller's arguments, as they are.
    unsafe { call(16 * HIGH + LOW, [a, b, c, d, e, f], &stack) }
}

macro_rules! wrappers {
    ($($high:literal)*) => { [$(wrappers!(@row $high: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)),*] };
    (@row $high:literal: $($low:literal)*) => { [$(wrapper::<$high, $low> as Any),*] };
}

static WRAPPERS: [[Any; 16]; 16] = wrappers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

/// Wraps those of a table's `entries` whose operation numbers are `wanted`.
///
/// # Safety
/// They are that domain's functions, and no other thread is calling them.
pub unsafe fn wrap(domain: Domain, entries: &mut [usize], wanted: Range<usize>) {
    let indexes =
        RANGES.iter().filter(|(known, _)| *known == domain).flat_map(|(_, range)| range.clone());
    for (entry, index) in entries.iter_mut().zip(indexes).take(wanted.end).skip(wanted.start) {
        let ours = WRAPPERS.as_flattened()[index] as usize;
        if *entry != 0 && *entry != ours {
            ORIGINALS[index].store(std::mem::replace(entry, ours), Relaxed);
        }
    }
    WRAPPED.fetch_or(1 << domain as u32, Relaxed);
}

pub fn is_wrapped(domain: Domain) -> bool {
    WRAPPED.load(Relaxed) & (1 << domain as u32) != 0
}

/// Follows the calls that register a program's kernels, which HIP's tracer does not report.
///
/// # Safety
/// `tables` are those that HIP offers as `hip_compiler`.
pub unsafe fn follow_compiler_api(tables: &[usize]) {
    let is_wanted = Launch::of_any_rank().is_some_and(|launch| launch.traces(Domain::HipCompiler));
    if let Some(table) = tables
        .first()
        .filter(|_| is_wanted && !is_wrapped(Domain::HipCompiler))
        .map(|table| *table as *mut usize)
    {
        // SAFETY: the caller's promise. The table starts with its size in bytes.
        unsafe {
            let entries = std::slice::from_raw_parts_mut(
                table.add(1),
                (*table / size_of::<usize>()).saturating_sub(1),
            );
            wrap(Domain::HipCompiler, entries, hip::COMPILER_API_TRACED..hip::COMPILER_API.len());
        }
        journal::name_operations(Domain::HipCompiler, hip::COMPILER_API.map(String::from).to_vec());
    }
}

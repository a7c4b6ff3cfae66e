//! Event sets: the C interface of include/rocprof_rs_eventset.h.

mod error;
mod machine;
mod runtime;
mod set;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use backends::event_sets::Mode;
use backends::{ForkSafeMutex, contained, lock};

use error::{Error, Result, Status};
use set::Set;

const MOST_NAMES: usize = 4096;

/// Each open set, with the process that opened it.
type Sets = BTreeMap<u64, (u32, Arc<Mutex<Set>>)>;

static SETS: ForkSafeMutex<Sets> = ForkSafeMutex::new(BTreeMap::new());
static LAST_HANDLE: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

/// Runs a call's `work`, and keeps the message of a failure for `rocprof_rs_error_message`.
fn answer(work: impl FnOnce() -> Result<()>) -> Status {
    let Err(error) = contained(work).unwrap_or(Err(Error::Panicked)) else {
        return Status::Ok;
    };
    // A thread that is ending has no place for a message, and gets only the status.
    let _ = MESSAGE.try_with(|last| last.replace(machine::c_text(&error.to_string())));
    error.status()
}

/// Answers a call that has a result, which goes to `place`.
///
/// # Safety
/// `place` is null, or valid for a write.
unsafe fn give<T>(place: *mut T, make: impl FnOnce() -> Result<T>) -> Status {
    answer(|| {
        let place = std::ptr::NonNull::new(place).ok_or(Error::NullPointer)?;
        // SAFETY: the caller's promise.
        make().map(|value| unsafe { place.write(value) })
    })
}

fn find(handle: u64) -> Result<Arc<Mutex<Set>>> {
    match SETS.lock().get(&handle) {
        Some((owner, set)) if *owner == std::process::id() => Ok(Arc::clone(set)),
        Some(_) => Err(Error::SetOfParent),
        None => Err(Error::NotOpen(handle)),
    }
}

fn with_set(handle: u64, work: impl FnOnce(&mut Set) -> Result<()>) -> Status {
    answer(|| work(&mut lock(&*find(handle)?)))
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_rs_error_message() -> *const c_char {
    MESSAGE
        .try_with(|last| last.borrow().as_ptr())
        .unwrap_or(c"".as_ptr())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_rs_device_count(count: *mut u32) -> Status {
    // SAFETY: the caller passes a place for the result.
    unsafe { give(count, || Ok(machine::devices()?.len() as u32)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_rs_describe_device(
    device: u32,
    texts: *mut [*const c_char; 2],
) -> Status {
    // SAFETY: the caller passes a place for the result, which is a struct of as many pointers.
    unsafe {
        give(texts, || {
            Ok(machine::device(device)?
                .texts
                .each_ref()
                .map(|text| text.as_ptr()))
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_rs_counter_count(device: u32, count: *mut u32) -> Status {
    // SAFETY: the caller passes a place for the result.
    unsafe {
        give(count, || {
            Ok(machine::device(device)?.counters()?.texts.len() as u32)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_rs_describe_counter(
    device: u32,
    index: u32,
    texts: *mut [*const c_char; 4],
) -> Status {
    let describe = || {
        let all = &machine::device(device)?.counters()?.texts;
        let beyond = Error::CounterOutOfRange {
            index,
            device,
            count: all.len(),
        };
        Ok(all
            .get(index as usize)
            .ok_or(beyond)?
            .each_ref()
            .map(|text| text.as_ptr()))
    };
    // SAFETY: the caller passes a place for the result, which is a struct of as many pointers.
    unsafe { give(texts, describe) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_rs_open(
    mode: c_int,
    names: *const *const c_char,
    count: usize,
    set: *mut u64,
) -> Status {
    let open = || {
        let mode = match mode {
            0 => Mode::Sampling,
            1 => Mode::Intercept,
            _ => return Err(Error::UnknownMode(mode)),
        };
        if names.is_null() || !(1..=MOST_NAMES).contains(&count) {
            return Err(Error::NumberOfNames(MOST_NAMES));
        }
        // SAFETY: the caller passes `count` pointers, each null or a C string.
        let name = |index: usize| unsafe {
            Ok(
                CStr::from_ptr(names.add(index).read().as_ref().ok_or(Error::NullPointer)?)
                    .to_string_lossy()
                    .into_owned(),
            )
        };
        let set = Set::open(mode, &(0..count).map(name).collect::<Result<Vec<_>>>()?)?;
        let handle = LAST_HANDLE.fetch_add(1, Ordering::Relaxed) + 1;
        SETS.lock()
            .insert(handle, (std::process::id(), Arc::new(Mutex::new(set))));
        Ok(handle)
    };
    // SAFETY: the caller passes a place for the result.
    unsafe { give(set, open) }
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_rs_start(set: u64) -> Status {
    with_set(set, Set::start)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_rs_read(set: u64, values: *mut f64, count: usize) -> Status {
    with_set(set, |set| {
        if values.is_null() || count != set.count() {
            return Err(Error::NumberOfValues(set.count()));
        }
        // SAFETY: the caller passes room for `count` values, and there are as many.
        set.read()
            .map(|read| unsafe { values.copy_from_nonoverlapping(read.as_ptr(), count) })
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_rs_reset(set: u64) -> Status {
    with_set(set, Set::reset)
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_rs_stop(set: u64) -> Status {
    with_set(set, Set::stop)
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_rs_close(set: u64) -> Status {
    // The set that is found is dropped last, so that stopping it does not hold the table's lock.
    answer(|| find(set).map(|_found| drop(SETS.lock().remove(&set))))
}

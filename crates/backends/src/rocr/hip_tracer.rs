//! HIP's tracer callback, from which come each launch's stream and the trace of HIP's calls.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rocm::hip::{self, Call, StreamArgument, Tracer};
use rocm::libraries;
use shard::{Domain, NoticeKind};

use super::{Rocr, streams};
use crate::contained;
use crate::recorder::Recorder;
use crate::trace::{self, calls, journal, tables};

const NOT_WANTED: c_int = -1;

/// What we want of one of HIP's calls.
#[derive(Clone, Copy)]
struct Interest {
    stream: Option<StreamArgument>,
    /// Its domain and its number there, if it is traced.
    traced: Option<(Domain, u32)>,
}

/// By operation number.
static INTERESTS: OnceLock<Vec<Interest>> = OnceLock::new();
/// Set if there is a HIP, but its calls cannot be followed.
static UNKNOWN: AtomicBool = AtomicBool::new(false);
/// Where HIP keeps its one tracer callback.
static PLACE: OnceLock<&AtomicUsize> = OnceLock::new();

/// Says what goes missing where HIP's calls cannot be seen.
fn notice(recorder: &Recorder, when: &str) {
    match [Domain::HipRuntime, Domain::HipCompiler]
        .iter()
        .any(|domain| recorder.launch.traces(*domain))
    {
        true => recorder.notice(
            NoticeKind::Loss,
            format!("HIP's calls are missing and Stream_Id is empty {when}"),
        ),
        false => recorder.notice(NoticeKind::Warning, format!("Stream_Id is empty {when}")),
    }
}

/// Starts following HIP, if it is loaded and not followed yet.
pub fn follow(recorder: &Recorder) {
    if INTERESTS.get().is_some() || UNKNOWN.load(Relaxed) || recorder.launch.is_guest {
        return;
    }
    let Some(path) = libraries::loaded(hip::LIBRARY) else { return };
    recorder.define_library("hip", &path);
    let tracer = match Tracer::of(&path) {
        Ok(tracer) => tracer,
        Err(cause) => {
            UNKNOWN.store(true, Relaxed);
            return notice(recorder, &format!("since this HIP cannot be followed: {cause}"));
        }
    };
    let interest = |(operation, name): (u32, &String)| {
        let in_compiler_api = (0..).zip(hip::COMPILER_API).find(|(_, known)| known == name);
        let traced = in_compiler_api
            .map_or((Domain::HipRuntime, operation), |(number, _)| (Domain::HipCompiler, number));
        Interest {
            stream: StreamArgument::of(name),
            traced: Some(traced).filter(|(domain, _)| recorder.launch.traces(*domain)),
        }
    };
    INTERESTS.get_or_init(|| (0..).zip(&tracer.operations).map(interest).collect());
    if recorder.launch.traces(Domain::HipRuntime) {
        journal::name_operations(Domain::HipRuntime, tracer.operations.clone());
    }
    if recorder.launch.traces(Domain::HipCompiler) && !tables::is_wrapped(Domain::HipCompiler) {
        journal::name_operations(Domain::HipCompiler, hip::COMPILER_API.map(String::from).to_vec());
        trace::notice_missing(
            recorder,
            &["the __hipRegister calls"],
            "this HIP was built without rocprofiler-register",
        );
    }
    // SAFETY: HIP is loaded, and this library is preloaded and so stays.
    if let Some(place) = unsafe { tracer.register(on_call) } {
        PLACE.get_or_init(|| place);
    }
}

/// The application's own tracer goes first. We take the place back when that has left it.
pub fn sees_calls() -> bool {
    let ours = on_call as hip::Callback as usize;
    let Some(place) = PLACE.get().filter(|place| place.load(Relaxed) != ours) else {
        return !UNKNOWN.load(Relaxed);
    };
    let _ = place.compare_exchange(0, ours, Relaxed, Relaxed);
    static SAID: AtomicBool = AtomicBool::new(false);
    if let Some(rocr) = Rocr::current().filter(|_| !SAID.swap(true, Relaxed)) {
        notice(
            rocr.recorder,
            "where the application traced HIP itself, as torch.profiler and roctracer do",
        );
    }
    false
}

fn interest(operation: u32) -> Interest {
    let known = INTERESTS.get().and_then(|all| all.get(operation as usize));
    known.copied().unwrap_or(Interest { stream: None, traced: None })
}

unsafe extern "C" fn on_call(domain: u32, operation: u32, call: *mut Call) -> c_int {
    if domain != hip::API_DOMAIN
        || call.is_null()
        || matches!(interest(operation), Interest { stream: None, traced: None })
    {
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
    let Interest { stream, traced } = interest(operation);
    if let Some(argument) = stream.filter(|argument| *argument != StreamArgument::Creates) {
        // SAFETY: HIP has filled in the arguments of this operation.
        unsafe { (*call).saved = streams::enter(argument.read(call)) };
    }
    traced.map(|(domain, _)| contained(|| calls::entered(domain)));
}

unsafe extern "C" fn on_exit(operation: u32, call: *mut Call) {
    let Interest { stream, traced } = interest(operation);
    // SAFETY: `on_enter` has run for this call.
    contained(|| unsafe {
        traced.inspect(|(domain, operation)| calls::returned(*domain, *operation));
        match stream {
            Some(StreamArgument::Creates) => streams::created(StreamArgument::Creates.read(call)),
            Some(_) => _ = streams::enter((*call).saved),
            None => {}
        }
    });
}

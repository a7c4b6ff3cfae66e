//! Following HIP through its dispatch tables, from which come each launch's stream and the trace of HIP's calls.
//!
//! AMD's builds offer the tables before the first call. In other builds they are searched for when ROCr starts.

mod first_calls;
pub mod streams;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rocm::hip::{self, Api, StreamUse, Table};
use rocm::libraries;
use shard::{Domain, NoticeKind};

use crate::contained;
use crate::launch::Launch;
use crate::recorder::Recorder;
use crate::rocr::Rocr;
use crate::trace::{self, journal, tables};

/// `hipApiName` is the first entry. Tools call it, we too, and so it is not traced.
const FIRST_FOLLOWED: usize = 1;

/// What matters of one function of the runtime table.
#[derive(Clone, Copy)]
struct Function {
    stream: Option<StreamUse>,
    launches_graph: bool,
}

static FUNCTIONS: OnceLock<Vec<Function>> = OnceLock::new();
/// The addresses of the runtime's table and the compiler's, once they are wrapped.
static TABLES: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
/// Set if there is a HIP, but its calls cannot be followed.
static UNKNOWN: AtomicBool = AtomicBool::new(false);

fn domain(api: Api) -> Domain {
    match api {
        Api::Runtime => Domain::HipRuntime,
        Api::Compiler => Domain::HipCompiler,
    }
}

fn is_wrapped(api: Api) -> bool {
    TABLES[api as usize].load(Relaxed) != 0
}

fn is_traced(launch: &Launch) -> bool {
    launch.traces(Domain::HipRuntime) || launch.traces(Domain::HipCompiler)
}

fn name_operations(api: Api) {
    journal::name_operations(domain(api), api.names().map(String::from).collect());
}

/// Puts our wrappers into a table, below any other tool's. If it is offered again, those that were taken out go back.
///
/// # Safety
/// The table's HIP is loaded.
pub unsafe fn wrap(table: Table) {
    let Some(launch) = Launch::of_any_rank() else {
        return;
    };
    let (api, address) = (table.api, table.entries.as_ptr().addr());
    let is_traced = launch.traces(domain(api));
    if api == Api::Compiler && !is_traced {
        return;
    }
    match TABLES[api as usize].load(Relaxed) {
        known if known == address => return tables::rewrap(domain(api), table.entries),
        // One that has been unloaded needs its wrappers no more.
        known if known != 0 && libraries::containing(known).is_some() => {
            UNKNOWN.store(true, Relaxed);
            return with_recorder(notice_second_hip);
        }
        _ => {}
    }
    let functions = FUNCTIONS.get_or_init(|| {
        let function = |name: &str| Function {
            stream: StreamUse::of(name),
            launches_graph: name.starts_with("hipGraphLaunch"),
        };
        Api::Runtime.names().map(function).collect()
    });
    let compiler_functions = Api::Compiler.names().count();
    let is_wanted = |operation: usize| match (api, functions.get(operation)) {
        (Api::Compiler, _) => operation < compiler_functions,
        (Api::Runtime, Some(function)) => {
            operation >= FIRST_FOLLOWED && (is_traced || function.stream.is_some())
        }
        (Api::Runtime, None) => true,
    };
    if is_traced {
        name_operations(api);
    }
    TABLES[api as usize].store(address, Relaxed);
    // SAFETY: the caller's promise, and the entries are this domain's functions.
    unsafe { tables::wrap(domain(api), table.entries, is_wanted) };
}

/// Starts following HIP, if it is loaded and not followed yet. Unless ROCr `is_starting`, HIP has been called before.
pub fn follow(rocr: &Rocr, is_starting: bool) {
    let recorder = rocr.recorder;
    if recorder.launch.is_guest || rocr.has_seen_hip.load(Relaxed) {
        return;
    }
    let Some(path) = libraries::loaded(hip::LIBRARY) else {
        return;
    };
    if rocr.has_seen_hip.swap(true, Relaxed) {
        return;
    }
    recorder.define_library("hip", &path);
    if UNKNOWN.load(Relaxed) && is_wrapped(Api::Runtime) {
        return notice_second_hip(recorder);
    }
    if is_wrapped(Api::Runtime) {
        return;
    }
    let found = Table::prepare(&path).and_then(|address| match is_wrapped(Api::Runtime) {
        true => Ok(None),
        false => match Table::find(Api::Runtime, address) {
            Some(table) => Ok(Some((table, address))),
            None => Err("its dispatch table was not found".to_owned()),
        },
    });
    match found {
        Ok(None) => {}
        Ok(Some((table, address))) => {
            let sees_first_calls = first_calls::follow(recorder.launch, &path, address);
            // SAFETY: `prepare` has made that HIP stay.
            unsafe { wrap(table) };
            notice_what_is_missed(recorder, is_starting && sees_first_calls);
        }
        Err(cause) => {
            UNKNOWN.store(true, Relaxed);
            notice_unseen_calls(
                recorder,
                &format!("since this HIP cannot be followed: {cause}"),
            );
        }
    }
}

/// Says what a HIP that does not offer its tables has kept from the trace.
fn notice_what_is_missed(recorder: &Recorder, sees_first_calls: bool) {
    let cause = "this HIP was built without rocprofiler-register";
    if recorder.launch.traces(Domain::HipCompiler) {
        // They come before `main` and launch nothing, so only one who traces the compiler's calls alone will miss them.
        let is_among_others = recorder.launch.traces(Domain::HipRuntime);
        let kind = if is_among_others {
            NoticeKind::Detail
        } else {
            NoticeKind::Warning
        };
        trace::notice_missing(recorder, kind, "the __hipRegister calls", cause);
    }
    if is_traced(recorder.launch) && !sees_first_calls {
        let text = format!(
            "HIP's first calls are missing: {cause}, and it was loaded after ROCr had started or had another tracer by then"
        );
        recorder.notice(NoticeKind::Loss, text);
    }
}

/// Says what goes missing where HIP's calls cannot be seen.
fn notice_unseen_calls(recorder: &Recorder, when: &str) {
    match is_traced(recorder.launch) {
        true => recorder.notice(
            NoticeKind::Loss,
            format!("HIP's calls are missing and Stream_Id is empty {when}"),
        ),
        false => recorder.notice(NoticeKind::Warning, format!("Stream_Id is empty {when}")),
    }
}

fn with_recorder(notice: impl FnOnce(&Recorder)) {
    if let Some(rocr) = Rocr::current().filter(|rocr| rocr.is_live()) {
        notice(rocr.recorder);
    }
}

fn notice_second_hip(recorder: &Recorder) {
    notice_unseen_calls(
        recorder,
        "since the process has two copies of HIP, and only one is followed",
    );
}

#[cold]
fn notice_unknown_function() {
    let when = "where the application used functions that are newer than HIP 10.2; a newer rocprof-rs may know them";
    with_recorder(|recorder| notice_unseen_calls(recorder, when));
}

#[cold]
fn notice_unnamed_stream() {
    let text =
        "Stream_Id is empty for kernels launched by hipLaunchByPtr or on several devices at once";
    with_recorder(|recorder| recorder.notice(NoticeKind::Warning, text.to_owned()));
}

/// Whether the runtime table's function of this number has a name here, and so can be traced.
pub fn is_known(operation: usize) -> bool {
    FUNCTIONS
        .get()
        .is_some_and(|functions| operation < functions.len())
}

/// Makes a call of the runtime's table or the compiler's, with its stream noted meanwhile.
///
/// # Safety
/// `word` gives the arguments of the function that has this number in that table, and `call` makes the call.
#[inline]
pub unsafe fn around_call(
    domain: Domain,
    operation: usize,
    word: impl Fn(usize) -> u64,
    call: impl FnOnce() -> usize,
) -> usize {
    let _wrapped = first_calls::Wrapped::enter();
    if domain == Domain::HipCompiler {
        return call();
    }
    let Some(function) = FUNCTIONS
        .get()
        .and_then(|functions| functions.get(operation))
    else {
        let _stream = streams::Entered::unknown();
        let result = call();
        if Launch::of_any_rank().is_some_and(is_traced) {
            contained(notice_unknown_function);
        }
        return result;
    };
    first_calls::make_way(function.launches_graph);
    match function.stream {
        None => call(),
        Some(stream) if stream.creates() => {
            let status = call();
            if status as u32 == 0 {
                // SAFETY: the caller's promise, and the call has succeeded.
                contained(|| streams::created(unsafe { stream.read(word) }));
            }
            status
        }
        Some(stream) => {
            // SAFETY: the caller's promise.
            let _stream = streams::Entered::new(unsafe { stream.read(word) });
            call()
        }
    }
}

//! The calls that start a HIP which does not offer its tables.
//!
//! Those calls have passed the table by the time that it is wrapped, so HIP's tracer callback
//! reports them.

use std::ffi::c_int;
use std::path::Path;
use std::sync::OnceLock;

use rocm::hip::{self, Api, Call, StreamUse, Table, Tracer};
use shard::{Domain, NoticeKind};

use crate::api::hip_callback::{REGISTRATION, Registration, is_in_wrapper};
use crate::api::hip_tables::{self, domain, is_wrapped};
use crate::context::{calls, streams};
use crate::process::panics::contained;
use crate::record::joined_launch::JoinedLaunch;
use crate::record::notice_code::NoticeCode;
use crate::record::recorder::Recorder;

/// The callback's answer for a call whose hooks HIP is not to run.
const NOT_WANTED: c_int = -1;
/// The compiler's table starts with the two functions that pass on a kernel's configuration. The
/// others register kernels, mostly before HIP starts.
const CONFIGURATION_FUNCTIONS: usize = 2;

/// What we want of one of HIP's calls.
#[derive(Clone, Copy, Default)]
struct Interest {
    creates_stream: Option<StreamUse>,
    /// The call's domain and its number there, if it is traced.
    traced: Option<(Domain, u32)>,
}

/// By the tracer's operation number.
static INTERESTS: OnceLock<Vec<Interest>> = OnceLock::new();

/// Registers the callback with the HIP at `path`. Returns whether it could, which the caller
/// reports.
///
/// # Safety
/// `address_in_hip` came from [`Table::prepare`] for that HIP.
pub unsafe fn follow(launch: &'static JoinedLaunch, path: &Path, address_in_hip: usize) -> bool {
    let traces_compiler = launch.traces(Domain::HipCompiler);
    if traces_compiler {
        hip_tables::name_operations(Api::Compiler);
        // SAFETY: the caller's promise.
        unsafe { wrap_compiler_table(address_in_hip) };
    }
    let Ok(tracer) = Tracer::of(path) else {
        return false;
    };
    let interest = |name: &String| {
        let place_in = |api: Api| {
            let number = api.names().position(|known| known == name)?;
            Some((domain(api), number as u32))
        };
        Interest {
            creates_stream: StreamUse::of(name).filter(|stream| stream.creates()),
            traced: [Api::Compiler, Api::Runtime]
                .into_iter()
                .filter(|api| launch.traces(domain(*api)))
                .find_map(place_in),
        }
    };
    INTERESTS.get_or_init(|| tracer.operations.iter().map(interest).collect());
    // SAFETY: this library is preloaded, and so stays.
    let place = unsafe { tracer.register(on_call) };
    let after_withdrawal = move || {
        if traces_compiler && !is_wrapped(Api::Compiler) {
            // SAFETY: the caller's promise.
            unsafe { look_again_for_compiler_table(address_in_hip) };
        }
    };
    let registration = place.map(|place| Registration {
        place,
        ours: on_call as hip::Callback as usize,
        stays_until_graph: launch.traces_hip(),
        after_withdrawal: Box::new(after_withdrawal),
    });
    registration.is_some_and(|registration| REGISTRATION.set(registration).is_ok())
}

/// # Safety
/// `address_in_hip` came from [`Table::prepare`].
unsafe fn wrap_compiler_table(address_in_hip: usize) {
    // SAFETY: the caller's promise, so that HIP is never unloaded.
    unsafe {
        if let Some(table) = Table::find(Api::Compiler, address_in_hip) {
            let entries = &table.entries[..CONFIGURATION_FUNCTIONS];
            hip_tables::wrap(Table { entries, ..table });
        }
    }
}

/// The table is filled in when the first kernel is registered, which may have happened since HIP
/// started.
///
/// # Safety
/// `address_in_hip` came from [`Table::prepare`].
unsafe fn look_again_for_compiler_table(address_in_hip: usize) {
    // SAFETY: the caller's promise.
    unsafe { wrap_compiler_table(address_in_hip) };
    if let Some(recorder) = Recorder::of_live_runtime().filter(|_| !is_wrapped(Api::Compiler)) {
        recorder.notice_no_trace(
            NoticeKind::Warning,
            NoticeCode::HipCompilerCallsMissing,
            "the compiler's calls in libraries loaded after the first graph was launched",
            "HIP had no table for them by then",
        );
    }
}

fn interest(operation: u32) -> Interest {
    INTERESTS
        .get()
        .and_then(|all| all.get(operation as usize))
        .copied()
        .unwrap_or_default()
}

unsafe extern "C" fn on_call(domain: u32, operation: u32, call: *mut Call) -> c_int {
    if domain != hip::API_DOMAIN
        || call.is_null()
        || is_in_wrapper()
        || matches!(
            interest(operation),
            Interest {
                creates_stream: None,
                traced: None
            }
        )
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

unsafe extern "C" fn on_enter(operation: u32, _: *mut Call) {
    if let Some((domain, _)) = interest(operation).traced {
        contained(|| calls::entered(domain));
    }
}

unsafe extern "C" fn on_exit(operation: u32, call: *mut Call) {
    let Interest {
        creates_stream,
        traced,
    } = interest(operation);
    contained(|| {
        if let Some((domain, operation)) = traced {
            calls::returned(domain, operation);
        }
        if let Some(stream) = creates_stream {
            // SAFETY: HIP filled in the arguments before `on_enter`, and only the first is read.
            streams::created(unsafe { stream.read(|_| (*call).first_argument) });
        }
    });
}

#[test]
fn the_wrapped_part_of_the_compiler_s_table_is_the_configuration() {
    let names = Api::Compiler.names().take(CONFIGURATION_FUNCTIONS);
    assert!(names.eq(["__hipPopCallConfiguration", "__hipPushCallConfiguration"]));
}

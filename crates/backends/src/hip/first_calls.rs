//! The calls that start a HIP which does not offer its tables.
//!
//! They have passed the table by the time that it is wrapped, so HIP's tracer callback reports them. The callback is taken
//! out before the first graph is launched, since HIP 7.2 crashes on a finished graph while any callback is registered.

use std::cell::Cell;
use std::ffi::c_int;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rocm::hip::{self, Api, Call, StreamUse, Table, Tracer};
use shard::{Domain, NoticeKind};

use super::streams;
use crate::contained;
use crate::launch::Launch;
use crate::rocr::Rocr;
use crate::trace::{self, calls};

const NOT_WANTED: c_int = -1;
/// The compiler's table starts with the two functions of a launch. The others register kernels, mostly before HIP starts.
const LAUNCH_FUNCTIONS: usize = 2;

/// What we want of one of HIP's calls.
#[derive(Clone, Copy, Default)]
struct Interest {
    creates_stream: Option<StreamUse>,
    /// Its domain and its number there, if it is traced.
    traced: Option<(Domain, u32)>,
}

struct Registered {
    /// Where HIP keeps its one tracer callback.
    place: &'static AtomicUsize,
    launch: &'static Launch,
    address_in_hip: usize,
}

/// By the tracer's operation number.
static INTERESTS: OnceLock<Vec<Interest>> = OnceLock::new();
static REGISTERED: OnceLock<Registered> = OnceLock::new();

thread_local! {
    static IS_IN_WRAPPER: Cell<bool> = const { Cell::new(false) };
}

/// Marks a call that came through a wrapper, which the callback therefore leaves alone.
pub struct Wrapped(bool);

impl Wrapped {
    #[inline]
    pub fn enter() -> Self {
        Self(IS_IN_WRAPPER.replace(true))
    }
}

impl Drop for Wrapped {
    #[inline]
    fn drop(&mut self) {
        IS_IN_WRAPPER.set(self.0);
    }
}

/// Registers the callback with the HIP at `path`. Returns whether it could.
pub fn follow(launch: &'static Launch, path: &Path, address_in_hip: usize) -> bool {
    if launch.traces(Domain::HipCompiler) {
        super::name_operations(Api::Compiler);
        wrap_compiler_table(address_in_hip);
    }
    let Ok(tracer) = Tracer::of(path) else {
        return false;
    };
    let interest = |name: &String| {
        let place_in = |api: Api| {
            let number = api.names().position(|known| known == name)?;
            Some((super::domain(api), number as u32))
        };
        Interest {
            creates_stream: StreamUse::of(name).filter(|stream| stream.creates()),
            traced: [Api::Compiler, Api::Runtime]
                .into_iter()
                .filter(|api| launch.traces(super::domain(*api)))
                .find_map(place_in),
        }
    };
    INTERESTS.get_or_init(|| tracer.operations.iter().map(interest).collect());
    // SAFETY: this library is preloaded, and so stays.
    let place = unsafe { tracer.register(on_call) };
    place.is_some_and(|place| {
        REGISTERED
            .set(Registered {
                place,
                launch,
                address_in_hip,
            })
            .is_ok()
    })
}

fn wrap_compiler_table(address_in_hip: usize) {
    if let Some(table) = Table::find(Api::Compiler, address_in_hip) {
        // SAFETY: that HIP is never unloaded.
        unsafe {
            super::wrap(Table {
                entries: &table.entries[..LAUNCH_FUNCTIONS],
                ..table
            })
        };
    }
}

/// Takes the callback out before a wrapped call. Where HIP is traced it stays until a graph is launched, since other
/// threads' first calls may yet come.
#[inline]
pub fn make_way(launches_graph: bool) {
    let ours = on_call as hip::Callback as usize;
    if let Some(registered) = REGISTERED.get()
        && registered.place.load(Relaxed) == ours
        && (launches_graph || !super::is_traced(registered.launch))
        && registered
            .place
            .compare_exchange(ours, 0, Relaxed, Relaxed)
            .is_ok()
        && registered.launch.traces(Domain::HipCompiler)
        && !super::is_wrapped(Api::Compiler)
    {
        contained(|| look_again_for_compiler_table(registered));
    }
}

/// The table is filled in when the first kernel is registered, which may have happened since HIP started.
#[cold]
fn look_again_for_compiler_table(registered: &Registered) {
    wrap_compiler_table(registered.address_in_hip);
    if let Some(rocr) = Rocr::current().filter(|_| !super::is_wrapped(Api::Compiler)) {
        let calls = "the compiler's calls in libraries loaded after the first graph was launched";
        trace::notice_missing(
            rocr.recorder,
            NoticeKind::Warning,
            calls,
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
        || IS_IN_WRAPPER.get()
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

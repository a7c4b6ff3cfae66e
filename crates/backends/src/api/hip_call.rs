//! What a wrapper does around a call of HIP's, beside tracing it: noting the call's stream, and where its stack
//! begins.

use std::sync::OnceLock;

use rocm::hip::{Api, StreamUse};
use shard::Domain;

use crate::api::hip_callback::{InWrapper, withdraw_if_due};
use crate::context::hip_notices;
use crate::context::streams::{self, InStream};
use crate::launch_stacks::InLaunch;
use crate::process::panics::contained;
use crate::record::joined_launch::JoinedLaunch;
use crate::record::journal;

/// What matters of one function of HIP's runtime table.
#[derive(Clone, Copy)]
pub struct Function {
    pub stream: Option<StreamUse>,
    launches_graph: bool,
}

static FUNCTIONS: OnceLock<Vec<Function>> = OnceLock::new();

/// The known functions of the runtime table, by operation number. This must be called before any is
/// wrapped.
pub fn functions() -> &'static [Function] {
    FUNCTIONS.get_or_init(|| {
        let function = |name: &str| Function {
            stream: StreamUse::of(name),
            launches_graph: name.starts_with("hipGraphLaunch"),
        };
        Api::Runtime.names().map(function).collect()
    })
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
/// `word` gives the arguments of the function that has this number in that table, and `call` makes
/// the call.
#[inline]
pub unsafe fn around_call(
    domain: Domain,
    operation: usize,
    word: impl Fn(usize) -> u64,
    call: impl FnOnce() -> usize,
) -> usize {
    let _wrapped = InWrapper::enter();
    if domain == Domain::HipCompiler {
        return call();
    }
    let _launch = InLaunch::enter();
    let Some(function) = FUNCTIONS
        .get()
        .and_then(|functions| functions.get(operation))
    else {
        let _stream = InStream::unknown();
        let result = call();
        if JoinedLaunch::of_any_rank().is_some_and(JoinedLaunch::traces_hip) {
            contained(hip_notices::unknown_function);
        }
        return result;
    };
    withdraw_if_due(function.launches_graph);
    if function.launches_graph {
        contained(journal::note_graph_launch);
    }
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
            let _stream = InStream::new(unsafe { stream.read(word) });
            call()
        }
    }
}

//! Refusing PC sampling that cannot work, before the application starts.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use launch::Request;
use rocm::pc_sampling::{Method, Offers, Refusal};
use rocm::topology::Agent;
use shard::{Backend, PcMethod};

#[derive(Debug, thiserror::Error)]
pub enum PcRefusal {
    #[error(
        "sampling a GPU while it counts can hang it until a reboot; make a run for each, or use `explain --pc-sample`"
    )]
    WithCounters,
    #[error("it needs the hsa backend; leave out --backend sdk")]
    WithSdk,
    #[error("an interval has its unit from the method; add --pc-sampling-unit cycles or time")]
    IntervalAlone,
    #[error(
        "the application is to run under a debugger, and the driver does not sample beside one"
    )]
    Debugger,
    #[error("GPU {index} ({arch}) cannot be sampled: {cause}")]
    Gpu {
        index: u32,
        arch: String,
        cause: Refusal,
    },
}

/// One GPU that can be sampled is enough, since the application may use only that. A process that
/// uses another states the loss, as does one on a host that this launcher cannot see.
pub fn check(
    request: &Request,
    command: &[OsString],
    gpus: impl FnOnce() -> Vec<Agent>,
) -> Result<(), PcRefusal> {
    let Some(wanted) = request.pc_sampling else {
        return Ok(());
    };
    let is_debugger = |program| Path::new(program).ends_with("rocgdb");
    let has_debug_agent = env::var("HSA_TOOLS_LIB").is_ok_and(|it| it.contains("rocm-debug-agent"));
    if !request.counters.is_empty() || request.gpu_sampling.is_some() {
        return Err(PcRefusal::WithCounters);
    } else if request.backend == Some(Backend::Sdk) {
        return Err(PcRefusal::WithSdk);
    } else if wanted.method.is_none() && wanted.interval.is_some() {
        return Err(PcRefusal::IntervalAlone);
    } else if command.first().is_some_and(is_debugger) || has_debug_agent {
        return Err(PcRefusal::Debugger);
    }
    let method = wanted.method.map(|method| match method {
        PcMethod::HostTrap => Method::HostTrap,
        PcMethod::Stochastic => Method::Stochastic,
    });
    let mut first = Ok(());
    for gpu in gpus() {
        match Offers::of(&gpu).and_then(|offers| offers.choose(method, wanted.interval)) {
            Ok(_) | Err(Refusal::NeedsRuntime | Refusal::Unasked(_)) => return Ok(()),
            Err(cause) => {
                first = first.and(Err(PcRefusal::Gpu {
                    index: gpu.type_index,
                    arch: gpu.name,
                    cause,
                }))
            }
        }
    }
    first
}

//! Which SDK a process gets, and when.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use launch::Request;
use rocm::hsa::ApiTable;
use rocm::release::SdkVersion;
use rocm::sdk::{self, Context, Sdk};
use rocm::{libraries, search};

use crate::process::threads::without_signals;
use crate::record::joined_launch::rocm_root;
use crate::record::sdk_libraries;
use crate::sdk::event_aliases;
use crate::sdk::in_use::{self, Clients};

/// Why a process does not get the `sdk` backend.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the SDK cannot follow a ROCr that starts a second time")]
    SecondStart,
    #[error("{} does not offer itself to rocprofiler-register", .0.display())]
    Unregistered(PathBuf),
    #[error(
        "there is no {} for {}; --rocm-root can name a ROCm that has it",
        sdk::LIBRARY,
        .0.display()
    )]
    NotFound(PathBuf),
    #[error("{} cannot be used: {cause}", path.display())]
    Unusable { path: PathBuf, cause: Unusable },
    #[error("rocprofiler-sdk {0} traces without intercept queues, which --pmc-interval needs")]
    NoInterceptQueues(SdkVersion),
    #[error(
        "{} cannot open aqlprofile as libhsa-amd-aqlprofile64.so, and rocprofiler-sdk {version} \
         would abort the application",
        runtime.display()
    )]
    NoAqlprofile {
        runtime: PathBuf,
        version: SdkVersion,
    },
}

/// What is wrong with one SDK. In the messages, "it" is that SDK.
#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("it would load a second ROCr")]
    SecondRuntime,
    #[error("it is of another major version of ROCm than {}", .0.display())]
    OtherFamily(PathBuf),
    #[error("it cannot be asked for an accumulated counter by itself")]
    NoAccumulation,
    #[error(transparent)]
    Sdk(#[from] sdk::Error),
}

/// Set once an SDK has been loaded for us. If it is then found unfit, it is not one that the
/// application wants.
static HAS_LOADED_ONE: AtomicBool = AtomicBool::new(false);

/// The SDK that rocprofiler-register would use without us, if the application has a client of its
/// own.
pub fn for_other_clients() -> Option<&'static Sdk> {
    if in_use::get().is_some() || HAS_LOADED_ONE.load(Relaxed) {
        return None;
    }
    let set = |name: &str| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let named =
        set("ROCPROFILER_REGISTER_LIBRARY").filter(|path| !path.ends_with(launch::TOOL_FILE));
    // SAFETY: the name is a C string.
    let exported =
        !unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"rocprofiler_configure".as_ptr()) }.is_null();
    let beside_register = || {
        let register = libraries::loaded("librocprofiler-register")?;
        sdk::find(&libraries::folders_beside(&register))
    };
    let wanted = exported || set("ROCP_TOOL_LIBRARIES").is_some();
    let path = (libraries::loaded(sdk::LIBRARY).or(named))
        .or_else(|| wanted.then(|| beside_register().unwrap_or(sdk::LIBRARY.into())))?;
    // Without us, too, the application would run on without an SDK that does not load.
    let sdk = Sdk::load(&path).ok()?;
    Some(in_use::set(sdk, Clients::Others))
}

/// Loads the SDK that goes with the ROCr at `runtime`.
pub fn for_runtime(
    request: &Request,
    table: &ApiTable,
    runtime: &Path,
) -> Result<&'static Sdk, Refusal> {
    let root = rocm_root();
    let root = root.as_deref();
    // An SDK of another release may crash the application, so only the user may choose one from
    // elsewhere.
    let folders = match request.backend {
        Some(_) => search::folders_of_this_process(root, Some(runtime)),
        None => root
            .into_iter()
            .flat_map(search::folders_under)
            .chain(libraries::folders_beside(runtime))
            .collect(),
    };
    let path = sdk::find(&folders).ok_or_else(|| Refusal::NotFound(runtime.to_owned()))?;
    let refuse = |cause: Unusable| Refusal::Unusable {
        path: path.clone(),
        cause,
    };
    if libraries::needs_another_runtime(&path, runtime) {
        return Err(refuse(Unusable::SecondRuntime));
    }
    HAS_LOADED_ONE.store(true, Relaxed);
    let sdk = Sdk::load(&path).map_err(|cause| refuse(cause.into()))?;
    if sdk.release.family != table.release().family {
        return Err(refuse(Unusable::OtherFamily(runtime.to_owned())));
    }
    Ok(sdk)
}

/// Becomes a client of `sdk`, which gets every runtime's tables from now on.
pub fn join(sdk: &'static Sdk, request: &Request) -> Result<Context, Refusal> {
    let refuse = |cause: Unusable| Refusal::Unusable {
        path: sdk.path.clone(),
        cause,
    };
    let counts = !request.counters.is_empty();
    if counts {
        prepare_counting(sdk, request).map_err(refuse)?;
    }
    let libraries = sdk_libraries::wanted(request).map(|library| library.sdk_name);
    let context = without_signals(|| sdk.join(counts, libraries.collect()))
        .map_err(|cause| refuse(cause.into()))?;
    in_use::set(sdk, Clients::OnlyUs);
    Ok(context)
}

fn prepare_counting(sdk: &Sdk, request: &Request) -> Result<(), Unusable> {
    sdk.check_definitions()?;
    let mut events = request
        .targets
        .iter()
        .flat_map(|target| target.groups.iter().flatten());
    match event_aliases::define(sdk, request) || events.all(|event| event.accumulate == 0) {
        true => Ok(()),
        false => Err(Unusable::NoAccumulation),
    }
}

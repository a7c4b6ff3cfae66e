//! Which SDK a process gets, and when.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use launch::Request;
use rocm::hsa::ApiTable;
use rocm::libraries;
use rocm::sdk::{self, Context, Sdk};

use crate::launch::Launch;
use crate::{threads, trace};

/// The SDK that gets every runtime's tables, and whether it has other clients than us.
static IN_USE: OnceLock<(&Sdk, bool)> = OnceLock::new();
/// One that was loaded here and then found unfit.
static OURS: OnceLock<PathBuf> = OnceLock::new();

pub fn in_use() -> Option<&'static Sdk> {
    IN_USE.get().map(|(sdk, _)| *sdk)
}

pub fn is_shared() -> bool {
    IN_USE.get().is_some_and(|(_, shared)| *shared)
}

/// The SDK that rocprofiler-register would use without us, if the application has a client of its own.
pub fn for_other_clients() -> Option<&'static Sdk> {
    if IN_USE.get().is_some() || OURS.get().is_some() {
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
    let sdk = Sdk::load(&path).ok()?;
    Some(IN_USE.get_or_init(|| (sdk, true)).0)
}

/// Loads the SDK that goes with the ROCr at `runtime`.
pub fn for_runtime(
    request: &Request,
    table: &ApiTable,
    runtime: &Path,
) -> Result<&'static Sdk, String> {
    let root = Launch::rocm_root();
    let root = root.as_deref();
    // An SDK of another release may crash the application, so only the user may choose a stranger.
    let folders = match request.backend {
        Some(_) => libraries::search_folders(root, Some(runtime)),
        None => root
            .into_iter()
            .flat_map(libraries::folders_under)
            .chain(libraries::folders_beside(runtime))
            .collect(),
    };
    let path = sdk::find(&folders).ok_or_else(|| {
        format!(
            "there is no {} for {}; --rocm-root can name a ROCm that has it",
            sdk::LIBRARY,
            runtime.display()
        )
    })?;
    let refuse = |cause: &str| format!("{} cannot be used: {cause}", path.display());
    if libraries::needs_another_runtime(&path, runtime) {
        return Err(refuse("it would load a second ROCr"));
    }
    OURS.get_or_init(|| path.clone());
    let sdk = Sdk::load(&path).map_err(|cause| refuse(&cause))?;
    if sdk.is_for_rocm_7() != table.is_from_rocm_7_on() {
        return Err(refuse(&format!(
            "it is of another major version of ROCm than {}",
            runtime.display()
        )));
    }
    Ok(sdk)
}

/// Becomes a client of `sdk`, which gets every runtime's tables from now on.
pub fn join(sdk: &'static Sdk, request: &Request) -> Result<Context, String> {
    let counting = !request.counters.is_empty();
    let events = || {
        request
            .targets
            .iter()
            .flat_map(|target| target.groups.iter().flatten())
    };
    let can_count = || {
        sdk.check_definitions()?;
        match super::counting::define_events(sdk, request)
            || events().all(|event| event.accumulate == 0)
        {
            true => Ok(()),
            false => Err("it cannot be asked for an accumulated counter by itself".to_owned()),
        }
    };
    let joined = if counting { can_count() } else { Ok(()) }
        .and_then(|()| {
            threads::without_signals(|| {
                sdk.join(
                    counting,
                    trace::libraries::wanted(request)
                        .map(|it| it.sdk_name)
                        .collect(),
                )
            })
        })
        .map_err(|cause| format!("{} cannot be used: {cause}", sdk.path.display()))?;
    IN_USE.get_or_init(|| (sdk, false));
    Ok(joined)
}

//! Choosing a backend when ROCr starts, and passing function tables on to rocprofiler-sdk.
//!
//! AMD's builds of ROCm offer their tables through rocprofiler-register; every build calls `OnLoad`.
//! Whichever comes first decides, for this run of ROCr.

use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rocm::hsa::ApiTable;
use rocm::libraries;
use rocm::sdk::{Context, Sdk, Tables};
use shard::{Backend, NoticeKind, Request};

use crate::launch::Launch;
use crate::recorder::Recorder;
use crate::rocr::Rocr;
use crate::{device, ending, hsa, lock, sdk, trace};

/// Set from `hsa_init` to `hsa_shut_down`.
static DECIDED: AtomicBool = AtomicBool::new(false);
/// HIP offers tables while the program loads. They wait for ROCr, since most processes never start it.
static WAITING: Mutex<Vec<Waiting>> = Mutex::new(Vec::new());

struct Waiting {
    name: CString,
    version: u64,
    instance: u64,
    addresses: Vec<usize>,
    /// The library that they are in, which may be unloaded meanwhile.
    owner: Option<PathBuf>,
}

fn owner(addresses: &[usize]) -> Option<PathBuf> {
    libraries::containing(*addresses.first()?)
}

/// Takes a runtime's tables from rocprofiler-register. Returns whether an SDK has them or may get them.
///
/// # Safety
/// They are what their name says, and if they are ROCr's, no other thread is calling it.
pub unsafe fn on_tables(tables: Tables<'_>) -> bool {
    let is_rocr = tables.name == c"hsa";
    lock(&WAITING).retain(|waiting| waiting.addresses != tables.addresses);
    // Another client must get what it would without us, and joining is only possible before that.
    if let Some(sdk) = sdk::loading::for_other_clients()
        && let Some(launch) = Launch::get().filter(|it| it.request.backend != Some(Backend::Hsa))
    {
        let _ = sdk::loading::join(sdk, &launch.request);
    }
    // SAFETY: the caller's promise.
    unsafe {
        if tables.name == c"hip_compiler" {
            trace::tables::follow_compiler_api(tables.addresses);
        }
        if let Some(table) =
            tables.addresses.first().filter(|_| is_rocr).map(|table| *table as *mut ApiTable)
        {
            let decided = decide(table, true);
            let is_taken = sdk::loading::in_use().is_some_and(|sdk| forward(sdk, tables));
            decided.inspect(|(recorder, _)| trace::hook(&mut *table, recorder));
            return is_taken;
        }
        match sdk::loading::in_use() {
            Some(sdk) => forward(sdk, tables),

            None => {
                let Tables { name, version, instance, addresses } = tables;
                let (name, owner) = (name.to_owned(), owner(addresses));
                lock(&WAITING).push(Waiting {
                    name,
                    version,
                    instance,
                    addresses: addresses.to_vec(),
                    owner,
                });
                true
            }
        }
    }
}

/// # Safety
/// As for [`on_tables`].
unsafe fn forward(sdk: &Sdk, tables: Tables<'_>) -> bool {
    let waiting = std::mem::take(&mut *lock(&WAITING));
    // SAFETY: the caller's promise, and the waiting tables' libraries are still loaded.
    unsafe {
        for it in waiting.iter().filter(|it| owner(&it.addresses) == it.owner) {
            sdk.set_tables(Tables {
                name: &it.name,
                version: it.version,
                instance: it.instance,
                addresses: &it.addresses,
            });
        }
        let hand_over = || crate::threads::without_signals(|| sdk.set_tables(tables));
        match tables.addresses.first().filter(|_| tables.name == c"hsa") {
            Some(table) => sdk::hooks::around(*table as *mut ApiTable, hand_over),
            None => hand_over(),
        }
    }
}

/// Returns whether `OnUnload` is wanted.
///
/// # Safety
/// `table` is ROCr's, and no other thread is calling ROCr.
pub unsafe fn on_load(table: *mut ApiTable) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        if let Some((recorder, context)) = decide(table, false) {
            let tables =
                Tables { name: c"hsa", version: 0, instance: 0, addresses: &[table.addr()] };
            context.map(|context| forward(context.sdk(), tables));
            trace::hook(&mut *table, recorder);
        }
    }
    true
}

/// Starts the `hsa` backend for event sets alone, above whichever tool is there already. It writes no shard.
///
/// # Safety
/// As for [`on_load`].
pub unsafe fn on_load_as_guest(table: *mut ApiTable) -> Result<(), String> {
    // SAFETY: the caller's promise.
    unsafe {
        let table = table.as_mut().ok_or("it gave no function tables")?;
        let rocr = Rocr::start(table, Recorder::of_guest().map_err(|error| error.to_string())?)?;
        hsa::start(table, rocr)?;
    }
    ending::finish_at_exit();
    Ok(())
}

pub fn on_unload() {
    Rocr::stop();
    hsa::stop();
    device::stop();
    DECIDED.store(false, Relaxed);
}

/// Starts a backend, unless one has been. If that is `sdk`, the table must then go to the SDK; only after that is it traced.
///
/// # Safety
/// As for [`on_load`].
unsafe fn decide(
    table: *mut ApiTable,
    registered: bool,
) -> Option<(&'static Recorder, Option<Context>)> {
    // SAFETY: the caller's promise.
    let (table, launch) = (unsafe { table.as_mut() }?, Launch::get()?);
    if DECIDED.swap(true, Relaxed) {
        return None;
    }
    let runtime = table.runtime();
    let wanted = launch.request.backend;
    let joined = (wanted != Some(Backend::Hsa))
        .then(|| join_sdk(&launch.request, table, &runtime, registered));
    let backend = if matches!(joined, Some(Ok(_))) { Backend::Sdk } else { Backend::Hsa };
    let recorder = Recorder::start(launch, backend)?;
    recorder.define_library("rocr", &runtime);
    trace::journal::open(recorder);
    launch.window.watch();
    if let Some(Err(cause)) = &joined {
        let kind = if wanted.is_some() { NoticeKind::Warning } else { NoticeKind::Detail };
        recorder.notice(kind, format!("the hsa backend was used in place of sdk: {cause}"));
    }
    let context = joined.and_then(Result::ok);
    // SAFETY: the caller's promise.
    let started = unsafe {
        let rocr = Rocr::start(table, recorder);
        match context {
            Some(context) => sdk::start(recorder, rocr, context),
            None => rocr.and_then(|rocr| hsa::start(table, rocr)),
        }
    };
    if let Err(cause) = started {
        recorder.notice(
            NoticeKind::Loss,
            format!("the application's ROCr cannot be followed: {cause}"),
        );
        recorder.finish();
    }
    ending::finish_at_exit();
    Some((recorder, context))
}

fn join_sdk(
    request: &Request,
    table: &ApiTable,
    runtime: &Path,
    registered: bool,
) -> Result<Context, String> {
    if sdk::has_started() {
        return Err("the SDK cannot follow a ROCr that starts a second time".to_owned());
    }
    if !registered && request.backend.is_none() {
        return Err(format!("{} does not offer itself to rocprofiler-register", runtime.display()));
    }
    let sdk = sdk::loading::in_use()
        .map_or_else(|| sdk::loading::for_runtime(request, table, runtime), Ok)?;
    sdk::loading::join(sdk, request)
}

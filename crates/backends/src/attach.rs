//! Starting a backend when ROCr starts, and passing function tables on to rocprofiler-sdk.
//!
//! AMD's builds of ROCm offer their tables through rocprofiler-register; every build calls `OnLoad`.
//! Whichever comes first decides, for this run of ROCr. The tables are offered again when a client joins the SDK late.

use std::ffi::CString;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rocm::hsa::ApiTable;
use rocm::libraries;
use rocm::sdk::{Sdk, Tables};
use shard::{Backend, NoticeKind};

use crate::launch::Launch;
use crate::layers::Layers;
use crate::recorder::Recorder;
use crate::rocr::Rocr;
use crate::{choice, device, ending, hip, hsa, lock, sdk, threads, trace};

/// Set from `hsa_init` to `hsa_shut_down`.
static DECIDED: AtomicBool = AtomicBool::new(false);
/// Those of the running ROCr, if it can be followed.
static LAYERS: Mutex<Option<&'static Layers>> = Mutex::new(None);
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
/// They are what their name says, and if they are those of a ROCr that is starting, no other thread is calling it.
pub unsafe fn on_tables(tables: Tables<'_>) -> bool {
    let Some(&first) = tables.addresses.first() else {
        return false;
    };
    trace::libraries::offered(tables.name);
    lock(&WAITING).retain(|waiting| waiting.addresses != tables.addresses);
    if let Some(api) = rocm::hip::Api::registered_as(tables.name) {
        // SAFETY: the caller's promise.
        unsafe { hip::wrap(rocm::hip::Table::at(api, first)) };
    }
    // Another client must get what it would without us, and joining is only possible before that.
    if let Some(sdk) = sdk::loading::for_other_clients()
        && !DECIDED.load(Relaxed)
        && let Some(launch) = Launch::get().filter(|it| choice::wants_sdk(&it.request, sdk))
    {
        let _ = sdk::loading::join(sdk, &launch.request);
    }
    // SAFETY: the caller's promise.
    unsafe {
        if tables.name == c"hsa" {
            return match DECIDED.swap(true, Relaxed) {
                false => start(tables, true),
                true => offer_again(tables),
            };
        }
        if let Some(sdk) = sdk::loading::in_use() {
            return forward(sdk, tables);
        }
    }
    let Tables {
        name,
        version,
        instance,
        addresses,
    } = tables;
    let (name, owner, addresses) = (name.to_owned(), owner(addresses), addresses.to_vec());
    lock(&WAITING).push(Waiting {
        name,
        version,
        instance,
        addresses,
        owner,
    });
    true
}

/// Gives the SDK the tables that have waited, and then these. Returns whether it took these.
///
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
        threads::without_signals(|| sdk.set_tables(tables))
    }
}

/// Gives ROCr's tables to `sdk` with our `layers` around its own, or as they are if there are none.
///
/// # Safety
/// As for [`on_tables`], and `layers` are of these tables.
unsafe fn hand_over(sdk: Option<&Sdk>, tables: Tables<'_>, layers: Option<&Layers>) -> bool {
    // SAFETY: the caller's promise, and a copy of ROCr's tables is what their name says too.
    unsafe {
        let give = |table: usize| {
            sdk.is_some_and(|sdk| {
                forward(
                    sdk,
                    Tables {
                        addresses: &[table],
                        ..tables
                    },
                )
            })
        };
        match layers {
            Some(layers) => layers.renew(give),
            None => give(tables.addresses[0]),
        }
    }
}

/// # Safety
/// As for [`on_tables`].
unsafe fn offer_again(tables: Tables<'_>) -> bool {
    let layers = lock(&LAYERS).filter(|layers| layers.are_of(tables.addresses[0]));
    // SAFETY: the caller's promise.
    unsafe { hand_over(sdk::loading::in_use(), tables, layers) }
}

/// Returns whether `OnUnload` is wanted.
///
/// # Safety
/// `table` is ROCr's, and no other thread is calling ROCr.
pub unsafe fn on_load(table: *mut ApiTable) -> bool {
    if !table.is_null() && !DECIDED.swap(true, Relaxed) {
        let addresses = &[table.expose_provenance()];
        // SAFETY: the caller's promise.
        unsafe {
            start(
                Tables {
                    name: c"hsa",
                    version: 0,
                    instance: 0,
                    addresses,
                },
                false,
            )
        };
    }
    // Not earlier: HIP may offer its table now, which rocprofiler-register would refuse in the midst of ROCr's offer.
    if let Some(rocr) = Rocr::current().filter(|rocr| rocr.is_live()) {
        hip::follow(rocr, true);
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
        let original = table
            .as_ref()
            .ok_or("it gave no function tables")?
            .duplicate();
        let recorder = Recorder::of_guest().map_err(|error| error.to_string())?;
        let rocr = Rocr::start(&mut *table, recorder)?;
        hsa::start(&mut *table, rocr)?;
        Layers::new(rocr, &*table, original, false);
    }
    ending::finish_at_exit();
    Ok(())
}

pub fn on_unload() {
    Rocr::stop();
    hsa::stop();
    sdk::stop();
    device::stop();
    if let Some(rocr) = Rocr::current().filter(|rocr| rocr.recorder.belongs_to_this_process()) {
        rocr.watchdog.join();
    }
    *lock(&LAYERS) = None;
    DECIDED.store(false, Relaxed);
}

/// Starts a backend on a ROCr that is starting, and gives its tables to the SDK if that is due. Returns whether it took them.
///
/// # Safety
/// As for [`on_tables`].
unsafe fn start(tables: Tables<'_>, is_registered: bool) -> bool {
    // Other clients get the tables only where they would without us. An SDK that has seen an earlier start of ROCr aborts
    // at the next queue, so one that is there only for us does not get them again.
    let is_due = || is_registered && (sdk::loading::is_shared() || !sdk::has_started());
    let sdk_of_others = || sdk::loading::in_use().filter(|_| is_due());
    // SAFETY: the caller's promise.
    let table = unsafe { &mut *(tables.addresses[0] as *mut ApiTable) };
    let chosen = Launch::get().and_then(|launch| {
        let choice = choice::choose(&launch.request, table, is_registered);
        let backend = if choice.sdk.is_some() {
            Backend::Sdk
        } else {
            Backend::Hsa
        };
        Some((Recorder::start(launch, backend)?, choice))
    });
    let Some((recorder, choice)) = chosen else {
        // SAFETY: the caller's promise.
        return unsafe { hand_over(sdk_of_others(), tables, None) };
    };
    recorder.define_library("rocr", &table.runtime());
    trace::journal::open(recorder);
    choice
        .notices
        .into_iter()
        .for_each(|(kind, text)| recorder.notice(kind, text));

    if choice.sdk.is_none() {
        // SAFETY: the launcher has set the variable, so at most its value is replaced, which no reader is harmed by.
        unsafe { rocm::sdk::turn_interposition_off() };
    }
    let original = table.duplicate();
    // SAFETY: the caller's promise.
    let rocr = unsafe { Rocr::start(table, recorder) };
    recorder.launch.window.watch();
    let started = match choice.sdk {
        Some(context) => sdk::start(recorder, rocr.clone(), context),
        // SAFETY: as above.
        None => rocr
            .clone()
            .and_then(|rocr| unsafe { hsa::start(table, rocr) }),
    };
    if let Err(cause) = started {
        let advice = recorder.other_backend_advice();
        let text = format!("the application's ROCr cannot be followed: {cause}; {advice}");
        recorder.notice(NoticeKind::Loss, text);
    }
    ending::finish_at_exit();

    let sdk = choice
        .sdk
        .map(|context| context.sdk())
        .or_else(sdk_of_others);
    // SAFETY: as above.
    let layers = rocr
        .ok()
        .map(|rocr| unsafe { Layers::new(rocr, table, original, sdk.is_some()) });
    if layers.is_none() {
        trace::notice_unknown_tables(recorder);
    }
    *lock(&LAYERS) = layers;
    // SAFETY: as above.
    unsafe { hand_over(sdk, tables, layers) }
}

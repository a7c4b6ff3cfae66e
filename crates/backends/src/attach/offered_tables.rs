//! Passing on to the SDK the function tables that runtimes offer through rocprofiler-register.

use std::ffi::CString;
use std::path::PathBuf;
use std::sync::Mutex;

use rocm::libraries;
use rocm::sdk::{Sdk, Tables};

use crate::attach::layers::HookLayers;
use crate::process::panics::lock;
use crate::process::threads::without_signals;

/// HIP offers tables while the program loads. They wait for ROCr, since most processes never start
/// it.
static WAITING: Mutex<Vec<WaitingTables>> = Mutex::new(Vec::new());

struct WaitingTables {
    name: CString,
    version: u64,
    instance: u64,
    addresses: Vec<usize>,
    /// The library that the tables are in, which may be unloaded meanwhile.
    owner: Option<PathBuf>,
}

fn owner(addresses: &[usize]) -> Option<PathBuf> {
    libraries::containing(*addresses.first()?)
}

/// Keeps `tables` until there is an SDK to give them to.
///
/// # Safety
/// The tables are what their name says, for as long as their library is loaded.
pub unsafe fn keep(tables: Tables<'_>) {
    let waiting = WaitingTables {
        name: tables.name.to_owned(),
        version: tables.version,
        instance: tables.instance,
        addresses: tables.addresses.to_vec(),
        owner: owner(tables.addresses),
    };
    lock(&WAITING).push(waiting);
}

/// Forgets an earlier offer of the same tables.
pub fn forget(tables: Tables<'_>) {
    lock(&WAITING).retain(|waiting| waiting.addresses != tables.addresses);
}

/// Gives the SDK the tables that have waited, and then these. Returns whether it took these.
///
/// # Safety
/// The tables are what their name says. If they are of a ROCr that is starting, no other thread is
/// calling it.
pub unsafe fn forward(sdk: &Sdk, tables: Tables<'_>) -> bool {
    let waiting = std::mem::take(&mut *lock(&WAITING));
    // SAFETY: the caller's promise, and the waiting tables' libraries are still loaded.
    unsafe {
        for kept in waiting
            .iter()
            .filter(|kept| owner(&kept.addresses) == kept.owner)
        {
            sdk.set_tables(Tables {
                name: &kept.name,
                version: kept.version,
                instance: kept.instance,
                addresses: &kept.addresses,
            });
        }
        without_signals(|| sdk.set_tables(tables))
    }
}

/// Gives ROCr's tables to `sdk` with our `layers` around its own, or as they are if there are none.
///
/// # Safety
/// As for [`forward`], and `layers` are of these tables.
pub unsafe fn hand_over(
    sdk: Option<&Sdk>,
    tables: Tables<'_>,
    layers: Option<&HookLayers>,
) -> bool {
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

//! Which kernel is at an address. A kernel is looked at when it first runs, not when it is loaded.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use rocm::hsa::Executable;
use rustc_hash::FxHashMap;
use shard::{Kernel, KernelId, NodeId, Record, Resources};

use crate::lock;
use crate::rocr::Rocr;
use crate::selection::Tally;
use crate::skips::Skips;

#[derive(Clone, Copy)]
pub struct Known {
    pub id: KernelId,
    pub tally: &'static Tally,
    pub skips: Option<&'static Skips>,
    executable: Executable,
}

#[derive(Default)]
struct Table {
    by_address: FxHashMap<u64, Known>,
    /// Indexed by id, for messages.
    symbols: Vec<Vec<u8>>,
}

#[derive(Default)]
pub struct Kernels {
    table: Mutex<Table>,
    /// Changes whenever an address may have changed its meaning.
    pub generation: AtomicU64,
}

impl Kernels {
    /// Identifies a kernel that is being dispatched, and records it if it is new.
    pub fn identify(&self, rocr: &Rocr, node: NodeId, address: u64) -> Known {
        let mut table = lock(&self.table);
        if let Some(known) = table.by_address.get(&address) {
            return *known;
        }
        let id = KernelId(table.symbols.len() as u32);
        let mut kernel = Kernel {
            id,
            node,
            symbol: Vec::new(),
            code_hash: 0,
            resources: Resources::Unknown,
            metadata: None,
        };
        let executable = rocr.inspect(address, &mut kernel).unwrap_or_default();
        if kernel.symbol.is_empty() {
            kernel.symbol = format!("<unknown kernel at {address:#x}>").into_bytes();
        }
        let (tally, skips) = (
            rocr.recorder.selector.tally(&kernel),
            Skips::of(rocr.recorder, &kernel),
        );
        let known = Known {
            id,
            tally,
            skips,
            executable,
        };
        table.symbols.push(kernel.symbol.clone());
        table.by_address.insert(address, known);
        rocr.recorder.define(&Record::Kernel(kernel));
        known
    }

    /// Forgets the addresses of an executable that is about to be unloaded.
    pub fn forget(&self, executable: Executable) {
        lock(&self.table)
            .by_address
            .retain(|_, known| known.executable != executable);
        self.generation.fetch_add(1, Ordering::Release);
    }

    pub fn symbol(&self, id: KernelId) -> String {
        let table = lock(&self.table);
        let symbol = table
            .symbols
            .get(id.0 as usize)
            .map_or(&[][..], Vec::as_slice);
        String::from_utf8_lossy(symbol.strip_suffix(b".kd").unwrap_or(symbol)).into_owned()
    }
}

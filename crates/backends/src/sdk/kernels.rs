//! The kernels that the SDK has announced. One is recorded when it first runs, not when it is loaded.

use std::ffi::{CStr, c_char};
use std::sync::Mutex;

use rocm::sdk::abi::Symbol;
use rustc_hash::FxHashMap;
use shard::{Kernel, KernelId, NodeId, Record, Resources};

use crate::lock;
use crate::recorder::Recorder;
use crate::rocr::Rocr;
use crate::selection::Tally;
use crate::skips::Skips;

#[derive(Clone, Copy)]
pub struct Known {
    pub id: KernelId,
    pub tally: &'static Tally,
    pub skips: Option<&'static Skips>,
}

/// Both maps go by the SDK's id, which is never reused.
#[derive(Default)]
struct Table {
    loaded: FxHashMap<u64, Symbol>,
    recorded: FxHashMap<u64, Known>,
    count: u32,
}

#[derive(Default)]
pub struct Kernels(Mutex<Table>);

impl Kernels {
    pub fn add(&self, symbol: &Symbol) {
        lock(&self.0).loaded.insert(symbol.kernel, *symbol);
    }

    pub fn remove(&self, symbol: &Symbol) {
        let mut table = lock(&self.0);
        table.loaded.remove(&symbol.kernel);
        table.recorded.remove(&symbol.kernel);
    }

    pub fn identify(
        &self,
        recorder: &Recorder,
        rocr: Option<&Rocr>,
        node: NodeId,
        theirs: u64,
    ) -> Known {
        let mut table = lock(&self.0);
        if let Some(known) = table.recorded.get(&theirs) {
            return *known;
        }
        let (id, symbol) = (KernelId(table.count), b"<unknown kernel>".to_vec());
        let mut kernel = Kernel {
            id,
            node,
            symbol,
            code_hash: 0,
            resources: Resources::Unknown,
            metadata: None,
        };
        if let Some(&Symbol {
            name,
            object,
            static_lds_bytes,
            sgprs,
            vgprs,
            agprs,
            ..
        }) = table.loaded.get(&theirs).filter(|symbol| symbol.name != 0)
        {
            // SAFETY: the name lasts until the kernel is unloaded, which takes it out of the table.
            kernel.symbol = unsafe { CStr::from_ptr(name as *const c_char) }
                .to_bytes()
                .to_vec();
            kernel.resources = Resources::Reported {
                vgprs,
                agprs,
                sgprs,
                static_lds_bytes,
            };
            // The descriptor is better: the SDK does not split gfx950's registers, or hash the code.
            rocr.and_then(|rocr| rocr.inspect(object, &mut kernel));
        }
        let known = Known {
            id,
            tally: recorder.selector.tally(&kernel),
            skips: Skips::of(recorder, &kernel),
        };
        table.count += 1;
        table.recorded.insert(theirs, known);
        recorder.define(&Record::Kernel(kernel));
        known
    }
}

//! Which kernel is at an address. A kernel is looked at when it first runs, not when it is loaded.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use codeobj::{Descriptor, LoadedImage};
use rocm::hsa::{Executable, Functions, Loader, Status};
use rustc_hash::FxHashMap;
use shard::{Kernel, KernelId, NodeId, Record, Resources};

use super::Session;
use crate::lock;

/// HIP's stream wait and write kernels. A wait spins until other work lets it end.
const SPINNING: &[u8] = b"__amd_rocclr_streamOps";

#[derive(Clone, Copy)]
pub struct Known {
    pub id: KernelId,
    /// Such a kernel must not keep others off the GPU, so it is never counted.
    pub spins: bool,
    executable: Executable,
}

#[derive(Default)]
struct Table {
    by_address: FxHashMap<u64, Known>,
    /// Indexed by id, for messages.
    symbols: Vec<Vec<u8>>,
}

pub struct Kernels {
    loader: Loader,
    table: Mutex<Table>,
    /// Changes whenever an address may have changed its meaning.
    pub generation: AtomicU64,
}

impl Kernels {
    pub fn new(hsa: &Functions) -> Result<Self, Status> {
        Ok(Self {
            loader: Loader::get(hsa)?,
            table: Mutex::default(),
            generation: AtomicU64::new(0),
        })
    }

    /// Identifies a kernel that is being dispatched, and records it if it is new.
    pub fn identify(&self, session: &Session, node: NodeId, address: u64) -> Known {
        let mut table = lock(&self.table);
        if let Some(known) = table.by_address.get(&address) {
            return *known;
        }
        let id = KernelId(table.symbols.len() as u32);
        let symbol = format!("<unknown kernel at {address:#x}>").into_bytes();
        let mut kernel = Kernel { id, node, symbol, code_hash: 0, resources: Resources::Unknown };
        let executable = self.inspect(&session.hsa, address, &mut kernel).unwrap_or_default();
        let known = Known { id, spins: kernel.symbol.starts_with(SPINNING), executable };
        table.symbols.push(kernel.symbol.clone());
        table.by_address.insert(address, known);
        session.recorder.define(&Record::Kernel(kernel));
        known
    }

    fn inspect(&self, hsa: &Functions, address: u64, kernel: &mut Kernel) -> Option<Executable> {
        // SAFETY: code stays loaded while it is being dispatched.
        let code = unsafe { self.loader.code_at(address) }?;
        let offset = address - code.base;
        let image = LoadedImage::parse(code.image);
        let exported =
            image.as_ref().and_then(|image| image.descriptor_symbol(offset)).map(<[u8]>::to_vec);
        if let Some(symbol) = exported.or_else(|| hsa.kernel_symbol(code.executable, address)) {
            kernel.symbol = symbol;
        }
        if let Some(descriptor) = code.image.get(offset as usize..).and_then(Descriptor::parse) {
            kernel.resources = Resources::Descriptor(descriptor.as_bytes().to_vec());
        }
        kernel.code_hash = image.and_then(|image| image.code_hash(offset)).unwrap_or(0);
        Some(code.executable)
    }

    /// Forgets the addresses of an executable that is about to be unloaded.
    pub fn forget(&self, executable: Executable) {
        lock(&self.table).by_address.retain(|_, known| known.executable != executable);
        self.generation.fetch_add(1, Ordering::Release);
    }

    pub fn symbol(&self, id: KernelId) -> String {
        let table = lock(&self.table);
        let symbol = table.symbols.get(id.0 as usize).map_or(&[][..], Vec::as_slice);
        String::from_utf8_lossy(symbol.strip_suffix(b".kd").unwrap_or(symbol)).into_owned()
    }
}

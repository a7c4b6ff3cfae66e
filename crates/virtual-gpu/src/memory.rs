//! Book-keeping of allocations: where they are, what kind they are, and which GPUs map them.

use std::collections::{BTreeMap, HashMap};
use std::ffi::c_int;
use std::sync::Mutex;

use crate::config;
use crate::errno::Outcome;
use crate::mutex::lock;

const VRAM: u32 = 1 << 0;
const COHERENT: u32 = 1 << 26;
const EXECUTABLE: u32 = 1 << 30;

#[derive(Clone, Copy)]
pub struct Allocation {
    pub address: u64,
    size: u64,
    flags: u32,
    owner: usize,
    mapped_gpus: u8,
}

impl Allocation {
    pub fn is_executable(&self) -> bool {
        self.flags & EXECUTABLE != 0
    }

    /// Whether the host sees the command processor's writes without further steps.
    pub fn is_coherent_with_host(&self) -> bool {
        self.flags & (VRAM | COHERENT) == COHERENT
    }

    pub fn end(&self) -> u64 {
        self.address + self.size
    }
}

#[derive(Default)]
struct Table {
    by_handle: HashMap<u64, Allocation>,
    by_address: BTreeMap<u64, u64>,
    vram_in_use: [u64; config::MAX_GPUS],
    handles: u64,
}

#[derive(Default)]
pub struct Memory {
    table: Mutex<Table>,
}

impl Memory {
    pub fn allocate(
        &self,
        owner: usize,
        address: u64,
        size: u64,
        flags: u32,
    ) -> Result<u64, c_int> {
        let vram = if flags & VRAM != 0 { size } else { 0 };
        if vram > self.free_vram(owner) {
            return Err(libc::ENOMEM);
        }
        let mut table = lock(&self.table);
        table.vram_in_use[owner] += vram;
        table.handles += 1;
        let handle = table.handles;
        table.by_handle.insert(
            handle,
            Allocation {
                address,
                size,
                flags,
                owner,
                mapped_gpus: 0,
            },
        );
        table.by_address.insert(address, handle);
        Ok(handle)
    }

    /// Returns where the allocation was.
    pub fn free(&self, handle: u64) -> Result<u64, c_int> {
        let mut table = lock(&self.table);
        let allocation = table.by_handle.remove(&handle).ok_or(libc::EINVAL)?;
        table.by_address.remove(&allocation.address);
        if allocation.flags & VRAM != 0 {
            table.vram_in_use[allocation.owner] -= allocation.size;
        }
        Ok(allocation.address)
    }

    pub fn set_mapped(&self, handle: u64, gpu: usize, mapped: bool) -> Outcome {
        let mut table = lock(&self.table);
        let gpus = &mut table
            .by_handle
            .get_mut(&handle)
            .ok_or(libc::EINVAL)?
            .mapped_gpus;
        *gpus = if mapped {
            *gpus | (1 << gpu)
        } else {
            *gpus & !(1 << gpu)
        };
        Ok(())
    }

    pub fn free_vram(&self, gpu: usize) -> u64 {
        config::get().gpus[gpu]
            .vram_bytes
            .saturating_sub(lock(&self.table).vram_in_use[gpu])
    }

    /// A descriptor for a buffer of the virtual memory API. Other processes cannot share memory.
    pub fn export(&self, handle: u64) -> Result<c_int, c_int> {
        match lock(&self.table).by_handle.get(&handle) {
            // SAFETY: the name is a C string.
            Some(allocation) if allocation.address == 0 => unsafe {
                Ok(libc::memfd_create(c"dmabuf".as_ptr(), libc::MFD_CLOEXEC))
            },
            _ => Err(libc::EINVAL),
        }
    }

    /// The allocation through which `gpu` reaches the `length` bytes at `address`.
    pub fn mapped_at(&self, gpu: usize, address: u64, length: u64) -> Option<Allocation> {
        let table = lock(&self.table);
        let allocation = table
            .by_handle
            .get(table.by_address.range(..=address).next_back()?.1)?;
        (address + length <= allocation.end() && allocation.mapped_gpus & (1 << gpu) != 0)
            .then_some(*allocation)
    }
}

//! The header of a shard that is being written. All of this is safe in a signal handler.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use memmap2::MmapRaw;

use crate::encoding::format::{self, Field, HEADER_SIZE, PAGE};
use crate::write::chunk::prefault;

pub(crate) struct Header {
    /// The first page of the shard, or of the memory that is copied to the shard.
    page: MmapRaw,
    /// The process's own copy, since even reading a page of a failing file system may raise SIGBUS.
    values: [AtomicU64; HEADER_SIZE / 8],
}

impl Header {
    pub fn new(page: MmapRaw) -> Self {
        let values = std::array::from_fn(|index| {
            AtomicU64::new(u64::from_le_bytes(
                format::new_header().as_chunks().0[index],
            ))
        });
        Self { page, values }
    }

    #[inline]
    pub fn get(&self, field: Field) -> u64 {
        self.values[field as usize / 8].load(SeqCst)
    }

    pub fn set(&self, field: Field, value: u64) {
        self.values[field as usize / 8].store(value, SeqCst);
    }

    /// Puts a field's value in the page, and returns whether the page could be written.
    #[must_use]
    pub fn publish(&self, field: Field) -> bool {
        let is_writable = prefault(&self.page, 0..PAGE).is_ok();
        if is_writable {
            self.mapped(field).store(self.get(field), SeqCst);
        }
        is_writable
    }

    /// Returns the new count. It makes no system call, and so leaves the page alone unless that
    /// `is_writable`.
    pub fn count(&self, field: Field, is_writable: bool) -> u64 {
        let count = self.values[field as usize / 8].fetch_add(1, SeqCst) + 1;
        if is_writable {
            self.mapped(field).fetch_max(count, SeqCst);
        }
        count
    }

    pub fn bytes(&self) -> [u8; HEADER_SIZE] {
        let mut bytes = [0; HEADER_SIZE];
        for (place, value) in bytes.as_chunks_mut().0.iter_mut().zip(&self.values) {
            *place = value.load(SeqCst).to_le_bytes();
        }
        bytes
    }

    fn mapped(&self, field: Field) -> &AtomicU64 {
        // SAFETY: the offset is aligned and inside the page, which lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.page.as_mut_ptr().add(field as usize).cast()) }
    }
}

//! The ring buffer through which the kernel hands over one CPU's perf records.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering};

use linux_perf_event_reader::RawData;
use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page;

const PAGE: usize = 4096;
/// A record's header, which ends in the record's size.
const HEADER_BYTES: usize = 8;

/// A page with the head and the tail, followed by the records.
pub struct Ring(MmapRaw);

impl Ring {
    /// Fails if this user may not lock `bytes` more of memory.
    ///
    /// # Safety
    /// `event` must be a perf event, and have no other ring.
    pub unsafe fn map(event: &OwnedFd, bytes: usize) -> io::Result<Self> {
        MmapOptions::new()
            .len(PAGE + bytes)
            .map_raw(event)
            .map(Self)
    }

    /// Hands each new record to `take`, with its header, and frees its room.
    pub fn drain(&mut self, mut take: impl FnMut(RawData)) {
        let capacity = self.0.len() - PAGE;
        let (head, tail) = self.head_and_tail();
        let end = head.load(Ordering::Acquire);
        let mut position = tail.load(Ordering::Relaxed);
        while position < end {
            let start = position as usize % capacity;
            // SAFETY: the kernel has written a record here, and leaves it alone until the tail has
            // passed it. Records are multiples of 8 bytes, so the ring's end never cuts a header.
            let header = unsafe { self.bytes(start, HEADER_BYTES) };
            let length = usize::from(u16::from_ne_bytes([header[6], header[7]])).max(HEADER_BYTES);
            let wrapped = (start + length).saturating_sub(capacity);
            // SAFETY: these are the two parts of that record, which is no longer than the ring.
            let record = unsafe {
                match wrapped {
                    0 => RawData::Single(self.bytes(start, length)),
                    _ => {
                        RawData::Split(self.bytes(start, length - wrapped), self.bytes(0, wrapped))
                    }
                }
            };
            take(record);
            position += length as u64;
            tail.store(position, Ordering::Release);
        }
    }

    fn head_and_tail(&self) -> (&AtomicU64, &AtomicU64) {
        let page = self.0.as_mut_ptr().cast::<perf_event_mmap_page>();
        // SAFETY: the mapping starts with that page, and the kernel uses both fields atomically.
        unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*page).data_head),
                AtomicU64::from_ptr(&raw mut (*page).data_tail),
            )
        }
    }

    /// # Safety
    /// The bytes must be inside the ring, and stay between its tail and its head while borrowed.
    unsafe fn bytes(&self, start: usize, length: usize) -> &[u8] {
        // SAFETY: the caller's promise means that the bytes are mapped and are not written.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().add(PAGE + start), length) }
    }
}

#[cfg(test)]
mod tests {
    use memmap2::MmapMut;

    use super::*;

    /// `perf_event.h` pads the page so that `data_head` is at 1024, and `data_tail` follows it.
    const HEAD: usize = 1024;

    #[test]
    fn a_record_across_the_end_arrives_whole_and_the_tail_follows() {
        let record = |fill: u8, size: u8| {
            let mut bytes = vec![fill; size.into()];
            bytes[6..8].copy_from_slice(&u16::from(size).to_ne_bytes());
            bytes
        };
        let records = [record(1, 16), record(2, 24), record(3, 8)];
        let tail = 3 * PAGE - 24;
        let mut memory = MmapMut::map_anon(2 * PAGE).unwrap();
        for (position, byte) in (tail..).zip(records.concat()) {
            memory[PAGE + position % PAGE] = byte;
        }
        memory[HEAD..][..16].copy_from_slice(&[tail + 48, tail].map(usize::to_ne_bytes).concat());

        let mut ring = Ring(memory.into());
        let mut taken = Vec::new();
        for _ in 0..2 {
            ring.drain(|record| taken.push(record.as_slice().into_owned()));
        }
        assert_eq!(taken, records);
        assert_eq!(
            ring.head_and_tail().1.load(Ordering::Relaxed),
            tail as u64 + 48
        );
    }
}

//! The GPU's access to memory.
//!
//! Addresses come from packets and are trusted: a wild one crashes the process, as a page fault on
//! a physical GPU does. That is the whole safety argument for this file.

use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};

macro_rules! atomic_at {
    ($type:ty, $address:expr) => {
        // SAFETY: see the module's description.
        unsafe { &*($address as *const $type) }
    };
}

pub fn read16(address: u64) -> u16 {
    atomic_at!(AtomicU16, address).load(SeqCst)
}

pub fn read32(address: u64) -> u32 {
    atomic_at!(AtomicU32, address).load(SeqCst)
}

pub fn read64(address: u64) -> u64 {
    atomic_at!(AtomicU64, address).load(SeqCst)
}

pub fn write16(address: u64, value: u16) {
    atomic_at!(AtomicU16, address).store(value, SeqCst);
}

pub fn write32(address: u64, value: u32) {
    atomic_at!(AtomicU32, address).store(value, SeqCst);
}

pub fn write64(address: u64, value: u64) {
    atomic_at!(AtomicU64, address).store(value, SeqCst);
}

pub fn add64(address: u64, value: u64) {
    atomic_at!(AtomicU64, address).fetch_add(value, SeqCst);
}

pub fn slice<'a, T>(address: u64, length: u64) -> &'a [T] {
    // SAFETY: see the module's description.
    unsafe { std::slice::from_raw_parts(address as *const T, length as usize) }
}

pub fn copy(source: u64, destination: u64, bytes: u64) {
    // SAFETY: see the module's description.
    unsafe { std::ptr::copy(source as *const u8, destination as *mut u8, bytes as usize) }
}

/// Repeats `pattern` from `start` up to `end`.
pub fn fill(start: u64, end: u64, pattern: &[u8]) {
    // SAFETY: see the module's description.
    let memory =
        unsafe { std::slice::from_raw_parts_mut(start as *mut u8, (end - start) as usize) };
    for piece in memory.chunks_mut(pattern.len()) {
        piece.copy_from_slice(&pattern[..piece.len()]);
    }
}

/// The address or value held in two consecutive dwords.
pub fn pair(words: &[u32], index: usize) -> u64 {
    u64::from(words[index]) | (u64::from(words[index + 1]) << 32)
}

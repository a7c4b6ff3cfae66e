//! What the engines of one GPU work with.

use super::counters::Counters;
use super::kernel::Kernels;
use crate::events::Events;
use crate::memory::Memory;
use crate::model::Model;

/// A queue's ring buffer, as the driver was told of it.
#[derive(Clone, Copy)]
pub struct Ring {
    pub base: u64,
    pub bytes: u64,
    pub read_pointer: u64,
}

/// What the queues of one GPU share.
pub struct Gpu {
    pub index: usize,
    pub model: &'static Model,
    pub memory: &'static Memory,
    pub events: &'static Events,
    pub counters: Counters,
    pub kernels: Kernels,
}

//! Traces in Chrome's format: the PyTorch profiler's, and the first rocprof's `results.json`.
//!
//! The text is streamed. Kernels, copies, calls and markers are held until the file's end, since
//! they come in any order, and what they refer to may come last.

mod document;
mod first_rocprof;
mod header;
mod pytorch;
mod sending;
mod trace;

pub use document::{EVENTS_KEY, Identity, identify};
pub use sending::read;

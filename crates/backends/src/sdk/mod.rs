//! The `sdk` backend: rocprofiler-sdk rewrites the queues and programs the counters, and reports to
//! us.

pub mod backend;
mod client;
mod counting;
mod event_aliases;
mod handlers;
pub mod hooks;
pub mod in_use;
mod interceptors;
mod kernels;
pub mod loading;
mod queue;
mod queue_hooks;

pub use client::start;

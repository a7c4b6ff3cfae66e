//! Hardware counters: which ones an architecture has, and whether a request fits its hardware.
#![forbid(unsafe_code)]

mod catalog;
mod request;

pub use catalog::{Catalog, Counter, UnknownArchitecture, nearest};
pub use request::{RequestError, parse_names, resolve};

//! Everything that rocprof-rs knows of ROCm's binary interfaces. Nothing here links to ROCm.
//!
//! [`release`] says how ROCm's releases differ. Each number and layout is declared with the C
//! expression that it must equal, and [`facts`] lists them for the test against AMD's headers.

pub mod aqlprofile;
pub mod drm;
mod fact;
pub mod facts;
pub mod hip;
pub mod hsa;
pub mod kfd;
pub mod libraries;
pub mod release;
pub mod roctx;
pub mod sdk;
pub mod search;
pub mod topology;

pub use fact::MOST_STACK_WORDS;

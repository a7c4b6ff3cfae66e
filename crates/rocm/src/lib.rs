//! Everything that rocprof-rs knows of ROCm's binary interfaces. Nothing here links to ROCm.

pub mod aqlprofile;
pub mod drm;
pub mod hip;
pub mod hsa;
pub mod kfd;
pub mod libraries;
pub mod roctx;
pub mod sdk;
pub mod search;
pub mod topology;

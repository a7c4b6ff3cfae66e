//! `--pc-sample`: one session for each GPU in use, the ring slot of each dispatch, and a copy of each
//! code object. The merge puts them together.

mod all;
mod code_files;
mod receiver;
mod sampler;
mod slots;

pub use all::PcSamplers;
pub use sampler::PcSampler;

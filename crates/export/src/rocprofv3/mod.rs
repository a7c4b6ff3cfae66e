//! What several of rocprofv3's formats have in common: records, limits and ways to write numbers.

mod agent;
pub mod instructions;
mod kernel_symbol;
mod limits;
pub mod numbers;

pub use agent::{Handle, agent_handle, agent_record};
pub use kernel_symbol::kernel_symbol;
pub use limits::Limits;

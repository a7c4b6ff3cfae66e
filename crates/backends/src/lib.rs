//! Following the GPU runtime from inside a process, for the tool library and for the library of
//! event sets.
//!
//! This crate lives in someone else's process. It never aborts, unwinds into C, handles a signal or
//! prints to stdout, and it does nothing until a GPU runtime starts.
//!
//! A module uses only those on the floors below its own:
//!
//! | Floor | Modules | Job |
//! |---|---|---|
//! | 8 | `attach`, `event_sets` | The entry points of the two libraries |
//! | 7 | `hsa`, `sdk` | The two backends, which record dispatches |
//! | 6 | `ring` | Keeping a hardware ring from overflowing |
//! | 5 | `device`, `trace` | Counting a whole GPU; tracing copies and memory |
//! | 4 | `runtime` | ROCr's functions, GPUs and queues |
//! | 3 | `api` | The wrappers in HIP's and HSA's function tables |
//! | 2 | `context` | A thread's calls, ranges and stream, and so each packet's origin |
//! | 1 | `record` | What to record, and writing it into the shard |
//! | 0 | `process` | The process's state, its threads, forks and end |

mod api;
pub mod attach;
mod context;
mod device;
pub mod event_sets;
mod hsa;
mod process;
mod record;
mod ring;
mod runtime;
mod sdk;
mod trace;

pub use context::ranges;
pub use process::ending;
pub use process::fork_safe_mutex::ForkSafeMutex;
pub use process::panics::{contained, lock};
pub use record::notice_code::NoticeCode;
pub use runtime::error::FollowError;

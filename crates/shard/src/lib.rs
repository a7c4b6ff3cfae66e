//! Shards: each one process's append-only record of what it ran on its GPUs.
//!
//! A committed record survives any death of the process. docs/shards.md specifies the format.

mod checksum;
mod chunk;
pub mod clock;
mod control;
mod copier;
mod dispatches;
mod event;
mod events;
mod file;
mod follower;
mod format;
mod header;
pub mod host;
mod lane;
mod marker_files;
mod periods;
mod picked;
mod rank;
mod reader;
mod record;
mod request;
mod settings;
mod settling;
pub mod spawning;
mod spool;
mod switches;
mod threads;
mod unrecorded;
mod writer;

pub use control::{CONTROL_FILE, Control};
pub use copier::COPY_INTERVAL;
pub use dispatches::{Dispatch, Dispatches};
pub use event::*;
pub use events::Events;
pub use follower::Follower;
pub use format::{EXTENSION, FORMAT_VERSION};
pub use lane::{Lane, LaneSupply};
pub use marker_files::MarkerFiles;
pub use periods::Period;
pub use picked::Picked;
pub use rank::{Rank, RankSet, has_own_rank_variable, slurm_step};
pub use reader::{Definitions, ReadError, ShardReader, Status, Stop};
pub use record::*;
pub use request::{
    CounterEvent, CpuSampling, DeviceSampling, Pass, Request, Selection, Target, Window,
};
pub use settings::{
    LAUNCH_VARIABLE, Part, ROOT_VARIABLE, SETTINGS_FILE, Settings, TOOL_FILE, without_arguments,
};
pub use settling::settle;
pub use spool::{SPOOL_VARIABLE, Spools};
pub use switches::Switches;
pub use threads::{BlockedSignals, Uncancellable, has_main_thread_ended};
pub use unrecorded::Unrecorded;
pub use writer::ShardWriter;

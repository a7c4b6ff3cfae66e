//! What the user asked for, as plain values. `cli` and `input` make and check them, and everything
//! above works from them alone.

pub mod explain;
pub mod job;
pub mod output;
pub mod run;
pub mod subcommands;

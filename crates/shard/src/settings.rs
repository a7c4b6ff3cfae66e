//! What a launch asked for. The launcher writes it beside the shards; the tool and the merge read it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::Backend;

/// The environment variable that names the launch's folder.
pub const LAUNCH_VARIABLE: &str = "ROCPROF_RS_LAUNCH";

/// The tool library's file name, by which one rocprof-rs knows another's.
pub const TOOL_FILE: &str = "librocprof-rs-tool.so";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub profiler_version: String,
    pub command: Vec<String>,
    pub kernel_trace: bool,
    /// The counters that were asked for.
    pub counters: Vec<String>,
    /// Those counters as hardware events, for each architecture that has them.
    pub events: BTreeMap<String, Vec<CounterEvent>>,
    pub rocm_root: Option<String>,
    /// `None` leaves the choice to each process.
    pub backend: Option<Backend>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CounterEvent {
    pub name: String,
    pub block: String,
    pub event: u32,
}

impl Settings {
    pub fn path(launch: &Path) -> PathBuf {
        launch.join("launch.json")
    }

    pub fn write(&self, launch: &Path) -> io::Result<()> {
        fs::write(Self::path(launch), serde_json::to_vec_pretty(self)?)
    }

    pub fn read(launch: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(Self::path(launch))?)?)
    }
}

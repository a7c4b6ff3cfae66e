//! What a launch asked for. The launcher writes it beside the shards; the tool and the merge read
//! it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::request::Request;

/// The environment variable that names the launch's settings. Shards go beside that file.
pub const LAUNCH_VARIABLE: &str = "ROCPROF_RS_LAUNCH";
/// `--rocm-root`. It decides what is loaded, so it is kept out of a folder that others may write.
pub const ROOT_VARIABLE: &str = "ROCPROF_RS_ROCM_ROOT";
pub const SETTINGS_FILE: &str = "launch.json";
/// The tool library's file name, by which one rocprof-rs knows another's.
pub const TOOL_FILE: &str = "librocprof-rs-tool.so";
const LARGEST_FILE: u64 = 8 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub profiler_version: String,
    pub command: Vec<String>,
    /// When the first launcher began, in nanoseconds since 1970.
    pub started: u64,
    /// Time 0 of the collection periods, in nanoseconds since 1970.
    pub pass_started: u64,
    /// What the launchers of one parallel launch have in common, whatever names they write to.
    pub job: Option<String>,
    /// Whether the name looks like one rank's or one host's, so that other ranks are not missing
    /// from it.
    pub name_is_partial: bool,
    /// The end of the output name, from the first folder that has `%rank%`, cut at each `%rank%`.
    pub name_by_rank: Vec<String>,
    pub part: Option<SpeltOutPass>,
    /// If this is the second run of `explain`: the name of the first run's launch folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts_for: Option<String>,
    /// The first pass's request.
    pub request: Request,
}

/// A pass that the user wrote as a `--pmc` flag, a `pmc:` line or an input file's job of its own,
/// and that the launcher did not plan. It is a launch of its own, in a folder under the name that
/// joins all such passes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SpeltOutPass {
    /// Such as `pmc_2`.
    pub folder: String,
    /// How many of the name's components come after that folder.
    pub depth: usize,
    /// How many such passes were asked for.
    pub count: usize,
}

impl Settings {
    pub fn write(&self, file: &Path) -> io::Result<()> {
        std::fs::write(file, serde_json::to_vec_pretty(self)?)
    }

    pub fn read(file: &Path) -> io::Result<Self> {
        let mut text = String::new();
        if File::open(file)?
            .take(LARGEST_FILE)
            .read_to_string(&mut text)? as u64
            == LARGEST_FILE
        {
            return Err(io::Error::other(format!(
                "it is larger than the limit of {LARGEST_FILE} bytes"
            )));
        }
        Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
    }
}

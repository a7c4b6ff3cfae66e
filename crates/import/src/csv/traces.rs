//! Reading all the trace and counter files of a run.

use std::path::{Path, PathBuf};

use recording::{Broadcast, Summary};

use super::columns::Columns;
use super::dispatches::DispatchReader;
use super::sheet::Sheet;
use super::side_tables::AgentTable;
use super::spans;
use super::stream::CsvStream;
use crate::error::{ImportError, Result};
use crate::names::{pass_of, sibling};

const NO_AGENTS: &str =
    "there is no agent_info.csv beside the file, so occupancy and grids are not judged";

/// The files with the dispatches of the run that `file` is from.
pub fn dispatch_files_of_run(file: &Path) -> Result<Vec<PathBuf>> {
    let kinds = ["kernel_trace", "counter_collection"];
    let siblings: Vec<PathBuf> = kinds
        .iter()
        .filter_map(|kind| sibling(file, kind))
        .collect();
    let has_dispatches = Columns::of(&Sheet::open(file)?).is_ok_and(|columns| columns.has_grid());
    match has_dispatches {
        true if !siblings.iter().any(|path| path == file) => Ok(vec![file.to_owned()]),
        false if siblings.is_empty() => Err(ImportError::NoDispatches(file.to_owned())),
        _ => Ok(siblings),
    }
}

/// `files` hold dispatches. The traces of copies, calls and markers are found beside them.
pub fn read_traces(files: &[PathBuf], out: Broadcast) -> Result<Summary> {
    let mut stream = CsvStream::new(out);
    let mut dispatches = DispatchReader::default();
    let first_pass = files.iter().map(|file| pass_of(file)).min();
    for file in files {
        // Each pass ran the same kernels again, and a counter file repeats the trace beside it.
        let trace = sibling(file, "kernel_trace").filter(|trace| files.contains(trace));
        let gives_times =
            Some(pass_of(file)) == first_pass && trace.is_none_or(|trace| trace == *file);
        let agents = AgentTable::beside(file)?;
        dispatches.read(&mut stream, file, &agents, gives_times)?;
        if gives_times {
            spans::read_beside(&mut stream, file, &agents)?;
        }
    }
    let lacks_agents = stream.devices.iter().any(|gpu| gpu.compute_units.is_none());
    stream.finish(lacks_agents.then_some(NO_AGENTS))
}

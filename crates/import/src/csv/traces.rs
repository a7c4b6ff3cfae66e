//! Reading all the trace and counter files of a run.

use std::path::{Path, PathBuf};

use recording::{Broadcast, Summary};

use super::columns::Columns;
use super::places::Surroundings;
use super::sheet::Sheet;
use super::side_tables::AgentTable;
use super::workload::{Workload, describes_workload, workload_files};
use super::{dispatches, pc_samples, spans};
use crate::error::{ImportError, Result};
use crate::lifetime::Lifetime;
use crate::names::{by_pass, folder_of, pass_of, sibling};
use crate::stream::Stream;

/// The files with the dispatches of the run that `file` is from.
pub fn dispatch_files_of_run(file: &Path) -> Result<Vec<PathBuf>> {
    let kinds = ["kernel_trace", "counter_collection"];
    let siblings: Vec<PathBuf> = match describes_workload(file) {
        true => workload_files(folder_of(file)),
        false => kinds
            .iter()
            .filter_map(|kind| sibling(file, kind))
            .collect(),
    };
    let has_dispatches = Columns::of(&Sheet::open(file)?).is_ok_and(|columns| columns.has_grid());
    match has_dispatches {
        true if !siblings.iter().any(|path| path == file) => Ok(vec![file.to_owned()]),
        false if siblings.is_empty() => Err(ImportError::NoDispatches(file.to_owned())),
        _ => Ok(siblings),
    }
}

fn columns_of_dispatches(file: &Path) -> Option<Columns> {
    let columns = Columns::of(&Sheet::open(file).ok()?).ok();
    columns.filter(Columns::has_grid)
}

/// Whether a file has the columns of dispatches, whatever its name.
pub fn has_dispatches(file: &Path) -> bool {
    columns_of_dispatches(file).is_some()
}

/// Whether a file has the dispatches that rocprof or rocprofv2 writes.
pub fn is_of_older_tool(file: &Path) -> bool {
    columns_of_dispatches(file).is_some_and(|columns| columns.is_of_older_tool)
}

/// From the first start of a file's dispatches to their last end.
pub fn lifetime(file: &Path) -> Result<Lifetime> {
    let mut sheet = Sheet::open(file)?;
    let columns = Columns::of(&sheet)?;
    let mut lifetime = Lifetime::default();
    while sheet.advance()? {
        if let Some(Ok([start, end])) = columns.times(&sheet)? {
            let [first, last] = lifetime.times.unwrap_or([start, end]);
            lifetime.times = Some([first.min(start), last.max(end)]);
            lifetime.gpus.insert(sheet.text(columns.agent).into_owned());
        }
    }
    Ok(lifetime)
}

/// A workload has the files of its passes in one folder.
fn pass_of_any(file: &Path) -> Option<u32> {
    let in_workload = workload_files(folder_of(file))
        .iter()
        .position(|it| it == file);
    in_workload.map(|index| index as u32).or(pass_of(file))
}

/// `files` hold dispatches. The traces of copies, calls and markers are found beside them.
pub fn read_traces(files: &[PathBuf], out: Broadcast) -> Result<Summary> {
    let mut stream = Stream::new(out, "rows");
    let mut around = Surroundings::default();
    let has_many_folders = files
        .iter()
        .any(|file| folder_of(file) != folder_of(&files[0]));
    for (index, of_pass) in by_pass(files, pass_of_any).into_iter().enumerate() {
        stream.processes.begin_pass();
        for file in of_pass {
            let sheet = Sheet::open(file)?;
            let is_of_older_tool = Columns::of(&sheet)?.is_of_older_tool;
            let agents = AgentTable::beside(file)?;
            // A later pass ran on the GPUs of the one before.
            if index == 0 || !agents.is_empty() {
                around.agents = agents;
            }
            around.workload = match is_of_older_tool {
                true => Workload::around(file)?,
                false => None,
            };
            if let Some(workload) = &around.workload {
                stream.command.clone_from(&workload.command);
                let folder = folder_of(file).file_name().filter(|_| has_many_folders);
                around.rank = folder.and_then(|name| name.to_str()?.parse().ok());
            }
            // Each pass ran the same kernels again, and a counter file repeats the trace beside it.
            let trace = sibling(file, "kernel_trace").filter(|trace| files.contains(trace));
            let gives_calls = index == 0 && trace.is_none_or(|trace| trace == file);
            let known_devices = stream.devices.len();
            let mut sampled = pc_samples::beside(file);
            sampled.retain(|_| gives_calls);
            stream.expect_pc_samples(!sampled.is_empty());
            dispatches::read(&mut stream, sheet, &around, index, gives_calls)?;
            if gives_calls {
                spans::read_beside(&mut stream, file, &around)?;
            }
            sampled
                .iter()
                .try_for_each(|file| pc_samples::read(&mut stream, file))?;
            let mut added = stream.devices[known_devices..].iter();
            if added.any(|gpu| gpu.compute_units.is_none()) {
                stream.note(&unknown_gpu(&around, is_of_older_tool));
            }
        }
    }
    stream.finish()
}

fn unknown_gpu(around: &Surroundings, is_of_older_tool: bool) -> String {
    let cause = match around.workload {
        Some(_) => "no sysinfo.csv beside the file describes the GPU",
        None if is_of_older_tool => "the files of rocprof and rocprofv2 do not describe the GPU",
        None => "there is no agent_info.csv beside the file",
    };
    format!("{cause}, so occupancy and grids are not judged")
}

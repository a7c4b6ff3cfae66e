//! The process, GPU and queue that a row is of.

use std::collections::HashMap;
use std::path::Path;

use gpus::Arch;

use super::columns::{Columns, Owner};
use super::sheet::Sheet;
use super::side_tables::AgentTable;
use super::workload::Workload;
use crate::agents::AgentFacts;
use crate::error::Result;
use crate::names::{folder_of, unpacked, without_kind};
use crate::stream::Stream;

/// What the files beside a file of dispatches say of it.
#[derive(Default)]
pub struct Surroundings {
    pub agents: AgentTable,
    pub workload: Option<Workload>,
    /// The rank that the file's folder is named for.
    pub rank: Option<u32>,
}

impl Surroundings {
    /// The number of the process of the sheet's current row.
    pub fn process(&self, stream: &mut Stream, sheet: &Sheet, owner: &Owner) -> Result<usize> {
        let rank = sheet.small(owner.rank)?.or(self.rank);
        if owner.host.is_some() {
            let [pid, host] = [owner.pid, owner.host].map(|column| sheet.text(column));
            let label = match rank {
                Some(rank) => format!("rank {rank} (process {pid} on {host})"),
                None => format!("process {pid} on {host}"),
            };
            return Ok(stream.processes.number(&label, || label.clone(), rank));
        }
        // rocprofv3 writes a set of files for each process, and not every file has its id.
        let file = unpacked(&sheet.path);
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let start = without_kind(&stem).unwrap_or(&stem).trim_end_matches('_');
        let folder = folder_of(&sheet.path);
        let label = || match self.rank {
            Some(rank) => format!("rank {rank}"),
            None => {
                let short = Path::new(folder.file_name().unwrap_or_default());
                short.join(start).display().to_string()
            }
        };
        let key = folder.join(start);
        Ok(stream.processes.number(&key.to_string_lossy(), label, rank))
    }

    fn agent(&self, sheet: &Sheet, columns: &Columns) -> AgentFacts {
        let [host, id] = [columns.owner.host, columns.agent].map(|column| sheet.text(column));
        if let Some(workload) = &self.workload {
            // GPUs are numbered from 0 where rocprof-compute has converted rocprofv3's CSV files.
            let is_index = columns.kernel_id.is_some() && sheet.need("Counter_Name").is_err();
            return workload.gpu(&id, id.parse().ok().filter(|_| is_index));
        }
        self.agents.get(&host, &id).cloned().unwrap_or_else(|| {
            let is_number = sheet.whole(columns.agent).is_ok();
            let noun = if is_number { "Agent " } else { "" };
            AgentFacts {
                label: format!("{noun}{id} {host}").trim().to_owned(),
                ..AgentFacts::default()
            }
        })
    }
}

/// The index of a process's GPU.
pub fn device(stream: &mut Stream, process: usize, owner: &Owner, facts: &AgentFacts) -> usize {
    match owner.host {
        Some(_) => stream.device(facts),
        None => stream.device_of_process(process, facts),
    }
}

/// Where a dispatch ran.
#[derive(Clone, Copy, Hash)]
pub struct Place {
    pub process: usize,
    pub device: usize,
    pub queue_id: u64,
}

/// The places of one file's rows, with their GPUs' architectures.
#[derive(Default)]
pub struct Places {
    /// By the cells that name a place.
    known: HashMap<Vec<u8>, (Place, Option<Arch>)>,
    key: Vec<u8>,
}

impl Places {
    pub fn of_row(
        &mut self,
        stream: &mut Stream,
        sheet: &Sheet,
        columns: &Columns,
        around: &Surroundings,
    ) -> Result<(Place, Option<Arch>)> {
        let owner = &columns.owner;
        self.key.clear();
        for column in [
            owner.host,
            owner.pid,
            owner.rank,
            columns.agent,
            columns.queue,
        ] {
            self.key.extend(sheet.bytes(column).iter().chain(b"\n"));
        }
        if let Some(known) = self.known.get(&self.key) {
            return Ok(*known);
        }
        let agent = around.agent(sheet, columns);
        let process = around.process(stream, sheet, owner)?;
        let place = Place {
            process,
            device: device(stream, process, owner, &agent),
            queue_id: sheet.whole(columns.queue)?.unwrap_or(0),
        };
        Ok(*self
            .known
            .entry(self.key.clone())
            .or_insert((place, Arch::parse(&agent.name))))
    }
}

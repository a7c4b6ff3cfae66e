//! The stream that a run's CSV files go into, and the processes, GPUs and names that their rows
//! share.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use recording::{Broadcast, Device, Item, Kernel, ProcessContext, Summary};
use shard::{Agent, NodeId};

use super::columns::Owner;
use super::flaws::RowFlaws;
use super::sheet::Sheet;
use super::side_tables::AgentRow;
use crate::error::{ImportError, Result};
use crate::names::without_kind;

/// Numbers names from 0, in the order that they come.
#[derive(Default)]
pub struct Names {
    pub all: Vec<String>,
    numbers: HashMap<String, usize>,
}

impl Names {
    pub fn number(&mut self, name: &str) -> usize {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            self.all.push(name.to_owned());
            *self
                .numbers
                .entry(name.to_owned())
                .or_insert(self.all.len() - 1)
        })
    }
}

pub struct CsvStream<'a> {
    pub out: Broadcast<'a>,
    pub flaws: RowFlaws,
    pub processes: Vec<ProcessContext<'static>>,
    /// A device's node is its place here.
    pub devices: Vec<Device>,
    /// A kernel's id is one more than its place here.
    pub kernels: Vec<Kernel>,
    pub counters: Names,
    pub operations: Names,
    pub is_serialised: bool,
    process_labels: Names,
    device_labels: Names,
    /// The process that has started in the stream, and not ended.
    present: Option<usize>,
}

impl<'a> CsvStream<'a> {
    pub fn new(out: Broadcast<'a>) -> Self {
        Self {
            out,
            flaws: RowFlaws::default(),
            processes: Vec::new(),
            devices: Vec::new(),
            kernels: Vec::new(),
            counters: Names::default(),
            operations: Names::default(),
            is_serialised: false,
            process_labels: Names::default(),
            device_labels: Names::default(),
            present: None,
        }
    }

    /// The number of the process of the sheet's current row.
    pub fn process(&mut self, sheet: &Sheet, owner: &Owner) -> Result<usize> {
        let rank = sheet.small(owner.rank)?;
        let on_host = || {
            format!(
                "process {} on {}",
                sheet.text(owner.pid),
                sheet.text(owner.host)
            )
        };
        let label = match (owner.host, rank) {
            (Some(_), Some(rank)) => format!("rank {rank} ({})", on_host()),
            (Some(_), None) => on_host(),
            (None, _) => label_by_file(&sheet.path),
        };
        let number = self.process_labels.number(&label);
        if number == self.processes.len() {
            self.processes
                .push(ProcessContext::named(number, label, rank));
        }
        Ok(number)
    }

    /// The index of a process's GPU. Without a host's name, only the GPUs of one process are known
    /// to be the same.
    pub fn device(&mut self, process: usize, owner: &Owner, row: &AgentRow) -> usize {
        let mut label = row.label.clone();
        if owner.host.is_none() && process > 0 {
            label += &format!(" of {}", self.processes[process].label);
        }
        let index = self.device_labels.number(&label);
        if index == self.devices.len() {
            let agent = Agent {
                node: NodeId(index as u32),
                logical_node: 0,
                type_index: 0,
                is_gpu: true,
                name: row.name.clone(),
                product_name: String::new(),
                model_name: String::new(),
                pci_address: None,
                properties: BTreeMap::new(),
            };
            self.devices.push(Device {
                agent,
                id_in_files: row.label.clone(),
                label,
                compute_units: row.compute_units,
                simds: row.simds,
            });
        }
        index
    }

    /// Makes `process` the one that items are of, or with `None` ends the last.
    pub fn turn_to(&mut self, process: Option<usize>) -> Result<()> {
        let before = std::mem::replace(&mut self.present, process);
        if before == process {
            return Ok(());
        }
        let end = before.map(|number| Item::ProcessEnd(&self.processes[number], &self.kernels));
        let start = process.map(|number| Item::ProcessStart(&self.processes[number]));
        end.into_iter()
            .chain(start)
            .try_for_each(|item| self.out.send(item))
            .map_err(ImportError::Stream)
    }

    pub fn finish(mut self, last_note: Option<&str>) -> Result<Summary> {
        self.turn_to(None)?;
        let mut totals = self.out.totals;
        self.kernels
            .iter()
            .for_each(|kernel| totals.kernels.describe_again(kernel));
        Ok(Summary {
            counters: self.counters.all,
            totals,
            is_serialised: self.is_serialised,
            input_notes: self
                .flaws
                .notes()
                .chain(last_note.map(str::to_owned))
                .collect(),
            ..Summary::default()
        })
    }
}

/// rocprofv3 writes a set of files for each process, and not every file has the process's id.
fn label_by_file(file: &Path) -> String {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let start = without_kind(&stem).unwrap_or(&stem).trim_end_matches('_');
    let folder = file.parent().and_then(Path::file_name).unwrap_or_default();
    Path::new(folder).join(start).display().to_string()
}

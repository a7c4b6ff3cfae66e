//! `NAME_counter_samples.csv`: a row for each GPU, interval and counter.

use anyhow::Result;
use recording::Sample;
use recording::files::FileKind;

use super::table::{Cell, Table};
use crate::drafts::{Draft, Drafts};

#[rustfmt::skip]
const COLUMNS: [&str; 9] = [
    "Agent_Id", "Start_Timestamp", "End_Timestamp", "Counter_Name", "Counter_Value", "Process_Id",
    "Rank", "Hostname", "Gpu_Pci",
];

pub struct SampleFile(Table);

impl SampleFile {
    pub fn new(drafts: &Drafts) -> Result<Self> {
        Table::new(drafts.create(FileKind::CounterSamples)?, COLUMNS).map(Self)
    }

    pub fn write(&mut self, sample: &Sample<'_>) -> Result<()> {
        let process = sample.process;
        let gpu = process.agent(Some(sample.node));
        for counter in sample.values {
            let cells: [Cell; COLUMNS.len()] = [
                gpu.map(|gpu| gpu.id_in_files.as_str()).into(),
                sample.start.into(),
                sample.end.into(),
                counter.name.into(),
                Cell::Fixed(counter.value),
                process.pid().into(),
                process.rank.into(),
                process.hostname().into(),
                gpu.and_then(|gpu| gpu.agent.pci_address.as_deref()).into(),
            ];
            self.0.row(cells)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Draft> {
        self.0.finish()
    }
}

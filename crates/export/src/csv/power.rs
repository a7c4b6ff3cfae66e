//! `NAME_power.csv`: a row for each GPU and interval.

use anyhow::Result;
use recording::files::FileKind;
use recording::{Sample, Sensor, Value};

use super::table::{Cell, Table};
use crate::drafts::{Draft, Drafts};

pub struct PowerFile(Table);

impl PowerFile {
    pub fn new(drafts: &Drafts) -> Result<Self> {
        let columns = ["Agent_Id", "Start_Timestamp", "End_Timestamp"]
            .into_iter()
            .chain(Sensor::ALL.iter().map(|sensor| sensor.name()))
            .chain(["Hostname", "Gpu_Pci"]);
        Table::new(drafts.create(FileKind::Power)?, columns).map(Self)
    }

    pub fn write(&mut self, sample: &Sample<'_>) -> Result<()> {
        let gpu = sample.process.agent(Some(sample.node));
        let first: [Cell; 3] = [
            gpu.map(|gpu| gpu.id_in_files.as_str()).into(),
            sample.start.into(),
            sample.end.into(),
        ];
        let values = Sensor::ALL
            .iter()
            .map(|sensor| match sensor.value_in(sample.values) {
                Some(Value::Count(count)) => Cell::Integer(count),
                Some(Value::Real(real)) => Cell::Real(real),
                Some(Value::Undefined) | None => Cell::Empty,
            });
        let last: [Cell; 2] = [
            sample.process.hostname().into(),
            gpu.and_then(|gpu| gpu.agent.pci_address.as_deref()).into(),
        ];
        self.0.row(first.into_iter().chain(values).chain(last))
    }

    pub fn finish(self) -> Result<Draft> {
        self.0.finish()
    }
}

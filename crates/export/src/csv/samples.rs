//! `NAME_counter_samples.csv`: a row for each GPU, interval and counter.

use anyhow::Result;

use super::table::{Cell, Table};
use crate::files::Kind;
use crate::intervals::Sampled;
use crate::row::Exporter;
use crate::staging::{Draft, Staging};

#[rustfmt::skip]
const COLUMNS: [&str; 9] =
    ["Agent_Id", "Start_Timestamp", "End_Timestamp", "Counter_Name", "Counter_Value", "Process_Id", "Rank", "Hostname", "Gpu_Pci"];

pub struct SampleFile(Table);

impl SampleFile {
    pub fn new(staging: &Staging) -> Result<Self> {
        Table::new(staging.draft(Kind::CounterSamples)?, COLUMNS).map(Self)
    }
}

impl Exporter for SampleFile {
    fn interval(
        &mut self,
        Sampled {
            scope,
            node,
            start,
            end,
            counters,
        }: &Sampled<'_>,
    ) -> Result<()> {
        let agent = scope.agent(Some(*node));
        counters.iter().try_for_each(|counter| {
            let cells: [Cell; COLUMNS.len()] = [
                agent.map(|(_, label)| label.as_str()).into(),
                (*start).into(),
                (*end).into(),
                counter.name.into(),
                Cell::Fixed(counter.value),
                scope.pid().into(),
                scope.member.rank().map(|rank| rank.index).into(),
                scope.member.hostname().into(),
                agent
                    .and_then(|(agent, _)| agent.pci_address.as_deref())
                    .into(),
            ];
            self.0.row(cells)
        })
    }

    fn finish(self: Box<Self>) -> Result<Vec<Draft>> {
        Ok(vec![self.0.finish()?])
    }
}

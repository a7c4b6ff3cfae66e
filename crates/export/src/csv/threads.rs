//! `NAME_threads.csv`: the spawn tree, and each thread's time.

use anyhow::Result;

use super::table::{Cell, Table};
use crate::files::Kind;
use crate::host::Host;
use crate::row::Exporter;
use crate::staging::{Draft, Staging};

#[rustfmt::skip]
const COLUMNS: [&str; 13] = [
    "Thread_Id", "Process_Id", "Thread_Name", "Parent_Thread_Id", "Parent_Process_Id", "Start_Timestamp", "End_Timestamp",
    "OnCpuNs", "OffCpuNs", "Command", "Spawn_Stack", "Rank", "Hostname",
];

pub struct ThreadFile(Table);

impl ThreadFile {
    pub fn new(staging: &Staging) -> Result<Self> {
        Table::new(staging.draft(Kind::Threads)?, COLUMNS).map(Self)
    }
}

impl Exporter for ThreadFile {
    fn host(&mut self, host: &Host<'_>) -> Result<()> {
        for thread in host.threads.values() {
            let parent = thread.parent.and_then(|parent| host.threads.get(&parent));
            let command =
                shlex::try_join(host.process_of(thread).command.iter().map(String::as_str)).ok();
            let stack = thread.spawned_at.map(|stack| {
                host.stacks
                    .frames(stack)
                    .iter()
                    .rev()
                    .map(|frame| frame.function)
                    .collect::<Vec<_>>()
                    .join(";")
            });
            let cells: [Cell; COLUMNS.len()] = [
                thread.tid.into(),
                thread.pid.into(),
                thread.name.as_str().into(),
                parent.map(|it| it.tid).into(),
                parent.map(|it| it.pid).into(),
                thread.start.into(),
                thread.end.into(),
                thread.on_cpu.into(),
                thread.off_cpu.into(),
                command.as_deref().into(),
                stack.as_deref().into(),
                thread.rank.into(),
                host.member.hostname().into(),
            ];
            self.0.row(cells)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Vec<Draft>> {
        Ok(vec![self.0.finish()?])
    }
}

//! `NAME_threads.csv`: the spawn tree, and each thread's time.

use anyhow::Result;
use recording::cpu::CpuProfile;
use recording::files::FileKind;

use super::table::{Cell, Table};
use crate::drafts::{Draft, Drafts};

#[rustfmt::skip]
const COLUMNS: [&str; 13] = [
    "Thread_Id", "Process_Id", "Thread_Name", "Parent_Thread_Id", "Parent_Process_Id",
    "Start_Timestamp", "End_Timestamp", "OnCpuNs", "OffCpuNs", "Command", "Spawn_Stack", "Rank",
    "Hostname",
];

pub struct ThreadFile(Table);

impl ThreadFile {
    pub fn new(drafts: &Drafts) -> Result<Self> {
        Table::new(drafts.create(FileKind::Threads)?, COLUMNS).map(Self)
    }

    pub fn write(&mut self, profile: &CpuProfile<'_>) -> Result<()> {
        for thread in profile.threads.values() {
            let parent = thread
                .parent
                .and_then(|parent| profile.threads.get(&parent));
            let command = shlex::try_join(
                profile
                    .process_of(thread)
                    .command
                    .iter()
                    .map(String::as_str),
            )
            .ok();
            let stack = thread.spawned_at.map(|stack| {
                profile
                    .stacks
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
                parent.map(|parent| parent.tid).into(),
                parent.map(|parent| parent.pid).into(),
                thread.start.into(),
                thread.end.into(),
                thread.on_cpu.into(),
                thread.off_cpu.into(),
                command.as_deref().into(),
                stack.as_deref().into(),
                thread.rank.into(),
                profile.shard.hostname().into(),
            ];
            self.0.row(cells)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Draft> {
        self.0.finish()
    }
}

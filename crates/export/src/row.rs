//! The stream that every output is made from. Its ids are unique in the whole recording.

use anyhow::Result;
use rustc_hash::FxHashMap;
use shard::{Agent, Definitions, Ended, Event, NodeId, Process, Queued};

use crate::groups::RecordKind;
use crate::host::Host;
use crate::metrics::Measured;
use crate::staging::Draft;
use crate::{Kernel, LaunchShape, Member, Sampled};

/// The process that rows and events are of.
pub struct Scope<'a> {
    pub member: &'a Member,
    pub definitions: &'a Definitions,
    /// Those of its host, each with its name in files.
    pub agents: FxHashMap<NodeId, (&'a Agent, String)>,
    /// Added to its process and thread ids where they are keys, since two hosts may use the same.
    pub id_offset: u64,
}

impl<'a> Scope<'a> {
    pub fn process(&self) -> Option<&'a Process> {
        self.member.process.as_ref()
    }

    pub fn pid(&self) -> u32 {
        self.process().map_or(0, |process| process.pid)
    }

    pub fn agent(&self, node: Option<NodeId>) -> Option<&(&'a Agent, String)> {
        self.agents.get(&node?)
    }

    pub fn sorted_agents(&self) -> Vec<&'a Agent> {
        let mut agents: Vec<&Agent> = self.agents.values().map(|(agent, _)| *agent).collect();
        agents.sort_by_key(|agent| agent.node);
        agents
    }
}

/// Stands for a name within one process, and is quicker to look up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NameKey {
    Kernel(usize),
    Label(u32),
    Operation(u32, u32),
}

/// A dispatch that ended.
pub struct Row<'a> {
    pub scope: &'a Scope<'a>,
    pub agent: Option<&'a (&'a Agent, String)>,
    pub kernel: &'a Kernel,
    /// The ROCTx range that renames it.
    pub label: Option<&'a str>,
    pub dispatch_id: u64,
    pub correlation_id: u64,
    pub queue_id: u64,
    pub queued: &'a Queued,
    pub ended: &'a Ended<'a>,
    /// Sorted by name.
    pub counters: &'a [Measured<'a>],
}

impl<'a> Row<'a> {
    pub fn name(&self) -> &'a str {
        self.label.unwrap_or(&self.kernel.name)
    }

    pub fn name_key(&self) -> NameKey {
        self.queued
            .label
            .filter(|_| self.label.is_some())
            .map_or(NameKey::Kernel(self.kernel.id), |label| {
                NameKey::Label(label.0)
            })
    }

    pub fn workgroup_size(&self) -> u32 {
        self.queued
            .workgroup
            .into_iter()
            .fold(1, u32::saturating_mul)
    }

    pub fn workgroups(&self) -> u64 {
        let along = self.queued.grid.iter().zip(self.queued.workgroup);
        along
            .map(|(items, size)| items.div_ceil(size.max(1).into()))
            .fold(1, u64::saturating_mul)
    }

    pub fn shape(&self) -> LaunchShape {
        (
            self.workgroups(),
            self.workgroup_size(),
            self.queued.lds_bytes,
        )
    }

    pub fn dynamic_lds_bytes(&self) -> Option<u32> {
        Some(
            self.queued
                .lds_bytes
                .saturating_sub(self.kernel.static_lds_bytes?),
        )
    }
}

/// A call, marker, copy or allocation.
pub struct Traced<'a> {
    pub scope: &'a Scope<'a>,
    pub event: &'a Event<'a>,
    pub kind: RecordKind,
    pub operation: u32,
    pub operation_name: &'a str,
    /// A marker's.
    pub text: Option<&'a str>,
    pub correlation_id: u64,
    /// That of the call or range around it, or 0.
    pub parent_id: u64,
    pub queue_id: Option<u64>,
}

impl<'a> Traced<'a> {
    pub fn name(&self) -> &'a str {
        self.text.unwrap_or(self.operation_name)
    }

    pub fn name_key(&self) -> Option<NameKey> {
        self.text
            .is_none()
            .then_some(NameKey::Operation(self.kind.number, self.operation))
    }
}

/// One output. For each process that has any, it sees the rows, then the events, then the intervals.
pub trait Exporter: Send {
    fn begin(&mut self, _: &Scope<'_>) -> Result<()> {
        Ok(())
    }

    fn row(&mut self, _: &Row<'_>) -> Result<()> {
        Ok(())
    }

    fn event(&mut self, _: &Traced<'_>) -> Result<()> {
        Ok(())
    }

    fn interval(&mut self, _: &Sampled<'_>) -> Result<()> {
        Ok(())
    }

    /// With all kernels so far.
    fn end(&mut self, _: &Scope<'_>, _: &[Kernel]) -> Result<()> {
        Ok(())
    }

    /// After all processes.
    fn host(&mut self, _: &Host<'_>) -> Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Vec<Draft>> {
        Ok(Vec::new())
    }
}

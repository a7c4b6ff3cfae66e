//! The rows that records refer to. Each is inserted when it is first needed.

use std::collections::HashMap;
use std::hash::BuildHasher;

use rusqlite::{Result, params};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde_json::json;
use shard::{Agent, NodeId, StreamId};

use super::database::Database;
use crate::host::{Host, Thread};
use crate::row::{NameKey, Row, Scope};
use crate::{Recording, json};

/// Kernels are not traced back to their code objects, so one row stands for all.
const CODE_OBJECT: i64 = 0;

/// What holds for one process.
#[derive(Default)]
pub struct Process {
    pub node: i64,
    pub id: i64,
    agents: FxHashMap<NodeId, i64>,
    streams: FxHashMap<StreamId, i64>,
    first_stream: i64,
    keys: FxHashMap<NameKey, i64>,
    tracks: FxHashMap<u32, i64>,
}

#[derive(Default)]
pub struct Catalog {
    pub process: Process,
    strings: HashMap<String, i64>,
    hosts: HashMap<String, (i64, FxHashMap<NodeId, i64>)>,
    agents: i64,
    processes: FxHashSet<i64>,
    /// By their process's row and their own id.
    threads: FxHashMap<(i64, u32), i64>,
    thread_ids: FxHashSet<i64>,
    next_stream: i64,
    queues: FxHashSet<u64>,
    kernels: FxHashSet<usize>,
    counters: FxHashMap<(i64, usize), i64>,
}

impl Catalog {
    pub fn begin(
        &mut self,
        database: &Database,
        recording: &Recording,
        scope: &Scope<'_>,
    ) -> Result<()> {
        let (host, id) = (
            scope.member.hostname(),
            i64::from(scope.pid()) + scope.id_offset as i64,
        );
        if !self.hosts.contains_key(host) {
            self.add_host(database, host, &scope.sorted_agents(), id)?;
        }
        self.processes.insert(id);
        let (node, agents) = self.hosts[host].clone();
        self.process = Process {
            node,
            id,
            agents,
            first_stream: self.next_stream,
            ..Process::default()
        };
        let (process, rank) = (scope.process(), scope.member.rank().map(|rank| rank.index));
        let started = process.map(|process| {
            process
                .started
                .0
                .saturating_add_signed(scope.member.clock_shift) as i64
        });
        let (command, extra) = (
            process.map_or(&recording.settings.command, |it| &it.command).join(" "),
            json!({"rank": rank, "program": process.map(|it| &it.program), "backend": process.map(|it| it.backend)}).to_string(),
        );
        let values = params![
            id,
            node,
            process.map(|it| it.parent_pid),
            scope.pid(),
            started,
            started,
            command,
            extra
        ];
        database
            .insert(
                "info_process",
                "id, nid, ppid, pid, init, start, command, extdata",
                values,
            )
            .map(drop)
    }

    fn add_host(
        &mut self,
        database: &Database,
        host: &str,
        agents: &[&Agent],
        process: i64,
    ) -> Result<()> {
        // The same in every file, for readers that open several together.
        let hash = (FxBuildHasher.hash_one(host) >> 12) as i64;
        let node = database.insert(
            "info_node",
            "id, hash, machine_id, system_name, hostname, hardware_name",
            params![hash, hash, host, "Linux", host, "x86_64"],
        )?;
        let mut ids = FxHashMap::default();
        for agent in agents {
            let (kind, vendor) = if agent.is_gpu {
                ("GPU", "AMD")
            } else {
                ("CPU", "CPU")
            };
            let columns = "id, nid, pid, type, absolute_index, logical_index, type_index, uuid, name, model_name, vendor_name, product_name, user_name, extdata";
            let (device, product) = (
                agent.properties.get("device_id").map_or(0, |id| *id as i64),
                &agent.product_name,
            );
            let values = params![
                self.agents,
                node,
                process,
                kind,
                agent.node.0,
                agent.logical_node,
                agent.type_index,
                device,
                agent.name,
                agent.model_name,
                vendor,
                product,
                product,
                json::agent(agent).to_string()
            ];
            ids.insert(agent.node, database.insert("info_agent", columns, values)?);
            self.agents += 1;
        }
        self.hosts.insert(host.to_owned(), (node, ids));
        Ok(())
    }

    pub fn agent(&self, node: Option<NodeId>) -> Option<i64> {
        self.process.agents.get(&node?).copied()
    }

    pub fn string(&mut self, database: &Database, key: Option<NameKey>, text: &str) -> Result<i64> {
        if let Some(id) = key
            .and_then(|key| self.process.keys.get(&key))
            .or_else(|| self.strings.get(text))
            .copied()
        {
            self.process.keys.extend(key.map(|key| (key, id)));
            return Ok(id);
        }
        let id = database.insert("string", "string", params![text])?;
        Ok(*self.strings.entry(text.to_owned()).or_insert(id))
    }

    /// It is the thread's own, unless another host or an ended thread has had that.
    fn new_thread_id(&mut self, thread: u32) -> i64 {
        (0..)
            .map(|round| i64::from(thread) + (round << 32))
            .find(|id| self.thread_ids.insert(*id))
            .unwrap_or(0)
    }

    /// The rows of a sampled thread's host, its process and itself.
    pub fn sampled_thread(
        &mut self,
        database: &Database,
        host: &Host<'_>,
        thread: &Thread,
    ) -> Result<[i64; 3]> {
        let (hostname, process, first) = (
            host.member.hostname(),
            i64::from(thread.pid) + thread.id_offset as i64,
            host.process_of(thread),
        );
        if !self.hosts.contains_key(hostname) {
            self.add_host(database, hostname, &[], process)?;
        }
        let (node, parent) = (
            self.hosts[hostname].0,
            first
                .parent
                .and_then(|id| host.threads.get(&id))
                .map(|it| it.pid),
        );
        if self.processes.insert(process) {
            let ([start, end], extra) = (
                [first.start, first.end].map(|time| time as i64),
                json!({"rank": thread.rank}).to_string(),
            );
            let values = params![
                process,
                node,
                parent,
                thread.pid,
                start,
                start,
                end,
                end,
                first.command.join(" "),
                extra
            ];
            database.insert(
                "info_process",
                "id, nid, ppid, pid, init, start, fini, end, command, extdata",
                values,
            )?;
        }
        if !self.threads.contains_key(&(process, thread.tid)) {
            let id = self.new_thread_id(thread.tid);
            let values = params![
                id,
                node,
                parent,
                process,
                thread.tid,
                thread.name,
                thread.start as i64,
                thread.end as i64
            ];
            database.insert(
                "info_thread",
                "id, nid, ppid, pid, tid, name, start, end",
                values,
            )?;
            self.threads.insert((process, thread.tid), id);
        }
        Ok([node, process, self.threads[&(process, thread.tid)]])
    }

    pub fn thread(&mut self, database: &Database, scope: &Scope<'_>, thread: u32) -> Result<i64> {
        if let Some(id) = self.threads.get(&(self.process.id, thread)) {
            return Ok(*id);
        }
        let id = self.new_thread_id(thread);
        let values = params![
            id,
            self.process.node,
            scope.process().map(|it| it.parent_pid),
            self.process.id,
            thread,
            scope.definitions.threads.get(&thread)
        ];
        database.insert("info_thread", "id, nid, ppid, pid, tid, name", values)?;
        Ok(*self.threads.entry((self.process.id, thread)).or_insert(id))
    }

    pub fn stream(&mut self, database: &Database, stream: Option<StreamId>) -> Result<i64> {
        let stream = stream.unwrap_or_default();
        let id = self.process.first_stream + i64::from(stream.0);
        if self.process.streams.insert(stream, id).is_none() {
            let name = if stream.0 == 0 {
                "Default Stream".to_owned()
            } else {
                format!("Stream {}", stream.0)
            };
            database.insert(
                "info_stream",
                "id, nid, pid, name",
                params![id, self.process.node, self.process.id, name],
            )?;
            self.next_stream = self.next_stream.max(id + 1);
        }
        Ok(id)
    }

    pub fn queue(&mut self, database: &Database, id: u64) -> Result<i64> {
        if self.queues.insert(id) {
            let name = if id == 0 {
                "Default Queue".to_owned()
            } else {
                format!("Queue {id}")
            };
            database.insert(
                "info_queue",
                "id, nid, pid, name",
                params![id as i64, self.process.node, self.process.id, name],
            )?;
        }
        Ok(id as i64)
    }

    pub fn kernel(&mut self, database: &Database, row: &Row<'_>) -> Result<i64> {
        let (
            kernel,
            Process {
                node, id: process, ..
            },
        ) = (row.kernel, &self.process);
        if self.kernels.is_empty() {
            database.insert(
                "info_code_object",
                "id, nid, pid, agent_id",
                params![
                    CODE_OBJECT,
                    node,
                    process,
                    self.agent(Some(row.queued.node))
                ],
            )?;
        }
        if self.kernels.insert(kernel.id) {
            let columns = "id, nid, pid, code_object_id, kernel_name, display_name, kernarg_segment_size, group_segment_size, private_segment_size, \
                           sgpr_count, arch_vgpr_count, accum_vgpr_count, extdata";
            let (descriptor, registers, mut extra) =
                (kernel.descriptor, kernel.registers, json::kernel(kernel));
            extra["rocprof_rs"] = json!({"code_hash": kernel.code_hash, "descriptor": descriptor.as_ref().map(|it| it.as_bytes()), "metadata": kernel.metadata});
            let values = params![
                kernel.id as i64,
                node,
                process,
                CODE_OBJECT,
                String::from_utf8_lossy(&kernel.symbol),
                kernel.name,
                descriptor.map(|it| it.argument_bytes()),
                kernel.static_lds_bytes,
                descriptor.map(|it| it.static_scratch_bytes()),
                registers.map(|it| it.sgprs),
                registers.map(|it| it.vgprs),
                registers.map(|it| it.agprs),
                extra.to_string()
            ];
            database.insert("info_kernel_symbol", columns, values)?;
        }
        Ok(kernel.id as i64)
    }

    pub fn counter(
        &mut self,
        database: &Database,
        recording: &Recording,
        row: &Row<'_>,
        column: usize,
    ) -> Result<i64> {
        let (agent_id, name) = (
            self.agent(Some(row.queued.node)).unwrap_or(0),
            &recording.counters[column],
        );
        if let Some(id) = self.counters.get(&(agent_id, column)) {
            return Ok(*id);
        }
        let agent = row
            .scope
            .definitions
            .agents
            .iter()
            .find(|agent| agent.node == row.queued.node);
        let block = agent.and_then(|agent| recording.block(agent, name));
        let expression = agent
            .and_then(|agent| recording.formula(agent, name))
            .filter(|_| block.is_none());
        let columns = "nid, pid, agent_id, target_arch, name, symbol, description, long_description, component, units, value_type, block, expression, is_constant, is_derived";
        let values = params![
            self.process.node,
            self.process.id,
            agent_id,
            "GPU",
            name,
            name,
            "",
            "",
            "rocm",
            "",
            "ABS",
            block.unwrap_or_default(),
            expression.unwrap_or_default(),
            false,
            block.is_none()
        ];
        let id = database.insert("info_pmc", columns, values)?;
        Ok(*self.counters.entry((agent_id, column)).or_insert(id))
    }

    /// The track of a thread's marks.
    pub fn track(
        &mut self,
        database: &Database,
        thread: u32,
        [thread_id, name]: [i64; 2],
    ) -> Result<i64> {
        if let Some(id) = self.process.tracks.get(&thread) {
            return Ok(*id);
        }
        let id = database.insert(
            "track",
            "nid, pid, tid, name_id",
            params![self.process.node, self.process.id, thread_id, name],
        )?;
        Ok(*self.process.tracks.entry(thread).or_insert(id))
    }
}

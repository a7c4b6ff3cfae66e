//! The rows of hosts, and of their agents, processes and threads. Each is inserted when it is first
//! needed.

use std::collections::HashMap;
use std::hash::BuildHasher;

use recording::ProcessContext;
use recording::cpu::{CpuProfile, Thread};
use rusqlite::{Result, params};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde_json::json;
use shard::{Agent, NodeId};

use super::database::Database;
use crate::rocprofv3::agent_record;

/// The rows that say whose a record is.
#[derive(Default)]
pub struct Owner {
    pub host: i64,
    pub process: i64,
    /// The rows of the host's agents.
    pub agents: FxHashMap<NodeId, i64>,
}

#[derive(Default)]
pub struct Hosts {
    /// By name, each host's row and those of its agents.
    hosts: HashMap<String, (i64, FxHashMap<NodeId, i64>)>,
    next_agent: i64,
    processes: FxHashSet<i64>,
    /// By their process's row and their own id.
    threads: FxHashMap<(i64, u32), i64>,
    thread_rows: FxHashSet<i64>,
}

impl Hosts {
    /// `launch_command` stands in for the command of a process whose record is damaged.
    pub fn add_process(
        &mut self,
        database: &Database,
        process: &ProcessContext<'_>,
        launch_command: &[String],
    ) -> Result<Owner> {
        let id = i64::from(process.pid()) + process.id_offset as i64;
        let (host, agents) =
            self.host(database, process.hostname(), &process.sorted_agents(), id)?;
        self.processes.insert(id);
        let record = process.record;
        let started = process.started.map(|time| time as i64);
        let extra = json!({
            "rank": process.rank,
            "program": record.map(|record| &record.program),
            "backend": record.map(|record| record.backend),
        });
        let values = params![
            id,
            host,
            record.map(|record| record.parent_pid),
            process.pid(),
            started,
            started,
            record
                .map_or(launch_command, |record| &record.command)
                .join(" "),
            extra.to_string()
        ];
        let columns = "id, nid, ppid, pid, init, start, command, extdata";
        database.insert("info_process", columns, values)?;
        Ok(Owner {
            host,
            process: id,
            agents,
        })
    }

    /// A new host's `agents` belong to the first `process` that is seen on it.
    fn host(
        &mut self,
        database: &Database,
        name: &str,
        agents: &[&Agent],
        process: i64,
    ) -> Result<(i64, FxHashMap<NodeId, i64>)> {
        if let Some(known) = self.hosts.get(name) {
            return Ok(known.clone());
        }
        // A host has the same id in every file, for readers that open several together.
        let hash = (FxBuildHasher.hash_one(name) >> 12) as i64;
        let columns = "id, hash, machine_id, system_name, hostname, hardware_name";
        let host = database.insert(
            "info_node",
            columns,
            params![hash, hash, name, "Linux", name, "x86_64"],
        )?;
        let mut rows = FxHashMap::default();
        for agent in agents {
            rows.insert(
                agent.node,
                self.add_agent(database, [host, process], agent)?,
            );
        }
        self.hosts.insert(name.to_owned(), (host, rows.clone()));
        Ok((host, rows))
    }

    fn add_agent(
        &mut self,
        database: &Database,
        [host, process]: [i64; 2],
        agent: &Agent,
    ) -> Result<i64> {
        let (kind, vendor) = if agent.is_gpu {
            ("GPU", "AMD")
        } else {
            ("CPU", "CPU")
        };
        let columns = "id, nid, pid, type, absolute_index, logical_index, type_index, uuid, name, \
                       model_name, vendor_name, product_name, user_name, extdata";
        let values = params![
            self.next_agent,
            host,
            process,
            kind,
            agent.node.0,
            agent.logical_node,
            agent.type_index,
            agent.properties.get("device_id").map_or(0, |id| *id as i64),
            agent.name,
            agent.model_name,
            vendor,
            agent.product_name,
            agent.product_name,
            agent_record(agent).to_string()
        ];
        let id = database.insert("info_agent", columns, values)?;
        self.next_agent += 1;
        Ok(id)
    }

    /// A thread's row has the thread's own id, unless another host or an ended thread has had that.
    fn new_thread_row(&mut self, tid: u32) -> i64 {
        let mut candidates = (0..).map(|round| i64::from(tid) + (round << 32));
        candidates
            .find(|id| self.thread_rows.insert(*id))
            .unwrap_or(0)
    }

    pub fn thread(
        &mut self,
        database: &Database,
        owner: &Owner,
        process: &ProcessContext<'_>,
        tid: u32,
    ) -> Result<i64> {
        if let Some(id) = self.threads.get(&(owner.process, tid)) {
            return Ok(*id);
        }
        let id = self.new_thread_row(tid);
        let parent = process.record.map(|record| record.parent_pid);
        let name = process.definitions.threads.get(&tid);
        let values = params![id, owner.host, parent, owner.process, tid, name];
        database.insert("info_thread", "id, nid, ppid, pid, tid, name", values)?;
        Ok(*self.threads.entry((owner.process, tid)).or_insert(id))
    }

    /// The rows of a sampled thread's host, of its process and of the thread itself.
    pub fn sampled_thread(
        &mut self,
        database: &Database,
        profile: &CpuProfile<'_>,
        thread: &Thread,
    ) -> Result<[i64; 3]> {
        let process = i64::from(thread.pid) + thread.id_offset as i64;
        let (host, _) = self.host(database, profile.shard.hostname(), &[], process)?;
        let first = profile.process_of(thread);
        let parent = first
            .parent
            .and_then(|id| profile.threads.get(&id))
            .map(|parent| parent.pid);
        if self.processes.insert(process) {
            let [start, end] = [first.start, first.end].map(|time| time as i64);
            let command = first.command.join(" ");
            let extra = json!({"rank": thread.rank}).to_string();
            let columns = "id, nid, ppid, pid, init, start, fini, end, command, extdata";
            let values = params![
                process, host, parent, thread.pid, start, start, end, end, command, extra
            ];
            database.insert("info_process", columns, values)?;
        }
        if !self.threads.contains_key(&(process, thread.tid)) {
            let id = self.new_thread_row(thread.tid);
            let [start, end] = [thread.start, thread.end].map(|time| time as i64);
            let values = params![
                id,
                host,
                parent,
                process,
                thread.tid,
                thread.name,
                start,
                end
            ];
            database.insert(
                "info_thread",
                "id, nid, ppid, pid, tid, name, start, end",
                values,
            )?;
            self.threads.insert((process, thread.tid), id);
        }
        Ok([host, process, self.threads[&(process, thread.tid)]])
    }
}

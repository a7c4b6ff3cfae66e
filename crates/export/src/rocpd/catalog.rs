//! The rows of strings, streams, queues, tracks and kernels. Each is inserted when it is first
//! needed.

use std::collections::HashMap;

use recording::{Dispatch, NameKey};
use rusqlite::{Result, params};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;
use shard::{NodeId, StreamId};

use super::database::Database;
use super::hosts::Owner;
use crate::rocprofv3::kernel_symbol;

/// Kernels are not traced back to their code objects, so one row stands for all.
const CODE_OBJECT: i64 = 0;

#[derive(Default)]
pub struct Catalog {
    /// The present process.
    pub owner: Owner,
    /// The row of the present process's stream 0, which its other streams follow.
    first_stream: i64,
    next_stream: i64,
    streams: FxHashSet<i64>,
    strings: HashMap<String, i64>,
    /// The strings that the present process has used.
    strings_by_key: FxHashMap<NameKey, i64>,
    /// By the rows of a thread and of a name.
    tracks: FxHashMap<(i64, i64), i64>,
    queues: FxHashSet<u64>,
    kernels: FxHashSet<usize>,
}

impl Catalog {
    pub fn begin_process(&mut self, owner: Owner) {
        self.owner = owner;
        self.first_stream = self.next_stream;
        self.strings_by_key.clear();
    }

    pub fn agent(&self, node: Option<NodeId>) -> Option<i64> {
        self.owner.agents.get(&node?).copied()
    }

    pub fn string(&mut self, database: &Database, key: Option<NameKey>, text: &str) -> Result<i64> {
        if let Some(id) = key.and_then(|key| self.strings_by_key.get(&key)) {
            return Ok(*id);
        }
        let id = match self.strings.get(text) {
            Some(id) => *id,
            None => {
                let id = database.insert("string", "string", params![text])?;
                *self.strings.entry(text.to_owned()).or_insert(id)
            }
        };
        self.strings_by_key.extend(key.map(|key| (key, id)));
        Ok(id)
    }

    pub fn stream(&mut self, database: &Database, stream: Option<StreamId>) -> Result<i64> {
        let StreamId(number) = stream.unwrap_or_default();
        let id = self.first_stream + i64::from(number);
        if self.streams.insert(id) {
            self.add_named(database, "info_stream", id, "Stream", number.into())?;
            self.next_stream = self.next_stream.max(id + 1);
        }
        Ok(id)
    }

    pub fn queue(&mut self, database: &Database, id: u64) -> Result<i64> {
        if self.queues.insert(id) {
            self.add_named(database, "info_queue", id as i64, "Queue", id)?;
        }
        Ok(id as i64)
    }

    /// Adds a stream or a queue, with a name such as `Stream 2` or `Default Stream`.
    fn add_named(
        &self,
        database: &Database,
        table: &str,
        id: i64,
        noun: &str,
        number: u64,
    ) -> Result<i64> {
        let name = if number == 0 {
            format!("Default {noun}")
        } else {
            format!("{noun} {number}")
        };
        let values = params![id, self.owner.host, self.owner.process, name];
        database.insert(table, "id, nid, pid, name", values)
    }

    /// The track of a thread's samples or marks. The arguments are rows.
    pub fn track(
        &mut self,
        database: &Database,
        [host, process, thread]: [i64; 3],
        name: i64,
    ) -> Result<i64> {
        if let Some(id) = self.tracks.get(&(thread, name)) {
            return Ok(*id);
        }
        let values = params![host, process, thread, name];
        let id = database.insert("track", "nid, pid, tid, name_id", values)?;
        Ok(*self.tracks.entry((thread, name)).or_insert(id))
    }

    pub fn kernel(&mut self, database: &Database, dispatch: &Dispatch<'_>) -> Result<i64> {
        let kernel = dispatch.kernel;
        let Owner { host, process, .. } = self.owner;
        if self.kernels.is_empty() {
            let values = params![
                CODE_OBJECT,
                host,
                process,
                self.agent(Some(dispatch.queued.node))
            ];
            database.insert("info_code_object", "id, nid, pid, agent_id", values)?;
        }
        if !self.kernels.insert(kernel.id) {
            return Ok(kernel.id as i64);
        }
        let descriptor = kernel.descriptor.as_ref();
        let mut extra = kernel_symbol(kernel);
        extra["rocprof_rs"] = json!({
            "code_hash": kernel.code_hash,
            "descriptor": descriptor.map(|descriptor| descriptor.as_bytes()),
            "metadata": kernel.metadata,
        });
        let columns = "id, nid, pid, code_object_id, kernel_name, display_name, \
                       kernarg_segment_size, group_segment_size, private_segment_size, \
                       sgpr_count, arch_vgpr_count, accum_vgpr_count, extdata";
        let values = params![
            kernel.id as i64,
            host,
            process,
            CODE_OBJECT,
            String::from_utf8_lossy(&kernel.symbol),
            kernel.name,
            descriptor.map(|descriptor| descriptor.argument_bytes()),
            kernel.static_lds_bytes,
            descriptor.map(|descriptor| descriptor.static_scratch_bytes()),
            kernel.registers.map(|registers| registers.sgprs),
            kernel.registers.map(|registers| registers.vgprs),
            kernel.registers.map(|registers| registers.agprs),
            extra.to_string()
        ];
        database.insert("info_kernel_symbol", columns, values)
    }
}

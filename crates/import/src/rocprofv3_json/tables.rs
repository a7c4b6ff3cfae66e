//! What the records of each process refer to.

use std::collections::HashMap;
use std::path::Path;

use codeobj::Registers;
use gpus::Arch;
use serde::Deserialize;
use serde_json::Value;

use super::records::Handle;
use crate::agents::{AgentFacts, properties_of};
use crate::error::{ImportError, Result};
use crate::json::Walker;
use crate::stream::KernelFacts;

/// The key of the document's list of processes.
pub const PROCESSES_KEY: &str = "rocprofiler-sdk-tool";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub hostname: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub node: Node,
    pub pid: u32,
    /// Only our files have it.
    pub rank: Option<u32>,
    pub init_time: Option<u64>,
    pub fini_time: Option<u64>,
    pub command: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Symbol {
    kernel_id: u64,
    kernel_name: String,
    demangled_kernel_name: String,
    group_segment_size: Option<u32>,
    arch_vgpr_count: Option<u32>,
    accum_vgpr_count: Option<u32>,
    sgpr_count: Option<u32>,
}

impl Symbol {
    pub fn facts(&self, arch: Option<Arch>) -> KernelFacts<'_> {
        let names = [&*self.demangled_kernel_name, &self.kernel_name];
        let name = names.into_iter().find(|name| !name.is_empty());
        let vgprs = self.arch_vgpr_count.filter(|vgprs| *vgprs != 0);
        KernelFacts {
            name: name.unwrap_or("<unknown kernel>"),
            arch,
            registers: vgprs.map(|vgprs| Registers {
                vgprs,
                agprs: self.accum_vgpr_count.unwrap_or(0),
                sgprs: self.sgpr_count.unwrap_or(0),
            }),
            static_lds_bytes: self.group_segment_size,
            ..KernelFacts::default()
        }
    }
}

/// A kind of record, such as `HIP_RUNTIME_API`.
#[derive(Deserialize)]
pub struct Kind {
    pub kind: String,
    pub operations: Vec<String>,
}

#[derive(Deserialize)]
struct Counter {
    id: Handle,
    name: String,
}

#[derive(Deserialize)]
struct Text {
    key: u64,
    value: String,
}

/// One process's. The maps are by the ids that records have.
#[derive(Default)]
pub struct Tables {
    pub metadata: Metadata,
    agents: Vec<Value>,
    pub counters: HashMap<u64, String>,
    pub symbols: HashMap<u64, Symbol>,
    pub kinds: Vec<Kind>,
    pub marker_texts: HashMap<u64, String>,
    pub renaming_ranges: HashMap<u64, String>,
    /// The text and the line of each sampled instruction.
    pub instructions: Vec<String>,
    pub comments: Vec<String>,
    /// Whether kernels were traced. If so, the records of counters repeat their dispatches.
    pub has_dispatches: bool,
    has_symbols: bool,
}

fn read_texts(json: &mut Walker, texts: &mut HashMap<u64, String>) -> Result<()> {
    json.elements(|json| {
        let Text { key, value } = json.parse()?;
        texts.insert(key, value);
        Ok(())
    })
}

impl Tables {
    fn read_member(&mut self, json: &mut Walker, key: &str) -> Result<()> {
        match key {
            "metadata" => self.metadata = json.parse()?,
            "agents" => self.agents = json.parse()?,
            "counters" => json.elements(|json| {
                let Counter { id, name } = json.parse()?;
                self.counters.insert(id.handle, name);
                Ok(())
            })?,
            "kernel_symbols" => {
                json.elements(|json| {
                    let symbol: Symbol = json.parse()?;
                    self.symbols.insert(symbol.kernel_id, symbol);
                    Ok(())
                })?;
                self.has_symbols = true;
            }
            "strings" => json.members(|json, key| self.read_strings(json, key))?,
            "buffer_records" => json.members(|json, key| match key {
                "kernel_dispatch" => json.elements(|json| {
                    json.skip()?;
                    self.has_dispatches = true;
                    Ok(())
                }),
                _ => json.skip(),
            })?,
            _ => json.skip()?,
        }
        Ok(())
    }

    fn read_strings(&mut self, json: &mut Walker, key: &str) -> Result<()> {
        match key {
            "buffer_records" => json.parse().map(|kinds| self.kinds = kinds),
            "pc_sample_instructions" => json.parse().map(|all| self.instructions = all),
            "pc_sample_comments" => json.parse().map(|all| self.comments = all),
            "marker_api" => read_texts(json, &mut self.marker_texts),
            "correlation_id" => json.members(|json, key| match key {
                "external" => read_texts(json, &mut self.renaming_ranges),
                _ => json.skip(),
            }),
            _ => json.skip(),
        }
    }

    /// By their handles.
    pub fn gpus(&self) -> HashMap<u64, AgentFacts> {
        const GPU: u64 = 2;
        let of_host = match self.metadata.node.hostname.as_str() {
            "" => String::new(),
            host => format!(" of {host}"),
        };
        let facts = |(index, record): (usize, &Value)| {
            let text = |key: &str| record[key].as_str().unwrap_or_default().to_owned();
            let facts = AgentFacts {
                is_gpu: true,
                name: text("name"),
                product_name: text("product_name"),
                label: format!("GPU {index}{of_host} ({})", text("name")),
                properties: properties_of(record),
                ..AgentFacts::default()
            };
            Some((record["id"]["handle"].as_u64()?, facts))
        };
        let gpus = self.agents.iter().filter(|record| record["type"] == GPU);
        gpus.enumerate().filter_map(facts).collect()
    }
}

/// The tables of each process. Of a file that is cut short, those that are whole.
pub fn read(file: &Path) -> Result<Vec<Tables>> {
    let mut all: Vec<Tables> = Vec::new();
    let walked = Walker::open(file)?.members(|json, key| match key {
        PROCESSES_KEY => json.elements(|json| {
            let mut tables = Tables::default();
            let walked = json.members(|json, key| tables.read_member(json, key));
            if walked.is_ok() || tables.has_symbols && !tables.agents.is_empty() {
                all.push(tables);
            }
            walked
        }),
        _ => json.skip(),
    });
    match walked {
        Err(ImportError::CutShort(_)) if !all.is_empty() => Ok(all),
        walked => walked.map(|()| all),
    }
}

/// That of the file's first process, which in rocprofv3's files is at the very start.
pub fn first_metadata(file: &Path) -> Result<Metadata> {
    let mut json = Walker::open(file)?;
    for (wanted, bracket) in [(PROCESSES_KEY, Some(b'[')), ("metadata", None)] {
        json.enter(b'{')?;
        while json.next_key()?.is_some_and(|key| key != wanted) {
            json.skip()?;
        }
        bracket.map_or(Ok(()), |bracket| json.enter(bracket))?;
    }
    json.parse()
}

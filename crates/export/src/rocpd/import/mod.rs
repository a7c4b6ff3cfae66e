//! Reading a rocpd file, ours or rocprofv3's, by turning it into shards. Every output can then be made from it.

mod dispatches;
mod events;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use launch::{Launch, Pass, Request, SETTINGS_FILE, Settings};
use rusqlite::{Connection, OpenFlags, Row};
use serde_json::Value;
use shard::{
    Agent, Backend, Lane, NodeId, Process, Rank, Record, ShardWriter, StreamId, Timestamp,
};
use tempfile::TempDir;

const MAGIC: &[u8; 16] = b"SQLite format 3\0";

/// The shards last as long as this does.
pub struct Imported {
    folder: TempDir,
}

/// One process's shard, being written.
struct Target {
    shard: std::sync::Arc<ShardWriter>,
    definitions: Lane,
    request: Request,
    /// The file's id for its stream 0.
    default_stream: u64,
}

/// What the file's ids stand for.
struct Source {
    database: Connection,
    targets: BTreeMap<i64, Target>,
    agents: HashMap<i64, NodeId>,
}

/// A number that may be null, or stored as a float.
fn whole(row: &Row, column: &str) -> rusqlite::Result<u64> {
    let value = row.get_ref(column)?;
    Ok(value
        .as_i64()
        .ok()
        .or_else(|| Some(value.as_f64().ok()? as i64))
        .unwrap_or(0) as u64)
}

fn text(row: &Row, column: &str) -> rusqlite::Result<String> {
    Ok(String::from_utf8_lossy(row.get_ref(column)?.as_bytes().unwrap_or_default()).into_owned())
}

fn json(row: &Row, column: &str) -> rusqlite::Result<Value> {
    Ok(serde_json::from_str(&text(row, column)?).unwrap_or_default())
}

/// A row's stream, as its process numbers them.
fn stream(row: &Row, default_stream: u64) -> rusqlite::Result<StreamId> {
    Ok(StreamId(
        whole(row, "stream_id")?.saturating_sub(default_stream) as u32,
    ))
}

fn for_each(
    database: &Connection,
    query: &str,
    mut take: impl FnMut(&Row) -> Result<()>,
) -> Result<()> {
    let mut statement = database.prepare(query)?;
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next()? {
        take(row)?;
    }
    Ok(())
}

impl Imported {
    pub fn is_database(path: &Path) -> bool {
        let mut start = [0; MAGIC.len()];
        File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
            && start == *MAGIC
    }

    /// Each file comes with the number of its pass.
    pub fn read<'a>(files: impl IntoIterator<Item = (&'a Path, usize)>) -> Result<Self> {
        let imported = Self {
            folder: tempfile::tempdir().context("cannot create a temporary folder")?,
        };
        for (index, (file, pass)) in files.into_iter().enumerate() {
            imported
                .add(index, file, pass)
                .with_context(|| format!("cannot read {} as rocpd", file.display()))?;
        }
        Ok(imported)
    }

    pub fn launch(&self) -> Launch {
        Launch::at(self.folder.path())
    }

    fn add(&self, index: usize, file: &Path, pass: usize) -> Result<()> {
        let database = Connection::open_with_flags_and_vfs(
            file,
            OpenFlags::SQLITE_OPEN_READ_ONLY,
            "unix-none",
        )?;
        let mut source = Source {
            database,
            targets: BTreeMap::new(),
            agents: HashMap::new(),
        };
        let mut agents: HashMap<u64, Vec<Agent>> = HashMap::new();
        for_each(&source.database, "SELECT * FROM rocpd_info_agent", |row| {
            let agent = agent(row)?;
            source.agents.insert(row.get("id")?, agent.node);
            agents.entry(whole(row, "nid")?).or_default().push(agent);
            Ok(())
        })?;
        let mut command = String::new();
        for_each(
            &source.database,
            "SELECT p.*, n.hostname FROM rocpd_info_process p LEFT JOIN rocpd_info_node n ON n.id = p.nid",
            |row| {
                let id: i64 = row.get("id")?;
                let (shard, mut definitions) = ShardWriter::create(
                    &self
                        .folder
                        .path()
                        .join(format!("{index}-{id}.{}", shard::EXTENSION)),
                    None,
                )?;
                command = text(row, "command")?;
                definitions.append(&Record::Process(Box::new(process(row, &command)?)));
                agents
                    .get(&whole(row, "nid")?)
                    .into_iter()
                    .flatten()
                    .for_each(|agent| definitions.append(&Record::Agent(Box::new(agent.clone()))));
                source.targets.insert(
                    id,
                    Target {
                        shard,
                        definitions,
                        request: Request {
                            pass: Pass {
                                index: pass,
                                ..Pass::default()
                            },
                            ..Request::default()
                        },
                        default_stream: 0,
                    },
                );
                Ok(())
            },
        )?;
        ensure!(!source.targets.is_empty(), "it has no process");
        for_each(
            &source.database,
            "SELECT pid, min(id) AS id FROM rocpd_info_stream WHERE name = 'Default Stream' GROUP BY pid",
            |row| {
                if let Some(target) = source.targets.get_mut(&(whole(row, "pid")? as i64)) {
                    target.default_stream = whole(row, "id")?;
                }
                Ok(())
            },
        )?;
        dispatches::copy(&mut source)?;
        events::copy(&mut source)?;
        for Target {
            shard,
            mut definitions,
            request,
            ..
        } in source.targets.into_values()
        {
            definitions.append(&Record::Request(request.encode()));
            shard
                .failure()
                .map_or(Ok(()), Err)
                .context("cannot write in the temporary folder")?;
            shard.finish();
        }
        Ok(Settings {
            command: vec![command],
            ..Settings::default()
        }
        .write(&self.folder.path().join(SETTINGS_FILE))?)
    }
}

fn process(row: &Row, command: &str) -> Result<Process> {
    let (extra, started) = (json(row, "extdata")?, whole(row, "start")?);
    Ok(Process {
        pid: whole(row, "pid")? as u32,
        parent_pid: whole(row, "ppid")? as u32,
        hostname: text(row, "hostname")?,
        rank: extra["rank"].as_u64().map(|index| Rank {
            index: index as u32,
            world_size: None,
        }),
        program: extra["program"]
            .as_str()
            .or(command.split(' ').next())
            .unwrap_or_default()
            .to_owned(),
        command: vec![command.to_owned()],
        backend: Some(if extra["backend"] == "hsa" {
            Backend::Hsa
        } else {
            Backend::Sdk
        }),
        started: Timestamp(started),
        // The same on both clocks leaves the file's times as they are.
        started_unix: started,
    })
}

fn agent(row: &Row) -> Result<Agent> {
    let extra = json(row, "extdata")?;
    let number = |value: &Value| {
        value
            .as_u64()
            .or(value["uCode"].as_u64())
            .or(value["uCodeSDMA"].as_u64())
    };
    let properties: BTreeMap<String, u64> = extra
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(key, value)| Some((key.clone(), number(value)?)))
        .collect();
    let is_gpu = text(row, "type")? == "GPU";
    let from_location = || {
        let (domain, at) = (
            properties.get("domain")?,
            properties.get("location_id").filter(|_| is_gpu)?,
        );
        Some(format!(
            "{domain:04x}:{:02x}:{:02x}.{}",
            at >> 8,
            (at >> 3) & 0x1f,
            at & 7
        ))
    };
    Ok(Agent {
        node: NodeId(whole(row, "absolute_index")? as u32),
        logical_node: whole(row, "logical_index")? as u32,
        type_index: whole(row, "type_index")? as u32,
        is_gpu,
        name: text(row, "name")?,
        product_name: text(row, "product_name")?,
        model_name: text(row, "model_name")?,
        pci_address: from_location(),
        properties,
    })
}

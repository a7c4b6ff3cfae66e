//! The counters of each GPU: the catalog's, with what aqlprofile and rocprofiler-sdk say of them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::anyhow;
use counters::{Catalog, DIMENSIONS, Library, Position, Source};
use rocm::sdk;
use rocm::topology::{self, Agent};
use serde::Serialize;
use shard::Dimension;

use crate::probe::{Blocks, Inquiry, Question, SdkGpu, are_alike};
use crate::terminal::messages;

#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Entry {
    pub arch: String,
    pub name: String,
    pub kind: &'static str,
    pub block: String,
    pub event: Option<u32>,
    pub expression: String,
    pub dimensions: String,
    pub instances: Option<u64>,
    /// Their indexes, separated by spaces.
    pub gpus: String,
    pub description: String,
    /// Why it cannot be counted.
    pub fault: String,
}

/// The counters that some GPUs have in common.
pub struct Section {
    pub arch: String,
    pub gpus: Vec<String>,
    pub entries: Vec<Entry>,
}

/// As rocprofv3 writes them.
fn spell(dimensions: &[Dimension]) -> String {
    let mut each: Vec<String> = dimensions
        .iter()
        .map(|axis| format!("{}[0:{}]", axis.name, axis.size.saturating_sub(1)))
        .collect();
    each.sort();
    each.join(" ")
}

fn dimensions(positions: &[Position]) -> Vec<Dimension> {
    let dimension = |(axis, name): (usize, &&str)| {
        let size = positions
            .iter()
            .filter_map(|position| position[axis])
            .collect::<BTreeSet<u32>>()
            .len() as u32;
        (size > 0).then(|| Dimension {
            name: (*name).to_owned(),
            size,
        })
    };
    DIMENSIONS
        .iter()
        .enumerate()
        .filter_map(dimension)
        .collect()
}

pub fn of_catalog(catalog: &Catalog, blocks: &Blocks) -> Vec<Entry> {
    let entry = |definition: &counters::Definition| {
        let mut entry = Entry {
            arch: catalog.arch.clone(),
            name: definition.name.clone(),
            description: definition.description.clone(),
            ..Entry::default()
        };
        match &definition.source {
            Source::Hardware { block, event } => {
                (entry.kind, entry.block, entry.event) = ("hardware", block.clone(), Some(*event))
            }
            Source::Derived(expression) => {
                (entry.kind, entry.expression) = ("derived", expression.clone())
            }
            Source::Faulty(_) => {}
        }
        match catalog
            .resolve(&definition.name)
            .map_err(|error| Some(error.to_string()))
            .and_then(|metric| blocks.positions(&metric))
        {
            Ok(positions) => {
                (entry.dimensions, entry.instances) =
                    (spell(&dimensions(&positions)), Some(positions.len() as u64))
            }
            Err(Some(cause)) => (entry.kind, entry.fault) = ("faulty", cause),
            Err(None) => {}
        }
        entry
    };
    let mut entries: Vec<Entry> = catalog.definitions.iter().map(entry).collect();
    entries.sort_by(|left, right| left.name.cmp(&right.name));
    entries
}

/// Where the SDK has a counter as we do, or both make one value of it, its word on the dimensions counts.
fn add_from_sdk(entries: &mut Vec<Entry>, arch: &str, gpu: &SdkGpu) {
    for counter in &gpu.counters {
        let (dimensions, instances) = (spell(&counter.dimensions), counter.instances);
        match entries.binary_search_by(|entry| entry.name.cmp(&counter.name)) {
            Ok(index)
                if !dimensions.is_empty()
                    && (entries[index].expression == counter.expression
                        || [entries[index].instances, instances] == [Some(1); 2]) =>
            {
                (entries[index].dimensions, entries[index].instances) = (dimensions, instances);
            }
            Err(index) if counters::CONSTANTS.contains(&counter.name.as_str()) => {
                let (arch, name, description) = (
                    arch.to_owned(),
                    counter.name.clone(),
                    counter.description.clone(),
                );
                entries.insert(
                    index,
                    Entry {
                        arch,
                        name,
                        kind: "constant",
                        description,
                        ..Entry::default()
                    },
                );
            }
            _ => {}
        }
    }
}

fn ask_sdk(folders: &[PathBuf]) -> Vec<SdkGpu> {
    let Some(sdk) = sdk::find(folders) else {
        return Vec::new();
    };
    Question::SdkCounters { sdk: sdk.clone() }
        .ask()
        .unwrap_or_else(|error| {
            messages::warning(format!(
                "{} cannot list its counters: {error:#}",
                sdk.display()
            ));
            Vec::new()
        })
}

pub fn of_this_machine(library: &Library, folders: &[PathBuf]) -> anyhow::Result<Vec<Section>> {
    let way_out = format!(
        "to list without a GPU, add --arch with one of {}",
        Vec::from_iter(library.architectures()).join(", ")
    );
    let agents = topology::read().map_err(|error| anyhow!("{error}\n{way_out}"))?;
    let mut models: Vec<(Catalog, Vec<&Agent>)> = Vec::new();
    for gpu in agents.iter().filter(|agent| agent.is_gpu) {
        match models.iter_mut().find(|(_, gpus)| are_alike(gpus[0], gpu)) {
            Some((_, gpus)) => gpus.push(gpu),
            None => match library.catalog(&gpu.name) {
                Ok(catalog) => models.push((catalog, vec![gpu])),
                Err(error) => messages::warning(format!("GPU {}: {error}", gpu.type_index)),
            },
        }
    }
    if models.is_empty() {
        return Err(anyhow!("no GPU with known counters is visible; {way_out}"));
    }
    let inquiry = |(catalog, gpus): &(Catalog, Vec<&Agent>)| {
        let blocks = catalog.definitions.iter().filter_map(|it| {
            if let Source::Hardware { block, .. } = &it.source {
                Some(block.clone())
            } else {
                None
            }
        });
        Inquiry {
            node: gpus[0].node,
            blocks: Vec::from_iter(BTreeSet::from_iter(blocks)),
            rehearsals: Vec::new(),
        }
    };
    let (blocks, from_sdk) = (
        Blocks::ask(folders, models.iter().map(inquiry).collect()),
        ask_sdk(folders),
    );
    let section = |((catalog, gpus), blocks): (&(Catalog, Vec<&Agent>), &Blocks)| {
        let mut entries = of_catalog(catalog, blocks);
        if let Some(theirs) = from_sdk
            .iter()
            .find(|it| gpus.iter().any(|gpu| it.gpu_id == gpu.get("gpu_id")))
        {
            add_from_sdk(&mut entries, &catalog.arch, theirs);
        }
        Section {
            arch: catalog.arch.clone(),
            gpus: gpus.iter().map(|gpu| gpu.type_index.to_string()).collect(),
            entries,
        }
    };
    Ok(models.iter().zip(&blocks).map(section).collect())
}

//! `rocprof-rs list-counters`.

use anyhow::anyhow;
use counters::Catalog;
use rocm::{libraries, sdk, topology};
use serde::Serialize;
use shard::Dimension;

use crate::cli::ListCounters;
use crate::failure::Failure;
use crate::probe::{Question, SdkGpu};
use crate::{listing, messages};

#[derive(Clone, Default, PartialEq, Serialize)]
struct Entry {
    arch: String,
    name: String,
    kind: &'static str,
    block: String,
    event: Option<u32>,
    expression: String,
    dimensions: String,
    instances: Option<u64>,
    /// Their indexes, separated by spaces.
    gpus: String,
    description: String,
}

/// The counters that some GPUs have in common.
struct Section {
    arch: String,
    gpus: Vec<String>,
    entries: Vec<Entry>,
}

pub fn run(options: &ListCounters) -> Result<(), Failure> {
    let sections = match &options.arch {
        Some(arch) => {
            let entries = of_catalog(&Catalog::built_in(arch).map_err(Failure::usage)?);
            vec![Section { arch: arch.clone(), gpus: Vec::new(), entries }]
        }
        None => of_this_machine(options)?,
    };
    let pattern = options.pattern.as_deref().unwrap_or_default();
    let (mut all, mut tables) = (Vec::new(), Vec::new());
    for Section { arch, gpus, mut entries } in sections {
        let near = counters::nearest(pattern, entries.iter().map(|entry| entry.name.as_str()))
            .join(" or ");
        let has_pattern = |text: &String| text.to_lowercase().contains(&pattern.to_lowercase());
        entries.retain(|entry| has_pattern(&entry.name) || has_pattern(&entry.description));
        if entries.is_empty() {
            let hint = if near.is_empty() { near } else { format!("; did you mean {near}?") };
            messages::warning(format!("no counter of {arch} matches {pattern:?}{hint}"));
            continue;
        }
        let title =
            if gpus.is_empty() { arch } else { format!("{arch} (GPU {})", gpus.join(", ")) };
        tables.push(format!("{title}\n{}", table(&entries)));
        all.extend(entries.into_iter().map(|entry| Entry { gpus: gpus.join(" "), ..entry }));
    }
    Ok(listing::print(options.format, &all, || tables.join("\n"))?)
}

fn table(entries: &[Entry]) -> String {
    let row = |entry: &Entry| {
        let block = if entry.block.is_empty() { entry.kind } else { &entry.block };
        let count = entry.instances.map(|count| count.to_string()).unwrap_or_default();
        // A dimension of one position says nothing.
        let axes = entry.dimensions.split(' ').filter(|axis| !axis.ends_with("[0:0]"));
        let axes =
            axes.map(|axis| axis.trim_start_matches("DIMENSION_")).collect::<Vec<_>>().join(" ");
        let mut text = entry.description.split_whitespace().collect::<Vec<_>>().join(" ");
        if !entry.expression.is_empty() {
            text += &format!(" = {}", entry.expression);
        }
        vec![entry.name.clone(), block.to_owned(), count, axes, text]
    };
    listing::align(
        &["Name", "Block", "Instances", "Dimensions", "Description"],
        &entries.iter().map(row).collect::<Vec<_>>(),
    )
}

/// As rocprofv3 writes them.
fn spell(dimensions: &[Dimension]) -> String {
    let each =
        dimensions.iter().map(|axis| format!("{}[0:{}]", axis.name, axis.size.saturating_sub(1)));
    each.collect::<Vec<_>>().join(" ")
}

fn of_catalog(catalog: &Catalog) -> Vec<Entry> {
    let entry = |counter: &counters::Counter| Entry {
        arch: catalog.arch.clone(),
        name: counter.name.clone(),
        kind: "hardware",
        block: counter.block.clone(),
        event: Some(counter.event),
        description: counter.description.clone(),
        ..Entry::default()
    };
    catalog.counters.iter().map(entry).collect()
}

fn of_sdk(arch: &str, gpu: &SdkGpu, ours: &[Entry]) -> Vec<Entry> {
    let mut entries: Vec<Entry> = (gpu.counters.iter())
        .map(|counter| Entry {
            arch: arch.to_owned(),
            name: counter.name.clone(),
            kind: match (counter.is_constant, counter.expression.is_empty()) {
                (true, _) => "constant",
                (false, true) => "hardware",
                (false, false) => "derived",
            },
            block: counter.block.clone(),
            event: ours
                .iter()
                .find(|entry| entry.name == counter.name)
                .and_then(|entry| entry.event),
            expression: counter.expression.clone(),
            dimensions: spell(&counter.dimensions),
            instances: counter.instances,
            gpus: String::new(),
            description: counter.description.clone(),
        })
        .collect();
    entries.sort_by(|left, right| left.name.cmp(&right.name));
    entries
}

fn ask_sdk(options: &ListCounters) -> Vec<SdkGpu> {
    let Some(sdk) = sdk::find(&libraries::search_folders(options.rocm_root.as_deref(), None))
    else {
        return Vec::new();
    };
    Question::SdkCounters { sdk: sdk.clone() }.ask().unwrap_or_else(|error| {
        messages::warning(format!("{} cannot list its counters: {error:#}", sdk.display()));
        Vec::new()
    })
}

fn of_this_machine(options: &ListCounters) -> anyhow::Result<Vec<Section>> {
    let way_out = format!(
        "to list without a GPU, add --arch with one of {}",
        Catalog::architectures().join(", ")
    );
    let agents = topology::read().map_err(|error| anyhow!("{error}\n{way_out}"))?;
    let from_sdk = ask_sdk(options);
    let mut sections: Vec<Section> = Vec::new();
    for gpu in agents.iter().filter(|agent| agent.is_gpu) {
        let ours = Catalog::built_in(&gpu.name).map(|catalog| of_catalog(&catalog));
        let entries = match (from_sdk.iter().find(|it| it.gpu_id == gpu.get("gpu_id")), ours) {
            (Some(theirs), ours) => of_sdk(&gpu.name, theirs, &ours.unwrap_or_default()),
            (None, Ok(ours)) => ours,
            (None, Err(error)) => {
                messages::warning(format!("GPU {}: {error}", gpu.type_index));
                continue;
            }
        };
        match sections.iter_mut().find(|section| section.entries == entries) {
            Some(section) => section.gpus.push(gpu.type_index.to_string()),
            None => sections.push(Section {
                arch: gpu.name.clone(),
                gpus: vec![gpu.type_index.to_string()],
                entries,
            }),
        }
    }
    if sections.is_empty() {
        return Err(anyhow!("no GPU with known counters is visible; {way_out}"));
    }
    Ok(sections)
}

//! `rocprof-rs list-counters`.

use std::collections::BTreeMap;

use anyhow::anyhow;
use counters::Catalog;
use rocm::topology;
use serde::Serialize;

use crate::cli::ListCounters;
use crate::failure::Failure;
use crate::{listing, messages};

#[derive(Serialize)]
struct Entry<'a> {
    arch: &'a str,
    name: &'a str,
    block: &'a str,
    event: u32,
    description: &'a str,
}

pub fn run(options: &ListCounters) -> Result<(), Failure> {
    let catalogs = match &options.arch {
        Some(arch) => vec![(Catalog::built_in(arch).map_err(Failure::usage)?, String::new())],
        None => of_this_machine()?,
    };
    let pattern = options.pattern.as_deref().unwrap_or_default();
    let mut entries = Vec::new();
    let mut tables = Vec::new();
    for (catalog, gpus) in &catalogs {
        let mut rows = Vec::new();
        for counter in catalog.search(pattern) {
            let (name, block, description) = (&counter.name, &counter.block, &counter.description);
            entries.push(Entry {
                arch: &catalog.arch,
                name,
                block,
                event: counter.event,
                description,
            });
            rows.push(vec![name.clone(), block.clone(), description.clone()]);
        }
        if rows.is_empty() {
            messages::warning(no_match(catalog, pattern));
        } else {
            tables.push(format!(
                "{}{gpus}\n{}",
                catalog.arch,
                listing::align(&["Name", "Block", "Description"], &rows)
            ));
        }
    }
    Ok(listing::print(options.format, &entries, || tables.join("\n"))?)
}

fn no_match(catalog: &Catalog, pattern: &str) -> String {
    let near = catalog.nearest(pattern);
    let hint = if near.is_empty() {
        String::new()
    } else {
        format!("; did you mean {}?", near.join(" or "))
    };
    format!("no counter of {} matches {pattern:?}{hint}", catalog.arch)
}

/// A catalog for each architecture here, with a note of which GPUs have it.
fn of_this_machine() -> anyhow::Result<Vec<(Catalog, String)>> {
    let way_out = format!(
        "to list without a GPU, add --arch with one of {}",
        Catalog::architectures().join(", ")
    );
    let agents = topology::read().map_err(|error| anyhow!("{error}\n{way_out}"))?;
    let mut gpus: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for gpu in agents.iter().filter(|agent| agent.is_gpu) {
        gpus.entry(&gpu.name).or_default().push(gpu.type_index.to_string());
    }
    let mut catalogs = Vec::new();
    for (arch, indexes) in gpus {
        match Catalog::built_in(arch) {
            Ok(catalog) => catalogs.push((catalog, format!(" (GPU {})", indexes.join(", ")))),
            Err(error) => messages::warning(error),
        }
    }
    if catalogs.is_empty() {
        return Err(anyhow!("no GPU with known counters is visible; {way_out}"));
    }
    Ok(catalogs)
}

//! `rocprof-rs list-counters`: the counters that match a pattern, as a table, CSV or JSON.

use rocm::search;

use super::entries::{self, CounterEntry, Section};
use crate::options::subcommands::ListCountersOptions;
use crate::plan::counting::definitions;
use crate::probe::blocks::Blocks;
use crate::terminal::failure::Failure;
use crate::terminal::{listing, messages, table};

/// How many faulty definitions a warning names.
const NAMED_FAULTS: usize = 12;

pub fn run(options: &ListCountersOptions) -> Result<(), Failure> {
    let folders = search::folders(options.rocm_root.as_deref(), None, &[]);
    let library = definitions::load(&folders, &options.definition_files).map_err(Failure::usage)?;
    let sections = match &options.arch {
        Some(arch) => {
            // All revisions of an architecture have the same counters.
            let arch = gpus::without_revision(arch);
            let catalog = library.catalog(arch).map_err(Failure::usage)?;
            vec![Section {
                arch: arch.to_owned(),
                gpus: Vec::new(),
                entries: entries::of_catalog(&catalog, &Blocks::default()),
            }]
        }
        None => entries::of_this_machine(&library, &folders)?,
    };
    let mut all = Vec::new();
    let mut tables = Vec::new();
    for mut section in sections {
        keep_matching(&mut section, &options.pattern);
        if section.entries.is_empty() {
            continue;
        }
        warn_of_faults(&section);
        tables.push(render_table(&section));
        let gpus = section.gpus.join(" ");
        all.extend(section.entries.into_iter().map(|entry| CounterEntry {
            gpus: gpus.clone(),
            ..entry
        }));
    }
    if all.is_empty() {
        messages::warning(library.origin());
    }
    Ok(listing::print(options.format, "counters", &all, || {
        tables.join("\n")
    })?)
}

/// Keeps the counters with `pattern` in their name or description, and warns if none is left.
fn keep_matching(section: &mut Section, pattern: &str) {
    let names = section.entries.iter().map(|entry| entry.name.as_str());
    let hint = match counters::nearest(pattern, names).join(" or ") {
        nearest if nearest.is_empty() => nearest,
        nearest => format!("; did you mean {nearest}?"),
    };
    let has_pattern = |text: &str| text.to_lowercase().contains(&pattern.to_lowercase());
    section
        .entries
        .retain(|entry| has_pattern(&entry.name) || has_pattern(&entry.description));
    if section.entries.is_empty() {
        messages::warning(format!(
            "no counter of {} matches {pattern:?}{hint}",
            section.arch
        ));
    }
}

fn warn_of_faults(section: &Section) {
    let faulty = section
        .entries
        .iter()
        .filter(|entry| !entry.fault.is_empty());
    let names: Vec<&str> = faulty.map(|entry| entry.name.as_str()).collect();
    let listed = match names.len() {
        0 => return,
        1..=NAMED_FAULTS => names.join(", "),
        count => format!(
            "{} and {} more",
            names[..NAMED_FAULTS].join(", "),
            count - NAMED_FAULTS
        ),
    };
    messages::warning(format!("faulty definitions for {}: {listed}", section.arch));
}

fn render_table(section: &Section) -> String {
    let title = match &section.gpus[..] {
        [] => section.arch.clone(),
        gpus => format!("{} (GPU {})", section.arch, gpus.join(", ")),
    };
    let header = [
        "Name",
        "Block",
        "Instances",
        "Dimensions",
        "Unit",
        "Description",
    ];
    let rows: Vec<Vec<String>> = section.entries.iter().map(cells).collect();
    format!("{title}\n{}", table::align(&header, &rows))
}

fn cells(entry: &CounterEntry) -> Vec<String> {
    let block = if entry.block.is_empty() {
        entry.kind
    } else {
        &entry.block
    };
    let instances = entry.instances.map(|count| count.to_string());
    // A dimension with one position says nothing.
    let axes = entry
        .dimensions
        .split(' ')
        .filter(|axis| !axis.ends_with("[0:0]"));
    let axes: Vec<&str> = axes
        .map(|axis| axis.trim_start_matches("DIMENSION_"))
        .collect();
    let mut text = Vec::from_iter(entry.description.split_whitespace()).join(" ");
    if !entry.expression.is_empty() {
        text += &format!(" = {}", entry.expression);
    }
    if !entry.fault.is_empty() {
        text = format!("({}) {text}", entry.fault);
    }
    vec![
        entry.name.clone(),
        block.to_owned(),
        instances.unwrap_or_default(),
        axes.join(" "),
        entry.unit.to_owned(),
        text,
    ]
}

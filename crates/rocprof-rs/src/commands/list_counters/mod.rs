//! `rocprof-rs list-counters`.

mod entries;

use rocm::search;

use crate::cli::{self, ListCounters};
use crate::plan::counting;
use crate::probe::Blocks;
use crate::terminal::failure::Failure;
use crate::terminal::listing;
use crate::terminal::messages;
use entries::{Entry, Section};

/// Faulty definitions that a warning names.
const NAMED: usize = 12;

pub fn run(options: &ListCounters) -> Result<(), Failure> {
    let folders = search::folders(options.rocm_root.as_deref(), None, &[]);
    let library = counting::library(&folders, &options.definitions)?;
    let sections = match options.arch.as_ref().map(|arch| arch.to_ascii_lowercase()) {
        Some(arch) => {
            // Both revisions of gfx1250 have the same counters.
            let arch = arch.strip_suffix("-strict").unwrap_or(&arch).to_owned();
            let entries = entries::of_catalog(
                &library.catalog(&arch).map_err(Failure::usage)?,
                &Blocks::default(),
            );
            vec![Section {
                arch,
                gpus: Vec::new(),
                entries,
            }]
        }
        None => entries::of_this_machine(&library, &folders)?,
    };
    let pattern = options.pattern.as_deref().unwrap_or_default();
    let (mut all, mut tables) = (Vec::new(), Vec::new());
    for Section {
        arch,
        gpus,
        mut entries,
    } in sections
    {
        let near = counters::nearest(pattern, entries.iter().map(|entry| entry.name.as_str()))
            .join(" or ");
        let has_pattern = |text: &String| text.to_lowercase().contains(&pattern.to_lowercase());
        entries.retain(|entry| has_pattern(&entry.name) || has_pattern(&entry.description));
        if entries.is_empty() {
            let hint = if near.is_empty() {
                near
            } else {
                format!("; did you mean {near}?")
            };
            messages::warning(format!("no counter of {arch} matches {pattern:?}{hint}"));
            continue;
        }
        let faulty: Vec<&str> = entries
            .iter()
            .filter(|entry| !entry.fault.is_empty())
            .map(|entry| entry.name.as_str())
            .collect();
        if !faulty.is_empty() {
            let more = if faulty.len() > NAMED {
                format!(" and {} more", faulty.len() - NAMED)
            } else {
                String::new()
            };
            messages::warning(format!(
                "faulty definitions for {arch}: {}{more}",
                faulty[..faulty.len().min(NAMED)].join(", ")
            ));
        }
        let title = if gpus.is_empty() {
            arch
        } else {
            format!("{arch} (GPU {})", gpus.join(", "))
        };
        tables.push(format!("{title}\n{}", table(&entries)));
        all.extend(entries.into_iter().map(|entry| Entry {
            gpus: gpus.join(" "),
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

fn table(entries: &[Entry]) -> String {
    let row = |entry: &Entry| {
        let block = if entry.block.is_empty() {
            entry.kind
        } else {
            &entry.block
        };
        let count = entry
            .instances
            .map(|count| count.to_string())
            .unwrap_or_default();
        // A dimension of one position says nothing.
        let axes = entry
            .dimensions
            .split(' ')
            .filter(|axis| !axis.ends_with("[0:0]"));
        let axes = axes
            .map(|axis| axis.trim_start_matches("DIMENSION_"))
            .collect::<Vec<_>>()
            .join(" ");
        let mut text = entry
            .description
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        if !entry.expression.is_empty() {
            text += &format!(" = {}", entry.expression);
        }
        if !entry.fault.is_empty() {
            text = format!("({}) {text}", entry.fault);
        }
        vec![entry.name.clone(), block.to_owned(), count, axes, text]
    };
    listing::align(
        &["Name", "Block", "Instances", "Dimensions", "Description"],
        &entries.iter().map(row).collect::<Vec<_>>(),
    )
}

/// `--list-avail`, in the layout that scripts know.
pub fn as_rocprofv3(flags: &cli::Run) -> Result<(), Failure> {
    let folders = search::folders(flags.rocm_root.as_deref(), None, &flags.command);
    let library = counting::library(&folders, &flags.counting.definitions)?;
    let mut text = String::new();
    for section in entries::of_this_machine(&library, &folders)? {
        for gpu in &section.gpus {
            text += &format!("GPU:{gpu}\nName:{}\n", section.arch);
            for entry in section
                .entries
                .iter()
                .filter(|entry| entry.fault.is_empty())
            {
                let Entry {
                    name,
                    description,
                    block,
                    expression,
                    dimensions,
                    ..
                } = entry;
                let fields = [
                    ("Counter_Name", name),
                    ("Description", description),
                    ("Block", block),
                    ("Expression", expression),
                    ("Dimensions", dimensions),
                ];
                for (label, value) in fields.into_iter().filter(|(_, value)| !value.is_empty()) {
                    text += &format!("{label:<20}:\t{}\n", value.trim().replace('\n', " "));
                }
                text += "\n\n";
            }
        }
    }
    Ok(listing::write(text)?)
}

//! YAML and JSON input files: a list of jobs, whose keys are the flags with underscores.

use std::ffi::OsString;

use counters::document::{LineFault, Node, Value};

use super::{Entry, MOST_JOBS, Named, names, too_many_jobs};
use crate::cli;

const NOT_FOR_JOBS: [&str; 3] = ["input", "version", "list-avail"];

pub fn parse(content: &str) -> Result<Vec<Entry>, LineFault> {
    let root = Node::parse(content)?;
    let jobs = root.need("jobs")?.items();
    if let Some(job) = jobs.get(MOST_JOBS) {
        return job.fault(too_many_jobs());
    }
    let mut flags = cli::flag_names();
    flags.retain(|flag| !NOT_FOR_JOBS.contains(&flag.as_str()));
    flags.push("pmc-groups".to_owned());
    let entries = jobs
        .iter()
        .filter(|job| !job.is_empty())
        .map(|job| entry(job, &flags))
        .collect::<Result<Vec<_>, _>>()?;
    if entries.is_empty() {
        root.fault("every job is empty")
    } else {
        Ok(entries)
    }
}

/// The single values in a list of any depth.
fn leaves(node: &Node) -> Result<Vec<(&str, usize)>, LineFault> {
    match &node.value {
        _ if node.is_empty() => Ok(Vec::new()),
        Value::List(items) => Ok(items
            .iter()
            .map(leaves)
            .collect::<Result<Vec<_>, _>>()?
            .concat()),
        _ => Ok(vec![(node.text()?, node.line)]),
    }
}

fn group(node: &Node) -> Result<Vec<Named>, LineFault> {
    Ok(leaves(node)?
        .into_iter()
        .flat_map(|(words, line)| names(words, Some(line)))
        .collect())
}

fn entry(job: &Node, flags: &[String]) -> Result<Entry, LineFault> {
    let mut entry = Entry {
        prefix: "pass_",
        ..Entry::default()
    };
    for (key, value) in job.entries()? {
        let flag = key.to_ascii_lowercase().replace('_', "-");
        if !flags.contains(&flag) {
            let near = counters::nearest(&flag, flags.iter().map(String::as_str));
            let hint = near
                .first()
                .map(|flag| format!("; did you mean {}?", flag.replace('-', "_")));
            return value.fault(format!(
                "{key} is not a key of a job{}",
                hint.unwrap_or_default()
            ));
        }
        let values = leaves(value)?;
        match flag.as_str() {
            _ if values.is_empty() => {}
            "pmc" | "pmc-groups" if !entry.asked.groups.is_empty() => {
                return value.fault("a job has either pmc or pmc_groups");
            }
            "pmc" => entry.asked.groups = vec![group(value)?],
            "pmc-groups" => {
                entry.asked.groups = value.items().iter().map(group).collect::<Result<_, _>>()?;
                entry.asked.takes_turns = true;
            }
            _ => {
                // One value is joined to its flag, so that it is never taken for a flag itself.
                let words: Vec<OsString> = values
                    .iter()
                    .map(|(text, _)| format!("--{flag}={text}").into())
                    .collect();
                let together = [format!("--{flag}")].into_iter().chain(
                    values
                        .iter()
                        .map(|(text, _)| text.trim_start_matches('-').to_owned()),
                );
                let to_check = if words.len() > 1 {
                    together.map(OsString::from).collect()
                } else {
                    words.clone()
                };
                if let Err(refusal) = cli::parse(&[vec!["rocprof-rs".into()], to_check].concat()) {
                    return value.fault(format!("{key}: {}", refusal.cause()));
                }
                entry.words.extend(words);
            }
        }
    }
    entry.asked.groups.retain(|group| !group.is_empty());
    Ok(entry)
}

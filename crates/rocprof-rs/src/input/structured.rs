//! YAML and JSON input files: a list of jobs, whose keys are the flags with underscores.

use std::collections::HashMap;

use counters::document::{Node, Value};

use super::entry::{Entry, MOST_JOBS, counter_names};
use super::error::{LineError, Mistake};
use crate::cli::error::ParseError;
use crate::cli::keys::{self, Key};
use crate::options::job::{CounterName, JobCounters};

const PMC: &str = "pmc";
/// The only key that is not a flag.
const PMC_GROUPS: &str = "pmc-groups";

pub fn parse(content: &str) -> Result<Vec<Entry>, LineError> {
    let root = Node::parse(content)?;
    let jobs = root.need("jobs")?.items();
    if let Some(job) = jobs.get(MOST_JOBS) {
        return Err(Mistake::TooManyJobs.at(job.line));
    }
    let mut known_keys = keys::names();
    known_keys.push(PMC_GROUPS.to_owned());
    let jobs = jobs.iter().filter(|job| !job.is_empty());
    let entries: Vec<Entry> = jobs
        .map(|job| entry(job, &known_keys))
        .collect::<Result<_, _>>()?;
    if entries.is_empty() {
        return Err(Mistake::OnlyEmptyJobs.at(root.line));
    }
    Ok(entries)
}

fn entry(job: &Node, known_keys: &[String]) -> Result<Entry, LineError> {
    let mut entry = Entry::new(JobCounters::default());
    let mut earlier: HashMap<String, Vec<&str>> = HashMap::new();
    for (key, value) in job.entries()? {
        let flag = key.to_ascii_lowercase().replace('_', "-");
        if !known_keys.contains(&flag) {
            return Err(unknown_key(key, &flag, known_keys).at(value.line));
        }
        let texts: Vec<&str> = leaves(value)?.into_iter().map(|(text, _)| text).collect();
        match flag.as_str() {
            _ if texts.is_empty() => {}
            PMC | PMC_GROUPS if !entry.counters.groups.is_empty() => {
                return Err(Mistake::PmcAndPmcGroups.at(value.line));
            }
            PMC => entry.counters.groups = vec![group(value)?],
            PMC_GROUPS => {
                entry.counters.groups =
                    value.items().iter().map(group).collect::<Result<_, _>>()?;
                entry.counters.takes_turns = true;
            }
            _ => match parse_key(&flag, &texts, earlier.entry(flag.clone()).or_default()) {
                Ok(parsed) => entry.keys.push(parsed),
                Err(cause) => {
                    let key = key.to_owned();
                    return Err(Mistake::BadValue { key, cause }.at(value.line));
                }
            },
        }
    }
    entry.counters.groups.retain(|group| !group.is_empty());
    Ok(entry)
}

/// A job may have one key in two spellings. Their values then add up if the flag takes a list.
fn parse_key<'a>(
    flag: &str,
    texts: &[&'a str],
    earlier: &mut Vec<&'a str>,
) -> Result<Key, ParseError> {
    earlier.extend(texts);
    Key::parse(flag, earlier).or_else(|_| Key::parse(flag, texts))
}

fn unknown_key(key: &str, flag: &str, known_keys: &[String]) -> Mistake {
    let near = counters::nearest(flag, known_keys.iter().map(String::as_str));
    Mistake::UnknownKey {
        key: key.to_owned(),
        nearest: near.first().map(|flag| flag.replace('-', "_")),
    }
}

/// The single values in a list of any depth, each with its line.
fn leaves(node: &Node) -> Result<Vec<(&str, usize)>, LineError> {
    match &node.value {
        _ if node.is_empty() => Ok(Vec::new()),
        Value::List(items) => {
            let lists: Vec<_> = items.iter().map(leaves).collect::<Result<_, _>>()?;
            Ok(lists.concat())
        }
        _ => Ok(vec![(node.text()?, node.line)]),
    }
}

fn group(node: &Node) -> Result<Vec<CounterName>, LineError> {
    let leaves = leaves(node)?.into_iter();
    Ok(leaves
        .flat_map(|(text, line)| counter_names(text, Some(line)))
        .collect())
}

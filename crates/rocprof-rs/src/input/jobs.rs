//! The jobs of a run: one for each `--pmc`, then those of the input file.

use super::entry::{Entry, counter_names};
use super::error::InputError;
use super::file;
use crate::cli::run_line::RunLine;
use crate::options::job::{CounterName, Job, JobCounters};
use crate::options::run::{CountingMode, RunOptions};

/// Returns at least one job.
pub fn collect(run_line: &RunLine) -> Result<Vec<Job>, InputError> {
    let options = run_line.options();
    let lists = options.counting.pmc_lists.iter();
    let from_flags = lists
        .map(|words| pmc_entry(words))
        .collect::<Result<_, _>>()?;
    let from_file = match &options.input_file {
        Some(path) => file::read(path)?,
        None => Vec::new(),
    };
    combine(run_line, from_flags, from_file)
}

/// The counters of all `--pmc` flags as one list, which may be empty.
pub fn all_pmc_counters(options: &RunOptions) -> Result<JobCounters, InputError> {
    match &options.counting.pmc_lists[..] {
        [] => Ok(JobCounters::default()),
        lists => Ok(pmc_entry(&lists.concat())?.counters),
    }
}

fn pmc_entry(words: &[String]) -> Result<Entry, InputError> {
    let group: Vec<CounterName> = words
        .iter()
        .flat_map(|word| counter_names(word, None))
        .collect();
    if group.is_empty() {
        return Err(InputError::EmptyPmc);
    }
    Ok(Entry::new(JobCounters {
        groups: vec![group],
        ..JobCounters::default()
    }))
}

fn combine(
    run_line: &RunLine,
    mut entries: Vec<Entry>,
    mut from_file: Vec<Entry>,
) -> Result<Vec<Job>, InputError> {
    let has_file = !from_file.is_empty();
    let file_has_counters = from_file
        .iter()
        .any(|entry| !entry.counters.groups.is_empty());
    // A file that holds only flags applies them to a lone `--pmc`.
    if has_file && !file_has_counters && entries.len() == 1 {
        let groups = entries.remove(0).counters.groups;
        for entry in &mut from_file {
            entry.counters.groups = groups.clone();
        }
    }
    entries.extend(from_file);
    let multiplexes = run_line.options().counting.mode == CountingMode::Multiplex;
    if multiplexes && entries.iter().all(|entry| entry.keys.is_empty()) {
        entries = vec![taking_turns(entries)];
    }
    if entries.is_empty() {
        entries.push(Entry::new(JobCounters::default()));
    }

    // As with rocprofv3, even the only pass of an input file gets a folder.
    let first = &entries[0].counters;
    let has_folders =
        entries.len() > 1 || has_file && !first.takes_turns && !first.groups.is_empty();
    let job = |(index, mut entry): (usize, Entry)| {
        let options = run_line.options_of_job(index, &entry.keys)?;
        // rocprof-compute gives both, for the same dispatches, and rocprofv3 heeds only the flag.
        if options.counting.filter.iterations.is_some() {
            entry.counters.dispatches = None;
        }
        Ok(Job {
            options,
            counters: entry.counters,
            folder: has_folders.then(|| format!("{}{}", entry.folder_prefix, index + 1)),
        })
    };
    entries.into_iter().enumerate().map(job).collect()
}

/// One entry in which the groups of all `entries` take turns, under the filters of the last.
fn taking_turns(mut entries: Vec<Entry>) -> Entry {
    let groups = entries
        .iter()
        .flat_map(|entry| entry.counters.groups.clone())
        .collect();
    let last = entries
        .pop()
        .map(|entry| entry.counters)
        .unwrap_or_default();
    Entry::new(JobCounters {
        groups,
        takes_turns: true,
        ..last
    })
}

/// The jobs of a command line, with an input file of this content unless that is empty.
#[cfg(test)]
pub fn jobs_of(line: &str, content: &str) -> Vec<Job> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut file, content.as_bytes()).unwrap();
    let input = match content {
        "" => String::new(),
        _ => format!("-i {}", file.path().display()),
    };
    collect(&crate::cli::parsing::run_line_of(&format!(
        "{input} {line}"
    )))
    .unwrap()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each job as `folder: group | group`.
    fn outline(line: &str, content: &str) -> Vec<String> {
        let describe = |job: Job| {
            let names = |group: &Vec<CounterName>| {
                Vec::from_iter(group.iter().map(|name| name.text.as_str())).join(" ")
            };
            let groups = Vec::from_iter(job.counters.groups.iter().map(names));
            format!("{}: {}", job.folder.unwrap_or_default(), groups.join(" | "))
        };
        jobs_of(line, content).into_iter().map(describe).collect()
    }

    #[test]
    fn a_lone_pmc_has_no_folder_and_a_lone_pmc_line_has_one() {
        assert_eq!(outline("--pmc A,B", ""), [": A B"]);
        assert_eq!(outline("-- app", "pmc: A B"), ["pmc_1: A B"]);
    }

    #[test]
    fn the_command_line_s_passes_come_before_the_file_s() {
        assert_eq!(
            outline("--pmc A --pmc B", "pmc: C"),
            ["pass_1: A", "pass_2: B", "pmc_3: C"]
        );
    }

    #[test]
    fn a_file_of_flags_alone_applies_to_a_lone_pmc() {
        let file = "jobs: [{output_file: named}]";
        assert_eq!(outline("--pmc A", file), ["pass_1: A"]);
        assert_eq!(
            jobs_of("--pmc A", file)[0].options.output.name.file,
            Some("named".into())
        );
    }

    #[test]
    fn multiplexing_makes_one_job_of_passes_that_have_no_keys_of_their_own() {
        assert_eq!(
            outline("--multiplex --pmc A", "pmc: B\npmc: C"),
            [": A | B | C"]
        );
        let file = "jobs: [{pmc: A, stats: true}, {pmc_groups: [[B], [C, D]]}]";
        assert_eq!(
            outline("--multiplex", file),
            ["pass_1: A", "pass_2: B | C D"]
        );
    }

    #[test]
    fn an_iteration_range_replaces_the_file_s_range() {
        let dispatches = |line| {
            jobs_of(line, "pmc: A\nrange: 0:2")
                .remove(0)
                .counters
                .dispatches
        };
        assert_eq!(dispatches("-- app"), Some(1..=2));
        assert_eq!(dispatches("--kernel-iteration-range 1"), None);
    }
}

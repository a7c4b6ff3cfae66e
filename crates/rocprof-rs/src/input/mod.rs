//! What an invocation asks for: its flags and its input file, as one job for each spelt-out pass.

mod structured;
mod text;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::Path;

use counters::document::{self, Fault};

use crate::cli;
use crate::terminal::failure::Failure;

const MOST_JOBS: usize = 256;
const MOST_NAMES: usize = 8192;
/// The highest index in a `gpu:` line. Eight MI300X in partitions are 64 GPUs.
pub const LAST_GPU: u32 = 127;

/// A counter as it was written.
#[derive(Clone)]
pub struct Named {
    pub text: String,
    /// Its line in the input file.
    pub line: Option<usize>,
}

/// What a job asks for beyond its flags.
#[derive(Clone, Default)]
pub struct Asked {
    /// Several take turns.
    pub groups: Vec<Vec<Named>>,
    pub takes_turns: bool,
    /// The only GPUs to count on, if any are named: the first of each span, and its last if it has one.
    pub devices: BTreeSet<(u32, Option<u32>)>,
    /// A counted kernel's name has one of these in it.
    pub kernels: Vec<String>,
    pub dispatches: Option<RangeInclusive<u64>>,
}

/// A `pmc:` line, a job in a file, or a `--pmc`.
#[derive(Default)]
struct Entry {
    words: Vec<OsString>,
    asked: Asked,
    /// The start of its folder's name.
    prefix: &'static str,
}

pub struct Job {
    pub flags: cli::Run,
    pub asked: Asked,
    /// Such as `pmc_2`.
    pub folder: Option<String>,
}

fn names(words: &str, line: Option<usize>) -> impl Iterator<Item = Named> {
    counters::split_names(words).map(move |text| Named {
        text: text.trim_matches(['"', '\'']).to_owned(),
        line,
    })
}

fn read(file: &Path) -> Result<Vec<Entry>, Fault> {
    let content = document::read_text(file)?;
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    let is_structured = ["yaml", "yml", "json"]
        .iter()
        .any(|known| extension == *known)
        || content
            .lines()
            .any(|line| line.starts_with("jobs:") || line.trim_start().starts_with('{'));
    let entries = if is_structured {
        structured::parse(&content)
    } else {
        text::parse(&content)
    };
    let entries = entries.map_err(|fault| Fault::at(file, fault))?;
    match entries
        .iter()
        .flat_map(|entry| &entry.asked.groups)
        .flatten()
        .nth(MOST_NAMES)
    {
        Some(name) => Err(Fault {
            file: file.to_owned(),
            line: name.line,
            cause: format!("there are more than the limit of {MOST_NAMES} counters"),
        }),
        None => Ok(entries),
    }
}

/// `words` is the whole command line, which `flags` came from. It overrides the file.
pub fn jobs(flags: &cli::Run, words: &[OsString]) -> Result<Vec<Job>, Failure> {
    let list = |words: &Vec<String>| {
        let group: Vec<Named> = words.iter().flat_map(|word| names(word, None)).collect();
        if group.is_empty() {
            return Err(Failure::usage(
                "--pmc names no counter; `rocprof-rs list-counters` shows the known ones",
            ));
        }
        Ok(Entry {
            asked: Asked {
                groups: vec![group],
                ..Asked::default()
            },
            prefix: "pass_",
            ..Entry::default()
        })
    };
    let mut entries = flags
        .counting
        .lists
        .iter()
        .map(list)
        .collect::<Result<Vec<_>, _>>()?;
    let mut in_file = flags
        .input
        .as_deref()
        .map(read)
        .transpose()
        .map_err(Failure::usage)?
        .unwrap_or_default();
    let has_file = !in_file.is_empty();
    if has_file && entries.len() == 1 && in_file.iter().all(|entry| entry.asked.groups.is_empty()) {
        let groups = entries.remove(0).asked.groups;
        in_file
            .iter_mut()
            .for_each(|entry| entry.asked.groups = groups.clone());
    }
    entries.extend(in_file);
    if flags.counting.multiplex && entries.iter().all(|entry| entry.words.is_empty()) {
        let groups = entries
            .iter()
            .flat_map(|entry| entry.asked.groups.clone())
            .collect();
        let asked = Asked {
            groups,
            takes_turns: true,
            ..entries.pop().unwrap_or_default().asked
        };
        entries = vec![Entry {
            asked,
            ..Entry::default()
        }];
    }
    if entries.is_empty() {
        entries.push(Entry::default());
    }

    let is_spelt_out = entries.len() > 1
        || has_file && !entries[0].asked.takes_turns && !entries[0].asked.groups.is_empty();
    // Lists would otherwise be joined. Presets are counters, which add to the file's.
    let is_overridden = |word: &OsString| {
        flags.given.iter().any(|flag| {
            flag != "preset"
                && word
                    .as_encoded_bytes()
                    .starts_with(format!("--{flag}=").as_bytes())
        })
    };
    let job = |(index, mut entry): (usize, Entry)| {
        entry.words.retain(|word| !is_overridden(word));
        let mut flags = cli::parse(&[&words[..1], &entry.words, &words[1..]].concat())
            .map_err(|refusal| Failure::usage(refusal.cause()))?
            .run;
        // rocprof-compute gives both, for the same dispatches, and rocprofv3 heeds only the flag.
        if !flags.counting.kernel_iteration_range.is_empty() {
            entry.asked.dispatches = None;
        }
        // The command line's presets are collected once, with the first pass.
        if index > 0
            && !entry
                .words
                .iter()
                .any(|word| word.as_encoded_bytes().starts_with(b"--preset="))
        {
            flags.counting.preset.clear();
        }
        Ok(Job {
            flags,
            asked: entry.asked,
            folder: is_spelt_out.then(|| format!("{}{}", entry.prefix, index + 1)),
        })
    };
    entries.into_iter().enumerate().map(job).collect()
}

fn too_many_jobs() -> String {
    format!("there are more than the limit of {MOST_JOBS} passes")
}

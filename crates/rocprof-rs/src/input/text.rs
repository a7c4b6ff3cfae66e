//! Text input files: a `pmc:` line for each pass, and `gpu:`, `range:` and `kernel:` lines for all of them.

use std::ops::RangeInclusive;

use counters::document::LineFault;

use super::{Asked, Entry, LAST_GPU, MOST_JOBS, names, too_many_jobs};

pub fn parse(content: &str) -> Result<Vec<Entry>, LineFault> {
    let (mut common, mut passes) = (Asked::default(), Vec::new());
    for (number, line) in (1..).zip(content.lines()) {
        let line = line.split('#').next().unwrap_or_default().trim();
        if line.is_empty() {
            continue;
        }
        let (key, value) = line.split_once(':').unwrap_or_default();
        match key.trim().to_ascii_lowercase().as_str() {
            "pmc" if passes.len() == MOST_JOBS => return Err((number, too_many_jobs())),
            "pmc" => passes.extend(
                Some(names(value, Some(number)).collect::<Vec<_>>())
                    .filter(|group| !group.is_empty()),
            ),
            "gpu" => common
                .devices
                .extend(gpus(value).map_err(|cause| (number, cause))?),
            "range" => common.dispatches = range(value).map_err(|cause| (number, cause))?,
            "kernel" => common.kernels.extend(kernels(value)),
            _ => {
                let start: String = line.chars().take(40).collect();
                return Err((
                    number,
                    format!(
                        "a line starts with pmc:, gpu:, range: or kernel:, but this is {start:?}"
                    ),
                ));
            }
        }
    }
    if passes.is_empty() {
        return Err((1, "no pmc: line names a counter".to_owned()));
    }
    let entry = |group| Entry {
        asked: Asked {
            groups: vec![group],
            ..common.clone()
        },
        prefix: "pmc_",
        words: Vec::new(),
    };
    Ok(passes.into_iter().map(entry).collect())
}

/// Indexes and spans such as `0:3`, `0-3` and `2:`. A span includes its end.
fn gpus(text: &str) -> Result<Vec<(u32, Option<u32>)>, String> {
    let bare = text.replace(['[', ']', '"', '\''], " ").replace('-', ":");
    let tight = Vec::from_iter(bare.split(':').map(str::trim)).join(":");
    let span = |word: &str| {
        let index = |bound: &str| bound.parse().ok().filter(|index| *index <= LAST_GPU);
        match word.split_once(':') {
            None if word.eq_ignore_ascii_case("all") => Some((0, None)),
            None => index(word).map(|only| (only, Some(only))),
            Some((first, "")) => index(first).map(|first| (first, None)),
            Some((first, last)) => {
                let (first, last) = index(first).zip(index(last))?;
                (first <= last).then_some((first, Some(last)))
            }
        }
    };
    counters::split_names(&tight)
        .map(span)
        .collect::<Option<_>>()
        .ok_or_else(|| {
            let start: String = text.trim().chars().take(40).collect();
            format!("{start:?} is not a list of GPUs from 0 to {LAST_GPU}, such as 0,2 or 0:3")
        })
}

/// The first rocprof counts from 0 and leaves out the end. Where that would leave nothing, one dispatch is meant.
fn range(text: &str) -> Result<Option<RangeInclusive<u64>>, String> {
    let bounds: Vec<&str> = text.split(':').map(str::trim).collect();
    let number = |bound: &str| bound.parse::<u32>().ok().map(u64::from);
    let found = match bounds[..] {
        [""] | ["", ""] => return Ok(None),
        [only] => number(only).map(|only| (only, only)),
        [first, ""] => number(first).map(|first| (first, u64::MAX)),
        ["", end] => number(end).map(|end| (0, end)),
        [first, end] => number(first).zip(number(end)),
        _ => None,
    };
    match found.filter(|(first, end)| first <= end) {
        Some((first, end)) => Ok(Some(first + 1..=end.max(first + 1))),
        None => Err(format!(
            "{:?} is not a range of dispatches such as 0:2",
            text.trim()
        )),
    }
}

/// Names are separated by spaces or commas, unless they are in quotes.
fn kernels(text: &str) -> Vec<String> {
    let pieces = text
        .split(['"', '\''])
        .enumerate()
        .flat_map(|(index, piece)| match index % 2 {
            0 => counters::split_names(piece).collect(),
            _ => vec![piece],
        });
    pieces
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}

//! Text input files: a `pmc:` line for each pass, and `gpu:`, `range:` and `kernel:` lines that
//! hold for all passes.

use std::ops::RangeInclusive;

use super::entry::{Entry, MOST_JOBS, counter_names};
use super::error::{LineError, Mistake};
use crate::options::job::{CounterName, GpuSpan, JobCounters, LAST_GPU, PMC_LINE_FOLDER};

/// How many characters of a wrong line its error quotes.
const QUOTED: usize = 40;

pub fn parse(content: &str) -> Result<Vec<Entry>, LineError> {
    let mut filters = JobCounters::default();
    let mut groups = Vec::new();
    for (number, line) in (1..).zip(content.lines()) {
        let line = line.split('#').next().unwrap_or_default().trim();
        if line.is_empty() {
            continue;
        }
        let here = |mistake: Mistake| mistake.at(number);
        let (key, value) = line.split_once(':').unwrap_or_default();
        match key.trim().to_ascii_lowercase().as_str() {
            "pmc" if groups.len() == MOST_JOBS => return Err(here(Mistake::TooManyJobs)),
            "pmc" => {
                let group: Vec<CounterName> = counter_names(value, Some(number)).collect();
                if !group.is_empty() {
                    groups.push(group);
                }
            }
            "gpu" => filters.gpus.extend(gpus(value).map_err(here)?),
            "range" => filters.dispatches = range(value).map_err(here)?,
            "kernel" => filters.kernels.extend(kernels(value)),
            _ => return Err(here(Mistake::UnknownLine(start_of(line)))),
        }
    }
    if groups.is_empty() {
        return Err(Mistake::NoPmcLine.at(1));
    }
    let entry = |group| Entry {
        counters: JobCounters {
            groups: vec![group],
            ..filters.clone()
        },
        keys: Vec::new(),
        folder_prefix: PMC_LINE_FOLDER,
    };
    Ok(groups.into_iter().map(entry).collect())
}

fn start_of(text: &str) -> String {
    text.trim().chars().take(QUOTED).collect()
}

/// Parses indexes, and spans such as `0:3`, `0-3` and `2:`. A span includes its end.
fn gpus(text: &str) -> Result<Vec<GpuSpan>, Mistake> {
    let bare = text.replace(['[', ']', '"', '\''], " ").replace('-', ":");
    let tight = Vec::from_iter(bare.split(':').map(str::trim)).join(":");
    let index = |bound: &str| bound.parse().ok().filter(|index| *index <= LAST_GPU);
    let span = |word: &str| {
        let (first, last) = match word.split_once(':') {
            None if word.eq_ignore_ascii_case("all") => (0, None),
            None => (index(word)?, index(word)),
            Some((first, "")) => (index(first)?, None),
            Some((first, last)) => (index(first)?, Some(index(last)?)),
        };
        last.is_none_or(|last| first <= last)
            .then_some(GpuSpan { first, last })
    };
    let spans: Option<_> = counters::split_names(&tight).map(span).collect();
    spans.ok_or_else(|| Mistake::NotGpus(start_of(text)))
}

/// Parses a range as the first rocprof does, from 0 and without its end, into one from 1 and with
/// its end. A range that would be empty means one dispatch.
fn range(text: &str) -> Result<Option<RangeInclusive<u64>>, Mistake> {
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
        None => Err(Mistake::NotARange(text.trim().to_owned())),
    }
}

/// Splits kernel names at spaces and commas, unless they are in quotes.
fn kernels(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    for (index, piece) in text.split(['"', '\'']).enumerate() {
        let is_quoted = index % 2 == 1;
        if is_quoted {
            names.push(piece);
        } else {
            names.extend(counters::split_names(piece));
        }
    }
    names.retain(|name| !name.is_empty());
    names.into_iter().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example of docs/counters.md.
    #[test]
    fn filters_hold_for_every_pass_wherever_they_stand() {
        let content = "pmc: SQ_WAVES, GRBM_COUNT # a pass\npmc: TCC_HIT_sum\ngpu: 0,2:3\n\
                       range: 10:20\nkernel: gemm \"add<float, 2>\"";
        let entries = parse(content).unwrap();
        let sizes = entries.iter().map(|entry| entry.counters.groups[0].len());
        assert_eq!(Vec::from_iter(sizes), [2, 1]);
        for Entry { counters, .. } in entries {
            let spans = counters.gpus.iter().map(|span| (span.first, span.last));
            assert_eq!(Vec::from_iter(spans), [(0, Some(0)), (2, Some(3))]);
            assert_eq!(counters.dispatches, Some(11..=20));
            assert_eq!(counters.kernels, ["gemm", "add<float, 2>"]);
        }
    }

    #[test]
    fn a_range_may_be_open_and_never_selects_nothing() {
        for (text, dispatches) in [
            ("3", 4..=4),
            ("3:3", 4..=4),
            (":2", 1..=2),
            ("10:", 11..=u64::MAX),
        ] {
            assert_eq!(range(text).unwrap(), Some(dispatches), "{text}");
        }
        assert_eq!(range(" : ").unwrap(), None);
    }
}

//! The second run of `explain`, which gives the first its counters and is never added to it.

use std::collections::{BTreeMap, BTreeSet};

use import::Input;
use launch::{Launch, Name};
use recording::Summary;
use report::{Profile, ProfileBuilder};

/// How many kernels a note names for each difference.
const NAMED: usize = 3;

/// The calls of each kernel, by its name and the hash of its code.
type Calls = BTreeMap<(String, u64), u64>;

/// Leaves out each second run that lies beside the name of a first. One that is named by itself is
/// a run like any other.
pub fn without_second_runs(mut launches: Vec<Launch>) -> Vec<Launch> {
    let names = launches.iter().filter_map(Launch::name);
    let beside: BTreeSet<Name> = names.map(|name| name.of_counted_run()).collect();
    launches.retain(|launch| {
        launch.settings.counts_for.is_none()
            || !launch.name().is_some_and(|name| beside.contains(&name))
    });
    launches
}

/// Finishes the profile of `input`. The first run of `explain` gets the counters of the second.
pub fn finish(input: &Input, builder: ProfileBuilder, summary: Summary) -> Profile {
    let Input::Launches(launches) = input else {
        return builder.finish(summary);
    };
    let second_run = launches.iter().find_map(Launch::counted_run);
    let second_run = second_run.map(|launch| (launch, calls_of(&summary)));
    let mut profile = builder.finish(summary);
    profile
        .notes
        .splice(..0, launches.iter().filter_map(Launch::note));
    if let Some((launch, traced_calls)) = second_run {
        // Windows of time seldom catch the same calls twice.
        let window = &launch.settings.request.window;
        let repeats_calls = window.periods.is_empty() && !window.starts_paused;
        let mut builder = ProfileBuilder::default();
        match Input::Launches(vec![launch]).read(&mut builder) {
            Ok(summary) => {
                let note = differences(&traced_calls, &calls_of(&summary), repeats_calls);
                profile.notes.extend(note);
                let mut counted = builder.finish(summary);
                counted.notes.retain(|note| !profile.notes.contains(note));
                for note in &mut counted.notes {
                    note.insert_str(0, "in the second run, ");
                }
                profile.take_counters_of(counted);
            }
            Err(error) => {
                let note =
                    format!("there are no counters, since the second run is unreadable: {error}");
                profile.notes.push(note);
            }
        }
    }
    profile
}

fn calls_of(summary: &Summary) -> Calls {
    let mut calls = Calls::new();
    for total in summary.totals.kernels.all() {
        let kernel = (total.kernel.name.clone(), total.kernel.code_hash);
        *calls.entry(kernel).or_default() += total.calls();
    }
    calls
}

/// A note on how the runs' kernels differ, if they do.
fn differences(first: &Calls, second: &Calls, compares_calls: bool) -> Option<String> {
    let has_name = |run: &Calls, name: &str| run.keys().any(|(other, _)| other == name);
    let mut kinds: [(&str, BTreeSet<&str>); 4] = [
        "only the first ran",
        "only the second ran",
        "the code differs for",
        "the number of calls differs for",
    ]
    .map(|lead| (lead, BTreeSet::new()));
    for kernel in first.keys().chain(second.keys()) {
        let name = &*kernel.0;
        let kind = match (first.get(kernel), second.get(kernel)) {
            (Some(_), None) if !has_name(second, name) => 0,
            (None, Some(_)) if !has_name(first, name) => 1,
            (None, _) | (_, None) => 2,
            (one, other) if one != other && compares_calls => 3,
            _ => continue,
        };
        kinds[kind].1.insert(name);
    }
    let kinds = kinds.iter().filter(|(_, kernels)| !kernels.is_empty());
    let clauses =
        Vec::from_iter(kinds.map(|(lead, kernels)| format!("{lead} {}", listed(kernels))));
    (!clauses.is_empty()).then(|| {
        format!(
            "the second run launched other kernels than the first, so counters may be missing or \
             of other calls: {}",
            clauses.join("; ")
        )
    })
}

fn listed(kernels: &BTreeSet<&str>) -> String {
    let named = Vec::from_iter(kernels.iter().copied().take(NAMED));
    let text = names::short_names(&named).join(", ");
    match kernels.len() - named.len() {
        0 => text,
        more => format!("{text} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(kernels: &[(&str, u64, u64)]) -> Calls {
        let each = kernels.iter();
        each.map(|(name, code, calls)| (((*name).to_owned(), *code), *calls))
            .collect()
    }

    #[test]
    fn each_way_in_which_two_runs_differ_is_named() {
        let first = run(&[
            ("tune", 1, 9),
            ("jit", 2, 1),
            ("poll", 3, 5),
            ("same", 4, 2),
        ]);
        let second = run(&[
            ("cached", 5, 1),
            ("jit", 6, 1),
            ("poll", 3, 4),
            ("same", 4, 2),
        ]);
        assert_eq!(differences(&first, &first, true), None);
        let kinds = "only the first ran tune; only the second ran cached; the code differs for jit";
        assert!(
            differences(&first, &second, false)
                .unwrap()
                .ends_with(kinds)
        );
        let all = format!("{kinds}; the number of calls differs for poll");
        assert!(differences(&first, &second, true).unwrap().ends_with(&all));
    }
}

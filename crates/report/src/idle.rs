//! The finding that joins both sides: what the launching thread was doing while a GPU sat idle.

use std::collections::{BTreeMap, HashMap};

use crate::profile::Span;
use crate::report::SHORT_GAP;
use crate::units::{duration, percent};
use crate::{Finding, Profile, Report};

/// Long gaps must be this share of the GPUs' time, and as long as this many samples.
const LEAST_SHARE: f64 = 0.1;
const LEAST_SAMPLES: u64 = 10;
const SHOWN: usize = 3;

/// The long gaps, each under the process and thread whose launch or copy ended it.
fn gaps(profile: &Profile) -> BTreeMap<(usize, u32), Vec<Vec<[u64; 2]>>> {
    let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for gpu in 0..profile.gpus.len() {
        let lanes = profile.lanes.iter().filter(|lane| lane.gpu == Some(gpu));
        let mut spans: Vec<(&Span, usize)> = lanes
            .flat_map(|lane| lane.spans.iter().map(|span| (span, lane.process)))
            .collect();
        spans.sort_by_key(|(span, _)| span.start);
        let (mut own, mut busy_until) = (
            BTreeMap::<_, Vec<_>>::new(),
            spans.first().map_or(0, |(span, _)| span.start),
        );
        for (span, process) in spans {
            if span.start.saturating_sub(busy_until) >= SHORT_GAP {
                own.entry((process, span.thread))
                    .or_default()
                    .push([busy_until, span.start]);
            }
            busy_until = busy_until.max(span.end);
        }
        own.into_iter()
            .for_each(|(key, gaps)| all.entry(key).or_default().push(gaps));
    }
    all
}

/// The time of all long gaps, if it is enough to matter.
pub fn long_gaps(report: &Report) -> Option<u64> {
    let times = report.gpus.iter().filter_map(|gpu| {
        Some([
            gpu.idle_ns? - gpu.short_gaps_ns?,
            gpu.busy_ns + gpu.idle_ns?,
        ])
    });
    let [idle, whole] =
        times.reduce(|sum, more| [0, 1].map(|index| sum[index].saturating_add(more[index])))?;
    (idle as f64 >= LEAST_SHARE * whole as f64 && idle > 0).then_some(idle)
}

pub fn finding(profile: &Profile, report: &Report) -> Option<Finding> {
    let hosts = &profile.hosts;
    let idle = long_gaps(report)
        .filter(|idle| !hosts.threads.is_empty() && *idle >= LEAST_SAMPLES * hosts.period)?;
    let threads: HashMap<_, _> = hosts
        .threads
        .iter()
        .map(|it| ((&*it.hostname, it.about.pid, it.about.tid), it))
        .collect();
    let mut sums = HashMap::new();
    for ((process, tid), of_gpus) in gaps(profile) {
        let Some((hostname, pid)) = &profile.processes[process].id else {
            continue;
        };
        if let Some(thread) = threads.get(&(hostname, *pid, tid)) {
            of_gpus
                .iter()
                .for_each(|gaps| thread.during(gaps, &mut sums));
        }
    }
    let seen = Some(sums.values().map(|time| *time as f64).sum::<f64>())
        .filter(|seen| *seen >= idle as f64 / 2.0)?;
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|(key, time)| (std::cmp::Reverse(*time), *key));
    let top = sums
        .iter()
        .take(SHOWN)
        .enumerate()
        .filter(|(place, (_, time))| *place == 0 || *time as f64 >= 0.05 * seen);
    let top = top.map(|(_, ((is_running, site), time))| {
        let what = match (hosts.sites.all[*site as usize].as_str(), is_running) {
            (marker, false) if marker.starts_with("[waiting") => {
                marker.trim_matches(['[', ']']).to_owned()
            }
            (site, false) => format!("waiting in {site}"),
            (site, true) => format!("running in {site}"),
        };
        format!("{} {what}", percent(*time as f64, seen))
    });
    let advice = match sums.first()?.0 {
        (true, _) => {
            "Make that work faster, move it to another thread, or queue the next kernels before it."
        }
        (false, _) => {
            "Find what it waits for, and start that earlier or on another thread, so that it overlaps with kernels."
        }
    };
    Some(Finding {
        kind: "host_bound",
        kernel: None,
        title: "The GPU waits for the host".to_owned(),
        at_stake_ns: idle,
        evidence: format!(
            "In {} of long gaps, the thread that launched next was: {}.",
            duration(idle as f64),
            top.collect::<Vec<_>>().join("; ")
        ),
        advice: advice.to_owned(),
    })
}

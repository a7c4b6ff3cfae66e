//! All that is said of a profile. Its fields are the keys of `report --format json`.

use serde::Serialize;

use crate::findings::{self, Finding};
use crate::metrics::Metrics;
use crate::profile::Profile;

const SCHEMA_VERSION: u32 = 1;
/// Less idle time than this, in nanoseconds, would have too few CPU samples.
const WORTH_SAMPLING: u64 = 100_000_000;

#[derive(Serialize)]
pub struct Report {
    schema_version: u32,
    pub command: Vec<String>,
    #[serde(flatten)]
    pub metrics: Metrics,
    /// From the most time at stake down.
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
}

impl Report {
    pub fn new(profile: &Profile) -> Self {
        let metrics = Metrics::new(profile);
        let caveats = caveats(profile, &metrics).into_iter().map(str::to_owned);
        Self {
            schema_version: SCHEMA_VERSION,
            command: profile.summary.command.clone(),
            findings: findings::all(profile, &metrics),
            notes: profile.notes.iter().cloned().chain(caveats).collect(),
            metrics,
        }
    }
}

/// What the report leaves out, and why.
fn caveats(profile: &Profile, metrics: &Metrics) -> Vec<&'static str> {
    let mut notes = Vec::new();
    if profile.summary.is_serialised {
        notes.push("counting ran kernels one at a time, so idle time is not judged");
    }
    if profile.summary.has_pauses {
        notes.push("recording was paused at times, so idle time is not judged");
    }
    let knows_gpus = profile
        .timeline
        .gpus
        .iter()
        .all(|gpu| gpu.compute_units.is_some());
    let mut kernels = metrics.kernels.iter();
    if knows_gpus && kernels.any(|kernel| kernel.vgprs.is_some() && kernel.occupancy.is_none()) {
        notes.push(
            "occupancy is left out where the file does not have all of a kernel's registers; \
             `rocprof-rs kernels` reads them from the program",
        );
    }
    if metrics.host.is_none()
        && metrics
            .long_gaps_ns()
            .is_some_and(|gaps| gaps >= WORTH_SAMPLING)
    {
        notes.push(
            "the GPU has long gaps; a run with --cpu-sample shows what the host does in them",
        );
    }
    let has_times = metrics
        .kernels
        .iter()
        .any(|kernel| kernel.durations.calls > 0);
    if metrics.dispatches > 0 && !has_times {
        notes.push(
            "the file has no timestamps; ROCm 6.2's counter files lack them, as do the first \
             rocprof's without --timestamp on",
        );
    }
    notes
}

#[cfg(test)]
mod tests {
    use crate::made_up::{DISPATCH, MadeUpDispatch, US, repeated, report};

    /// Scripts rely on these keys and on their order.
    #[test]
    fn a_small_run_as_json() {
        let mut calls = repeated(
            MadeUpDispatch {
                name: "gemm",
                vgprs: 256,
                ..DISPATCH
            },
            3,
            50 * US,
        );
        calls.push(MadeUpDispatch {
            name: "gemm",
            code_hash: 2,
            rank: 1,
            ..DISPATCH
        });
        insta::assert_snapshot!(serde_json::to_string_pretty(&report(&calls)).unwrap());
    }
}

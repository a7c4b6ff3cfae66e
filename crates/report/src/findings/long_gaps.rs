//! Start-up, and the host's own work between kernels.

use super::finding::Finding;
use super::host_bound;
use crate::metrics::{Gap, Metrics, SHORT_GAP};
use crate::profile::Profile;
use crate::units::{counted, duration};

pub fn startup(_: &Profile, run: &Metrics) -> Option<Finding> {
    let total = run.gap_total(|gaps| gaps.startup);
    let evidence = format!(
        "The GPU likely waits for the runtime to start, or for code to load or compile: {} before \
         its first work or before a kernel's first launch.{}",
        counted(total.gaps, "gap comes", "gaps come"),
        longest(run, true)
    );
    let advice = "A longer run pays this once, so judge the steps after it. To shorten it, keep \
                  compiled kernels in a cache, or compile them ahead of time.";
    Some(Finding::new(
        "startup",
        "Start-up",
        total.total_ns as f64,
        evidence,
        advice,
    ))
}

/// Samples of the host's threads say more, where there are any.
pub fn host_work(profile: &Profile, run: &Metrics) -> Option<Finding> {
    if let Some(sampled) = host_bound::find(profile, run) {
        return Some(sampled);
    }
    let total = run.gap_total(|gaps| gaps.host_work);
    let evidence = format!(
        "{} {} us or more{}.{}",
        counted(total.gaps, "gap lasts", "gaps last"),
        SHORT_GAP / 1000,
        if run.calls.is_empty() {
            ""
        } else {
            ", spent outside the GPU's runtime"
        },
        longest(run, false)
    );
    let mut advice = "Overlap the host's work with kernels, or move it to the GPU".to_owned();
    if run.host.is_none() {
        advice += "; a run with --cpu-sample shows what that work is";
    }
    let title = "The GPU waits for the host";
    Some(Finding::new(
        "host_work",
        title,
        total.total_ns as f64,
        evidence,
        &(advice + "."),
    ))
}

/// A sentence with a space before it, or nothing.
fn longest(run: &Metrics, is_startup: bool) -> String {
    let gaps = run.gaps().flat_map(|gaps| &gaps.longest);
    let is_in_call = |gap: &Gap| gap.call_ns > Some(gap.length_ns / 2);
    let of_kind =
        gaps.filter(|gap| gap.is_startup == is_startup && (is_startup || !is_in_call(gap)));
    let longest: Option<&Gap> = of_kind.max_by_key(|gap| gap.length_ns);
    let sentence = |gap: &Gap| {
        format!(
            " The longest is {}, {}.",
            duration(gap.length_ns as f64),
            gap.place()
        )
    };
    longest.map(sentence).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use crate::made_up::MadeUpRun;

    #[test]
    fn a_long_gap_is_named_by_its_call_its_range_and_the_kernel_after_it() {
        let mut run = MadeUpRun::default();
        run.kernel("first", 100);
        run.range("compile", |run| {
            _ = run.call("hipModuleLoadData", 8000).wait(1000)
        });
        run.kernel("second", 100).wait(3000).kernel("first", 100);
        assert_eq!(run.findings(), [("startup", 9000), ("host_work", 3000)]);
        let evidence = &run.report().findings[0].evidence;
        let place =
            "9.00 ms, before second, in the range compile, with 8.00 ms in hipModuleLoadData.";
        assert!(evidence.ends_with(place), "{evidence}");
    }
}

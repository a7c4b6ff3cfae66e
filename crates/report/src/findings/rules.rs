//! Trying every rule, and ranking what they find.

use std::cmp::Reverse;

use super::finding::{Finding, KernelFacts};
use super::{
    cache_misses, host_bound, imbalance, launch_bound, lds_conflicts, low_occupancy, small_grid,
    spills,
};
use crate::metrics::Metrics;
use crate::profile::Profile;

/// A finding must have this share of all kernel time at stake.
const LEAST_SHARE: f64 = 0.02;
/// The most characters of a kernel's name in a title.
const NAME_WIDTH: usize = 60;

const KERNEL_RULES: &[fn(&KernelFacts) -> Option<Finding>] = &[
    spills::find,
    low_occupancy::find,
    small_grid::find,
    lds_conflicts::find,
    cache_misses::find,
];

const RUN_RULES: &[fn(&Profile, &Metrics) -> Option<Finding>] =
    &[launch_bound::find, imbalance::find, host_bound::find];

pub fn all(profile: &Profile, run: &Metrics) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (place, kernel) in run.kernels.iter().enumerate() {
        let facts = KernelFacts {
            kernel,
            total: &profile.kernels()[kernel.index],
            run,
        };
        for mut finding in KERNEL_RULES.iter().filter_map(|rule| rule(&facts)) {
            finding.kernel = Some(place);
            finding.title += &format!(": {}", kernel.short_name(NAME_WIDTH));
            findings.push(finding);
        }
    }
    findings.extend(RUN_RULES.iter().filter_map(|rule| rule(profile, run)));
    let least = LEAST_SHARE * run.kernel_time_ns as f64;
    findings.retain(|finding| finding.at_stake_ns > 0 && finding.at_stake_ns as f64 >= least);
    findings.sort_by_key(|finding| Reverse(finding.at_stake_ns));
    findings
}

#[cfg(test)]
mod tests {
    use crate::made_up::{DISPATCH, MadeUpDispatch, US, report};

    #[test]
    fn findings_are_ranked_by_time_and_a_kernel_of_one_percent_has_none() {
        let spilling = |name, start, time| MadeUpDispatch {
            name,
            start: start * US,
            nanoseconds: time * US,
            vgpr_spills: 1,
            scratch_bytes: 4,
            ..DISPATCH
        };
        let calls = [
            spilling("short", 0, 10),
            spilling("middle", 10, 290),
            spilling("long", 300, 700),
        ];
        let findings = report(&calls).findings;
        let titles = Vec::from_iter(findings.iter().map(|it| (it.title.as_str(), it.kernel)));
        assert_eq!(
            titles,
            [
                ("Register spills: long", Some(0)),
                ("Register spills: middle", Some(1))
            ]
        );
    }
}

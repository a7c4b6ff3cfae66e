//! A kernel that loses LDS cycles to bank conflicts.

use super::finding::{Finding, KernelFacts};
use crate::units::percent;

const LEAST_SHARE: f64 = 0.1;

pub fn find(&KernelFacts { kernel, .. }: &KernelFacts) -> Option<Finding> {
    let cycles = kernel
        .counter("SQ_LDS_BANK_CONFLICT")
        .zip(kernel.counter("SQ_LDS_IDX_ACTIVE"));
    let share = match cycles {
        Some((lost, active)) => lost / active,
        // This metric is the lost cycles for each useful one.
        None => kernel
            .counter("LdsBankConflict")
            .map(|ratio| ratio / (1.0 + ratio))?,
    };
    if !(LEAST_SHARE..=1.0).contains(&share) {
        return None;
    }
    let evidence = format!(
        "{} of its LDS cycles are lost to bank conflicts.",
        percent(share, 1.0)
    );
    let advice =
        "Pad or swizzle its LDS arrays, so that the lanes of a wave reach different banks.";
    let at_stake = kernel.total_ns as f64 * share;
    Some(Finding::new(
        "lds_conflicts",
        "LDS bank conflicts",
        at_stake,
        evidence,
        advice,
    ))
}

#[cfg(test)]
mod tests {
    use crate::made_up::{DISPATCH, MadeUpDispatch, findings};

    #[test]
    fn raw_cycles_and_amd_s_ratio_give_the_same_share() {
        let raw = &[
            ("SQ_LDS_BANK_CONFLICT", 300.0),
            ("SQ_LDS_IDX_ACTIVE", 400.0),
        ];
        // 300 lost cycles for 100 useful ones.
        let derived = &[("LdsBankConflict", 3.0)];
        for counters in [&raw[..], derived] {
            assert_eq!(
                findings(&[MadeUpDispatch {
                    counters,
                    ..DISPATCH
                }]),
                [("lds_conflicts", 750)]
            );
        }
    }

    #[test]
    fn a_kernel_that_uses_no_lds_has_no_share() {
        let counters = &[("SQ_LDS_BANK_CONFLICT", 0.0), ("SQ_LDS_IDX_ACTIVE", 0.0)];
        assert_eq!(
            findings(&[MadeUpDispatch {
                counters,
                ..DISPATCH
            }]),
            []
        );
    }
}

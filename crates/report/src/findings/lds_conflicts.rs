//! A kernel that loses LDS cycles to bank conflicts.

use super::finding::{Finding, KernelFacts};
use crate::limits::{LEAST_CONFLICT_PERCENT, Limit};
use crate::metrics::KernelMetrics;
use crate::units::percent;

/// Conflicts that are a kernel's main limit are found as that.
pub fn find(&KernelFacts { kernel, .. }: &KernelFacts) -> Option<Finding> {
    describe(kernel).filter(|_| kernel.limits.main() != Some(Limit::Lds))
}

pub fn describe(kernel: &KernelMetrics) -> Option<Finding> {
    let limits = &kernel.limits;
    let lost = limits.trusted()?.lds_conflict_percent;
    let share = lost.filter(|lost| *lost >= LEAST_CONFLICT_PERCENT)? / 100.0;
    let mut evidence = format!(
        "{} of its LDS cycles are lost to bank conflicts",
        percent(share, 1.0)
    );
    let is_limit = limits
        .limited_by
        .iter()
        .flatten()
        .any(|it| *it == Limit::Lds);
    let mut weight = 1.0;
    if let Some(busy) = limits.percent.lds {
        evidence += &format!(
            ", and the LDS is busy for {} of the time",
            percent(busy, 100.0)
        );
        weight = if is_limit { 1.0 } else { busy / 100.0 };
    }
    evidence += ".";
    let advice =
        "Pad or swizzle its LDS arrays, so that the lanes of a wave reach different banks.";
    let at_stake = kernel.total_ns as f64 * share * weight;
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

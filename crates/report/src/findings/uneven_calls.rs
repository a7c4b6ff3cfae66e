//! Calls that take much longer than others of the same kernel and grid.

use super::finding::{Finding, KernelFacts};
use crate::metrics::GridMetrics;
use crate::units::{counted, duration};

fn sum(grids: &[GridMetrics], figure: fn(&GridMetrics) -> u64) -> u64 {
    grids.iter().map(figure).fold(0, u64::saturating_add)
}

pub fn warm_up(&KernelFacts { kernel, .. }: &KernelFacts) -> Option<Finding> {
    let worst = kernel
        .grids
        .iter()
        .max_by_key(|grid| grid.spread.warm_up_ns)?;
    let evidence = format!(
        "Its first call takes {}, and a typical one {}. In all, {} slow like that.",
        duration(worst.spread.first_ns? as f64),
        duration(worst.spread.median_ns? as f64),
        counted(
            sum(&kernel.grids, |it| it.spread.warm_up_calls),
            "early call is",
            "early calls are"
        )
    );
    let advice = "Leave the first calls out when timing it. They pay for cold caches, for pages \
                  that are touched for the first time, and for a clock that has yet to rise.";
    let at_stake = sum(&kernel.grids, |grid| grid.spread.warm_up_ns) as f64;
    Some(Finding::new(
        "warm_up", "Warm-up", at_stake, evidence, advice,
    ))
}

pub fn outliers(&KernelFacts { kernel, .. }: &KernelFacts) -> Option<Finding> {
    let worst = kernel
        .grids
        .iter()
        .max_by_key(|grid| grid.spread.outlier_ns)?;
    let evidence = format!(
        "{} of {} calls with one grid took over twice their median of {}, and the longest {}.",
        worst.spread.outliers,
        worst.calls,
        duration(worst.spread.median_ns? as f64),
        duration(worst.max_ns as f64)
    );
    let advice = "Check whether those calls have other arguments, or share the GPU with another \
                  stream or process. The timeline of --html shows what ran beside them.";
    let at_stake = sum(&kernel.grids, |grid| grid.spread.outlier_ns) as f64;
    Some(Finding::new(
        "outliers", "Outliers", at_stake, evidence, advice,
    ))
}

#[cfg(test)]
mod tests {
    use crate::made_up::{DISPATCH, MadeUpDispatch, MadeUpRun, US};

    #[test]
    fn a_slow_call_stands_out_only_among_calls_of_its_own_grid() {
        let findings = |workgroups| {
            let mut run = MadeUpRun::default();
            run.kernel("kernel", 700);
            for call in 0..20 {
                run.kernel("kernel", 100);
                if call == 9 {
                    run.dispatch(MadeUpDispatch {
                        workgroups,
                        nanoseconds: 900 * US,
                        ..DISPATCH
                    });
                }
            }
            run.findings()
        };
        assert_eq!(
            findings(DISPATCH.workgroups),
            [("outliers", 800), ("warm_up", 600)]
        );
        assert_eq!(findings(90_000), [("warm_up", 600)]);
    }
}

//! The expected figures are worked out by hand for an MI300X: 304 compute units in 8 XCCs, 2,100 MHz
//! and 5,324.8 GB/s. `tests/e2e/reports/counted.rs` holds the formulas against real GPUs' counters.

use crate::limits::{Limit, Limits};
use crate::made_up::{DISPATCH, MadeUpDispatch, US, report};

/// A millisecond at 2,000 MHz.
const CYCLES: f64 = 2e6;
const UNIT_CYCLES: f64 = CYCLES * 304.0;

/// The counters of `--preset limits` for a millisecond with these percentages: memory, VALU, MFMA,
/// LDS, vector memory and compute units.
fn busy([memory, valu, mfma, lds, vector, units]: [f64; 6]) -> Vec<(&'static str, f64)> {
    let reads = memory / 100.0 * 5324.8e6 / 128.0;
    vec![
        ("GRBM_GUI_ACTIVE", 8.0 * CYCLES),
        ("TCC_EA0_RDREQ_sum", reads),
        ("TCC_BUBBLE_sum", reads),
        ("TCC_EA0_WRREQ_sum", 0.0),
        ("TCC_EA0_WRREQ_64B_sum", 0.0),
        ("SQ_ACTIVE_INST_VALU", valu / 100.0 * UNIT_CYCLES),
        ("SQ_VALU_MFMA_BUSY_CYCLES", mfma / 100.0 * 4.0 * UNIT_CYCLES),
        ("SQ_LDS_IDX_ACTIVE", lds / 100.0 * UNIT_CYCLES),
        ("TA_TA_BUSY_sum", vector / 100.0 * UNIT_CYCLES),
        ("SQ_BUSY_CU_CYCLES", units / 100.0 * UNIT_CYCLES),
    ]
}

fn counted(counters: Vec<(&'static str, f64)>) -> MadeUpDispatch {
    MadeUpDispatch {
        counters: counters.leak(),
        ..DISPATCH
    }
}

fn limits(calls: &[MadeUpDispatch]) -> Limits {
    report(calls).metrics.kernels.remove(0).limits
}

fn rounded(limits: &Limits) -> [Option<f64>; 5] {
    limits
        .percent
        .each()
        .map(|(_, percent)| percent.map(f64::round))
}

#[test]
fn each_limit_has_its_verdict_and_its_finding() {
    use Limit::*;
    for (percents, verdict, finding) in [
        (
            [88.0, 71.0, 0.0, 0.0, 97.0, 99.0],
            &[Memory, Valu][..],
            "memory_bound",
        ),
        (
            [74.0, 83.0, 0.0, 0.0, 40.0, 99.0],
            &[Valu, Memory],
            "valu_bound",
        ),
        ([20.0, 25.0, 80.0, 36.0, 47.0, 93.0], &[Mfma], "mfma_bound"),
        ([9.0, 14.0, 10.0, 61.0, 20.0, 96.0], &[Lds], "lds_bound"),
        (
            [30.0, 10.0, 0.0, 0.0, 90.0, 99.0],
            &[VectorMemory],
            "vector_memory_bound",
        ),
        (
            [30.0, 10.0, 0.0, 0.0, 20.0, 99.0],
            &[Latency],
            "latency_bound",
        ),
        ([3.0, 10.0, 0.0, 0.0, 20.0, 25.0], &[SmallGrid], "tail"),
    ] {
        let report = report(&[counted(busy(percents))]);
        let limits = &report.metrics.kernels[0].limits;
        assert_eq!(
            rounded(limits),
            [0, 1, 2, 3, 4].map(|unit| Some(percents[unit]))
        );
        assert_eq!(limits.limited_by.as_deref(), Some(verdict));
        assert_eq!(report.findings[0].kind, finding);
    }
}

#[test]
fn what_was_not_counted_is_unknown_and_allows_only_a_verdict_of_a_full_unit() {
    let without_lds = |valu| {
        let mut counters = busy([30.0, valu, 0.0, 0.0, 20.0, 99.0]);
        counters.retain(|(name, _)| *name != "SQ_LDS_IDX_ACTIVE");
        limits(&[counted(counters)])
    };
    let idle = without_lds(10.0);
    assert_eq!(
        (idle.percent.lds, idle.flops, idle.limited_by),
        (None, None, None)
    );
    assert_eq!(without_lds(90.0).main(), Some(Limit::Valu));
}

#[test]
fn matrix_work_that_the_counted_formats_do_not_explain_leaves_the_flops_unknown() {
    let flops = |bf16_share: f64| {
        let mut counters = busy([20.0, 25.0, 50.0, 0.0, 40.0, 99.0]);
        for kind in ["ADD", "MUL", "TRANS", "FMA"] {
            for format in ["F16", "F32", "F64"] {
                counters.push((format!("SQ_INSTS_VALU_{kind}_{format}").leak(), 1.0));
            }
        }
        let operations = bf16_share * 0.5 * UNIT_CYCLES * 2048.0;
        counters.push(("SQ_INSTS_VALU_MFMA_MOPS_BF16", operations / 512.0));
        limits(&[counted(counters)]).flops
    };
    assert_eq!(flops(1.0), Some(UNIT_CYCLES * 1024.0 + 3.0 * 5.0 * 64.0));
    assert_eq!(flops(0.3), None);
}

#[test]
fn counters_that_cannot_be_true_get_a_note_and_no_verdict() {
    let judge = |percents| {
        let mut report = report(&[counted(busy(percents))]);
        let is_noted = report.notes.iter().any(|it| it.contains("cannot be true"));
        (report.metrics.kernels.remove(0).limits.main(), is_noted)
    };
    assert_eq!(judge([500.0, 0.0, 0.0, 0.0, 90.0, 99.0]), (None, true));
    assert_eq!(judge([10.0, 0.0, 400.0, 0.0, 90.0, 99.0]), (None, true));
    // The Infinity Cache has 17.2 TB/s.
    assert_eq!(
        judge([200.0, 0.0, 0.0, 0.0, 90.0, 99.0]),
        (Some(Limit::Memory), false)
    );
}

#[test]
fn cycles_beyond_the_top_clock_are_not_the_kernel_s() {
    let call = counted(busy([0.0, 40.0, 0.0, 0.0, 0.0, 45.0]));
    let half_as_long = limits(&[MadeUpDispatch {
        nanoseconds: 500 * US,
        ..call
    }]);
    // 40% of 2,000,000 cycles, in 500 us at 2,100 MHz.
    assert_eq!(rounded(&half_as_long)[1], Some(76.0));
    let brief = MadeUpDispatch {
        nanoseconds: 19 * US,
        ..counted(vec![("SQ_WAVES", 1.0)])
    };
    assert_eq!(limits(&[brief]).main(), Some(Limit::TooShort));
}

#[test]
fn calls_are_a_sum_over_a_sum_and_a_grid_stands_for_its_uncounted_calls() {
    let long = counted(busy([0.0, 90.0, 0.0, 0.0, 0.0, 99.0]));
    let tenth = busy([0.0, 10.0, 0.0, 0.0, 0.0, 99.0]).into_iter();
    let short = MadeUpDispatch {
        workgroups: 1000,
        nanoseconds: 100 * US,
        ..counted(tenth.map(|(name, value)| (name, value / 10.0)).collect())
    };
    assert_eq!(
        rounded(&limits(&[long, short]))[1],
        Some((910.0f64 / 11.0).round())
    );
    let uncounted = [MadeUpDispatch {
        counters: &[],
        ..short
    }; 9];
    let calls = [&[long, short][..], &uncounted].concat();
    assert_eq!(rounded(&limits(&calls))[1], Some(50.0));
}

#[test]
fn a_counter_that_takes_turns_is_divided_by_the_cycles_of_its_own_calls() {
    let with_valu = counted(vec![
        ("GRBM_GUI_ACTIVE", 8.0 * CYCLES),
        ("SQ_ACTIVE_INST_VALU", 0.8 * UNIT_CYCLES),
    ]);
    let other_group = MadeUpDispatch {
        nanoseconds: 9000 * US,
        ..counted(vec![("GRBM_GUI_ACTIVE", 72.0 * CYCLES)])
    };
    assert_eq!(rounded(&limits(&[with_valu, other_group]))[1], Some(80.0));
}

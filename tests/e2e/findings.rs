//! Each finding, on a run that has it and on runs that must not. Spills are tested with the real
//! compiler, in `kernels`.

use anyhow::Result;

use crate::rig::{Case, MadeUpKernel, Run, assert_says};
use crate::suite::tests;

tests! {
    on [NoRocm] {
        low_occupancy_needs_a_grid_that_could_use_more,
        a_small_grid_needs_kernels_long_enough_to_gain,
        launch_gaps_are_not_judged_while_counting,
        bank_conflicts_need_a_tenth_of_the_cycles,
        cache_misses_need_enough_requests,
        ranks_are_compared,
        findings_are_ranked_by_the_time_at_stake,
    }
}

const HEALTHY: MadeUpKernel = MadeUpKernel::HEALTHY;

/// Each finding's kind, and the milliseconds at stake.
#[track_caller]
fn expect(case: &Case, run: &[MadeUpKernel], expected: &[(&str, u64)]) -> Result<()> {
    let _ = std::fs::remove_dir_all(case.path("run"));
    case.make_up("run", run)?;
    let report = case.json_of("report", "run")?;
    let found = report["findings"].as_array().unwrap().iter();
    let found: Vec<_> = found
        .map(|finding| {
            (
                finding["kind"].as_str().unwrap(),
                (finding["at_stake_ns"].as_f64().unwrap() / 1e6).round() as u64,
            )
        })
        .collect();
    assert_eq!(found, expected);
    Ok(())
}

fn low_occupancy_needs_a_grid_that_could_use_more(case: &Case) -> Result<()> {
    expect(case, &[HEALTHY], &[])?;
    expect(
        case,
        &[MadeUpKernel {
            vgprs: 256,
            workgroups: 304,
            ..HEALTHY
        }],
        &[],
    )?;
    expect(
        case,
        &[MadeUpKernel {
            vgprs: 256,
            ..HEALTHY
        }],
        &[("low_occupancy", 75)],
    )?;
    assert_says(
        &case.offline("report run").succeed()?.stdout,
        "Try: 88 fewer VGPRs gives 3 waves",
    );
    Ok(())
}

fn a_small_grid_needs_kernels_long_enough_to_gain(case: &Case) -> Result<()> {
    expect(
        case,
        &[MadeUpKernel {
            workgroups: 76,
            ..HEALTHY
        }],
        &[("small_grid", 75)],
    )?;
    expect(
        case,
        &[MadeUpKernel {
            workgroups: 304,
            ..HEALTHY
        }],
        &[],
    )?;
    expect(
        case,
        &[MadeUpKernel {
            workgroups: 76,
            nanoseconds: 9000,
            gap: 0,
            ..HEALTHY
        }],
        &[("tiny_kernels", 2)],
    )
}

fn launch_gaps_are_not_judged_while_counting(case: &Case) -> Result<()> {
    let brief = MadeUpKernel {
        nanoseconds: 3000,
        gap: 10_000,
        calls: 1001,
        ..HEALTHY
    };
    expect(case, &[brief], &[("launch_bound", 10)])?;
    expect(
        case,
        &[MadeUpKernel { gap: 200, ..brief }],
        &[("tiny_kernels", 3)],
    )?;
    expect(
        case,
        &[MadeUpKernel {
            counters: &[("SQ_WAVES", 1.0)],
            ..brief
        }],
        &[("tiny_kernels", 3)],
    )?;
    assert!(case.json_of("report", "run")?["gpus"][0]["idle_ns"].is_null());
    Ok(())
}

fn bank_conflicts_need_a_tenth_of_the_cycles(case: &Case) -> Result<()> {
    let with = |counters| {
        [MadeUpKernel {
            counters,
            ..HEALTHY
        }]
    };
    expect(
        case,
        &with(&[("SQ_LDS_BANK_CONFLICT", 4e5), ("SQ_LDS_IDX_ACTIVE", 1e6)]),
        &[("lds_conflicts", 40)],
    )?;
    expect(
        case,
        &with(&[("SQ_LDS_BANK_CONFLICT", 5e4), ("SQ_LDS_IDX_ACTIVE", 1e6)]),
        &[],
    )?;
    expect(
        case,
        &with(&[("SQ_LDS_BANK_CONFLICT", 0.0), ("SQ_LDS_IDX_ACTIVE", 0.0)]),
        &[],
    )?;
    expect(case, &with(&[("SQ_LDS_BANK_CONFLICT", 4e5)]), &[])
}

fn cache_misses_need_enough_requests(case: &Case) -> Result<()> {
    let with = |counters| {
        [MadeUpKernel {
            counters,
            ..HEALTHY
        }]
    };
    expect(
        case,
        &with(&[("TCC_HIT_sum", 1e5), ("TCC_MISS_sum", 9e5)]),
        &[("cache_misses", 90)],
    )?;
    expect(
        case,
        &with(&[("TCC_HIT_sum", 9e5), ("TCC_MISS_sum", 1e5)]),
        &[],
    )?;
    expect(
        case,
        &with(&[("TCC_HIT_sum", 1.0), ("TCC_MISS_sum", 9.0)]),
        &[],
    )
}

fn ranks_are_compared(case: &Case) -> Result<()> {
    expect(
        case,
        &[
            HEALTHY,
            MadeUpKernel {
                rank: 1,
                calls: 210,
                ..HEALTHY
            },
        ],
        &[],
    )?;
    expect(
        case,
        &[
            HEALTHY,
            MadeUpKernel {
                rank: 1,
                calls: 400,
                ..HEALTHY
            },
        ],
        &[("imbalance", 100)],
    )?;
    assert_says(
        &case.offline("report run").succeed()?.stdout,
        "from 100 ms (rank 0) to 200 ms (rank 1)",
    );
    Ok(())
}

fn findings_are_ranked_by_the_time_at_stake(case: &Case) -> Result<()> {
    let narrow = MadeUpKernel {
        name: "narrow",
        workgroups: 152,
        ..HEALTHY
    };
    let heavy = MadeUpKernel {
        name: "heavy",
        vgprs: 256,
        ..HEALTHY
    };
    expect(
        case,
        &[
            narrow,
            heavy,
            MadeUpKernel {
                name: "rare",
                calls: 1,
                ..heavy
            },
        ],
        &[("low_occupancy", 75), ("small_grid", 50)],
    )
}

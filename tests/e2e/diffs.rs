//! `rocprof-rs diff`.

use anyhow::Result;

use crate::rig::{Case, MadeUpKernel, Run, Table, assert_says};
use crate::suite::tests;

tests! {
    on [NoRocm] {
        each_kernel_gets_its_verdict_and_its_changes,
        the_gate_fails_only_beyond_its_limit_and_the_noise,
        more_calls_are_no_noise_and_a_rebuilt_kernel_is_no_new_one,
    }
}

const HEALTHY: MadeUpKernel = MadeUpKernel::HEALTHY;

fn each_kernel_gets_its_verdict_and_its_changes(case: &Case) -> Result<()> {
    let named = |name, nanoseconds| MadeUpKernel {
        name,
        nanoseconds,
        counters: &[("SQ_WAVES", 10.0)],
        ..HEALTHY
    };
    let variant = |workgroup_size, nanoseconds| MadeUpKernel {
        workgroup_size,
        vgprs: workgroup_size / 4,
        ..named("triton", nanoseconds)
    };
    let noisy = |nanoseconds| MadeUpKernel {
        jitter: 100_000,
        calls: 10,
        ..named("noisy", nanoseconds)
    };
    case.make_up(
        "before",
        &[
            named("tuned", 400_000),
            named("gone", 1000),
            noisy(100_000),
            variant(64, 10_000),
            variant(128, 90_000),
        ],
    )?;
    let tuned = MadeUpKernel {
        vgprs: 128,
        lds_bytes: 1024,
        counters: &[("SQ_WAVES", 20.0)],
        ..named("tuned", 100_000)
    };
    case.make_up(
        "after",
        &[
            tuned,
            named("fresh", 2000),
            noisy(110_000),
            variant(128, 90_000),
            variant(64, 100_000),
        ],
    )?;

    let table = Table::parse(
        case.offline("diff before after --format csv")
            .succeed()?
            .stdout
            .as_bytes(),
    )?;
    let verdicts: Vec<_> = table
        .column("Name")
        .into_iter()
        .zip(table.column("Verdict"))
        .collect();
    assert_eq!(
        verdicts,
        [
            ("tuned", "faster"),
            ("triton", "slower"),
            ("fresh", "new"),
            ("gone", "vanished"),
            ("noisy", "noise"),
            ("triton", "noise")
        ]
    );
    assert_eq!(
        [0, 1].map(|index| table.rows[index].real("Change_Percent")),
        [-75.0, 900.0]
    );
    assert_says(
        &case.offline("diff before after").succeed()?.stdout,
        "VGPRs 32 -> 128, LDS 0 -> 1024, waves per SIMD 8 -> 4, SQ_WAVES 10 -> 20",
    );
    assert_eq!(
        case.json_of("diff before", "after")?["kernels"][0]["after"]["vgprs"],
        128
    );
    Ok(())
}

fn the_gate_fails_only_beyond_its_limit_and_the_noise(case: &Case) -> Result<()> {
    let noisy = MadeUpKernel {
        jitter: 400_000,
        calls: 4,
        ..HEALTHY
    };
    for (before, after, status) in [
        (
            HEALTHY,
            MadeUpKernel {
                nanoseconds: 530_000,
                ..HEALTHY
            },
            1,
        ),
        (
            HEALTHY,
            MadeUpKernel {
                calls: 300,
                ..HEALTHY
            },
            1,
        ),
        (
            HEALTHY,
            MadeUpKernel {
                nanoseconds: 520_000,
                ..HEALTHY
            },
            0,
        ),
        (
            HEALTHY,
            MadeUpKernel {
                nanoseconds: 100_000,
                ..HEALTHY
            },
            0,
        ),
        (
            noisy,
            MadeUpKernel {
                nanoseconds: 600_000,
                ..noisy
            },
            0,
        ),
    ] {
        case.make_up("before", &[before])
            .and(case.make_up("after", &[after]))?;
        let finished = case.offline("diff before after --fail-above 5%").finish()?;
        assert_eq!(
            finished.status.code(),
            Some(status),
            "{}{}",
            finished.stdout,
            finished.stderr
        );
    }
    assert_says(
        &case.refused_subcommand("diff before after --fail-above much")?,
        "as in 5%",
    );
    assert_says(
        &case.refused_subcommand("diff before absent --fail-above 5%")?,
        "absent",
    );
    Ok(())
}

fn more_calls_are_no_noise_and_a_rebuilt_kernel_is_no_new_one(case: &Case) -> Result<()> {
    let kernel = |name, calls, nanoseconds| MadeUpKernel {
        name,
        calls,
        nanoseconds,
        ..HEALTHY
    };
    let before = [
        kernel("step", 677, 90_000),
        kernel("__omp_offloading_fe00_1a2b_main_l10", 50, 1000),
        kernel("__omp_offloading_fe00_1a2b_main_l14", 50, 7000),
        kernel("_ZL5scalev.intern.1f2e.kd", 50, 3000),
    ];
    // Four lines have been added above the regions, and the second has become slower.
    let after = [
        kernel("step", 934, 90_000),
        kernel("__omp_offloading_fe01_77c_main_l14", 50, 1000),
        kernel("__omp_offloading_fe01_77c_main_l18", 50, 14_000),
        kernel("scale()", 40, 3000),
    ];
    case.make_up("before", &before)
        .and(case.make_up("after", &after))?;
    let table = Table::parse(
        case.offline("diff before after --format csv")
            .succeed()?
            .stdout
            .as_bytes(),
    )?;
    assert_eq!(
        table.column("Verdict"),
        ["more_calls", "slower", "fewer_calls", "noise"]
    );
    assert_eq!(table.rows[1].real("Change_Percent"), 100.0);

    // Two regions have changed places, and one is new.
    let region = |name, workgroups| MadeUpKernel {
        name,
        workgroups,
        nanoseconds: 100 * workgroups,
        ..HEALTHY
    };
    case.make_up(
        "before",
        &[
            region("__omp_offloading_1_2_f_l5", 10),
            region("__omp_offloading_1_2_f_l9", 900),
        ],
    )?;
    let after = [
        ("__omp_offloading_3_4_f_l5", 900),
        ("__omp_offloading_3_4_f_l7", 40),
        ("__omp_offloading_3_4_f_l9", 10),
    ];
    case.make_up(
        "after",
        &after.map(|(name, workgroups)| region(name, workgroups)),
    )?;
    let printed = case
        .offline("diff before after --format csv")
        .succeed()?
        .stdout;
    assert_eq!(
        Table::parse(printed.as_bytes())?.column("Verdict"),
        ["new", "noise", "noise"]
    );
    Ok(())
}

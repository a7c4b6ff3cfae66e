//! Definitions that are unknown, faulty or out of range are named.

use std::fs;

use anyhow::Result;

use super::extra_file::define;
use crate::rig::{Case, Run, Table, assert_says, reference};
use crate::suite::tests;

tests! {
    on [Rocm7] {
        what_is_out_of_range_or_circular_is_refused,
    }
    on [NoRocm] {
        all_of_amd_s_definitions_resolve_or_are_named,
        a_metric_that_needs_an_undefined_counter_is_listed_as_faulty,
        an_unknown_counter_s_message_names_the_definitions_file,
    }
}

fn an_unknown_counter_s_message_names_the_definitions_file(case: &Case) -> Result<()> {
    define(case, &[("MINE", "SQ_WAVES")])?;
    fs::rename(case.path("extra.yaml"), case.path("counter_defs.yaml"))?;
    let mut command = case.profiler("mi300x", "--pmc LDSInsts -- true")?;
    let said = command
        .env("ROCPROFILER_METRICS_PATH", case.path(""))
        .finish()?
        .stderr;
    assert_says(
        &said,
        "unknown counter LDSInsts on gfx942 (known on gfx90a)",
    );
    assert_says(
        &said,
        &format!(
            "definitions file {}",
            case.path("counter_defs.yaml").display()
        ),
    );
    let said = case.refused_launch("mi300x", "--pmc MINE")?;
    ["definitions file", "-E FILE"]
        .iter()
        .for_each(|part| assert_says(&said, part));
    Ok(())
}

fn what_is_out_of_range_or_circular_is_refused(case: &Case) -> Result<()> {
    define(
        case,
        &[
            ("HEN", "EGG+1"),
            ("EGG", "HEN*2"),
            ("UNEVEN", "TCC_HIT+SQ_WAVES"),
        ],
    )?;
    for (flags, message) in [
        (
            "--pmc TCC_HIT[128]",
            "instance 128 is out of range; it has 0 to 127",
        ),
        (
            "--pmc TCC_HIT:xcc=8",
            "DIMENSION_XCC 8 is out of range; it has 0 to 7",
        ),
        (
            "--pmc SQ_WAVES:device=1",
            "device 1 is out of range; this machine has 0 to 0",
        ),
        ("--pmc SQ_WAVES:gpu=1", "gpu is not a qualifier"),
        (
            "-E extra.yaml --pmc HEN",
            "defined in a circle: HEN -> EGG -> HEN",
        ),
        (
            "-E extra.yaml --pmc UNEVEN",
            "128 values on its left and 32 on its right",
        ),
        (
            "--pmc GRBM_COUNT SQ_ACCUM_PREV",
            "the SQ counter that is named before it, and there is none",
        ),
        (
            "--pmc SQ_LEVEL_WAVES SQ_ACCUM_PREV SQ_IFETCH_LEVEL SQ_ACCUM_PREV",
            "follows both SQ_LEVEL_WAVES and SQ_IFETCH_LEVEL",
        ),
        (
            "--pmc MeanOccupancyPerCU MeanOccupancyPerActiveCU",
            "cannot count accumulate(SQ_LEVEL_WAVES,LOW_RES) beside \
             accumulate(SQ_LEVEL_WAVES,HIGH_RES)",
        ),
        (
            "-E missing.yaml --pmc SQ_WAVES",
            "missing.yaml: No such file",
        ),
        (
            "--pmc SQ_WAVES --kernel-include-regex (",
            "--kernel-include-regex",
        ),
        (
            "--pmc SQ_WAVES --kernel-iteration-range [3-1]",
            "counted from 1",
        ),
    ] {
        assert_says(&case.refused_launch("mi300x", flags)?, message);
    }
    Ok(())
}

fn all_of_amd_s_definitions_resolve_or_are_named(case: &Case) -> Result<()> {
    let folder = reference("counter-definitions")?;
    let text = fs::read_to_string(folder.join("counter_defs.yaml"))?;
    let mut architectures: Vec<&str> = text
        .lines()
        .filter_map(|line| line.trim().strip_prefix("- "))
        .filter(|item| item.starts_with("gfx"))
        .collect();
    let mentions = architectures.clone();
    architectures.sort();
    architectures.dedup();
    assert!(architectures.len() > 15);
    for arch in architectures {
        let mut command =
            case.profiler("", &format!("list-counters --format csv --arch {arch}"))?;
        let listed = command.env("ROCPROFILER_METRICS_PATH", &folder).succeed()?;
        let table = Table::parse(listed.stdout.as_bytes())?;
        let faulty: Vec<_> = table
            .rows
            .iter()
            .filter(|row| row.text("kind") == "faulty")
            .collect();
        // The file names a few twice for one architecture.
        assert!(
            table.rows.len() + 5 >= mentions.iter().filter(|mention| **mention == arch).count(),
            "{arch}"
        );
        for row in &faulty {
            let missing = row
                .text("fault")
                .strip_prefix("it needs ")
                .and_then(|rest| rest.split(',').next());
            assert!(
                missing.is_some_and(|name| !table.column("name").contains(&name)),
                "{row:?}"
            );
        }
        faulty
            .iter()
            .take(1)
            .for_each(|row| assert_says(&listed.stderr, row.text("name")));
    }
    Ok(())
}

fn a_metric_that_needs_an_undefined_counter_is_listed_as_faulty(case: &Case) -> Result<()> {
    define(
        case,
        &[("MY_SOUND", "2*SQ_WAVES"), ("MY_BROKEN", "2*NOWHERE")],
    )?;
    let mut listing = case.offline("list-counters MY_ --format csv --arch gfx942 -E extra.yaml");
    let listed = listing.succeed()?;
    let table = Table::parse(listed.stdout.as_bytes())?;
    let row = |name| {
        table
            .rows
            .iter()
            .find(|row| row.text("name") == name)
            .unwrap()
    };
    assert_eq!(row("MY_SOUND").text("kind"), "derived");
    assert_eq!(row("MY_BROKEN").text("kind"), "faulty");
    assert_says(row("MY_BROKEN").text("fault"), "it needs NOWHERE");
    assert_says(&listed.stderr, "MY_BROKEN");
    Ok(())
}

//! Passes that the user spells out, and joining their rows.

use std::fs::{self};

use anyhow::Result;

use crate::rig::{Case, Run, assert_says};
use crate::suite::tests;

tests! {
    on [Rocm7, Sdk] {
        passes_that_were_switched_at_other_launches_join_only_the_same_ones,
    }
    on [Rocm7] {
        spelt_out_passes_have_folders_and_a_table_above_them,
        passes_with_more_or_fewer_launches_warn_of_their_rows,
        the_program_s_own_pauses_join_the_same_launches_or_say_why_not,
        a_report_takes_times_from_the_first_pass_of_each_rank,
    }
}

pub const TWO_LISTS: &str = "--pmc SQ_WAVES --pmc SQ_INSTS_VALU";

/// Whether each row of the joined table has the counter of the second list.
pub fn has_second_list(case: &Case) -> Result<Vec<bool>> {
    let table = case.table("out/run_counters.csv")?;
    Ok(table
        .column("SQ_INSTS_VALU")
        .iter()
        .map(|cell| !cell.is_empty())
        .collect())
}

fn passes_with_more_or_fewer_launches_warn_of_their_rows(case: &Case) -> Result<()> {
    let flags = format!("--roctx-include solve {TWO_LISTS}");
    let said = case
        .script(
            "mi300x",
            &flags,
            "8 push=solve 8 8 pop / push=solve 8 8 pop",
        )?
        .stderr;
    assert_says(&said, "a row may hold different launches");
    Ok(())
}

/// Of six equal launches, the first pass records the second to the fourth, and the other the last
/// three.
fn passes_that_were_switched_at_other_launches_join_only_the_same_ones(case: &Case) -> Result<()> {
    fs::write(
        case.path("in.yaml"),
        "jobs:\n- kernel_trace: true\n- pmc: [SQ_INSTS_VALU]\n",
    )?;
    // The table has a row for each dispatch with any counter.
    for (passes, expected) in [
        (TWO_LISTS, &[false, false, true][..]),
        ("-i in.yaml", &[true]),
    ] {
        let flags = format!("--start-paused {passes} --strict");
        let finished = case.script("mi300x", &flags, "8 on 8 8 8 off 8 8 / 8 8 8 on 8 8 8")?;
        assert_eq!(has_second_list(case)?, expected, "{}", finished.stderr);
        assert_says(
            &finished.stderr,
            "2 of 3 dispatches have empty cells, since recording was paused",
        );
        assert_says(
            &finished.stderr,
            "later passes recorded 2 dispatches that the first launched while",
        );
        assert!(!finished.status.success() && case.run_json()?["complete"] == false);
    }
    Ok(())
}

fn the_program_s_own_pauses_join_the_same_launches_or_say_why_not(case: &Case) -> Result<()> {
    let flags = "--selected-regions --replay-mode application --pmc GRBM_COUNT GRBM_GUI_ACTIVE \
        GRBM_CP_BUSY";
    for (steps, expected, said) in [
        ("8 resume 8 8 pause 8", [3, 3], None),
        (
            "8 resume 8 8 pause 8 / 8 8 resume 8 8",
            [2, 3],
            Some("1 of 2 dispatches have empty cells"),
        ),
        (
            "8 8 8 resume 8 8 / 8 resume 8 8",
            [3, 3],
            Some("joined by their order outside those pauses"),
        ),
    ] {
        let stderr = case.script("mi300x", flags, steps)?.stderr;
        let table = case.table("out/run_counters.csv")?;
        let names = || flags.split(' ').filter(|word| word.starts_with("GRBM"));
        let filled = table
            .rows
            .iter()
            .map(|row| names().filter(|name| !row.text(name).is_empty()).count());
        assert_eq!(Vec::from_iter(filled), expected, "{steps}");
        assert!(
            said.map_or(!stderr.contains("rocprof-rs: warning"), |message| stderr
                .contains(message)),
            "{stderr}"
        );
    }
    Ok(())
}

fn a_report_takes_times_from_the_first_pass_of_each_rank(case: &Case) -> Result<()> {
    for (rank, format) in [(0, "rocpd"), (1, "rocpd"), (0, "csv"), (1, "csv")] {
        let flags = format!(
            "--pmc SQ_WAVES --pmc SQ_CYCLES --keep-shards=no -f {format} -d {format}/{rank} -o \
             run --"
        );
        case.profiler("mi300x", &flags)?
            .arg(case.app("rounds.hip")?)
            .succeed()?;
    }
    // The log has both passes of one rank, which is as many as one pass of both.
    let truth = case.truth()?;
    for format in ["rocpd", "csv"] {
        // Two launches stand in for the ranks, so they are one run only when named as one.
        let report = case.json_of("report", format!("{format}@all"))?;
        assert_eq!(report["dispatches"], truth.kernels.len(), "{format}");
        assert_eq!(
            report["kernels"][0]["counters"].as_object().unwrap().len(),
            2,
            "{format}"
        );
    }
    Ok(())
}

fn spelt_out_passes_have_folders_and_a_table_above_them(case: &Case) -> Result<()> {
    case.profile_with(
        "mi300x",
        "--pmc SQ_CYCLES --pmc SQ_CYCLES --pmc SQ_CYCLES",
        "shapes.hip",
        &[],
    )?;
    case.profile_with(
        "mi300x",
        "--pmc SQ_WAVES --pmc SQ_INSTS_VALU GRBM_COUNT",
        "shapes.hip",
        &[],
    )?;
    let joined = fs::read(case.path("out/run_counters.csv"))?;
    for _ in 0..2 {
        assert_eq!(
            case.list("out")?,
            [
                "pass_1",
                "pass_2",
                "pass_3",
                "run_counters.csv",
                "run_run.json"
            ]
        );
        assert!(case.path("out/pass_3/run_counter_collection.csv").exists());
        assert_eq!(
            case.table("out/pass_2/run_counter_collection.csv")?
                .column("Counter_Name")[..3],
            ["GRBM_COUNT", "SQ_INSTS_VALU", "GRBM_COUNT"]
        );
        let table = case.table("out/run_counters.csv")?;
        assert_eq!(
            [
                &table.numbers("SQ_WAVES")[..2],
                &table.numbers("SQ_INSTS_VALU")[..2]
            ],
            [[7, 6], [7 * 26, 6 * 26]]
        );
        assert_eq!(fs::read(case.path("out/run_counters.csv"))?, joined);
        fs::remove_file(case.path("out/run_counters.csv"))?;
        case.merge("out -T").succeed()?;
    }
    case.profiler(
        "mi300x",
        "--pmc SQ_WAVES --pmc SQ_CYCLES --keep-shards=no -d tidy --",
    )?
    .arg(case.app("shapes.hip")?)
    .succeed()?;
    let host = &case.list("tidy/pass_2")?[0];
    let kept = case.list(&format!("tidy/pass_2/{host}"))?;
    assert_eq!(
        Vec::from_iter(
            kept.iter()
                .map(|name| name.trim_start_matches(char::is_numeric))
        ),
        [
            "_agent_info.csv",
            "_counter_collection.csv",
            "_counters.csv",
            "_kernels.csv",
            "_run.json"
        ]
    );
    assert!(case.list(&format!("tidy/{host}"))?[0].ends_with("_counters.csv"));
    Ok(())
}

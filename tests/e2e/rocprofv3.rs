//! Our files against those that rocprofv3 wrote for the same program.

use std::collections::HashSet;
use std::fs;

use anyhow::Result;

use crate::rig::{Case, Run, Table, reference};
use crate::suite::tests;

tests! {
    on [Rocm7, Sdk] {
        kernel_trace_agrees,
        counter_collection_agrees,
        agent_info_agrees,
    }
}

const DIFFER_BETWEEN_RUNS: [&str; 4] = [
    "Process_Id",
    "Thread_Id",
    "Start_Timestamp",
    "End_Timestamp",
];

/// Profiles the sample, and returns one of our files with rocprofv3's.
fn both(case: &Case, flags: &str, ours: &str, theirs: &str) -> Result<(Table, Table)> {
    let theirs = reference(&format!("rocprofv3/{theirs}"))?;
    let sample = case.app_from(&reference("rocprofv3/sample.hip")?)?;
    case.profiler(
        "mi300x",
        &format!("{flags} --backend {} -o run --", case.stack.backend()),
    )?
    .arg(sample)
    .succeed()?;
    // The header is theirs to the byte, and in each row the same fields are quoted.
    let [our_text, their_text] = [
        fs::read_to_string(case.path(ours))?,
        fs::read_to_string(&theirs)?,
    ];
    assert!(our_text.starts_with(their_text.lines().next().unwrap()));
    let quoting = |text: &str| {
        text.lines()
            .last()
            .unwrap()
            .split('"')
            .step_by(2)
            .map(|bare| bare.matches(',').count())
            .collect::<Vec<_>>()
    };
    let our_quoting = quoting(&our_text);
    let their_quoting = quoting(&their_text);
    assert!(our_quoting.starts_with(&their_quoting[..their_quoting.len() - 1]));
    Ok((case.table(ours)?, Table::read(&theirs)?))
}

fn assert_same_dispatches(ours: &Table, theirs: &mut Table) {
    theirs.rows.sort_by_key(|row| row.number("Dispatch_Id"));
    for column in theirs
        .columns
        .iter()
        .filter(|column| !DIFFER_BETWEEN_RUNS.contains(&column.as_str()) && *column != "Kernel_Id")
    {
        assert_eq!(ours.column(column), theirs.column(column), "{column}");
    }
    // rocprofv3 numbers every kernel that is loaded, and we those that ran.
    let pairs: HashSet<_> = ours
        .column("Kernel_Id")
        .into_iter()
        .zip(theirs.column("Kernel_Id"))
        .collect();
    assert_eq!(pairs, HashSet::from([("1", "12"), ("2", "11")]));
    let durations = |table: &Table| {
        table
            .rows
            .iter()
            .map(|row| row.number("End_Timestamp") - row.number("Start_Timestamp"))
            .collect::<Vec<_>>()
    };
    assert_eq!(durations(ours), durations(theirs));
}

fn kernel_trace_agrees(case: &Case) -> Result<()> {
    let (ours, mut theirs) = both(
        case,
        "--kernel-trace",
        "run_kernel_trace.csv",
        "kernel/kernel_kernel_trace.csv",
    )?;
    assert_same_dispatches(&ours, &mut theirs);
    Ok(())
}

fn counter_collection_agrees(case: &Case) -> Result<()> {
    let (ours, mut theirs) = both(
        case,
        "--pmc SQ_WAVES GRBM_COUNT",
        "run_counter_collection.csv",
        "pmc/pmc_counter_collection.csv",
    )?;
    assert_same_dispatches(&ours, &mut theirs);
    Ok(())
}

fn agent_info_agrees(case: &Case) -> Result<()> {
    let (ours, theirs) = both(case, "", "run_agent_info.csv", "pmc/pmc_agent_info.csv")?;
    let of_the_cpu = [
        "Cpu_Cores_Count",
        "Cu_Count",
        "Family_Id",
        "Name",
        "Product_Name",
    ];
    assert_eq!(ours.rows.len(), 2);
    for column in &theirs.columns {
        if !of_the_cpu.contains(&column.as_str()) {
            assert_eq!(
                ours.rows[0].text(column),
                theirs.rows[0].text(column),
                "{column}"
            );
        }
        assert_eq!(
            ours.rows[1].text(column).trim_end_matches(" (virtual)"),
            theirs.rows[1].text(column),
            "{column}"
        );
    }
    Ok(())
}

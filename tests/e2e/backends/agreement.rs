//! Both backends give the same files and listings.

use std::fs;

use anyhow::Result;

use crate::rig::{Case, Run, Table, reference, skip};
use crate::suite::tests;

tests! {
    on [Sdk] alone {
        the_summary_says_when_hsa_would_be_lighter,
    }
    on [Sdk] {
        both_backends_write_the_same_files,
        counters_are_listed_as_the_sdk_describes_them,
        counters_have_the_blocks_and_dimensions_that_rocprofv3_lists,
    }
}

fn both_backends_write_the_same_files(case: &Case) -> Result<()> {
    let differ_between_runs = [
        "Process_Id",
        "Thread_Id",
        "Start_Timestamp",
        "End_Timestamp",
        "Queue_Id",
    ];
    let apps = [
        case.app("shapes.hip")?,
        case.app("registers.hip")?,
        case.app("graph.hip")?,
    ];
    let files = |backend: &str| -> Result<Vec<Table>> {
        let flags = format!("--pmc SQ_WAVES GRBM_COUNT TCC_HIT TA_TA_BUSY --backend {backend}");
        let profile = case.profile(
            "mi300x,mi210",
            &flags,
            "sh".as_ref(),
            &[
                &"-c",
                &"$0; HIP_VISIBLE_DEVICES=1 $1; $2 20 2",
                &apps[0],
                &apps[1],
                &apps[2],
            ],
        )?;
        assert_eq!(profile.run["backend"], backend);
        Ok(vec![
            profile.trace,
            profile.counters,
            case.table("out/run_agent_info.csv")?,
        ])
    };
    for (hsa, sdk) in files("hsa")?.iter().zip(&files("sdk")?) {
        for column in hsa
            .columns
            .iter()
            .filter(|column| !differ_between_runs.contains(&column.as_str()))
        {
            assert_eq!(hsa.column(column), sdk.column(column), "{column}");
        }
    }
    Ok(())
}

fn counters_are_listed_as_the_sdk_describes_them(case: &Case) -> Result<()> {
    let listed = case
        .profiler("mi300x,mi210,mi300x", "list-counters --format csv")?
        .succeed()?;
    let ours = Table::parse(listed.stdout.as_bytes())?;
    let find = |arch: &str, name: &str| {
        ours.rows
            .iter()
            .find(|row| row.text("arch") == arch && row.text("name") == name)
    };
    let utilisation = find("gfx90a", "GPU_UTIL").unwrap();
    assert!(
        utilisation.text("expression").contains("GRBM_GUI_ACTIVE")
            && utilisation.text("gpus") == "1"
    );
    assert_eq!(
        find("gfx942", "SQ_WAVES").map(|row| (row.text("block"), row.text("gpus"))),
        Some(("SQ", "0 2"))
    );
    Ok(())
}

fn counters_have_the_blocks_and_dimensions_that_rocprofv3_lists(case: &Case) -> Result<()> {
    if case
        .runtime()
        .library("librocprofiler-sdk.so.1.0.0")
        .is_none()
    {
        return Err(skip("needs rocprofiler-sdk 1.0 under ROCM_PATH"));
    }
    let theirs = fs::read_to_string(reference("rocprofv3/list-avail-gfx942.tsv")?)?;
    let listed = case
        .profiler("mi300x", "list-counters --format csv")?
        .succeed()?;
    let ours = Table::parse(listed.stdout.as_bytes())?;
    let find = |name: &str| ours.rows.iter().find(|row| row.text("name") == name);
    assert_eq!(find("TCC_HIT").unwrap().number("instances"), 128);
    for line in theirs
        .lines()
        .skip(1)
        .filter(|line| !line.contains("\tconstant\t"))
    {
        let cells: Vec<&str> = line.split('\t').collect();
        let row = find(cells[0]).unwrap_or_else(|| panic!("{line}"));
        assert_eq!(
            [row.text("block"), row.text("dimensions")],
            [cells[2].trim_matches('-'), cells[3]],
            "{line}"
        );
    }
    Ok(())
}

fn the_summary_says_when_hsa_would_be_lighter(case: &Case) -> Result<()> {
    for (backend, dispatches, is_advised) in [
        ("sdk", "100", false),
        ("hsa", "12000", false),
        ("sdk", "12000", true),
    ] {
        let flags = format!("--backend {backend}");
        let app = case.app("threads.hip")?;
        let profile = case.profile("mi300x", &flags, &app, &[&"1", &dispatches])?;
        let log = &profile.truth.kernels;
        let nanoseconds = log[log.len() - 1].0.end - log[0].0.start;
        if is_advised && nanoseconds > 2_000_000_000 {
            return Err(skip("needs a machine that runs 12,000 kernels in 2 s"));
        }
        let said = profile.finished.stderr;
        assert_eq!(
            said.contains("--backend hsa is lighter"),
            is_advised,
            "{said}"
        );
    }
    Ok(())
}

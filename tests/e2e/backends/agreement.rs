//! Both backends give the same files and listings.

use std::fs;

use anyhow::Result;

use crate::rig::{Case, Run, Table, reference};
use crate::suite::tests;

tests! {
    on [Sdk] alone {
        the_summary_says_when_hsa_would_be_lighter,
    }
    on [Sdk] {
        both_backends_write_the_same_files,
        counters_are_listed_as_the_sdk_describes_them,
    }
}

fn both_backends_write_the_same_files(case: &Case) -> Result<()> {
    let of_the_run = [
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
            .filter(|column| !of_the_run.contains(&column.as_str()))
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
    if case
        .runtime()
        .library("librocprofiler-sdk.so.1.0.0")
        .is_some()
    {
        assert_eq!(find("gfx942", "TCC_HIT").unwrap().number("instances"), 128);
        let theirs = fs::read_to_string(reference("rocprofv3/list-avail-gfx942.tsv")?)?;
        for line in theirs
            .lines()
            .skip(1)
            .filter(|line| !line.contains("\tconstant\t"))
        {
            let cells: Vec<&str> = line.split('\t').collect();
            let row = find("gfx942", cells[0]).unwrap_or_else(|| panic!("{line}"));
            assert_eq!(
                [row.text("block"), row.text("dimensions")],
                [cells[2].trim_matches('-'), cells[3]],
                "{line}"
            );
        }
    }
    Ok(())
}

fn the_summary_says_when_hsa_would_be_lighter(case: &Case) -> Result<()> {
    for (backend, launches) in [("sdk", "100"), ("hsa", "12000"), ("sdk", "12000")] {
        let profile = case.profile(
            "mi300x",
            &format!("--backend {backend}"),
            &case.app("threads.hip")?,
            &[&"1", &launches],
        )?;
        let starts = profile.trace.numbers("Start_Timestamp");
        let ends = profile.trace.numbers("End_Timestamp");
        let rate = 1e9 * starts.len() as f64
            / (ends.iter().max().unwrap() - starts.iter().min().unwrap()) as f64;
        let matters = backend == "sdk" && starts.len() >= 10_000 && rate >= 5000.0;
        assert_eq!(
            profile.finished.stderr.contains("--backend hsa is lighter"),
            matters,
            "{}",
            profile.finished.stderr
        );
    }
    Ok(())
}

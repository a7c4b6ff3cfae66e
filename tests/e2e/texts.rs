//! The user's text stays text, and the application's arguments go only where they are wanted.

use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::rig::{Case, Run, Table, assert_says};
use crate::suite::tests;

tests! {
    on [Rocm7] {
        no_cell_is_a_formula_unless_raw_text_is_asked_for,
        no_escape_in_a_name_reaches_the_terminal,
        arguments_stay_out_of_the_page_and_on_request_out_of_every_file,
    }
}

fn no_cell_is_a_formula_unless_raw_text_is_asked_for(case: &Case) -> Result<()> {
    let texts = ["=1+1", "'-x", "@a", "plain'"];
    let guarded = ["'=1+1", "''-x", "'@a", "plain'"];
    let arguments = texts
        .each_ref()
        .map(|text| text as &dyn AsRef<std::ffi::OsStr>);
    let flags = "--kernel-trace --marker-trace --kernel-rename --stats";
    let said = case.profile_with("mi300x", flags, "ranges_marked.hip", &arguments)?;
    assert_says(&said, "has an apostrophe before it; --raw-csv");
    let columns = || {
        let [markers, kernels] = ["marker_api", "kernel"]
            .map(|kind| case.table(&format!("out/run_{kind}_trace.csv")).unwrap());
        [markers.column("Function"), kernels.column("Kernel_Name")].map(|column| column.join(" "))
    };
    assert_eq!(columns(), [guarded.join(" "), guarded.join(" ")]);

    let report = case.json_of("report", "out/run_kernel_trace.csv")?;
    assert!(texts.iter().all(|text| {
        report["kernels"]
            .as_array()
            .unwrap()
            .iter()
            .any(|kernel| kernel["name"] == *text)
    }));
    for (flag, name) in [("", "'=1+1"), ("--raw-csv", "=1+1")] {
        for command in ["report out", "diff out out"] {
            let finished = case
                .offline(&format!("{command} --format csv {flag}"))
                .succeed()?;
            assert!(
                Table::parse(finished.stdout.as_bytes())?
                    .column("Name")
                    .contains(&name)
            );
            assert_eq!(finished.stderr.contains("apostrophe"), flag.is_empty());
        }
    }
    assert!(
        !case
            .merge("out --raw-csv")
            .succeed()?
            .stderr
            .contains("apostrophe")
    );
    assert_eq!(columns(), [texts.join(" "), texts.join(" ")]);
    Ok(())
}

fn no_escape_in_a_name_reaches_the_terminal(case: &Case) -> Result<()> {
    let name = "a\x1b[2J\u{9b}b";
    let said = case.profile_with("mi300x", &format!("-o {name}"), "shapes.hip", &[])?;
    let report = case
        .offline(&format!("report out/{name}_agent_info.csv"))
        .succeed()?
        .stdout;
    for text in [said, report] {
        assert!(
            text.contains("a\\u{1b}[2J") && !text.contains(['\x1b', '\u{9b}']),
            "{text:?}"
        );
    }
    assert!(case.path(&format!("out/{name}_run.json")).exists());
    Ok(())
}

fn arguments_stay_out_of_the_page_and_on_request_out_of_every_file(case: &Case) -> Result<()> {
    let holders = |folder: &str| {
        let found = Command::new("grep")
            .args(["-rl", "hunter2", "."])
            .current_dir(case.path(folder))
            .finish()?;
        let mut ends = Vec::from_iter(
            found
                .stdout
                .lines()
                .map(|path| path.rsplit(['_', '.']).next().unwrap().to_owned()),
        );
        ends.sort();
        Ok::<_, anyhow::Error>(ends.join(" "))
    };
    let flags = "--kernel-trace --cpu-sample -f csv rocpd json pftrace";
    case.profile_with("mi300x", flags, "shapes.hip", &[&"--token=hunter2"])?;
    // The manual lists these: threads.csv, rocpd, results.json, run.json, launch.json and the two
    // shards.
    assert_eq!(holders("out")?, "csv db json json json shard shard");
    for path in ["out", "out/run_results.db"] {
        let json = case
            .offline(&format!(
                "report {path} --html page.html --format json --hide-arguments"
            ))
            .succeed()?
            .stdout;
        case.offline(&format!("report {path} --html page.html"))
            .succeed()?;
        for text in [json, fs::read_to_string(case.path("page.html"))?] {
            assert!(text.contains("shapes") && !text.contains("hunter2"));
        }
    }
    case.merge("out -d merged -f csv rocpd json pftrace --hide-arguments")
        .succeed()?;
    case.profile_with(
        "mi300x",
        &format!("{flags} -d hidden --hide-arguments"),
        "shapes.hip",
        &[&"--token=hunter2"],
    )?;
    assert_eq!([holders("merged")?, holders("hidden")?], ["", ""]);
    Ok(())
}

//! When a run fails or a second is of no use, `explain` says why and reports what it has.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use anyhow::Result;
use nix::sys::signal::{Signal, killpg};
use serde_json::{Value, json};

use super::setup::{FIGURES, kernel};
use crate::rig::{Case, Run, assert_says, pid_of};
use crate::suite::tests;

tests! {
    on [Rocm7] {
        a_first_run_that_fails_is_reported_and_not_repeated,
        an_interrupted_run_is_reported_and_not_repeated,
        a_second_run_that_fails_or_differs_is_named,
        a_gpu_without_built_in_counters_gets_the_first_answer,
    }
    on [NoRocm] {
        a_program_without_kernels_runs_once,
        what_is_wrong_is_said_before_the_program_runs,
    }
}

const NO_SECOND_RUN: &str = "there was no second run, and so no counters: ";

fn a_first_run_that_fails_is_reported_and_not_repeated(case: &Case) -> Result<()> {
    let app = case.app("solver.hip")?;
    let finished = case
        .explain("mi300x", FIGURES, "--format json")?
        .args(["sh", "-c", "$0; exit 7"])
        .arg(app)
        .finish()?;
    assert_eq!((finished.status.code(), case.runs()?), (Some(7), 1));
    let why = format!("{NO_SECOND_RUN}the first run exited with status 7");
    assert_says(&finished.stderr, &why);
    let report: Value = serde_json::from_str(&finished.stdout)?;
    assert_eq!(report["notes"][0], why);
    assert_eq!(kernel(&report, "hot")["calls"], 20);
    Ok(())
}

fn an_interrupted_run_is_reported_and_not_repeated(case: &Case) -> Result<()> {
    let app = case.app("solver.hip")?;
    let waits = "$0; touch ready-$$; while :; do sleep 0.1; done";
    for (script, signal, why) in [
        (
            waits.to_owned(),
            Some(Signal::SIGINT as i32),
            "was killed by SIGINT",
        ),
        (
            format!("trap 'exit 0' INT; {waits}"),
            None,
            "was interrupted",
        ),
    ] {
        let finished = case
            .explain("mi300x", FIGURES, "")?
            .args(["sh", "-c", &script])
            .arg(&app)
            .finish_with(|launcher| {
                let shell = case.wait_until_ready(1)?[0];
                fs::remove_file(case.path(&format!("ready-{shell}")))?;
                Ok(killpg(pid_of(launcher), Signal::SIGINT)?)
            })?;
        assert_eq!((finished.status.signal(), case.runs()?), (signal, 1));
        assert_says(
            &finished.stderr,
            &format!("{NO_SECOND_RUN}the first run {why}"),
        );
        assert_says(&finished.stdout, "warm");
    }
    Ok(())
}

fn a_second_run_that_fails_or_differs_is_named(case: &Case) -> Result<()> {
    let finished = case.explain_solver("")?.args(["20", "fail"]).finish()?;
    assert_eq!(finished.status.code(), Some(3));
    assert_says(&finished.stderr, "the second run exited with status 3");
    assert_says(&finished.stdout, "warm");

    let printed = case
        .explain_solver("--format json")?
        .args(["20", "other"])
        .succeed()?
        .stdout;
    for report in [
        serde_json::from_str(&printed)?,
        case.json_of("report", "out")?,
    ] {
        let notes = report["notes"].to_string();
        assert_says(
            &notes,
            "the second run launched other kernels than the first",
        );
        assert!(notes.contains("hot") && notes.contains("other"), "{notes}");
        assert!(kernel(&report, "hot")["limits"]["percent"]["valu"].is_null());
        assert_eq!(
            kernel(&report, "warm")["limits"]["limited_by"],
            json!(["memory"])
        );
    }
    Ok(())
}

/// ROCr runs gfx90a's code on a GPU that it is told to take for one, and the driver's name stays.
fn a_gpu_without_built_in_counters_gets_the_first_answer(case: &Case) -> Result<()> {
    let mut command = case.explain("mi210", FIGURES, "--format json")?;
    let mut listing = case.offline("list-agents");
    case.built
        .attach_virtual_gpus(&mut listing, "mi210", &case.machine());
    listing.succeed()?;
    let file = case.machine().join("sys/kfd/topology/nodes/1/properties");
    fs::write(
        &file,
        fs::read_to_string(&file)?.replace("version 90010", "version 90008"),
    )?;
    let finished = command
        .arg(case.app("solver.hip")?)
        .env("HSA_OVERRIDE_GFX_VERSION", "9.0.10")
        .succeed()?;
    let why = format!("{NO_SECOND_RUN}there are no built-in counters for gfx908");
    assert_says(&finished.stderr, &why);
    assert_eq!(case.runs()?, 1);
    assert_eq!(
        kernel(&serde_json::from_str(&finished.stdout)?, "hot")["calls"],
        20
    );
    Ok(())
}

fn a_program_without_kernels_runs_once(case: &Case) -> Result<()> {
    let finished = case
        .explain("", "", "")?
        .args(["echo", "hello"])
        .succeed()?;
    assert_eq!(finished.stdout, "hello\n");
    assert_says(&finished.stderr, "nothing was recorded");
    assert_says(&finished.stderr, "the first run launched no kernel");
    assert!(!case.path("out").exists());
    Ok(())
}

fn what_is_wrong_is_said_before_the_program_runs(case: &Case) -> Result<()> {
    fs::write(case.path("data.csv"), "Kind,Name")?;
    for (flags, said) in [
        ("--pmc SQ_WAVE", "did you mean SQ_WAVES"),
        ("--html data.csv", "not a page"),
        ("--pmc-interval 1s", "explain does not take --pmc-interval"),
    ] {
        assert_says(&case.refused_launch("", &format!("explain {flags}"))?, said);
    }
    assert_says(
        &case.refused_subcommand("explain -d out")?,
        "no application",
    );
    let missing = case.explain("", "", "")?.arg("./missing").finish()?;
    assert_eq!(missing.status.code(), Some(127));
    let plan = case
        .offline("explain --dry-run --preset roofline")
        .succeed()?;
    assert_says(&plan.stdout, "gfx950: 1 pass, in which 4 groups take turns");
    Ok(())
}

//! The self-test: profiling a kernel of HIP's own, and checking its count of waves against its grid.

use std::collections::HashMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use rocm::topology::Agent;

use super::machine::label;
use super::{Report, Status};
use crate::cli::Doctor;
use crate::probe::{self, Question};

const USAGE_ERROR: i32 = 2;

type Row = HashMap<String, String>;

/// What a whole run of rocprof-rs wrote.
struct Trial {
    backend: String,
    /// Its losses and warnings.
    problems: Vec<String>,
    dispatches: Vec<Row>,
    counters: Vec<Row>,
}

pub fn run(
    report: &mut Report,
    options: &Doctor,
    test: &Question,
    has_sdk: bool,
    gpus: &[Agent],
) -> Result<()> {
    let (hsa, sdk) = (
        trial(options, test, "hsa"),
        has_sdk.then(|| trial(options, test, "sdk")),
    );
    match has_sdk.then(|| trial(options, test, "auto")) {
        Some(Ok(auto)) => {
            let finding = format!("takes {} to count the dispatches of this HIP", auto.backend);
            report.on("backends", "auto").ok(finding)
        }
        Some(Err(error)) => report.on("backends", "auto").problem(
            Status::Error,
            format!("{error:#}"),
            "try --backend hsa",
        ),
        None => report
            .on("backends", "auto")
            .ok("takes hsa, as there is no SDK"),
    }
    let mut working = Vec::new();
    for (backend, other, outcome) in [("hsa", "sdk", Some(hsa)), ("sdk", "hsa", sdk)] {
        let (subject, remedy) = (
            report.on("backends", backend),
            format!("use --backend {other}"),
        );
        match outcome {
            None => {}
            Some(Err(error)) => subject.problem(
                Status::Error,
                format!("{error:#}"),
                &format!("check that HIP programs run unprofiled; if so, {remedy}"),
            ),
            Some(Ok(trial)) if trial.backend != backend => {
                subject.problem(Status::Warning, trial.problems.join("; "), &remedy)
            }
            Some(Ok(trial)) => {
                subject.ok("attaches");
                working.push(trial);
            }
        }
    }
    for (trial, gpu) in working
        .iter()
        .flat_map(|trial| gpus.iter().map(move |gpu| (trial, gpu)))
    {
        judge(report, trial, gpu)?;
    }
    Ok(())
}

fn trial(options: &Doctor, test: &Question, backend: &str) -> Result<Trial> {
    let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
    let profile = |flags: &[&str]| {
        let mut command = probe::this_program()?;
        command
            .current_dir(&folder)
            .args([
                "--backend",
                backend,
                "--kernel-trace",
                "-f",
                "csv",
                "-d",
                ".",
                "-o",
                "test",
            ])
            .args(flags);
        if let Some(root) = &options.rocm_root {
            command.arg("--rocm-root").arg(std::path::absolute(root)?);
        }
        probe::finish(
            command
                .arg("--")
                .arg(std::env::current_exe()?)
                .args(test.arguments(&folder.path().join("question"))?),
        )
    };
    let (status, said) = match profile(&["--pmc", "SQ_WAVES"])? {
        // No counters are known for these GPUs.
        (status, _) if status.code() == Some(USAGE_ERROR) => profile(&[])?,
        outcome => outcome,
    };
    ensure!(
        status.success(),
        "the test program failed: {}",
        probe::cause(status, &said)
    );
    let run = fs::read(folder.path().join("test_run.json"))
        .ok()
        .with_context(|| said.trim().replace('\n', "; "))?;
    let run: serde_json::Value = serde_json::from_slice(&run)?;
    let texts = |key: &str| serde_json::from_value::<Vec<String>>(run[key].clone());
    let rows =
        |kind: &str| match csv::Reader::from_path(folder.path().join(format!("test_{kind}.csv"))) {
            Ok(mut reader) => reader.deserialize().collect(),
            Err(_) => Ok(Vec::new()),
        };
    Ok(Trial {
        backend: run["backend"].as_str().unwrap_or_default().to_owned(),
        problems: [texts("losses")?, texts("warnings")?].concat(),
        dispatches: rows("kernel_trace")?,
        counters: rows("counter_collection")?,
    })
}

fn judge(report: &mut Report, trial: &Trial, gpu: &Agent) -> Result<()> {
    let subject = report.on("self-test", format!("{}, {}", label(gpu), trial.backend));
    let is_here = |row: &&Row| row.get("Gpu_Pci") == gpu.pci_address().as_ref();
    if !trial.dispatches.iter().any(|row| is_here(&row)) {
        let remedy =
            "unset ROCR_VISIBLE_DEVICES, HIP_VISIBLE_DEVICES and CUDA_VISIBLE_DEVICES to test it";
        subject.problem(Status::Warning, "no kernel was recorded on it", remedy);
        return Ok(());
    }
    let Some(row) = trial.counters.iter().rfind(is_here) else {
        let cause = trial
            .problems
            .first()
            .map_or("no counters are known for it", String::as_str);
        subject.problem(
            Status::Warning,
            format!("tracing works, counting does not: {cause}"),
            "see docs/counters.md",
        );
        return Ok(());
    };
    let number = |column: &str| Ok::<_, anyhow::Error>(row[column].parse::<f64>()? as u64);
    let (grid, workgroup, counted) = (
        number("Grid_Size")?,
        number("Workgroup_Size")?.max(1),
        number("Counter_Value")?,
    );
    let wave = gpu.get("wave_front_size").max(1);
    // The kernel has one dimension.
    let expected = grid / workgroup * workgroup.div_ceil(wave) + (grid % workgroup).div_ceil(wave);
    let finding = format!("SQ_WAVES is {counted} for a grid of {expected} waves");
    match counted {
        _ if counted == expected => subject.ok(finding),
        0 => subject.problem(
            Status::Error,
            finding,
            "check the power state above, and try the other backend",
        ),
        _ => subject.problem(
            Status::Error,
            finding,
            "stop other programs on this GPU and try again; they are counted too",
        ),
    }
    Ok(())
}

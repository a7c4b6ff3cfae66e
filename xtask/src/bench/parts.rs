//! The parts of the benchmark: what each runs, and the rows that it prints.

use std::fs;

use anyhow::{Context, Result};

use super::results::{COLUMNS, Results, print_row};
use super::testbed::{LIBRARY_KERNELS, Testbed, Tool};
use super::{additions, page, pc_samples};

#[derive(clap::Args)]
pub struct Options {
    /// Run only these parts
    #[arg(value_parser = [
        "launches", "formats", "counters", "calls", "start", "threads", "graph", "library",
        "merge", "cpu", "stacks", "power", "pc", "page",
    ])]
    parts: Vec<String>,
    /// The kernels of the longest runs; the others have a share of them
    #[arg(long, default_value = "1000000")]
    launches: u64,
    /// The runs of each tool that a median is taken of
    #[arg(long, default_value = "3")]
    rounds: usize,
}

const PROFILERS: [Tool; 3] = [Tool::Hsa, Tool::Sdk, Tool::Rocprofv3];

const HSA_AND_ROCPROFV3: [Tool; 2] = [Tool::Hsa, Tool::Rocprofv3];

const TRACE: &str = "--kernel-trace -f csv";

const COUNT: &str = "--pmc SQ_WAVES -f csv";

pub fn run(options: &Options) -> Result<()> {
    let testbed = Testbed::new()?;
    let dispatches = options.launches;
    let wants =
        |part: &str| options.parts.is_empty() || options.parts.iter().any(|wanted| wanted == part);
    let compare = |tools: &[Tool], flags: &str, load: String| {
        Results::of(&testbed, options.rounds, tools, flags, &testbed.load(&load))
    };
    let microseconds_each = |count: u64| 1e6 / count as f64;
    println!(
        "On a virtual MI300X, so these are costs to the host only. The tools' columns are what \
         they add.\n"
    );
    println!(
        "| Measure | Unprofiled | `hsa` | `sdk` | Idle SDK client | rocprofv3 | `hsa` / \
         rocprofv3 |\n|---|---|---|---|---|---|---|"
    );
    if wants("launches") {
        let results = compare(&COLUMNS, TRACE, format!("launches {dispatches}"))?;
        results.print(
            &format!("Each of {dispatches} dispatches, us"),
            |run| run.in_loop,
            microseconds_each(dispatches),
        );
        results.print("Wait after them, CSV, s", |run| run.wait, 1.0);
        results.print("The application's memory, MB", |run| run.memory, 1e-6);
        let shards = |tool| Some(results.median(tool, |run| run.shards)? / dispatches as f64);
        print_row(
            "Shard bytes for each dispatch",
            None,
            [shards(Tool::Hsa), shards(Tool::Sdk), None, None],
        );
    }
    for format in ["rocpd", "json", "pftrace"]
        .into_iter()
        .filter(|_| wants("formats"))
    {
        let count = dispatches / 5;
        let results = compare(
            &HSA_AND_ROCPROFV3,
            &format!("--kernel-trace -f {format}"),
            format!("launches {count}"),
        )?;
        // A rocprofv3 may be built without a format, and then only says so.
        let has_rocprofv3_s_file = fs::read_dir(testbed.output())
            .into_iter()
            .flatten()
            .flatten()
            .any(|file| file.path().is_file());
        let results = Results(
            results
                .0
                .into_iter()
                .filter(|(tool, _)| *tool != Tool::Rocprofv3 || has_rocprofv3_s_file)
                .collect(),
        );
        results.print(
            &format!("Wait after {count} dispatches, {format}, s"),
            |run| run.wait,
            1.0,
        );
    }
    if wants("counters") {
        let count = dispatches / 200;
        compare(&PROFILERS, COUNT, format!("launches {count}"))?.print(
            &format!("Each of {count} dispatches with `--pmc`, us"),
            |run| run.in_loop,
            microseconds_each(count),
        );
    }
    if wants("calls") {
        let count = 5 * dispatches;
        let results = compare(
            &[Tool::Hsa, Tool::Sdk],
            "--hip-runtime-trace --no-merge",
            format!("calls {count}"),
        )?;
        results.print(
            &format!("Each of {count} traced HIP calls, ns"),
            |run| run.in_loop,
            1e3 * microseconds_each(count),
        );
    }
    if wants("start") {
        let rounds = 3 * options.rounds;
        for (measure, flags) in [
            ("A program of one launch, ms", TRACE),
            ("The same with `--pmc`, ms", COUNT),
        ] {
            Results::of(
                &testbed,
                rounds,
                &PROFILERS,
                flags,
                &testbed.load("launches 0"),
            )?
            .print(measure, |run| run.total, 1e3);
        }
        let script = "s=$(date +%s%N); for i in $(seq 30); do /bin/true; done; \
            echo result $(( $(date +%s%N) - s ))e-9 0 0 0";
        let results = Results::of(
            &testbed,
            options.rounds,
            &HSA_AND_ROCPROFV3,
            TRACE,
            &["sh", "-c", script].map(String::from),
        )?;
        results.print(
            "A child that uses no GPU, ms",
            |run| run.in_loop,
            1e3 / 30.0,
        );
    }
    for (part, how) in [("threads", "from 8 threads"), ("graph", "in graphs of 500")]
        .into_iter()
        .filter(|(part, _)| wants(part))
    {
        let count = dispatches / 5;
        compare(&PROFILERS, TRACE, format!("{part} {count}"))?.print(
            &format!("Each of {count} dispatches {how}, us"),
            |run| run.in_loop,
            microseconds_each(count),
        );
    }
    if wants("library") {
        let results = compare(
            &PROFILERS,
            TRACE,
            format!("library 10 {}", testbed.library()?),
        )?;
        results.print(
            &format!("Loading {LIBRARY_KERNELS} kernels and running 10, ms"),
            |run| run.in_loop,
            1e3,
        );
    }
    if wants("merge") {
        merges(&testbed, dispatches)?;
    }
    if wants("cpu") {
        let results = Results::of(
            &testbed,
            3 * options.rounds,
            &[Tool::Hsa],
            "--cpu-sample",
            &testbed.load(&format!("compute {dispatches}")),
        )?;
        results.print(
            "A CPU-bound loop under `--cpu-sample`, ms",
            |run| run.in_loop,
            1e3,
        );
        for count in [dispatches, 20 * dispatches] {
            let run = testbed.run(
                Tool::Hsa,
                "--cpu-sample",
                &testbed.load(&format!("compute {count}")),
            )?;
            let measure = format!("The launcher's memory after {:.0} s of it, MB", run.in_loop);
            print_row(
                &measure,
                None,
                [Some(run.parent_memory * 1e-6), None, None, None],
            );
        }
    }
    if wants("stacks") {
        additions::launch_stacks(&testbed, 5 * options.rounds, dispatches / 5)?;
    }
    if wants("power") {
        additions::power(&testbed, 3 * options.rounds, dispatches)?;
    }
    if wants("pc") {
        pc_samples::run(&testbed, 10 * dispatches)?;
    }
    if wants("page") {
        page::run(dispatches)?;
    }
    Ok(())
}

/// Times the merge of long recordings and of many shards, once each.
fn merges(testbed: &Testbed, dispatches: u64) -> Result<()> {
    let print =
        |measure: String, value: f64| print_row(&measure, None, [Some(value), None, None, None]);
    for (count, shards) in [
        (dispatches, 1),
        (10 * dispatches, 1),
        (dispatches / 100, 1024),
    ] {
        let recorded = testbed.run(
            Tool::Hsa,
            "--no-merge",
            &testbed.load(&format!("launches {count}")),
        )?;
        let launch = fs::read_dir(testbed.output().join("run.shards"))?
            .next()
            .context("nothing was recorded")??
            .path();
        let shard = fs::read_dir(&launch)?
            .flatten()
            .map(|file| file.path())
            .find(|path| {
                path.extension()
                    .is_some_and(|extension| extension == "shard")
            });
        let shard = shard.context("there is no shard")?;
        (1..shards)
            .try_for_each(|copy| fs::hard_link(&shard, launch.join(format!("{copy}.shard"))))?;
        let what = if shards > 1 {
            format!("{shards} shards of {count}")
        } else {
            format!("{count} dispatches")
        };
        let merged = testbed.read("merge")?;
        print(format!("Merge of {what}, s"), merged.total);
        print("Its memory, MB".to_owned(), merged.memory * 1e-6);
        if shards == 1 {
            print(
                "The application's whole memory in that run, MB".to_owned(),
                recorded.memory * 1e-6,
            );
        }
    }
    Ok(())
}

//! `cargo xtask bench`: what profiling costs the host, beside rocprofv3 where that is installed.

mod stage;

use std::fs;

use anyhow::{Context, Result};

use stage::{LIBRARY_KERNELS, Stage, Timing, Tool};

#[derive(clap::Args)]
pub struct Options {
    /// Run only these parts: launches, formats, counters, calls, start, threads, graph, library,
    /// merge, cpu
    parts: Vec<String>,
    /// The kernels of the longest runs; the others have a share of them
    #[arg(long, default_value = "1000000")]
    launches: u64,
    /// The runs of each tool that a median is taken of
    #[arg(long, default_value = "3")]
    rounds: usize,
}

const COLUMNS: [Tool; 4] = [Tool::Hsa, Tool::Sdk, Tool::IdleClient, Tool::Rocprofv3];
const PROFILERS: [Tool; 3] = [Tool::Hsa, Tool::Sdk, Tool::Rocprofv3];
const HSA_AND_PEER: [Tool; 2] = [Tool::Hsa, Tool::Rocprofv3];
const TRACE: &str = "--kernel-trace -f csv";
const COUNT: &str = "--pmc SQ_WAVES -f csv";

/// The runs of each tool, the unprofiled ones first.
struct Results(Vec<(Tool, Vec<Timing>)>);

impl Results {
    /// The tools take turns, so that a drift of the machine falls on all.
    fn of(
        stage: &Stage,
        rounds: usize,
        tools: &[Tool],
        flags: &str,
        program: &[String],
    ) -> Result<Self> {
        let tools = [Tool::Nothing]
            .iter()
            .chain(tools)
            .filter(|tool| stage.has(**tool));
        let mut all: Vec<(Tool, Vec<Timing>)> = tools.map(|tool| (*tool, Vec::new())).collect();
        for _ in 0..rounds {
            for (tool, runs) in &mut all {
                runs.push(stage.run(*tool, flags, program)?);
            }
        }
        Ok(Self(all))
    }

    fn median(&self, tool: Tool, figure: fn(&Timing) -> f64) -> Option<f64> {
        let mut values: Vec<f64> = self
            .0
            .iter()
            .find(|(other, _)| *other == tool)?
            .1
            .iter()
            .map(figure)
            .collect();
        values.sort_by(f64::total_cmp);
        values.get(values.len() / 2).copied()
    }

    /// Prints what each tool adds to a figure, times `scale`.
    fn print(&self, measure: &str, figure: fn(&Timing) -> f64, scale: f64) {
        let plain = self.median(Tool::Nothing, figure).unwrap_or(0.0);
        print_row(
            measure,
            Some(plain * scale),
            COLUMNS.map(|tool| Some((self.median(tool, figure)? - plain) * scale)),
        );
    }
}

fn print_row(measure: &str, plain: Option<f64>, added: [Option<f64>; 4]) {
    let number = |value: f64| {
        format!(
            "{value:.*}",
            if value.abs() >= 100.0 {
                0
            } else if value.abs() >= 10.0 {
                1
            } else {
                2
            }
        )
    };
    let ratio = added[0]
        .zip(added[3])
        .map(|(ours, theirs)| format!("{:.3}", ours / theirs));
    let cells: Vec<String> = [plain]
        .into_iter()
        .chain(added)
        .map(|value| value.map(number))
        .chain([ratio])
        .map(Option::unwrap_or_default)
        .collect();
    println!("| {measure} | {} |", cells.join(" | "));
}

pub fn run(options: &Options) -> Result<()> {
    let stage = Stage::new()?;
    let all = options.launches;
    let wants =
        |part: &str| options.parts.is_empty() || options.parts.iter().any(|wanted| wanted == part);
    let compare = |tools: &[Tool], flags: &str, load: String| {
        Results::of(&stage, options.rounds, tools, flags, &stage.load(&load))
    };
    let each = |count: u64| 1e6 / count as f64;
    println!(
        "On a virtual MI300X, so these are costs to the host only. The tools' columns are what \
         they add.\n"
    );
    println!(
        "| Measure | Unprofiled | `hsa` | `sdk` | Idle SDK client | rocprofv3 | `hsa` / \
         rocprofv3 |\n|---|---|---|---|---|---|---|"
    );
    if wants("launches") {
        let results = compare(&COLUMNS, TRACE, format!("launches {all}"))?;
        results.print(
            &format!("Each of {all} dispatches, us"),
            |run| run.in_loop,
            each(all),
        );
        results.print("Wait after them, CSV, s", |run| run.wait, 1.0);
        results.print("The application's memory, MB", |run| run.memory, 1e-6);
        let shards = |tool| Some(results.median(tool, |run| run.shards)? / all as f64);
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
        let count = all / 5;
        let results = compare(
            &HSA_AND_PEER,
            &format!("--kernel-trace -f {format}"),
            format!("launches {count}"),
        )?;
        // A rocprofv3 may be built without a format, and then only says so.
        let has_peer_s_file = fs::read_dir(stage.output())
            .into_iter()
            .flatten()
            .flatten()
            .any(|file| file.path().is_file());
        let results = Results(
            results
                .0
                .into_iter()
                .filter(|(tool, _)| *tool != Tool::Rocprofv3 || has_peer_s_file)
                .collect(),
        );
        results.print(
            &format!("Wait after {count} dispatches, {format}, s"),
            |run| run.wait,
            1.0,
        );
    }
    if wants("counters") {
        let count = all / 200;
        compare(&PROFILERS, COUNT, format!("launches {count}"))?.print(
            &format!("Each of {count} dispatches with `--pmc`, us"),
            |run| run.in_loop,
            each(count),
        );
    }
    if wants("calls") {
        let count = 5 * all;
        let results = compare(
            &[Tool::Hsa, Tool::Sdk],
            "--hip-runtime-trace --no-merge",
            format!("calls {count}"),
        )?;
        results.print(
            &format!("Each of {count} traced HIP calls, ns"),
            |run| run.in_loop,
            1e3 * each(count),
        );
    }
    if wants("start") {
        let rounds = 3 * options.rounds;
        for (measure, flags) in [
            ("A program of one launch, ms", TRACE),
            ("The same with `--pmc`, ms", COUNT),
        ] {
            Results::of(&stage, rounds, &PROFILERS, flags, &stage.load("launches 0"))?.print(
                measure,
                |run| run.total,
                1e3,
            );
        }
        let script = "s=$(date +%s%N); for i in $(seq 30); do /bin/true; done; \
            echo result $(( $(date +%s%N) - s ))e-9 0 0 0";
        let results = Results::of(
            &stage,
            options.rounds,
            &HSA_AND_PEER,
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
        let count = all / 5;
        compare(&PROFILERS, TRACE, format!("{part} {count}"))?.print(
            &format!("Each of {count} dispatches {how}, us"),
            |run| run.in_loop,
            each(count),
        );
    }
    if wants("library") {
        let results = compare(
            &PROFILERS,
            TRACE,
            format!("library 10 {}", stage.library()?),
        )?;
        results.print(
            &format!("Loading {LIBRARY_KERNELS} kernels and running 10, ms"),
            |run| run.in_loop,
            1e3,
        );
    }
    if wants("merge") {
        merges(&stage, all)?;
    }
    if wants("cpu") {
        let results = Results::of(
            &stage,
            3 * options.rounds,
            &[Tool::Hsa],
            "--cpu-sample",
            &stage.load(&format!("compute {all}")),
        )?;
        results.print(
            "A CPU-bound loop under `--cpu-sample`, ms",
            |run| run.in_loop,
            1e3,
        );
        for count in [all, 20 * all] {
            let run = stage.run(
                Tool::Hsa,
                "--cpu-sample",
                &stage.load(&format!("compute {count}")),
            )?;
            let measure = format!("The launcher's memory after {:.0} s of it, MB", run.in_loop);
            print_row(
                &measure,
                None,
                [Some(run.parent_memory * 1e-6), None, None, None],
            );
        }
    }
    Ok(())
}

/// One run each.
fn merges(stage: &Stage, all: u64) -> Result<()> {
    let print =
        |measure: String, value: f64| print_row(&measure, None, [Some(value), None, None, None]);
    for (count, shards) in [(all, 1), (10 * all, 1), (all / 100, 1024)] {
        let recorded = stage.run(
            Tool::Hsa,
            "--no-merge",
            &stage.load(&format!("launches {count}")),
        )?;
        let launch = fs::read_dir(stage.output().join("run.shards"))?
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
        let merged = stage.merge()?;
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

//! Merging and reporting many PC samples.

use std::fs;

use anyhow::{Context, Result};

use super::results::print_row;
use super::testbed::{Testbed, Tool};

const FLAGS: &str = "--pc-sampling-unit cycles --pc-sampling-interval 256 --no-merge";
/// About so many fall in each of the program's kernels.
const SAMPLES_IN_KERNEL: u64 = 32_400;

pub fn run(testbed: &Testbed, samples: u64) -> Result<()> {
    let load = testbed.load(&format!("long {}", samples.div_ceil(SAMPLES_IN_KERNEL)));
    let recorded = testbed.run(Tool::Hsa, FLAGS, &load)?;
    let merged = testbed.read("merge")?;
    let reported = testbed.read("report")?;
    let run: serde_json::Value =
        serde_json::from_slice(&fs::read(testbed.output().join("run_run.json"))?)?;
    let count = run["pc_samples"]["samples"]
        .as_u64()
        .context("nothing was sampled")?;
    for (measure, value) in [
        (
            &*format!("Shard bytes for each of {count} PC samples"),
            recorded.shards / count as f64,
        ),
        ("Their merge into CSV, s", merged.total),
        ("Its memory, MB", merged.memory * 1e-6),
        ("Their report, s", reported.total),
        ("Its memory, MB", reported.memory * 1e-6),
    ] {
        print_row(measure, None, [Some(value), None, None, None]);
    }
    Ok(())
}

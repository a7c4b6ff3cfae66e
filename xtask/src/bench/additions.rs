//! What `--launch-stacks` and `--power` add to a run that traces the same without them.

use anyhow::Result;

use super::results::{median, print_row};
use super::testbed::{Testbed, Timing, Tool};

const TRACE: &str = "--kernel-trace --memory-copy-trace --no-merge";

/// Pairs of runs, without the flag and with it. They take turns.
struct Pairs(Vec<[Timing; 2]>);

impl Pairs {
    fn of(testbed: &Testbed, rounds: usize, flag: &str, load: &str) -> Result<Self> {
        let run = |flag| testbed.run(Tool::Hsa, &format!("{TRACE} {flag}"), &testbed.load(load));
        let pairs = (0..rounds).map(|_| Ok([run("")?, run(flag)?]));
        pairs.collect::<Result<_>>().map(Self)
    }

    /// Prints the median difference, and in the row's name the least and the greatest.
    fn print(&self, measure: &str, figure: fn(&Timing) -> f64, scale: f64) {
        let changes = self.0.iter().map(|[a, b]| scale * (figure(b) - figure(a)));
        let [least, most] = [f64::min, f64::max].map(|pick| changes.clone().reduce(pick));
        let measure = format!(
            "{measure} ({:.2} to {:.2})",
            least.unwrap_or(0.0),
            most.unwrap_or(0.0)
        );
        let without = median(self.0.iter().map(|[run, _]| scale * figure(run)));
        print_row(&measure, without, [median(changes), None, None, None]);
    }
}

pub fn launch_stacks(testbed: &Testbed, rounds: usize, launches: u64) -> Result<()> {
    let pairs = Pairs::of(
        testbed,
        rounds,
        "--launch-stacks",
        &format!("deep {launches}"),
    )?;
    let each = 1.0 / launches as f64;
    let what = format!("`--launch-stacks` beside a trace, {launches} launches from 30 frames");
    pairs.print(&format!("{what}, us each"), |run| run.in_loop, 1e6 * each);
    pairs.print("Shard bytes for each", |run| run.shards, each);
    pairs.print("The application's memory, MB", |run| run.memory, 1e-6);
    Ok(())
}

pub fn power(testbed: &Testbed, rounds: usize, count: u64) -> Result<()> {
    let pairs = Pairs::of(testbed, rounds, "--power", &format!("compute {count}"))?;
    let measure = "`--power` beside a trace, a CPU-bound loop, ms";
    pairs.print(measure, |run| run.in_loop, 1e3);
    Ok(())
}

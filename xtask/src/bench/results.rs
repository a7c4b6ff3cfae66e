//! Medians of repeated runs, printed as rows of a Markdown table.

use anyhow::Result;

use super::testbed::{Testbed, Timing, Tool};

pub const COLUMNS: [Tool; 4] = [Tool::Hsa, Tool::Sdk, Tool::IdleClient, Tool::Rocprofv3];

/// The runs of each tool, the unprofiled ones first.
pub struct Results(pub Vec<(Tool, Vec<Timing>)>);

impl Results {
    /// The tools take turns, so that a drift of the machine falls on all.
    pub fn of(
        testbed: &Testbed,
        rounds: usize,
        tools: &[Tool],
        flags: &str,
        program: &[String],
    ) -> Result<Self> {
        let tools = [Tool::Nothing]
            .iter()
            .chain(tools)
            .filter(|tool| testbed.has(**tool));
        let mut all: Vec<(Tool, Vec<Timing>)> = tools.map(|tool| (*tool, Vec::new())).collect();
        for _ in 0..rounds {
            for (tool, runs) in &mut all {
                runs.push(testbed.run(*tool, flags, program)?);
            }
        }
        Ok(Self(all))
    }

    pub fn median(&self, tool: Tool, figure: fn(&Timing) -> f64) -> Option<f64> {
        let (_, runs) = self.0.iter().find(|(other, _)| *other == tool)?;
        median(runs.iter().map(figure))
    }

    /// Prints what each tool adds to a figure, times `scale`.
    pub fn print(&self, measure: &str, figure: fn(&Timing) -> f64, scale: f64) {
        let plain = self.median(Tool::Nothing, figure).unwrap_or(0.0);
        print_row(
            measure,
            Some(plain * scale),
            COLUMNS.map(|tool| Some((self.median(tool, figure)? - plain) * scale)),
        );
    }
}

pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// Prints a row of the table: the unprofiled figure, and what each of [`COLUMNS`] adds.
pub fn print_row(measure: &str, plain: Option<f64>, added: [Option<f64>; 4]) {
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

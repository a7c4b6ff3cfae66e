//! Holding counter values, and the choice of counted dispatches, against what ran.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};

use super::flags::{Counting, Flags, Selection};
use super::history::History;
use super::kit::MODULE_KERNELS;
use crate::rig::{Case, KernelRun, Table};

pub fn check(case: &Case, history: &History, flags: &Flags, trace: &Table) -> Result<()> {
    let counters = case.table_or_empty("counter_collection")?;
    match &flags.counting {
        Counting::Nothing => ensure!(counters.rows.is_empty(), "nobody asked for counters"),
        Counting::Dispatches(selection) => {
            let counted = check_values(history, trace, &counters, |name| name == "SQ_WAVES")?;
            check_selection(history, selection, trace, &counted)?;
        }
        Counting::Multiplexed => {
            let counted = check_values(history, trace, &counters, |_| true)?;
            check_selection(history, &Selection::All, trace, &counted)?;
        }
        Counting::Intervals => check_intervals(case, history, flags)?,
    }
    Ok(())
}

/// Each `SQ_WAVES` is the log's. Returns the dispatches that have a `wanted` counter.
fn check_values(
    history: &History,
    trace: &Table,
    counters: &Table,
    wanted: fn(&str) -> bool,
) -> Result<HashSet<u64>> {
    let waves: HashMap<_, _> = history
        .truth
        .kernels
        .iter()
        .map(|(ran, _, waves)| (ran, *waves))
        .collect();
    let mut left: HashMap<_, _> = trace
        .rows
        .iter()
        .map(|row| (row.number("Dispatch_Id"), KernelRun::of_row(row)))
        .collect();
    for row in counters
        .rows
        .iter()
        .filter(|row| row.text("Counter_Name") == "SQ_WAVES")
    {
        let ran = (left.remove(&row.number("Dispatch_Id")))
            .with_context(|| format!("not in the trace, or counted twice: {row:?}"))?;
        let most = waves[&ran] + history.spinning_kernels_near(&ran);
        ensure!(
            (waves[&ran]..=most).contains(&row.number("Counter_Value"))
                && row.number("Start_Timestamp") == ran.start,
            "{ran:?} has {} waves, unlike {row:?}",
            waves[&ran]
        );
    }
    let counted = counters
        .rows
        .iter()
        .filter(|row| wanted(row.text("Counter_Name")));
    Ok(counted.map(|row| row.number("Dispatch_Id")).collect())
}

fn check_selection(
    history: &History,
    selection: &Selection,
    trace: &Table,
    counted: &HashSet<u64>,
) -> Result<()> {
    // For each process, GPU and name, the dispatches, and those of them that are counted.
    let mut tallies: HashMap<_, (usize, usize)> = HashMap::new();
    for row in &trace.rows {
        let ran = KernelRun::of_row(row);
        let is_counted = counted.contains(&row.number("Dispatch_Id"));
        let is_selected = match selection {
            // HIP's stream wait and write kernels spin, and are never counted.
            _ if ran.kernel.contains("streamOps") => Some(false),
            Selection::All => Some(true),
            Selection::Including(names) => Some(names.contains(&&*ran.kernel)),
            Selection::Excluding(names) => Some(!names.contains(&&*ran.kernel)),
            Selection::InPushedRanges => history
                .program
                .step_of(&ran)
                .map(|step| step.is_in_pushed_range),
            Selection::Iterations(_) => None,
        };
        ensure!(
            is_selected.is_none_or(|is_selected| is_selected == is_counted),
            "{} counters for {ran:?}",
            if is_counted {
                "there should be no"
            } else {
                "there are no"
            }
        );
        if is_selected.is_none() {
            let tally = tallies
                .entry((history.process_of(&ran), ran.gpu, ran.kernel))
                .or_default();
            *tally = (tally.0 + 1, tally.1 + usize::from(is_counted));
        }
    }
    // Threads race for the iterations, so only their number is known.
    let Selection::Iterations(range) = selection else {
        return Ok(());
    };
    // Each load of a module numbers its own, and the log does not tell the loads apart.
    tallies.retain(|(.., kernel), _| !MODULE_KERNELS.contains(&&**kernel));
    for ((process, _, kernel), (all, counted)) in tallies {
        let expected = range.clone().filter(|iteration| *iteration <= all).count();
        let is_whole = history.program.processes[&process].ends_in_order();
        ensure!(
            if is_whole {
                counted == expected
            } else {
                counted <= range.clone().count()
            },
            "{counted} of the {all} dispatches of {kernel} in the process of line {process} are \
             counted"
        );
    }
    Ok(())
}

/// A GPU's samples add up to its waves. Several processes take turns, so theirs only have no more.
fn check_intervals(case: &Case, history: &History, flags: &Flags) -> Result<()> {
    let program = history.program;
    let samples = case.table_or_empty("counter_samples")?;
    let is_whole =
        program.processes.len() == 1 && program.ends_in_order() && !flags.has("--selected-regions");
    for gpu in 0..program.gpus.len() as u64 {
        let agent = format!("Agent {}", gpu + 1);
        let sampled: u64 = (samples.rows.iter())
            .filter(|row| row.text("Counter_Name") == "SQ_WAVES" && row.text("Agent_Id") == agent)
            .map(|row| row.number("Counter_Value"))
            .sum();
        let kernels = history
            .truth
            .kernels
            .iter()
            .filter(|(ran, ..)| ran.gpu == gpu);
        let ran: u64 = kernels.map(|(.., waves)| waves).sum();
        ensure!(
            sampled == ran || sampled < ran && !is_whole,
            "{agent} ran {ran} waves, and its samples have {sampled}"
        );
    }
    Ok(())
}

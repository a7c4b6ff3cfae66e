//! `kernel_stats.csv` and the first rocprof's `results.stats.csv`, which have totals by name.

use std::path::{Path, PathBuf};

use recording::{Broadcast, Durations, Item, Partial, Summary};

use super::sheet::{Column, Sheet};
use super::times::is_repeat;
use crate::error::{ImportError, Result};
use crate::flaws::Flaw;
use crate::names::{by_pass, pass_of};
use crate::stream::{KernelFacts, Stream};

const COLUMNS: [&str; 3] = ["Name", "Calls", "TotalDurationNs"];
const ONLY_TIMES: &str = "a file of statistics has only times by name; a kernel trace also gives \
                          registers, grids and idle time";
const NO_SPREAD: &str = "the file does not say how much the calls of a kernel differ, so each is \
                         taken to last the mean time";

/// Whether the current row is one that a spreadsheet's user has added below the kernels. A kernel
/// may be called `sum` too, so the row's time must be empty or that of the rows `above`.
fn is_total(sheet: &Sheet, name: Column, time: Column, above: u64) -> Result<bool> {
    let name = sheet.text(name).to_lowercase();
    let is_named_so =
        ["total", "totals", "grand total", "sum"].contains(&name.trim_end_matches(':'));
    Ok(is_named_so && sheet.whole(time)?.is_none_or(|time| time == above))
}

/// Whether a file has the columns of statistics, and a name that does not say of what.
pub fn is_renamed_statistics(file: &Path) -> bool {
    let has_columns = |sheet: Sheet| COLUMNS.iter().all(|name| sheet.need(name).is_ok());
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_of_other_trace = [
        "api_stats",
        "memory_",
        "domain_stats",
        ".hip_stats",
        ".hsa_stats",
        ".copy_stats",
    ]
    .iter()
    .any(|kind| name.contains(kind));
    !is_of_other_trace && Sheet::open(file).is_ok_and(has_columns)
}

pub fn read_statistics(files: &[PathBuf], out: Broadcast) -> Result<Summary> {
    let mut stream = Stream::new(out, "rows");
    stream.note(ONLY_TIMES);
    // Each pass ran the same kernels again.
    for file in by_pass(files, pass_of)
        .into_iter()
        .next()
        .unwrap_or_default()
    {
        let mut sheet = Sheet::open(file)?;
        let [name, calls, total] = COLUMNS.map(|column| sheet.need(column));
        let [name, calls, total] = [name?, calls?, total?];
        let spread = ["MinNs", "MaxNs", "StdDev"].map(|column| sheet.column(&[column]));
        if spread.contains(&None) {
            stream.note(NO_SPREAD);
        }
        let [min, max, deviation] = spread;
        let mut time_so_far = 0u64;
        while sheet.advance()? {
            if sheet.text(name).is_empty() || is_total(&sheet, name, total, time_so_far)? {
                stream.flaws.note(Flaw::Nameless, || sheet.place());
                continue;
            }
            if is_repeat(&mut stream.flaws, &sheet, ()) {
                continue;
            }
            let durations = durations(&sheet, [calls, total, min, max], deviation)?;
            time_so_far = time_so_far.saturating_add(durations.sum);
            let kernel = stream.kernels.index(&KernelFacts {
                name: &sheet.text(name),
                ..KernelFacts::default()
            });
            let item = Item::Partial(Partial::Statistics(&stream.kernels.all[kernel], &durations));
            stream.out.send(item).map_err(ImportError::Stream)?;
        }
    }
    stream.finish()
}

/// The sum of squares is worked back from the deviation, which is that of a sample.
fn durations(sheet: &Sheet, columns: [Column; 4], deviation: Column) -> Result<Durations> {
    let [calls, sum, min, max] = columns.map(|column| sheet.whole(column));
    let [calls, sum] = [calls?, sum?].map(|figure| figure.unwrap_or(0));
    let [min, max] = [min?, max?].map(|figure| figure.unwrap_or(sum / calls.max(1)));
    let spread = sheet.real(deviation)?.unwrap_or(0.0).powi(2) * calls.saturating_sub(1) as f64;
    let squares =
        (u128::from(sum).pow(2) / u128::from(calls.max(1))).saturating_add(spread.round() as u128);
    Ok(Durations {
        calls,
        sum,
        squares,
        min,
        max,
    })
}

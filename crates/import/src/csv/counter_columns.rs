//! The counters of a CSV file, which has a row or a column for each.

use std::collections::HashSet;

use recording::Value;

use super::columns::Columns;
use super::sheet::{Column, Sheet};
use crate::error::Result;
use crate::stream::{DispatchRow, Stream};

/// The columns of rocprof, rocprofv2 and rocprof-compute that are not counters, in lower case.
const NOT_COUNTERS: &str = "
    index dispatch_id kernelname kernel_name kernel_id gpu-id gpu_id queue-id queue_id queue-index
    queue_index pid tid grd grid_size wgr workgroup_size lds lds_per_workgroup scr
    scratch_per_workitem vgpr arch_vgpr accum_vgpr sgpr wave_size fbar sig obj correlation_id
    xcc_index dispatchns beginns endns completens durationns start_timestamp end_timestamp guid node
    key dispatch_unit hostduration unnamed:";
/// It sums another counter in each pass, so a workload's one column of it cannot be trusted.
const ACCUMULATOR: &str = "SQ_ACCUM_PREV_HIRES";
/// The counters with this start are the only ones whose names end like a column's repeat.
const SIZED_REQUESTS: &str = "SQC_DCACHE_REQ_";

/// A column's name without the number that rocprof-compute and pandas give to its repeats.
fn without_repeat(name: &str) -> &str {
    match name.rsplit_once(['_', '.', ' ']) {
        Some((start, number)) if number.parse::<u32>().is_ok() => start,
        _ => name,
    }
}

/// The name of the sum of a counter such as `TCC_HIT[3]`, which is one channel's.
fn sum_of_channel(name: &str) -> Option<String> {
    let (counter, channel) = name.strip_suffix(']')?.split_once('[')?;
    channel.parse::<u32>().ok()?;
    Some(format!("{counter}_sum"))
}

enum Layout {
    /// The columns of the counter's name and value.
    Rows(Column, Column),
    /// Each counter's column and name. Channels have the name of their sum.
    Columns(Vec<(usize, String)>),
}

pub struct CounterColumns {
    layout: Layout,
    /// Whether the file is rocprof-compute's, which counts every channel.
    is_workload: bool,
    /// Whether a dispatch has a row for each XCC.
    has_xcc_rows: bool,
    /// In a file with a row for each counter, the numbers of those that have come under their own
    /// names.
    named: HashSet<usize>,
}

impl CounterColumns {
    pub fn of(sheet: &Sheet, columns: &Columns, is_workload: bool) -> Self {
        let [name, value] = ["Counter_Name", "Counter_Value"].map(|name| sheet.column(&[name]));
        let headers = sheet.headers.iter().cloned().enumerate();
        let layout = if name.is_some() {
            Layout::Rows(name, value)
        } else if columns.is_of_older_tool {
            Layout::Columns(of_older_tool(&sheet.headers, is_workload))
        } else {
            let before = sheet.column(&["DurationNs"]);
            let first = before.map_or(sheet.headers.len(), |column| column + 1);
            Layout::Columns(headers.skip(first).collect())
        };
        Self {
            layout,
            is_workload,
            has_xcc_rows: sheet.column(&["XCC_Index"]).is_some(),
            named: HashSet::new(),
        }
    }

    pub fn has_any(&self) -> bool {
        !matches!(&self.layout, Layout::Columns(columns) if columns.is_empty())
    }

    pub fn has_row_for_each(&self) -> bool {
        matches!(self.layout, Layout::Rows(..))
    }

    /// Whether a dispatch may have more than one row.
    pub fn spreads_dispatches(&self) -> bool {
        self.has_row_for_each() || self.has_xcc_rows
    }

    /// Adds the counters of the sheet's current row to `row`. The sums of channels that have rows
    /// of their own go to `channels` instead, until [`Self::add_channels`].
    pub fn read(
        &mut self,
        sheet: &Sheet,
        stream: &mut Stream,
        row: &mut DispatchRow,
        channels: &mut Vec<(usize, f64)>,
    ) -> Result<()> {
        match &self.layout {
            Layout::Rows(name, value) => {
                let (name, value) = (sheet.text(*name), sheet.real(*value)?);
                if let Some(sum) = sum_of_channel(&name).filter(|_| self.is_workload) {
                    let (counter, value) = (stream.counters.number(&sum), value.unwrap_or(0.0));
                    match channels.iter_mut().rfind(|(known, _)| *known == counter) {
                        Some((_, sum)) => *sum += value,
                        None => channels.push((counter, value)),
                    }
                } else if !(self.is_workload && name == ACCUMULATOR) {
                    let counter = stream.counters.number(&name);
                    self.named.insert(counter);
                    let value = value.map_or(Value::Undefined, Value::Real);
                    row.values.push((counter, value));
                }
            }
            // The cells of an uncounted dispatch are empty, or the first rocprof's `None`.
            Layout::Columns(columns) => {
                let is_later_xcc = !row.values.is_empty();
                for (column, name) in columns {
                    let value = match sheet.real(Some(*column)) {
                        Ok(Some(value)) => Value::Real(value),
                        Err(_) if sheet.bytes(Some(*column)) == b"None" => continue,
                        // Someone has added a column of remarks.
                        Err(_) if !name.contains('_') && !stream.counters.has(name) => {
                            let file = sheet.path.display();
                            stream.note(&format!("the text in {file}'s column {name} is left out"));
                            continue;
                        }
                        Err(error) => return Err(error),
                        Ok(None) => continue,
                    };
                    let counter = stream.counters.number(name);
                    match is_later_xcc || *name != sheet.headers[*column] {
                        true => row.add_instance(counter, value),
                        false => row.values.push((counter, value)),
                    }
                }
            }
        }
        Ok(())
    }

    /// Once the whole file is read, gives `row` the sums that the file does not have itself.
    pub fn add_channels(&self, row: &mut DispatchRow, channels: &[(usize, f64)]) {
        let lacking = channels.iter().filter(|(sum, _)| !self.named.contains(sum));
        row.values
            .extend(lacking.map(|&(counter, sum)| (counter, Value::Real(sum))));
    }
}

/// A counter that several passes have counted is taken from the first.
fn of_older_tool(headers: &[String], is_workload: bool) -> Vec<(usize, String)> {
    let all: HashSet<&str> = headers.iter().map(String::as_str).collect();
    let mut seen = HashSet::new();
    let mut counter = |name: &String| {
        let original = without_repeat(name);
        let is_repeat = !seen.insert(name.clone())
            || original != name && all.contains(original) && !name.starts_with(SIZED_REQUESTS);
        let mut others = NOT_COUNTERS.split_whitespace();
        if name.is_empty() || is_repeat || others.any(|other| other.eq_ignore_ascii_case(original))
        {
            return None;
        }
        match sum_of_channel(name) {
            _ if !is_workload => Some(name.clone()),
            Some(sum) => (!all.contains(sum.as_str())).then_some(sum),
            None => (original != ACCUMULATOR).then(|| name.clone()),
        }
    };
    let columns = headers.iter().enumerate();
    columns
        .filter_map(|(column, name)| Some((column, counter(name)?)))
        .collect()
}

//! The rows of a kernel trace or a counter file, as dispatches.

use std::collections::{HashMap, HashSet};

use gpus::Arch;

use super::columns::Columns;
use super::counter_columns::CounterColumns;
use super::places::{Places, Surroundings};
use super::sheet::Sheet;
use super::side_tables::{ExactFigures, exact_figures};
use super::times::is_repeat;
use crate::error::Result;
use crate::flaws::{self, Flaw};
use crate::stream::{DispatchRow, KernelFacts, Stream, Timing};

/// A dispatch with the values of all its rows so far, and the sums of its channels.
type Gathered = (DispatchRow, Vec<(usize, f64)>);

/// Unless the file `gives_calls`, only its counters count.
pub fn read(
    stream: &mut Stream,
    mut sheet: Sheet,
    around: &Surroundings,
    pass: usize,
    gives_calls: bool,
) -> Result<()> {
    let exact = exact_figures(&sheet.path)?;
    let columns = Columns::of(&sheet)?;
    let mut counters = CounterColumns::of(&sheet, &columns, around.workload.is_some());
    stream.is_serialised |= counters.has_any();
    // Without either of these, two dispatches could have the same row.
    let has_identity = columns.dispatch_id.or(columns.times[0]).is_some();
    let mut places = Places::default();
    // Where a dispatch has several rows, a spreadsheet may have sorted them apart.
    let mut waiting: Vec<Gathered> = Vec::new();
    let mut waiting_indexes: HashMap<u64, usize> = HashMap::new();
    while sheet.advance()? {
        if sheet.text(columns.name).is_empty() {
            stream.flaws.note(Flaw::Nameless, || sheet.place());
            continue;
        }
        if has_identity && is_repeat(&mut stream.flaws, &sheet, (pass, around.rank)) {
            continue;
        }
        let (place, arch) = places.of_row(stream, &sheet, &columns, around)?;
        let figures = sheet.whole(columns.kernel_id)?;
        let figures = figures.and_then(|id| exact.get(&id).copied());
        let kernel = kernel(stream, &sheet, &columns, arch, figures.unwrap_or_default())?;
        let queued = columns.queued(&sheet)?;

        let mut is_call = gives_calls;
        if counters.spreads_dispatches() {
            let cells = [columns.dispatch_id, columns.times[0]].map(|column| sheet.bytes(column));
            let identity = (pass, place, cells);
            let key = flaws::hash((identity, kernel, queued));
            let index = *waiting_indexes.entry(key).or_insert(waiting.len());
            if let Some((row, channels)) = waiting.get_mut(index) {
                counters.read(&sheet, stream, row, channels)?;
                continue;
            }
            is_call &= stream.flaws.is_first(identity);
        }
        let times = match columns.times(&sheet) {
            times if is_call => times?.and_then(|it| stream.flaws.check(it, || sheet.place())),
            times => times.ok().flatten().and_then(|times| times.ok()),
        };
        let mut row = DispatchRow {
            process: place.process,
            device: place.device,
            kernel,
            dispatch_id: sheet.whole(columns.dispatch_id).ok().flatten().unwrap_or(0),
            queue_id: place.queue_id,
            queued,
            timing: Timing { times, is_call },
            values: Vec::new(),
        };
        let mut channels = Vec::new();
        counters.read(&sheet, stream, &mut row, &mut channels)?;
        match counters.spreads_dispatches() {
            true => waiting.push((row, channels)),
            false => stream.send_dispatch(&row)?,
        }
    }
    if columns.is_of_older_tool && counters.has_row_for_each() {
        keep_calls_of_first_pass(&mut waiting);
    }
    waiting.into_iter().try_for_each(|(mut row, channels)| {
        counters.add_channels(&mut row, &channels);
        stream.send_dispatch(&row)
    })
}

/// rocprof-compute puts the rows of all its passes into one file. Each pass numbers the dispatches
/// anew, so the first ends where a number comes again.
fn keep_calls_of_first_pass(gathered: &mut [Gathered]) {
    gathered.sort_by_key(|(row, _)| row.timing.times.unwrap_or([u64::MAX; 2]));
    let mut seen = HashSet::new();
    let mut is_first_pass = true;
    for (row, _) in gathered {
        let is_new = seen.insert((row.device, row.dispatch_id));
        is_first_pass &= is_new;
        row.timing.is_call &= is_first_pass || is_new && row.timing.times.is_none();
    }
}

/// The index of the current row's kernel among the stream's.
fn kernel(
    stream: &mut Stream,
    sheet: &Sheet,
    columns: &Columns,
    arch: Option<Arch>,
    exact: ExactFigures,
) -> Result<usize> {
    Ok(stream.kernels.index(&KernelFacts {
        name: &sheet.text(columns.name),
        code_hash: exact.code_hash,
        // Before ROCm 6.4 there is no count of AGPRs, without which occupancy cannot be known.
        arch: arch.filter(|arch| columns.agprs.is_some() || !arch.has_unified_registers()),
        metadata: exact.metadata,
        registers: columns.registers(sheet)?,
        static_lds_bytes: sheet.small(columns.static_lds)?,
    }))
}

//! The rows of a kernel trace or a counter file, as dispatches.

use std::collections::HashMap;
use std::path::Path;

use codeobj::Registers;
use gpus::Arch;
use recording::{Dispatch, Item, Kernel, Measurement, Partial, Value};
use shard::{NodeId, Queued};

use super::columns::Columns;
use super::flaws::{self, Flaw};
use super::sheet::Sheet;
use super::side_tables::{AgentRow, AgentTable, ExactFigures, exact_figures};
use super::stream::CsvStream;
use crate::error::{ImportError, Result};
use crate::names::pass_of;

/// What tells apart kernels of one name: the code hash, VGPRs, AGPRs and static LDS.
///
/// `None` fits any variant, since some of rocprofv3's traces have no registers while its counter
/// files do.
type Variant = Option<[u64; 4]>;

/// Where a dispatch ran.
#[derive(Clone, Copy, Hash)]
struct Place {
    process: usize,
    /// `None` in a file that gives no times.
    device: Option<usize>,
    queue_id: u64,
}

#[derive(Clone, Copy)]
enum Timing {
    Timed([u64; 2]),
    Untimed,
    /// Another file or row gives the dispatch's call and time.
    Elsewhere,
}

/// A dispatch with the values of all its rows so far.
struct Gathered {
    place: Place,
    /// An index into the stream's kernels.
    kernel: usize,
    dispatch_id: u64,
    queued: Queued,
    timing: Timing,
    /// Each counter's column and value.
    values: Vec<(usize, Value)>,
}

/// What lasts from one file to the next.
#[derive(Default)]
pub struct DispatchReader {
    /// By name, each variant with its index among the stream's kernels.
    variants: HashMap<String, Vec<(Variant, usize)>>,
}

impl DispatchReader {
    /// Unless the file `gives_times`, only its counters count.
    pub fn read(
        &mut self,
        stream: &mut CsvStream,
        file: &Path,
        agents: &AgentTable,
        gives_times: bool,
    ) -> Result<()> {
        let mut sheet = Sheet::open(file)?;
        let exact = exact_figures(file)?;
        let columns = Columns::of(&sheet)?;
        let pass = pass_of(file);
        stream.is_serialised |= columns.counter.is_some() || columns.wide.is_some();
        // Without either of these, two dispatches could have the same row.
        let has_identity = columns.dispatch_id.or(columns.times[0]).is_some();
        let mut places = Places {
            agents,
            gives_times,
            known: HashMap::new(),
            key: Vec::new(),
        };
        // Where a dispatch has a row for each counter, a spreadsheet may have sorted the rows
        // apart.
        let mut waiting: Vec<Gathered> = Vec::new();
        let mut waiting_indexes: HashMap<u64, usize> = HashMap::new();
        while sheet.advance()? {
            if sheet.text(columns.name).is_empty() {
                stream.flaws.note(Flaw::Nameless, &sheet);
                continue;
            }
            if has_identity && stream.flaws.is_repeat(&sheet, pass) {
                continue;
            }
            let (place, arch) = places.of_row(stream, &sheet, &columns)?;
            let figures = sheet
                .whole(columns.kernel_id)?
                .and_then(|id| exact.get(&id).copied());
            let kernel =
                self.kernel(stream, &sheet, &columns, arch, figures.unwrap_or_default())?;
            let queued = columns.shape(&sheet)?;
            let values = values(stream, &sheet, &columns)?;

            let mut is_first = true;
            if columns.counter.is_some() {
                let identity = (
                    pass,
                    place,
                    [columns.dispatch_id, columns.times[0]].map(|column| sheet.bytes(column)),
                );
                let key = flaws::hash((identity, kernel, queued));
                let index = *waiting_indexes.entry(key).or_insert(waiting.len());
                if let Some(gathered) = waiting.get_mut(index) {
                    gathered.values.extend(values);
                    continue;
                }
                is_first = stream.flaws.is_first(identity);
            }
            let timing = match gives_times && is_first {
                true => stream
                    .flaws
                    .times(&sheet, columns.times)?
                    .map_or(Timing::Untimed, Timing::Timed),
                false => Timing::Elsewhere,
            };
            let dispatch_id = sheet.text(columns.dispatch_id).parse().unwrap_or(0);
            let gathered = Gathered {
                place,
                kernel,
                dispatch_id,
                queued,
                timing,
                values,
            };
            match columns.counter {
                Some(_) => waiting.push(gathered),
                None => send(stream, &gathered)?,
            }
        }
        waiting
            .iter()
            .try_for_each(|gathered| send(stream, gathered))
    }

    /// The index of the current row's kernel among the stream's.
    fn kernel(
        &mut self,
        stream: &mut CsvStream,
        sheet: &Sheet,
        columns: &Columns,
        arch: Option<Arch>,
        exact: ExactFigures,
    ) -> Result<usize> {
        let vgprs = sheet.small(columns.vgprs)?;
        let static_lds_bytes = sheet.small(columns.static_lds)?;
        let agprs = sheet.small(columns.agprs)?.unwrap_or(0);
        let sgprs = sheet.small(columns.sgprs)?.unwrap_or(0);
        let name = sheet.text(columns.name);
        let name = name.trim_end_matches(" [clone .kd]");
        let describe = |index: usize| {
            let kernel = Kernel {
                id: index + 1,
                name: name.to_owned(),
                code_hash: exact.code_hash,
                // Before ROCm 6.4 there is no count of AGPRs, without which occupancy cannot be
                // known.
                arch: arch.filter(|arch| columns.agprs.is_some() || !arch.has_unified_registers()),
                metadata: exact.metadata,
                registers: vgprs.map(|vgprs| Registers {
                    vgprs,
                    agprs,
                    sgprs,
                }),
                static_lds_bytes,
                ..Kernel::default()
            };
            kernel.corrected()
        };
        let variant: Variant = vgprs
            .map(|vgprs| {
                [
                    exact.code_hash,
                    vgprs.into(),
                    agprs.into(),
                    static_lds_bytes.unwrap_or(0).into(),
                ]
            })
            .filter(|figures| *figures != [0; 4]);
        let fits = |known: Variant| known.zip(variant).is_none_or(|(known, own)| known == own);
        let mut known = self.variants.get_mut(name).into_iter().flatten();
        if let Some((known, index)) = known.find(|(known, _)| fits(*known)) {
            if known.is_none() && variant.is_some() {
                *known = variant;
                stream.kernels[*index] = describe(*index);
            }
            return Ok(*index);
        }
        let index = stream.kernels.len();
        stream.kernels.push(describe(index));
        self.variants
            .entry(name.to_owned())
            .or_default()
            .push((variant, index));
        Ok(index)
    }
}

/// The places of one file's rows, with their GPUs' architectures.
struct Places<'a> {
    agents: &'a AgentTable,
    gives_times: bool,
    /// By the cells that name a place.
    known: HashMap<Vec<u8>, (Place, Option<Arch>)>,
    key: Vec<u8>,
}

impl Places<'_> {
    fn of_row(
        &mut self,
        stream: &mut CsvStream,
        sheet: &Sheet,
        columns: &Columns,
    ) -> Result<(Place, Option<Arch>)> {
        let owner = &columns.owner;
        self.key.clear();
        for column in [
            owner.host,
            owner.pid,
            owner.rank,
            columns.agent,
            columns.queue,
        ] {
            self.key.extend(sheet.bytes(column).iter().chain(b"\n"));
        }
        if let Some(known) = self.known.get(&self.key) {
            return Ok(*known);
        }
        let agent = self
            .agents
            .get(&sheet.text(owner.host), &sheet.text(columns.agent));
        let agent = agent.cloned().unwrap_or_else(|| {
            let noun = if sheet.whole(columns.agent).is_ok() {
                "Agent "
            } else {
                ""
            };
            let label = format!(
                "{noun}{} {}",
                sheet.text(columns.agent),
                sheet.text(owner.host)
            );
            AgentRow {
                label: label.trim().to_owned(),
                ..AgentRow::default()
            }
        });
        let process = stream.process(sheet, owner)?;
        let place = Place {
            process,
            device: self
                .gives_times
                .then(|| stream.device(process, owner, &agent)),
            queue_id: sheet.whole(columns.queue)?.unwrap_or(0),
        };
        Ok(*self
            .known
            .entry(self.key.clone())
            .or_insert((place, Arch::parse(&agent.name))))
    }
}

/// The current row's counters. A file with a column for each leaves the cells of uncounted
/// dispatches empty.
fn values(stream: &mut CsvStream, sheet: &Sheet, columns: &Columns) -> Result<Vec<(usize, Value)>> {
    let mut values = Vec::new();
    let named_value = sheet.real(columns.value)?;
    if columns.counter.is_some() || named_value.is_some() {
        let counter = stream.counters.number(&sheet.text(columns.counter));
        values.push((counter, named_value.map_or(Value::Undefined, Value::Real)));
    }
    for column in columns.wide.clone().unwrap_or_default() {
        if let Some(value) = sheet.real(Some(column))? {
            values.push((
                stream.counters.number(&sheet.headers[column]),
                Value::Real(value),
            ));
        }
    }
    Ok(values)
}

fn send(stream: &mut CsvStream, gathered: &Gathered) -> Result<()> {
    let Place {
        process,
        device,
        queue_id,
    } = gathered.place;
    stream.turn_to(Some(process))?;
    let names = &stream.counters.all;
    let values = gathered.values.iter();
    let counters = Vec::from_iter(
        values.map(|&(column, value)| Measurement::total(column, &names[column], value)),
    );
    let [start, end] = if let Timing::Timed(times) = gathered.timing {
        times
    } else {
        [0, 0]
    };
    let dispatch = Dispatch {
        process: &stream.processes[process],
        agent: device.map(|device| &stream.devices[device]),
        kernel: &stream.kernels[gathered.kernel],
        label: None,
        dispatch_id: gathered.dispatch_id,
        correlation_id: 0,
        queue_id,
        queued: &Queued {
            node: NodeId(device.unwrap_or(0) as u32),
            ..gathered.queued
        },
        start,
        nanoseconds: end - start,
        counters: &counters,
    };
    let item = match gathered.timing {
        Timing::Timed(_) => Item::Dispatch(&dispatch),
        Timing::Untimed => Item::Partial(Partial::Untimed(&dispatch)),
        Timing::Elsewhere => Item::Partial(Partial::CountersOnly(&dispatch)),
    };
    stream.out.send(item).map_err(ImportError::Stream)
}

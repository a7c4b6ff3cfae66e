//! Opening a shard, and reading the sound records of its lanes whatever else is damaged.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io;
use std::ops::RangeBounds;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::encoding::format::{
    self, ChunkHeader, DEFINITIONS_LANE, EVENT_LANES, MAX_CHUNK, PAGE, PC_LANES,
};
use crate::read::dispatches::Dispatches;
use crate::read::events::Events;
use crate::read::lane_reader::{Extents, LaneReader};
use crate::read::records_of_kind::RecordsOfKind;
use crate::read::status::{ReadError, Status};
use crate::records::cpu::CpuRecord;
use crate::records::{
    Agent, CounterLayout, DispatchId, Domain, Interval, Kernel, KernelId, LabelId,
    LaunchStackRecord, LayoutId, Library, Notice, PcBatch, PcDefinition, Placement, PowerReading,
    Process, Record, Skipped,
};

/// Everything in a shard but its dispatches and events.
#[derive(Debug, Default)]
pub struct Definitions {
    pub process: Option<Process>,
    /// What the process was asked to record, as JSON.
    pub request: Option<String>,
    pub libraries: Vec<Library>,
    pub agents: Vec<Agent>,
    pub kernels: Vec<Kernel>,
    pub layouts: HashMap<LayoutId, CounterLayout>,
    pub notices: Vec<Notice>,
    pub operations: BTreeMap<Domain, Vec<String>>,
    pub labels: HashMap<LabelId, Vec<u8>>,
    pub threads: HashMap<u32, String>,
    /// The dispatches that pauses left out, under one kernel id for each name and GPU. A process
    /// that was killed has no such totals.
    pub skipped: HashMap<KernelId, Skipped>,
    /// Each dispatch that is the first after a pause. Format 1 has none.
    pub resumed: BTreeSet<DispatchId>,
    pub launches_graphs: bool,
    pub launch_stacks: Vec<LaunchStackRecord>,
    pub pc_sampling: Vec<PcDefinition>,
}

pub struct ShardReader {
    file: File,
    pub status: Status,
    lanes: BTreeMap<u32, Extents>,
    /// Stretches that hold something, but whose chunk header is damaged. Each is read as a lane.
    orphans: Vec<Extents>,
}

impl ShardReader {
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        let file = File::open(path)?;
        let (status, last_chunk_end, length) = Status::read(&file)?;
        let mut shard = Self {
            file,
            status,
            lanes: BTreeMap::new(),
            orphans: Vec::new(),
        };
        shard.find_chunks(last_chunk_end, length)?;
        if !status.finished {
            shard.freeze()?;
        }
        Ok(shard)
    }

    fn find_chunks(&mut self, last_chunk_end: u64, length: u64) -> io::Result<()> {
        let mut offset = PAGE as u64;
        let mut page = [0; PAGE];
        while offset < length {
            let page = &mut page[..(length - offset).min(PAGE as u64) as usize];
            self.file.read_exact_at(page, offset)?;
            if let Some(header) = ChunkHeader::decode(page) {
                let end = (offset + header.length as u64).min(length);
                self.lanes
                    .entry(header.lane)
                    .or_default()
                    .push(offset + ChunkHeader::SIZE as u64..end);
                offset = end;
                continue;
            }
            // The rest is space that the writer has reserved, and may be filling at this moment.
            if offset >= last_chunk_end && page[0] == 0 {
                break;
            }
            let end = offset + page.len() as u64;
            if page.iter().any(|byte| *byte != 0) {
                match self
                    .orphans
                    .last_mut()
                    .and_then(|extents| extents.last_mut())
                {
                    Some(last) if last.end == offset && end - last.start <= MAX_CHUNK as u64 => {
                        last.end = end
                    }
                    _ => self.orphans.push(Vec::from_iter(Some(offset..end))),
                }
            }
            offset = end;
        }
        Ok(())
    }

    /// Ends each lane of dispatches at its last record, so that a writer that still runs leaves no
    /// gaps.
    fn freeze(&mut self) -> io::Result<()> {
        let mut bytes = Vec::new();
        for (_, extents) in self.lanes.range_mut(DEFINITIONS_LANE + 1..) {
            while let Some(last) = extents.last_mut() {
                let read = |bytes: &mut Vec<u8>| {
                    bytes.resize((last.end - last.start) as usize, 0);
                    self.file
                        .read_exact_at(bytes, last.start)
                        .map(|()| format::framed_length(bytes))
                };
                let after = read(&mut bytes)?;
                // More than an uncommitted record after them is damage, unless a second look shows
                // that it was a race.
                let tail = &bytes[after..];
                let looks_damaged = tail.first().is_some_and(|byte| *byte != 0)
                    || format::find_frame(tail).is_some();
                if looks_damaged && read(&mut bytes)? == after {
                    break;
                }
                if looks_damaged && after == 0 {
                    continue;
                }
                last.end = last.start + after as u64;
                if after > 0 {
                    break;
                }
                extents.pop();
            }
        }
        Ok(())
    }

    pub fn definitions(&self) -> io::Result<Definitions> {
        let mut all = Definitions::default();
        for extents in self
            .lanes
            .get(&DEFINITIONS_LANE)
            .into_iter()
            .chain(&self.orphans)
        {
            let mut lane = LaneReader::new(&self.file, extents);
            while let Some(record) = lane.next()? {
                match record {
                    Record::Process(process) => all.process = Some(*process),
                    Record::Request(request) => all.request = Some(request),
                    Record::Library(library) => all.libraries.push(library),
                    Record::Agent(agent) => all.agents.push(*agent),
                    Record::Kernel(kernel) => all.kernels.push(kernel),
                    Record::CounterLayout(layout) => drop(all.layouts.insert(layout.id, layout)),
                    Record::Notice(notice) => {
                        all.notices.retain(|earlier| !notice.updates(earlier));
                        all.notices.push(notice);
                    }
                    Record::Operations(api) => drop(all.operations.insert(api.domain, api.names)),
                    Record::Label(id, text) => drop(all.labels.insert(id, text)),
                    Record::Thread(id, name) => drop(all.threads.insert(id, name)),
                    Record::SkippedInAll(kernel, count) => drop(all.skipped.insert(kernel, count)),
                    Record::Resumed(dispatch) => drop(all.resumed.insert(dispatch)),
                    Record::LaunchedGraph => all.launches_graphs = true,
                    Record::LaunchStack(record) => all.launch_stacks.push(record),
                    Record::PcDefinition(record) => all.pc_sampling.push(record),
                    Record::Queued(_)
                    | Record::Placement(_)
                    | Record::PcBatch(_)
                    | Record::Power(_)
                    | Record::SkippedBefore(..)
                    | Record::Begun(_)
                    | Record::Ended(_)
                    | Record::Event(_)
                    | Record::Cpu(_)
                    | Record::Interval(_) => {}
                }
            }
        }
        Ok(all)
    }

    /// The dispatches in the order that they were queued, read with one chunk per lane in memory.
    pub fn dispatches(&self) -> io::Result<Dispatches<'_>> {
        let lanes = self
            .lanes
            .range(..EVENT_LANES)
            .map(|(_, extents)| extents)
            .chain(&self.orphans);
        Dispatches::new(
            lanes
                .map(|extents| LaneReader::new(&self.file, extents))
                .collect(),
        )
    }

    pub fn events(&self) -> io::Result<Events<'_>> {
        Events::new(self.event_lanes())
    }

    pub fn cpu_records(&self) -> RecordsOfKind<'_, CpuRecord> {
        RecordsOfKind::new(self.event_lanes(), |record| {
            if let Record::Cpu(sampled) = record {
                Some(sampled)
            } else {
                None
            }
        })
    }

    /// The counter intervals. Those of one GPU are in order of time.
    pub fn intervals(&self) -> RecordsOfKind<'_, Interval<'static>> {
        RecordsOfKind::new(self.event_lanes(), |record| {
            if let Record::Interval(interval) = record {
                Some(interval)
            } else {
                None
            }
        })
    }

    /// The readings of GPUs' sensors, in order of time.
    pub fn power_readings(&self) -> RecordsOfKind<'_, PowerReading> {
        RecordsOfKind::new(self.event_lanes(), |record| {
            if let Record::Power(reading) = record {
                Some(reading)
            } else {
                None
            }
        })
    }

    pub fn placements(&self) -> RecordsOfKind<'_, Placement> {
        RecordsOfKind::new(self.event_lanes(), |record| {
            if let Record::Placement(placement) = record {
                Some(placement)
            } else {
                None
            }
        })
    }

    pub fn pc_batches(&self) -> RecordsOfKind<'_, PcBatch> {
        RecordsOfKind::new(self.lanes_and_orphans(PC_LANES..), |record| {
            if let Record::PcBatch(batch) = record {
                Some(batch)
            } else {
                None
            }
        })
    }

    fn event_lanes(&self) -> Vec<LaneReader<'_>> {
        self.lanes_and_orphans(EVENT_LANES..PC_LANES)
    }

    fn lanes_and_orphans(&self, numbers: impl RangeBounds<u32>) -> Vec<LaneReader<'_>> {
        let lanes = self
            .lanes
            .range(numbers)
            .map(|(_, extents)| LaneReader::new(&self.file, extents));
        let orphans = self
            .orphans
            .iter()
            .map(|extents| LaneReader::orphan(&self.file, extents));
        lanes.chain(orphans).collect()
    }
}

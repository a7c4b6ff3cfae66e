//! Opening a shard, and reading the sound records of its lanes whatever else is damaged.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::dispatches::Dispatches;
use crate::event::{Domain, LabelId};
use crate::events::Events;
use crate::format::{
    self, ChunkHeader, DEFINITIONS_LANE, EVENT_LANES, FORMAT_VERSION, Field, HEADER_SIZE, MAGIC,
    MAX_CHUNK, PAGE,
};
use crate::host::HostRecord;
use crate::lane_reader::{Extents, LaneReader};
use crate::record::{
    Agent, CounterLayout, Interval, Kernel, KernelId, LayoutId, Library, Notice, Process, Record,
    Skipped, Timestamp,
};
use crate::records_of_kind::RecordsOfKind;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not a shard, or its header is damaged")]
    NotAShard,
    #[error(
        "shard format {0} is newer than this rocprof-rs, which reads up to format {FORMAT_VERSION}"
    )]
    NewerFormat(u32),
}

/// Why a shard stopped growing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Errno(i32),
    /// The file system failed on space that it had granted, so records from before may be missing too.
    LateErrno(i32),
    MaxSize,
}

impl std::fmt::Display for Stop {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::LateErrno(nix::libc::EFAULT) => out.write_str(
                "the file system refused a page that it had granted, as on a full disk or quota",
            ),
            Self::Errno(nix::libc::ENOBUFS) => out.write_str("the file system did not keep up"),
            Self::Errno(errno) | Self::LateErrno(errno) => {
                write!(out, "{}", io::Error::from_raw_os_error(errno))
            }
            Self::MaxSize => out.write_str("it reached --max-size"),
        }
    }
}

/// How the writing of a shard went.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Status {
    /// The version of the format that it was written in.
    pub format: u32,
    /// Whether its header has fields that a later release has added.
    pub has_unknown_fields: bool,
    /// Whether the process came to an orderly end. If not, it was killed or it still runs.
    pub finished: bool,
    /// When it came to that end. `None` too if its writer does not say.
    pub finished_at: Option<Timestamp>,
    pub lost_records: u64,
    pub stop: Option<Stop>,
    /// Bytes that were cut off the end of the file.
    pub missing_bytes: u64,
    /// Whether the process has taken a pause from the control file. `None` if its writer does not say.
    pub is_paused: Option<bool>,
    /// Whether the file is a copy of the process's memory, which lacks the newest records unless it is `finished`.
    pub is_copied: bool,
}

/// Everything in a shard but its dispatches and events.
#[derive(Debug, Default)]
pub struct Definitions {
    pub process: Option<Process>,
    /// A [`crate::Request`] as JSON.
    pub request: Option<String>,
    pub libraries: Vec<Library>,
    pub agents: Vec<Agent>,
    pub kernels: Vec<Kernel>,
    pub layouts: HashMap<LayoutId, CounterLayout>,
    pub notices: Vec<Notice>,
    pub operations: BTreeMap<Domain, Vec<String>>,
    pub labels: HashMap<LabelId, Vec<u8>>,
    pub threads: HashMap<u32, String>,
    /// Under one kernel for each name and GPU. A process that was killed has none.
    pub skipped: HashMap<KernelId, Skipped>,
}

pub struct ShardReader {
    file: File,
    pub status: Status,
    lanes: BTreeMap<u32, Extents>,
    /// Stretches that hold something, but whose chunk header is damaged. Each is read as a lane.
    orphans: Vec<Extents>,
}

impl Status {
    /// Reads only the header.
    pub fn of(path: &Path) -> Result<Self, ReadError> {
        Ok(Self::read(&File::open(path)?)?.0)
    }

    /// Also returns the end of the last chunk by the header, and the length of the file.
    fn read(file: &File) -> Result<(Self, u64, u64), ReadError> {
        let mut header = Vec::with_capacity(PAGE);
        file.take(PAGE as u64).read_to_end(&mut header)?;
        let is_shard = header.starts_with(&MAGIC) && header.len() >= Field::Switch as usize;
        let format = match format::u32_at(&header, format::VERSION_OFFSET).filter(|_| is_shard) {
            Some(known @ 1..=FORMAT_VERSION) => known,
            Some(0) | None => return Err(ReadError::NotAShard),
            Some(newer) => return Err(ReadError::NewerFormat(newer)),
        };
        let field = |field| format::field(&header, field);
        // Asked after the header was read, so that a file that is still growing is never too short.
        let length = file.metadata()?.len();
        let status = Self {
            format,
            has_unknown_fields: header.iter().skip(HEADER_SIZE).any(|byte| *byte != 0),
            finished: field(Field::Finished) == 1,
            finished_at: Some(Timestamp(field(Field::FinishedAt)))
                .filter(|time| time.0 > 0 && field(Field::Finished) == 1),
            lost_records: field(Field::LostRecords),
            stop: match [Field::LateError, Field::WriteError].map(field) {
                [0, 0] => None,
                [0, format::AT_MAX_SIZE] => Some(Stop::MaxSize),
                [0, errno] => Some(Stop::Errno(errno as i32)),
                [errno, _] => Some(Stop::LateErrno(errno as i32)),
            },
            missing_bytes: field(Field::Length).saturating_sub(length),
            is_paused: match field(Field::Switch) {
                format::PAUSED => Some(true),
                format::RECORDING => Some(false),
                _ => None,
            },
            is_copied: field(Field::Copied) == 1,
        };
        Ok((status, field(Field::Length), length))
    }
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

    /// Ends each lane of dispatches at its last record, so that a writer that still runs leaves no gaps.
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
                // More than an uncommitted record after them is damage, unless a second look shows that it was a race.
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
                    Record::Operations(it) => drop(all.operations.insert(it.domain, it.names)),
                    Record::Label(id, text) => drop(all.labels.insert(id, text)),
                    Record::Thread(id, name) => drop(all.threads.insert(id, name)),
                    Record::SkippedInAll(kernel, count) => drop(all.skipped.insert(kernel, count)),
                    Record::Queued(_)
                    | Record::Resumed(..)
                    | Record::Begun(_)
                    | Record::Ended(_)
                    | Record::Event(_)
                    | Record::Host(_)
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

    pub fn host_records(&self) -> RecordsOfKind<'_, HostRecord> {
        RecordsOfKind::new(self.event_lanes(), |record| {
            if let Record::Host(it) = record {
                Some(it)
            } else {
                None
            }
        })
    }

    /// Each GPU's are in order.
    pub fn intervals(&self) -> RecordsOfKind<'_, Interval<'static>> {
        RecordsOfKind::new(self.event_lanes(), |record| {
            if let Record::Interval(it) = record {
                Some(it)
            } else {
                None
            }
        })
    }

    fn event_lanes(&self) -> Vec<LaneReader<'_>> {
        let lanes = self
            .lanes
            .range(EVENT_LANES..)
            .map(|(_, extents)| LaneReader::new(&self.file, extents));
        let orphans = self
            .orphans
            .iter()
            .map(|extents| LaneReader::orphan(&self.file, extents));
        lanes.chain(orphans).collect()
    }
}

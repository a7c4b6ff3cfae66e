//! What happened to a thread, and reading that from the kernel's records.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use perf_event_open_sys::bindings as sys;

use crate::account::State;

/// Every record but a sample ends with a process, a thread, a time and an id.
const TRAILER: usize = 24;

pub struct Record {
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    pub what: What,
}

pub enum What {
    /// The record's thread is the parent.
    Spawned {
        pid: u32,
        tid: u32,
    },
    Exited,
    Named {
        name: String,
        is_exec: bool,
    },
    Mapped(Box<Mapping>),
    Switched(State),
    Sampled {
        event: u64,
        is_in_kernel: bool,
        snapshot: Box<Snapshot>,
    },
    Lost(u64),
    /// These two are from the tool library.
    Spawning(Box<Snapshot>),
    Command(Vec<String>),
}

pub struct Mapping {
    pub addresses: std::ops::Range<u64>,
    pub offset: u64,
    pub inode: u64,
    pub path: PathBuf,
}

/// A thread's registers, and its stack from `sp` up.
pub struct Snapshot {
    pub ip: u64,
    pub sp: u64,
    pub bp: u64,
    pub stack: Vec<u8>,
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn word(&mut self) -> Option<u64> {
        Some(u64::from_ne_bytes(*self.take(8)?.first_chunk()?))
    }

    fn halves(&mut self) -> Option<(u32, u32)> {
        self.word().map(|word| (word as u32, (word >> 32) as u32))
    }

    fn text(&self) -> &'a [u8] {
        self.0.split(|byte| *byte == 0).next().unwrap_or_default()
    }
}

impl Record {
    /// `None` for what is of no use.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes);
        let (kind, flags) = fields.halves()?;
        let has = |flag: u32| flags & flag != 0;
        if kind == sys::PERF_RECORD_SAMPLE {
            return sample(
                fields,
                flags & sys::PERF_RECORD_MISC_CPUMODE_MASK == sys::PERF_RECORD_MISC_KERNEL,
            );
        }
        let mut trailer = Fields(fields.0.split_off(fields.0.len().checked_sub(TRAILER)?..)?);
        let ((mut pid, mut tid), time) = (trailer.halves()?, trailer.word()?);
        let what = match kind {
            sys::PERF_RECORD_SWITCH if !has(sys::PERF_RECORD_MISC_SWITCH_OUT) => {
                What::Switched(State::Running)
            }
            sys::PERF_RECORD_SWITCH if has(sys::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) => {
                What::Switched(State::Runnable)
            }
            sys::PERF_RECORD_SWITCH => What::Switched(State::Blocked),
            sys::PERF_RECORD_FORK => What::Spawned {
                pid: fields.halves()?.0,
                tid: fields.halves()?.0,
            },
            sys::PERF_RECORD_EXIT => {
                (pid, tid) = (fields.halves()?.0, fields.halves()?.0);
                What::Exited
            }
            sys::PERF_RECORD_COMM => {
                // One thread may name another.
                (pid, tid) = fields.halves()?;
                What::Named {
                    name: String::from_utf8_lossy(fields.text()).into_owned(),
                    is_exec: has(sys::PERF_RECORD_MISC_COMM_EXEC),
                }
            }
            sys::PERF_RECORD_MMAP2 => {
                let [
                    _ids,
                    start,
                    length,
                    offset,
                    _device,
                    inode,
                    _generation,
                    _flags,
                ] = [(); 8].map(|()| fields.word());
                let (addresses, path) = (
                    start?..start?.checked_add(length?)?,
                    OsStr::from_bytes(fields.text()).into(),
                );
                What::Mapped(Box::new(Mapping {
                    addresses,
                    offset: offset?,
                    inode: inode?,
                    path,
                }))
            }
            sys::PERF_RECORD_LOST => What::Lost(fields.word().and(fields.word())?),
            _ => return None,
        };
        Some(Self {
            time,
            pid,
            tid,
            what,
        })
    }

    /// Of memory, roughly.
    pub fn bytes(&self) -> usize {
        match &self.what {
            What::Sampled { snapshot, .. } | What::Spawning(snapshot) => {
                size_of::<Self>() + snapshot.stack.len()
            }
            _ => size_of::<Self>(),
        }
    }
}

fn sample(mut fields: Fields<'_>, is_in_kernel: bool) -> Option<Record> {
    let (event, (pid, tid), time) = (fields.word()?, fields.halves()?, fields.word()?);
    fields
        .word()
        .filter(|abi| *abi == u64::from(sys::PERF_SAMPLE_REGS_ABI_64))?;
    let (bp, sp, ip, room) = (
        fields.word()?,
        fields.word()?,
        fields.word()?,
        fields.word()?,
    );
    let stack = fields.take(room as usize)?;
    let stack = stack.get(..fields.word().unwrap_or(0) as usize)?.to_vec();
    Some(Record {
        time,
        pid,
        tid,
        what: What::Sampled {
            event,
            is_in_kernel,
            snapshot: Box::new(Snapshot { ip, sp, bp, stack }),
        },
    })
}

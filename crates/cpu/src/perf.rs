//! Opening perf events, and emptying their buffers.
//!
//! They are opened on the calling thread, switched off. Its children inherit them, and `exec` switches them on. The
//! kernel allows that only with an event for each CPU.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, io};

use anyhow::{Context, Result, anyhow, bail};
use launch::CpuSampling;
use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;
use perf_event_open_sys::{bindings as sys, ioctls};
use rustc_hash::FxHashMap;

use crate::events;

const PAGE: usize = 4096;
/// The bytes of each buffer, and of stack in each sample. Users may lock only so much memory, so they are tried in turn.
const SIZES: [(usize, u32); 6] = [
    (2 << 20, 63 << 10),
    (1 << 20, 63 << 10),
    (512 << 10, 63 << 10),
    (256 << 10, 32 << 10),
    (128 << 10, 16 << 10),
    (32 << 10, 4 << 10),
];
/// Of all buffers together. Clusters often set no limit, and each rank's launcher has a buffer for each CPU of the job.
const MOST_LOCKED: usize = 128 << 20;
const SAMPLE_FIELDS: u32 = sys::PERF_SAMPLE_IDENTIFIER
    | sys::PERF_SAMPLE_TID
    | sys::PERF_SAMPLE_TIME
    | sys::PERF_SAMPLE_REGS_USER
    | sys::PERF_SAMPLE_STACK_USER;
/// `rbp`, `rsp` and `rip`.
const REGISTERS: u64 = 0b111 << 6;
const PARANOID: &str = "/proc/sys/kernel/perf_event_paranoid";

pub struct Perf {
    pub rings: Vec<Ring>,
    /// By the kernel's id, the index of each event but the clock.
    pub others: FxHashMap<u64, u32>,
    pub sees_kernel: bool,
    _events: Vec<OwnedFd>,
}

pub struct Ring(MmapRaw);

/// Those of this job, to which the application may move even if the launcher is bound to fewer.
fn cpus() -> io::Result<Vec<usize>> {
    let ask = || {
        let (mut all, this_thread) = (CpuSet::new(), Pid::from_raw(0));
        (0..CpuSet::count()).try_for_each(|cpu| all.set(cpu))?;
        let _ = sched_setaffinity(this_thread, &all);
        sched_getaffinity(this_thread)
    };
    let allowed = std::thread::Builder::new()
        .spawn(ask)?
        .join()
        .unwrap_or(Err(Errno::EINVAL))?;
    Ok((0..CpuSet::count())
        .filter(|cpu| allowed.is_set(*cpu) == Ok(true))
        .collect())
}

fn attributes(
    (kind, number, period): (u32, u64, u64),
    stack_bytes: u32,
    sees_kernel: bool,
) -> sys::perf_event_attr {
    let mut it = sys::perf_event_attr {
        type_: kind,
        size: sys::PERF_ATTR_SIZE_VER5,
        config: number,
        sample_type: SAMPLE_FIELDS.into(),
        sample_regs_user: REGISTERS,
        sample_stack_user: stack_bytes,
        // Hardware events cannot have the boot clock.
        clockid: nix::libc::CLOCK_MONOTONIC,
        ..Default::default()
    };
    it.__bindgen_anon_1.sample_period = period;
    it.set_disabled(1);
    it.set_inherit(1);
    it.set_enable_on_exec(1);
    it.set_use_clockid(1);
    it.set_sample_id_all(1);
    it.set_exclude_hv(1);
    it.set_exclude_kernel((!sees_kernel).into());
    it
}

/// The CPU clock, which also brings the news of threads, switches and mappings.
fn clock(sampling: &CpuSampling, stack_bytes: u32, sees_kernel: bool) -> sys::perf_event_attr {
    let event = (
        sys::PERF_TYPE_SOFTWARE,
        sys::PERF_COUNT_SW_CPU_CLOCK.into(),
        sampling.period(),
    );
    let mut it = attributes(event, stack_bytes, sees_kernel);
    it.set_task(1);
    it.set_comm(1);
    it.set_comm_exec(1);
    it.set_mmap(1);
    it.set_mmap2(1);
    it.set_context_switch(1);
    it
}

fn open(mut attributes: sys::perf_event_attr, cpu: usize) -> nix::Result<OwnedFd> {
    // SAFETY: the attributes are at least as large as they say, and a new descriptor has no other owner.
    unsafe {
        let flags = sys::PERF_FLAG_FD_CLOEXEC.into();
        Errno::result(perf_event_open_sys::perf_event_open(
            &mut attributes,
            0,
            cpu as i32,
            -1,
            flags,
        ))
        .map(|event| OwnedFd::from_raw_fd(event))
    }
}

/// `None` if the kernel has no perf events.
pub fn paranoid_level() -> Option<i32> {
    fs::read_to_string(PARANOID).ok()?.trim().parse().ok()
}

fn refusal(errno: Errno) -> anyhow::Error {
    let cause = match (errno, paranoid_level()) {
        (Errno::EACCES | Errno::EPERM, Some(level @ 3..)) => {
            format!("kernel.perf_event_paranoid is {level}; it must be 2 or less")
        }
        (Errno::EACCES | Errno::EPERM | Errno::ENOSYS, Some(level)) => format!(
            "kernel.perf_event_paranoid is {level}, which allows them, so a seccomp or SELinux policy forbids \
             perf_event_open; a container needs --cap-add PERFMON"
        ),
        (Errno::EMFILE, _) => {
            "each CPU takes a descriptor for each event; raise ulimit -n".to_owned()
        }
        (_, None) => {
            "this kernel has no kernel.perf_event_paranoid, and so no perf events".to_owned()
        }
        _ => "Linux 4.3 or later is needed".to_owned(),
    };
    anyhow!(
        "--cpu-sample cannot have perf events ({}): {cause}",
        errno.desc()
    )
}

impl Perf {
    pub fn open(sampling: &CpuSampling) -> Result<Self> {
        let cpus = cpus().context("cannot find this job's CPUs")?;
        let sees_kernel = cpus
            .first()
            .is_some_and(|cpu| open(clock(sampling, 0, true), *cpu).is_ok());
        for sizes in SIZES
            .into_iter()
            .filter(|(ring, _)| cpus.len() * ring <= MOST_LOCKED)
        {
            if let Some(perf) = Self::with_sizes(sampling, &cpus, sizes, sees_kernel)? {
                return Ok(perf);
            }
        }
        bail!(
            "--cpu-sample cannot lock memory for its buffers; raise ulimit -l or kernel.perf_event_mlock_kb"
        )
    }

    /// `None` if that much memory may not be locked.
    fn with_sizes(
        sampling: &CpuSampling,
        cpus: &[usize],
        (ring_bytes, stack_bytes): (usize, u32),
        sees_kernel: bool,
    ) -> Result<Option<Self>> {
        let (mut rings, mut others, mut all) = (Vec::new(), FxHashMap::default(), Vec::new());
        for &cpu in cpus {
            let leader = open(clock(sampling, stack_bytes, sees_kernel), cpu).map_err(refusal)?;
            let Ok(ring) = MmapOptions::new().len(PAGE + ring_bytes).map_raw(&leader) else {
                return Ok(None);
            };
            rings.push(Ring(ring));
            for (index, (name, period)) in (0..).zip(&sampling.events) {
                let (kind, number, _) =
                    events::find(name).with_context(|| format!("unknown event {name}"))?;
                let event = open(attributes((kind, number, *period), stack_bytes, sees_kernel), cpu).map_err(|errno| match errno {
                    Errno::EMFILE => refusal(errno),
                    _ => anyhow!("--cpu-event {name}: this machine cannot sample it ({}); virtual machines often have no hardware events", errno.desc()),
                })?;
                let mut id = 0;
                // SAFETY: both descriptors are perf events, and `id` is valid for the write.
                unsafe {
                    Errno::result(ioctls::SET_OUTPUT(event.as_raw_fd(), leader.as_raw_fd()))?;
                    Errno::result(ioctls::ID(event.as_raw_fd(), &mut id))?;
                }
                others.insert(id, index);
                all.push(event);
            }
            all.push(leader);
        }
        Ok(Some(Self {
            rings,
            others,
            sees_kernel,
            _events: all,
        }))
    }
}

impl Ring {
    /// Hands each new record to `take`, with its header.
    pub fn drain(&mut self, mut take: impl FnMut(&[u8])) {
        let (page, size) = (
            self.0.as_mut_ptr().cast::<sys::perf_event_mmap_page>(),
            self.0.len() - PAGE,
        );
        // SAFETY: the mapping starts with that page, and the kernel uses both fields atomically.
        let (head, tail) = unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*page).data_head),
                AtomicU64::from_ptr(&raw mut (*page).data_tail),
            )
        };
        // SAFETY: it is only asked for ranges between tail and head, which the kernel leaves alone.
        let bytes = |start: usize, length: usize| unsafe {
            std::slice::from_raw_parts(self.0.as_ptr().add(PAGE + start), length)
        };
        let (mut at, end) = (tail.load(Ordering::Relaxed), head.load(Ordering::Acquire));
        while at < end {
            // Records are multiples of 8 bytes, so a header is never cut in two.
            let start = at as usize % size;
            let length = usize::from(u16::from_ne_bytes(
                [6, 7].map(|index| bytes(start, 8)[index]),
            ))
            .max(8);
            match (start + length).saturating_sub(size) {
                0 => take(bytes(start, length)),
                over => take(&[bytes(start, length - over), bytes(0, over)].concat()),
            }
            at += length as u64;
            tail.store(at, Ordering::Release);
        }
    }
}

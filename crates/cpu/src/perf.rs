//! Opening perf events for the application.
//!
//! The events are opened on the calling thread, switched off. Its children inherit them, and `exec`
//! switches them on. The kernel allows that only with a separate event for each CPU.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::{fs, io};

use launch::CpuSampling;
use nix::errno::Errno;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;
use perf_event_open_sys::{bindings as sys, ioctls};

use crate::decode::{RequestedEvents, SAMPLE_FORMAT, SAMPLED_REGISTERS};
use crate::error::SamplerError;
use crate::perf_events::PerfEvent;
use crate::ring::Ring;

/// The bytes of each CPU's ring, and of stack in each sample. Users may lock only so much memory,
/// so the pairs are tried in turn.
const SIZES: [(usize, u32); 6] = [
    (2 << 20, 63 << 10),
    (1 << 20, 63 << 10),
    (512 << 10, 63 << 10),
    (256 << 10, 32 << 10),
    (128 << 10, 16 << 10),
    (32 << 10, 4 << 10),
];
/// The limit for all rings together. Clusters often set none, and each rank's launcher has a ring
/// for each CPU of the job.
const MOST_LOCKED_BYTES: usize = 128 << 20;
const PARANOID_FILE: &str = "/proc/sys/kernel/perf_event_paranoid";

/// The open events of all CPUs.
pub struct PerfSession {
    pub rings: Vec<Ring>,
    pub requested: RequestedEvents,
    /// Whether samples are taken while a thread is in the kernel.
    pub samples_kernel: bool,
    /// Closing these ends the sampling.
    descriptors: Vec<OwnedFd>,
}

impl PerfSession {
    pub fn open(sampling: &CpuSampling) -> Result<Self, SamplerError> {
        let cpus = cpus_of_job().map_err(SamplerError::Cpus)?;
        let with_kernel = SampleOptions {
            stack_bytes: 0,
            samples_kernel: true,
        };
        let samples_kernel = cpus
            .first()
            .is_some_and(|cpu| with_kernel.open_clock(sampling, *cpu).is_ok());
        for (ring_bytes, stack_bytes) in SIZES {
            let options = SampleOptions {
                stack_bytes,
                samples_kernel,
            };
            if cpus.len() * ring_bytes <= MOST_LOCKED_BYTES
                && let Some(session) = Self::try_open(sampling, &cpus, ring_bytes, options)?
            {
                return Ok(session);
            }
        }
        Err(SamplerError::LockedMemory)
    }

    /// Returns `None` if this much memory may not be locked.
    fn try_open(
        sampling: &CpuSampling,
        cpus: &[usize],
        ring_bytes: usize,
        options: SampleOptions,
    ) -> Result<Option<Self>, SamplerError> {
        let mut session = Self {
            rings: Vec::new(),
            requested: RequestedEvents::default(),
            samples_kernel: options.samples_kernel,
            descriptors: Vec::new(),
        };
        for &cpu in cpus {
            let clock = options.open_clock(sampling, cpu).map_err(refused)?;
            // SAFETY: `clock` is a perf event that has just been opened.
            let Ok(ring) = (unsafe { Ring::map(&clock, ring_bytes) }) else {
                return Ok(None);
            };
            session.rings.push(ring);
            for (index, (name, period)) in (0..).zip(&sampling.events) {
                let event = options.open_requested(name, *period, cpu)?;
                // SAFETY: both descriptors are perf events.
                let id = unsafe { share_ring(&event, &clock) }.map_err(SamplerError::Attach)?;
                session.requested.insert(id, index);
                session.descriptors.push(event);
            }
            session.descriptors.push(clock);
        }
        Ok(Some(session))
    }
}

/// What all events of a session have in common.
#[derive(Clone, Copy)]
struct SampleOptions {
    stack_bytes: u32,
    samples_kernel: bool,
}

impl SampleOptions {
    /// The CPU clock's event also reports threads, context switches and mappings.
    fn open_clock(self, sampling: &CpuSampling, cpu: usize) -> nix::Result<OwnedFd> {
        let mut attributes = self.attributes(PerfEvent::cpu_clock(sampling.period()));
        attributes.set_task(1);
        attributes.set_comm(1);
        attributes.set_comm_exec(1);
        attributes.set_mmap(1);
        attributes.set_mmap2(1);
        attributes.set_context_switch(1);
        open(attributes, cpu)
    }

    fn open_requested(self, name: &str, period: u64, cpu: usize) -> Result<OwnedFd, SamplerError> {
        let event = PerfEvent::find(name).ok_or_else(|| SamplerError::UnknownEvent(name.into()))?;
        open(self.attributes(PerfEvent { period, ..event }), cpu).map_err(|errno| match errno {
            Errno::EMFILE => refused(errno),
            _ => SamplerError::UnsupportedEvent {
                name: name.to_owned(),
                errno,
            },
        })
    }

    fn attributes(self, event: PerfEvent) -> sys::perf_event_attr {
        let mut attributes = sys::perf_event_attr {
            type_: event.event_type,
            size: sys::PERF_ATTR_SIZE_VER5,
            config: event.config,
            sample_type: SAMPLE_FORMAT.bits(),
            sample_regs_user: SAMPLED_REGISTERS,
            sample_stack_user: self.stack_bytes,
            // Hardware events cannot use the boot clock, which shards have.
            clockid: nix::libc::CLOCK_MONOTONIC,
            ..Default::default()
        };
        attributes.__bindgen_anon_1.sample_period = event.period;
        attributes.set_disabled(1);
        attributes.set_inherit(1);
        attributes.set_enable_on_exec(1);
        attributes.set_use_clockid(1);
        attributes.set_sample_id_all(1);
        attributes.set_exclude_hv(1);
        attributes.set_exclude_kernel((!self.samples_kernel).into());
        attributes
    }
}

/// Opens an event for the calling thread on one CPU.
fn open(mut attributes: sys::perf_event_attr, cpu: usize) -> nix::Result<OwnedFd> {
    let flags = sys::PERF_FLAG_FD_CLOEXEC.into();
    // SAFETY: the attributes are at least as large as their `size` says, and a new descriptor has
    // no other owner.
    unsafe {
        let result =
            perf_event_open_sys::perf_event_open(&mut attributes, 0, cpu as i32, -1, flags);
        Errno::result(result).map(|descriptor| OwnedFd::from_raw_fd(descriptor))
    }
}

/// Sends `event`'s samples into the ring of `owner`, and returns the id that they carry there.
///
/// # Safety
/// Both descriptors must be perf events.
unsafe fn share_ring(event: &OwnedFd, owner: &OwnedFd) -> nix::Result<u64> {
    let mut id = 0;
    // SAFETY: these are requests for perf events, and `id` is valid for the write.
    unsafe {
        Errno::result(ioctls::SET_OUTPUT(event.as_raw_fd(), owner.as_raw_fd()))?;
        Errno::result(ioctls::ID(event.as_raw_fd(), &mut id))?;
    }
    Ok(id)
}

/// The CPUs that the application may move to, even if the launcher is bound to fewer. A scratch
/// thread asks for all CPUs, and gets those of the job's cpuset.
fn cpus_of_job() -> io::Result<Vec<usize>> {
    let ask_for_all = || {
        let this_thread = Pid::from_raw(0);
        let mut all = CpuSet::new();
        (0..CpuSet::count()).try_for_each(|cpu| all.set(cpu))?;
        // If this is forbidden, the application cannot widen its mask either.
        let _ = sched_setaffinity(this_thread, &all);
        sched_getaffinity(this_thread)
    };
    let thread = std::thread::Builder::new().spawn(ask_for_all)?;
    let allowed = thread.join().unwrap_or(Err(Errno::EINVAL))?;
    Ok((0..CpuSet::count())
        .filter(|cpu| allowed.is_set(*cpu) == Ok(true))
        .collect())
}

/// `kernel.perf_event_paranoid`, or `None` if the kernel has no perf events.
pub fn paranoid_level() -> Option<i32> {
    fs::read_to_string(PARANOID_FILE).ok()?.trim().parse().ok()
}

fn refused(errno: Errno) -> SamplerError {
    SamplerError::refused(errno, paranoid_level())
}

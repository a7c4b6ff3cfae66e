//! ROCr's PC sampling of one GPU.
//!
//! A session is started once, and at its end stopped and then flushed. Any other order loses most
//! samples or hangs the GPU.

use std::ffi::c_void;
use std::path::Path;

use super::offers::{Choice, Method};
use crate::declare::{constants, structs};
use crate::hsa::{Agent, Status};
use crate::libraries::load::{LoadError, function, open_loaded};

/// ROCr delivers samples when it has this many. The GPU's own buffer holds half as many.
const MOST_SAMPLES: usize = 1 << 16;

constants! {
    const HOST_TRAP: u32 = 0 => Hsa("HSA_VEN_AMD_PCS_METHOD_HOSTTRAP_V1");
    const STOCHASTIC: u32 = 1 => Hsa("HSA_VEN_AMD_PCS_METHOD_STOCHASTIC_V1");
    const MICROSECONDS: u32 = 0 => Hsa("HSA_VEN_AMD_PCS_INTERVAL_UNITS_MICRO_SECONDS");
    const CYCLES: u32 = 1 => Hsa("HSA_VEN_AMD_PCS_INTERVAL_UNITS_CLOCK_CYCLES");
}

structs! {
    /// A host trap's sample has the same layout, without the two snapshots.
    #[derive(Clone, Copy, Default)]
    pub struct Sample: Hsa("perf_sample_snapshot_v1_t"), size Equal {
        pub pc: u64 = "pc",
        pub exec_mask: u64 = "exec_mask",
        pub workgroup: [u32; 3] where "offsetof(perf_sample_snapshot_v1_t, workgroup_id_x)",
        /// The wave in bits 0 to 5, and the XCC from bit 8, where the trap handler puts it.
        pub wave_and_xcc: u32 where "offsetof(perf_sample_snapshot_v1_t, hw_id) - 4",
        pub hardware_id: u32 = "hw_id",
        pub snapshot: u32 = "perf_snapshot_data",
        pub second_snapshot: u32 = "perf_snapshot_data1",
        _third_snapshot: u32,
        /// On ROCr's system clock.
        pub ticks: u64 = "timestamp",
        /// The packet's index in the ring in bits 0 to 24, and the doorbell in bits 32 to 41.
        pub origin: u64 = "correlation_id",
    }
}

type Copier = unsafe extern "C" fn(*mut c_void, usize, *mut c_void) -> Status;
type Ready = unsafe extern "C" fn(*mut c_void, usize, usize, Copier, *mut c_void);
type Visitor = unsafe extern "C" fn(*const c_void, *mut c_void) -> Status;
type Step = unsafe extern "C" fn(u64) -> Status;

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error("this ROCr has no PC sampling: {0}")]
    Library(#[from] LoadError),
    #[error("ROCr finds no way to sample it ({0}); its firmware may be too old")]
    NoConfiguration(Status),
    #[error("ROCr refused ({0}); another process may have begun to sample it in another way")]
    Refused(Status),
}

/// Is called on ROCr's thread, and must not unwind.
pub trait Receiver: Sync {
    /// `lost` samples found the GPU's buffer full. ROCr may leave some of those uncounted.
    fn receive(&self, samples: &[Sample], lost: u64);
}

#[derive(Clone, Copy)]
pub struct Api {
    configurations: unsafe extern "C" fn(Agent, Visitor, *mut c_void) -> Status,
    create: unsafe extern "C" fn(
        Agent,
        u32,
        u32,
        usize,
        usize,
        usize,
        Ready,
        *mut c_void,
        *mut u64,
    ) -> Status,
    start: Step,
    stop: Step,
    flush: Step,
    destroy: Step,
}

pub struct Session {
    api: Api,
    handle: u64,
}

impl Api {
    /// Of the ROCr at `path`, which is loaded.
    pub fn of(path: &Path) -> Result<Self, LoadError> {
        let first = "hsa_ven_amd_pcs_iterate_configuration";
        let library = open_loaded(path.as_os_str()).ok_or(LoadError::MissingFunction(first))?;
        // SAFETY: the types are those of hsa_ven_amd_pc_sampling.h. Each caller promises that ROCr
        // runs.
        unsafe {
            Ok(Self {
                configurations: function(&library, first)?,
                create: function(&library, "hsa_ven_amd_pcs_create")?,
                start: function(&library, "hsa_ven_amd_pcs_start")?,
                stop: function(&library, "hsa_ven_amd_pcs_stop")?,
                flush: function(&library, "hsa_ven_amd_pcs_flush")?,
                destroy: function(&library, "hsa_ven_amd_pcs_destroy")?,
            })
        }
    }

    /// Starts a thread of ROCr's, which inherits the caller's signal mask.
    ///
    /// # Safety
    /// ROCr runs, `gpu` is one of its GPUs, and that has had no session in this run of ROCr.
    pub unsafe fn start<R: Receiver>(
        self,
        gpu: Agent,
        choice: Choice,
        receiver: &'static R,
    ) -> Result<Session, SessionError> {
        unsafe extern "C" fn pass(_: *const c_void, _: *mut c_void) -> Status {
            Status::SUCCESS
        }
        unsafe extern "C" fn ready<R: Receiver>(
            receiver: *mut c_void,
            bytes: usize,
            lost: usize,
            copy: Copier,
            source: *mut c_void,
        ) {
            let mut samples = vec![Sample::default(); bytes.div_ceil(size_of::<Sample>())];
            // SAFETY: there is room for all bytes, which ROCr copies only in one piece. `receiver`
            // is the one that was given below.
            unsafe {
                let receiver = &*receiver.cast::<R>();
                match copy(source, bytes, samples.as_mut_ptr().cast()).result() {
                    Ok(()) => receiver.receive(&samples, lost as u64),
                    Err(_) => receiver.receive(&[], (lost + samples.len()) as u64),
                }
            }
        }
        let (method, unit) = match choice.method {
            Method::HostTrap => (HOST_TRAP, MICROSECONDS),
            Method::Stochastic => (STOCHASTIC, CYCLES),
        };
        let (data, mut handle) = (std::ptr::from_ref(receiver).cast_mut().cast(), 0);
        let (interval, bytes) = (choice.interval as usize, MOST_SAMPLES * size_of::<Sample>());
        // SAFETY: the caller's promise. Without the first call's success, the second may abort.
        unsafe {
            (self.configurations)(gpu, pass, data)
                .result()
                .map_err(SessionError::NoConfiguration)?;
            (self.create)(
                gpu,
                method,
                unit,
                interval,
                0,
                bytes,
                ready::<R>,
                data,
                &mut handle,
            )
            .result()
            .and_then(|()| (self.start)(handle).result())
            .map_err(SessionError::Refused)?;
        }
        Ok(Session { api: self, handle })
    }
}

impl Session {
    /// Stops for good, and hands the last samples to the receiver. Some ROCr may never return.
    ///
    /// # Safety
    /// ROCr runs, and this is called once.
    pub unsafe fn finish(&self) -> Result<(), Status> {
        // SAFETY: the caller's promise.
        unsafe {
            (self.api.stop)(self.handle).result()?;
            (self.api.flush)(self.handle).result()
        }
    }

    /// # Safety
    /// ROCr runs, [`Self::finish`] has returned, and the session is not used again.
    pub unsafe fn destroy(&self) -> Result<(), Status> {
        // SAFETY: the caller's promise.
        unsafe { (self.api.destroy)(self.handle).result() }
    }
}

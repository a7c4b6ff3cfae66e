//! Who may use a GPU's counters: our own claim, and the driver's lock.

use std::fs::{File, TryLockError};
use std::io;
use std::sync::{Arc, Mutex, Weak};

use rocm::kfd;

use crate::device::error::DeviceError;
use crate::process::panics::lock;
use crate::record::notice_code::NoticeCode;
use crate::record::recorder::Recorder;
use crate::runtime::gpu::Gpu;

/// The right to use a GPU's counters, among the processes of rocprof-rs that share a sysfs. It ends
/// with its process.
pub struct Claim(File);

impl Claim {
    /// `None` if another user in this process or any other has the claim.
    pub fn take(gpu: &Gpu) -> Result<Option<Self>, DeviceError> {
        Self::by(gpu, File::try_lock)
    }

    /// Keeps all from taking the claim, beside others who do the same.
    pub fn share(gpu: &Gpu) -> Result<Option<Self>, DeviceError> {
        Self::by(gpu, File::try_lock_shared)
    }

    fn by(
        gpu: &Gpu,
        lock: fn(&File) -> Result<(), TryLockError>,
    ) -> Result<Option<Self>, DeviceError> {
        let cannot = |error: io::Error| DeviceError::NoClaim(Arc::new(error));
        let marker = gpu.node.open_marker().map_err(cannot)?;
        match lock(&marker) {
            Ok(()) => Ok(Some(Self(marker))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(cannot(error)),
        }
    }
}

/// Closing the file would not be enough, since forked children have it open too.
impl Drop for Claim {
    fn drop(&mut self) {
        // Unlocking a file that is open does not fail.
        let _ = self.0.unlock();
    }
}

/// The driver's lock on a GPU's counters. Taking it and giving it back each preempt every queue of
/// the GPU.
pub struct DriverLock {
    driver: kfd::Profiler,
    recorder: &'static Recorder,
    gpu_id: u32,
    has_limiter: bool,
}

impl Drop for DriverLock {
    fn drop(&mut self) {
        let mut outcome = self.driver.unlock(self.gpu_id);
        // Unlocking also turns the Peak Tops Limiter back on, and this process may go on to count
        // dispatches.
        if self.has_limiter {
            outcome = outcome.and(self.driver.lift_limiter(self.gpu_id));
        }
        if let Err(error) = outcome {
            let text = format!("the driver refused a request as its lock was given back: {error}");
            self.recorder
                .explain(NoticeCode::RuntimeRefusedRequest, text);
        }
    }
}

/// Who has the driver's lock.
pub enum LockHolder {
    ThisProcess(Arc<DriverLock>),
    AnotherProfiler,
    Nobody,
}

/// One GPU's [`DriverLock`], which all its users in this process share.
#[derive(Default)]
pub struct SharedDriverLock(Mutex<Weak<DriverLock>>);

impl SharedDriverLock {
    /// Asks for the lock unless this process has it, and notes what that means for the values.
    pub fn take(&self, recorder: &'static Recorder, gpu: &Gpu) -> LockHolder {
        let mut own = lock(&self.0);
        if let Some(held) = own.upgrade() {
            return LockHolder::ThisProcess(held);
        }
        let Some(driver) = kfd::Profiler::open() else {
            let text = "the driver has no lock, so only the kernels of profiled processes are \
                        counted";
            recorder.explain(NoticeCode::DriverHasNoLock, text);
            return LockHolder::Nobody;
        };
        let gpu_id = gpu.agent.gpu_id;
        match driver.lock(gpu_id) {
            Ok(()) => {
                let text = "the driver has locked the GPU for us, so all processes' kernels are \
                            counted";
                recorder.explain(NoticeCode::DriverLockTaken, text);
                let has_limiter = gpu.node.limiter_file().is_some();
                let held = Arc::new(DriverLock {
                    driver,
                    recorder,
                    gpu_id,
                    has_limiter,
                });
                *own = Arc::downgrade(&held);
                LockHolder::ThisProcess(held)
            }
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
                let text = "another profiler has locked the GPU, or another partition of it, so \
                            samples may be wrong";
                recorder.warn(NoticeCode::DriverLockBusy, text);
                LockHolder::AnotherProfiler
            }
            // This process has the lock through another partition.
            Err(error) if error.raw_os_error() == Some(libc::EALREADY) => LockHolder::Nobody,
            Err(error) => {
                let text = format!(
                    "samples have only the kernels of profiled processes, since the driver's lock \
                     needs CAP_PERFMON: {error}"
                );
                recorder.warn(NoticeCode::DriverLockRefused, text);
                LockHolder::Nobody
            }
        }
    }
}

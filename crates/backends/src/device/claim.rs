//! Who may use a GPU's counters: our own claim, and the driver's lock.

use std::fs::{File, TryLockError};
use std::io;
use std::sync::Arc;

use rocm::kfd;
use shard::NoticeKind::{Detail, Warning};

use super::Device;
use crate::lock;
use crate::rocr::gpus::Gpu;

/// The right to use a GPU's counters, among the processes of rocprof-rs that share a sysfs. It ends with its process.
pub struct Claim(File);

impl Claim {
    /// `None` if another has it.
    pub fn take(gpu: &Gpu) -> Result<Option<Self>, String> {
        let cannot = |error: io::Error| format!("the GPU cannot be claimed: {error}");
        let marker = gpu.node.open_marker().map_err(cannot)?;
        match marker.try_lock() {
            Ok(()) => Ok(Some(Self(marker))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(cannot(error)),
        }
    }
}

/// Closing it would not be enough, since forked children have it too.
impl Drop for Claim {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Taking it and giving it back each preempt every queue of the GPU.
pub struct DriverLock {
    driver: kfd::Profiler,
    gpu_id: u32,
    has_limiter: bool,
}

impl Drop for DriverLock {
    fn drop(&mut self) {
        self.driver.unlock(self.gpu_id);
        // Unlocking also turns the Peak Tops Limiter back on, and this process may go on to count dispatches.
        if self.has_limiter {
            let _ = self.driver.lift_limiter(self.gpu_id);
        }
    }
}

pub enum Locked {
    ByUs(Arc<DriverLock>),
    ByAnother,
    No,
}

impl Device {
    /// Asks for the driver's lock unless this process has it, and notes what that means for the values.
    pub fn lock_driver(&self) -> Locked {
        let (mut own, gpu_id) = (lock(&self.driver_lock), self.gpu.agent.gpu_id);
        if let Some(held) = own.upgrade() {
            return Locked::ByUs(held);
        }
        let say = |kind, text: &str| self.rocr.recorder.notice(kind, text.to_owned());
        let Some(driver) = kfd::Profiler::open() else {
            say(
                Detail,
                "the driver has no lock, so only the kernels of profiled processes are counted",
            );
            return Locked::No;
        };
        match driver.lock(gpu_id) {
            Ok(()) => {
                say(
                    Detail,
                    "the driver has locked the GPU for us, so all processes' kernels are counted",
                );
                let has_limiter = self.gpu.node.limiter_file().is_some();
                let held = Arc::new(DriverLock {
                    driver,
                    gpu_id,
                    has_limiter,
                });
                *own = Arc::downgrade(&held);
                return Locked::ByUs(held);
            }
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
                say(
                    Warning,
                    "another profiler has locked the GPU, or another partition of it, so samples may be wrong",
                );
                return Locked::ByAnother;
            }
            // This process has it through another partition.
            Err(error) if error.raw_os_error() == Some(libc::EALREADY) => {}
            Err(error) => say(
                Warning,
                &format!(
                    "samples have only the kernels of profiled processes, since the driver's lock needs CAP_PERFMON: {error}"
                ),
            ),
        }
        Locked::No
    }
}

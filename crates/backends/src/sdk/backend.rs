//! The backend's state. An SDK follows only one run of ROCr, so a process has this at most once.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use rocm::sdk::{self, Context};
use rustc_hash::FxHashMap;

use crate::device::users::AllCounterUsers;
use crate::process::progress::ProgressWait;
use crate::process::state::{Lifecycle, Part, Role};
use crate::record::notice_code::NoticeCode;
use crate::record::recorder::Recorder;
use crate::record::sdk_libraries::Library;
use crate::runtime::rocr::Rocr;
use crate::sdk::counting::SdkGpu;
use crate::sdk::handlers;
use crate::sdk::kernels::Kernels;
use crate::sdk::queue::SdkQueue;

pub struct SdkBackend {
    pub(super) recorder: &'static Recorder,
    /// Both are `None` under a ROCr that only the SDK knows.
    pub(super) rocr: Option<&'static Rocr>,
    pub(super) counter_users: Option<&'static AllCounterUsers>,
    pub(super) context: Context,
    /// The libraries whose calls the SDK was asked to report, in that order.
    pub(super) libraries: Vec<&'static Library>,
    pub(super) gpus: Vec<SdkGpu>,
    pub(super) kernels: Kernels,
    /// By the SDK's id.
    pub(super) queues: Mutex<FxHashMap<u64, Arc<Mutex<SdkQueue>>>>,
    /// How many dispatches have not been recorded as ended.
    pub(super) in_flight: AtomicU64,
    pub(super) wait: ProgressWait,
    /// Set while the process ends, when the SDK must not wait for a queue without limit.
    pub(super) is_ending: AtomicBool,
}

impl Lifecycle for SdkBackend {
    fn drain(&self) {
        if self.recorder.belongs_to_this_process() {
            self.is_ending.store(true, Ordering::Relaxed);
            self.wait
                .wait_until(|| self.in_flight.load(Ordering::Acquire) == 0);
            self.rocr.inspect(|rocr| rocr.watchdog.settle());
        }
    }

    fn resume(&self) {
        self.is_ending.store(false, Ordering::Relaxed);
    }

    /// Left to itself, the SDK stops counting at exit, which crashes if ROCr has shut down by then.
    fn before_runtime_shuts_down(&self) {
        if self.is_live()
            && let Err(cause) = self.context.stop()
            && cause != sdk::Error::Ended
        {
            let text = format!("rocprofiler-sdk was not stopped before ROCr shut down: {cause}");
            self.recorder
                .explain(NoticeCode::RuntimeRefusedRequest, text);
        }
    }
}

// SAFETY: no other type has this role.
unsafe impl Part for SdkBackend {
    const ROLE: Role = Role::SdkBackend;
}

impl SdkBackend {
    pub fn has_started() -> bool {
        Self::current().is_some()
    }

    /// The ROCr that the backend was started on.
    pub(super) fn rocr() -> Option<&'static Rocr> {
        Self::current()?.rocr
    }

    /// False in a forked child, where the SDK may call on but the shard is the parent's.
    pub(super) fn is_live(&self) -> bool {
        self.rocr
            .map_or_else(|| self.recorder.belongs_to_this_process(), Rocr::is_live)
    }

    /// Waits for our thread to let go of a ROCr that has ended.
    pub fn join_thread(&self) {
        if self.recorder.belongs_to_this_process() {
            handlers::join_thread();
        }
    }
}

//! The samplers of one run of ROCr.

use std::ffi::c_void;
use std::sync::OnceLock;

use launch::PcSampling;
use rocm::hsa::{ApiTable, Executable, Hooks, Status};
use rocm::pc_sampling::Method;
use shard::{KernelId, PcMethod};

use super::code_files::CodeFiles;
use super::sampler::PcSampler;
use crate::process::state::{Lifecycle, Part, Role};
use crate::record::notice_code::NoticeCode;
use crate::runtime::gpu::Gpu;
use crate::runtime::rocr::Rocr;

pub struct PcSamplers {
    rocr: &'static Rocr,
    request: PcSampling,
    /// Each is started with its GPU's first queue. `None` if that failed.
    by_gpu: Vec<(&'static Gpu, OnceLock<Option<&'static PcSampler>>)>,
    code: CodeFiles,
}

impl Lifecycle for PcSamplers {
    fn drain(&self) {
        if self.rocr.is_live_in_this_process() {
            self.started().for_each(PcSampler::ask_to_finish);
            self.started().for_each(PcSampler::wait_until_finished);
        }
    }

    fn before_runtime_shuts_down(&self) {
        if self.rocr.is_live_in_this_process() {
            self.started().for_each(PcSampler::destroy);
        }
    }
}

// SAFETY: no other type has this role.
unsafe impl Part for PcSamplers {
    const ROLE: Role = Role::PcSamplers;
}

/// The method and the interval that a request insists on.
fn wanted(request: PcSampling) -> (Option<Method>, Option<u64>) {
    let method = request.method.map(|method| match method {
        PcMethod::HostTrap => Method::HostTrap,
        PcMethod::Stochastic => Method::Stochastic,
    });
    (method, request.interval)
}

impl PcSamplers {
    /// Does nothing unless samples are wanted.
    ///
    /// # Safety
    /// `table` is that of `rocr`, and no other thread is calling it.
    pub unsafe fn start(table: &mut ApiTable, rocr: &'static Rocr) {
        let Some(launch) = rocr.policy.launch else {
            return;
        };
        let Some(request) = launch.request.pc_sampling else {
            return;
        };
        let gpus = rocr.gpus().unwrap_or_default().iter();
        Self {
            rocr,
            request,
            by_gpu: gpus.map(|gpu| (gpu, OnceLock::new())).collect(),
            code: CodeFiles::new(&launch.folder),
        }
        .publish();
        let hooks = Hooks {
            executable_freeze: Some(executable_freeze),
            ..Hooks::default()
        };
        // SAFETY: the caller's promise, and the hook calls the function that it replaces.
        unsafe { table.install(&hooks) };
    }

    pub fn of(rocr: &Rocr) -> Option<&'static Self> {
        Self::current().filter(|all| std::ptr::eq(all.rocr, rocr))
    }

    /// Starts to sample the GPU, unless that has been tried.
    pub fn on(&self, wanted_gpu: &Gpu) -> Option<&'static PcSampler> {
        let (gpu, sampler) = self
            .by_gpu
            .iter()
            .find(|(gpu, _)| std::ptr::eq(*gpu, wanted_gpu))?;
        *sampler.get_or_init(|| {
            let started = PcSampler::start(self.rocr, gpu, wanted(self.request));
            let state = |cause: &_| {
                let text = format!(
                    "the kernels on {} have no PC samples: {cause}",
                    gpu.node.name
                );
                self.rocr
                    .recorder
                    .state_loss(NoticeCode::PcSamplingRefused, text);
            };
            started.inspect_err(state).ok()
        })
    }

    /// Records which code object holds the kernel whose descriptor is at `address`.
    pub fn define_code(&self, kernel: KernelId, address: u64) {
        self.code.define(self.rocr.recorder, kernel, address);
    }

    fn started(&self) -> impl Iterator<Item = &'static PcSampler> {
        self.by_gpu
            .iter()
            .filter_map(|(_, sampler)| *sampler.get()?)
    }
}

/// Later the application may free the file that the code was loaded from.
unsafe extern "C" fn executable_freeze(executable: Executable, options: *const c_void) -> Status {
    let Some(PcSamplers { rocr, code, .. }) = PcSamplers::current() else {
        return Status::ERROR;
    };
    // SAFETY: the application's arguments, as they are. It does not destroy the executable meanwhile.
    unsafe {
        let status = (rocr.hsa.executable_freeze)(executable, options);
        if status == Status::SUCCESS {
            rocr.if_live(|| code.add(rocr, executable));
        }
        status
    }
}

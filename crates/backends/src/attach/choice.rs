//! Which backend a process gets. `hsa` is the lighter, so `auto` takes the SDK only where that is
//! the safer or the only way.

use launch::Request;
use rocm::hsa::{ApiTable, Novelty};
use rocm::sdk::{Context, Sdk};
use shard::{Backend, NoticeKind};

use crate::record::notice_code::NoticeCode;
use crate::record::recorder::Recorder;
use crate::sdk::backend::SdkBackend;
use crate::sdk::in_use;
use crate::sdk::loading::{self, Refusal};
use crate::trace::install::needs_rocr;

pub struct Choice {
    /// Our place in the SDK, or why we have none. `None` if the SDK was not wanted.
    joined: Option<Result<Context, Refusal>>,
    novelty: Option<Novelty>,
}

impl Choice {
    /// Chooses for the ROCr that has this table, and joins the SDK if that is the choice.
    ///
    /// The ROCr `is_registered` if it came through rocprofiler-register.
    pub fn make(request: &Request, table: &ApiTable, is_registered: bool) -> Self {
        let novelty = table.novelty();
        let wants_sdk =
            request.reason_for_sdk().is_some() || request.backend.is_none() && novelty.is_some();
        Self {
            joined: wants_sdk.then(|| join_sdk(request, table, is_registered)),
            novelty,
        }
    }

    /// Our place in the SDK, if that is the backend.
    pub fn sdk(&self) -> Option<Context> {
        self.joined.as_ref()?.as_ref().ok().copied()
    }

    pub fn backend(&self) -> Backend {
        self.sdk().map_or(Backend::Hsa, |_| Backend::Sdk)
    }

    /// Says why the SDK is not used, and what a ROCr that is too new may cost.
    pub fn explain(&self, request: &Request, recorder: &Recorder) {
        if let Some(Err(cause)) = &self.joined {
            let kind = match request.backend {
                Some(_) => NoticeKind::Warning,
                None => NoticeKind::Detail,
            };
            let text = format!("the hsa backend was used in place of sdk: {cause}");
            recorder.notice(kind, NoticeCode::SdkNotUsed, text);
        }
        if let Some((novelty, cost)) = self.novelty.zip(cost_of_novelty(request, self.backend())) {
            recorder.state_loss(NoticeCode::RuntimeTooNew, format!("{novelty}, so {cost}"));
        }
    }
}

/// What a ROCr with unknown entries may keep from the recording, and the way out.
///
/// The SDK knows its own runtime's kernels. All else in ROCr is followed by our hooks.
fn cost_of_novelty(request: &Request, backend: Backend) -> Option<&'static str> {
    match (backend, request.backend) {
        (Backend::Hsa, Some(Backend::Hsa)) => {
            Some("kernels and events may be missing; try --backend sdk, or a newer rocprof-rs")
        }
        (Backend::Hsa, _) => Some(
            "kernels and events may be missing; install its rocprofiler-sdk, or use a newer \
             rocprof-rs",
        ),
        (Backend::Sdk, _) => needs_rocr(request)
            .then_some("its calls and copies may be missing; use a newer rocprof-rs"),
    }
}

/// Whether the request by itself calls for this SDK.
pub fn wants_sdk(request: &Request, sdk: &Sdk) -> bool {
    request.reason_for_sdk().is_some() && check_fit(request, sdk).is_ok()
}

fn check_fit(request: &Request, sdk: &Sdk) -> Result<(), Refusal> {
    match request.gpu_sampling.is_some() && sdk.traces_without_intercept_queues() {
        true => Err(Refusal::NoInterceptQueues(sdk.version)),
        false => Ok(()),
    }
}

fn join_sdk(request: &Request, table: &ApiTable, is_registered: bool) -> Result<Context, Refusal> {
    let runtime = table.runtime();
    if SdkBackend::has_started() {
        return Err(Refusal::SecondStart);
    }
    if !is_registered && request.backend.is_none() {
        return Err(Refusal::Unregistered(runtime));
    }
    let sdk = in_use::get().map_or_else(|| loading::for_runtime(request, table, &runtime), Ok)?;
    check_fit(request, sdk)?;
    let lacks_aqlprofile = || {
        table
            .functions()
            .is_ok_and(|hsa| !hsa.can_open_aqlprofile())
    };
    if !request.counters.is_empty() && sdk.release.sdk_counts_through_rocr && lacks_aqlprofile() {
        return Err(Refusal::NoAqlprofile {
            runtime,
            version: sdk.version,
        });
    }
    loading::join(sdk, request)
}

#[test]
fn a_newer_rocr_is_a_loss_unless_only_the_sdk_s_work_is_asked_for() {
    let kernels = Request::default();
    let copies = Request {
        domains: [shard::Domain::Copy].into(),
        ..Request::default()
    };
    assert!(cost_of_novelty(&kernels, Backend::Hsa).is_some());
    assert!(cost_of_novelty(&copies, Backend::Sdk).is_some());
    assert!(cost_of_novelty(&kernels, Backend::Sdk).is_none());
}

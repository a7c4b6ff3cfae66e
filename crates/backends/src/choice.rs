//! Which backend a process gets. `hsa` is the lighter, so `auto` takes the SDK only where that is the safer or the only way.

use launch::Request;
use rocm::hsa::ApiTable;
use rocm::sdk::{Context, Sdk};
use shard::{Backend, NoticeKind};

use crate::{sdk, trace};

pub struct Choice {
    /// Our place in the SDK, if that is the backend.
    pub sdk: Option<Context>,
    pub notices: Vec<(NoticeKind, String)>,
}

/// Whether the request by itself calls for this SDK.
pub fn wants_sdk(request: &Request, sdk: &Sdk) -> bool {
    request.reason_for_sdk().is_some() && check_fit(request, sdk).is_ok()
}

fn check_fit(request: &Request, sdk: &Sdk) -> Result<(), String> {
    match request.device.is_some() && sdk.traces_without_intercept_queues() {
        true => Err(format!(
            "rocprofiler-sdk {} traces without intercept queues, which --pmc-interval needs",
            sdk.version
        )),
        false => Ok(()),
    }
}

/// Chooses for the ROCr that has this table, and joins the SDK if that is the choice.
pub fn choose(request: &Request, table: &ApiTable, is_registered: bool) -> Choice {
    let novelty = table.novelty();
    let is_wanted =
        request.reason_for_sdk().is_some() || request.backend.is_none() && novelty.is_some();
    let joined = is_wanted.then(|| join_sdk(request, table, is_registered));
    let mut notices = Vec::new();
    if let Some(Err(cause)) = &joined {
        let kind = if request.backend.is_some() {
            NoticeKind::Warning
        } else {
            NoticeKind::Detail
        };
        notices.push((
            kind,
            format!("the hsa backend was used in place of sdk: {cause}"),
        ));
    }
    let sdk = joined.and_then(Result::ok);
    // The SDK knows its own runtime's kernels. All else in ROCr is followed by our hooks.
    let consequence = match (sdk, request.backend) {
        (None, Some(Backend::Hsa)) => {
            Some("kernels and events may be missing; try --backend sdk, or")
        }
        (None, _) => Some("kernels and events may be missing; install its rocprofiler-sdk, or use"),
        (Some(_), _) if trace::needs_rocr(request) => {
            Some("its calls and copies may be missing; use")
        }
        (Some(_), _) => None,
    };
    if let Some((novelty, consequence)) = novelty.zip(consequence) {
        notices.push((
            NoticeKind::Loss,
            format!("{novelty}, so {consequence} a newer rocprof-rs"),
        ));
    }
    Choice { sdk, notices }
}

fn join_sdk(request: &Request, table: &ApiTable, is_registered: bool) -> Result<Context, String> {
    let runtime = table.runtime();
    if sdk::has_started() {
        return Err("the SDK cannot follow a ROCr that starts a second time".to_owned());
    }
    if !is_registered && request.backend.is_none() {
        return Err(format!(
            "{} does not offer itself to rocprofiler-register",
            runtime.display()
        ));
    }
    let sdk = sdk::loading::in_use()
        .map_or_else(|| sdk::loading::for_runtime(request, table, &runtime), Ok)?;
    check_fit(request, sdk)?;
    let lacks_aqlprofile = || {
        table
            .functions()
            .is_ok_and(|hsa| !hsa.can_open_aqlprofile())
    };
    if !request.counters.is_empty() && sdk.counts_through_rocr() && lacks_aqlprofile() {
        return Err(format!(
            "{} cannot open aqlprofile as libhsa-amd-aqlprofile64.so, and rocprofiler-sdk {} would abort the application",
            runtime.display(),
            sdk.version
        ));
    }
    sdk::loading::join(sdk, request)
}

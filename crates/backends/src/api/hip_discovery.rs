//! Finding the HIP that a process has loaded, and its tables if it has not offered them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rocm::hip::{self, Api, Table};
use rocm::libraries;
use shard::{Domain, NoticeKind};

use crate::api::hip_first_calls;
use crate::api::hip_tables::{self, is_wrapped};
use crate::context::{hip_notices, streams};
use crate::record::joined_launch::JoinedLaunch;
use crate::record::notice_code::NoticeCode;
use crate::record::recorder::Recorder;

/// Looks for HIP during one run of ROCr, until it is found.
#[derive(Default)]
pub struct HipDiscovery {
    has_found: AtomicBool,
}

impl HipDiscovery {
    /// Starts following HIP, if it is loaded and not followed yet. Unless `is_rocr_starting`, HIP
    /// has been called before.
    pub fn follow(&self, recorder: &Recorder, is_rocr_starting: bool) {
        let Some(launch) = recorder
            .policy
            .launch
            .filter(|_| !self.has_found.load(Relaxed))
        else {
            return;
        };
        let Some(path) = libraries::loaded(hip::LIBRARY) else {
            return;
        };
        if self.has_found.swap(true, Relaxed) {
            return;
        }
        recorder.define_library("hip", &path);
        if is_wrapped(Api::Runtime) {
            if streams::have_been_given_up() {
                hip_notices::second_hip(recorder);
            }
            return;
        }
        let found = Table::prepare(&path).and_then(|address| {
            // AMD's builds have offered their table by now.
            if is_wrapped(Api::Runtime) {
                return Ok(None);
            }
            // SAFETY: the address came from `prepare`.
            let table = unsafe { Table::find(Api::Runtime, address) };
            Ok(Some((table.ok_or(hip::Error::TableNotFound)?, address)))
        });
        match found {
            Ok(None) => {}
            Ok(Some((table, address))) => {
                // SAFETY: the address came from `prepare`.
                let has_callback = unsafe { hip_first_calls::follow(launch, &path, address) };
                // SAFETY: `prepare` has made that HIP stay.
                unsafe { hip_tables::wrap(table) };
                notice_what_is_missed(recorder, launch, is_rocr_starting && has_callback);
            }
            Err(cause) => {
                streams::give_up();
                let circumstance = format!("since this HIP cannot be followed: {cause}");
                hip_notices::unseen_calls(recorder, NoticeCode::HipNotFollowed, &circumstance);
            }
        }
    }
}

/// Says what a HIP that does not offer its tables has kept from the trace.
fn notice_what_is_missed(recorder: &Recorder, launch: &JoinedLaunch, sees_first_calls: bool) {
    let cause = "this HIP was built without rocprofiler-register";
    if launch.traces(Domain::HipCompiler) {
        // Those calls come before `main` and run no kernel, so only a user who traces the
        // compiler's calls alone will miss them.
        let is_among_others = launch.traces(Domain::HipRuntime);
        let kind = if is_among_others {
            NoticeKind::Detail
        } else {
            NoticeKind::Warning
        };
        recorder.notice_no_trace(
            kind,
            NoticeCode::HipRegisterCallsMissing,
            "the __hipRegister calls",
            cause,
        );
    }
    if launch.traces_hip() && !sees_first_calls {
        let text = format!(
            "HIP's first calls are missing: {cause}, and it was loaded after ROCr had started or \
             had another tracer by then"
        );
        recorder.state_loss(NoticeCode::HipFirstCallsMissing, text);
    }
}

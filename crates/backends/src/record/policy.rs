//! What the runtime layer and the backends are to do: record for a launch, or serve event sets.

use launch::Request;
use shard::{Backend, Domain};

use crate::record::joined_launch::JoinedLaunch;
use crate::record::window::Pause;

/// What becomes of a dispatch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Treatment {
    Recorded,
    /// The dispatch only adds to its kernel's count of skipped dispatches.
    Skipped(Pause),
    Ignored,
}

#[derive(Clone, Copy)]
pub struct Policy {
    /// The launch to record for. Without one nothing is recorded, and HIP is left alone.
    pub launch: Option<&'static JoinedLaunch>,
    /// Whether every dispatch on a GPU with counters passes a gate, for the launch's counters.
    pub counts_dispatches: bool,
    /// Whether each dispatch asks its GPU's event sets how it may run.
    pub serves_event_sets: bool,
    /// Whether queues are made through a tool that is there already, with our interceptor above its
    /// own.
    pub joins_other_tools: bool,
    /// Whether a queue that is not followed is a loss.
    pub needs_queues: bool,
    /// For messages: how the user can name another ROCm.
    pub way_to_name_rocm: &'static str,
    /// For messages: what to try when the runtime cannot be followed.
    pub advice_if_not_followed: &'static str,
}

impl Policy {
    pub const EVENT_SETS: Self = Self {
        launch: None,
        counts_dispatches: false,
        serves_event_sets: true,
        joins_other_tools: true,
        needs_queues: true,
        way_to_name_rocm: "ROCM_PATH",
        advice_if_not_followed: "a newer rocprof-rs may know it",
    };

    pub fn of_launch(launch: &'static JoinedLaunch, backend: Backend) -> Self {
        Self {
            launch: Some(launch),
            counts_dispatches: !launch.request.counters.is_empty(),
            serves_event_sets: false,
            joins_other_tools: false,
            needs_queues: launch.request.needs_queues(),
            way_to_name_rocm: "--rocm-root",
            advice_if_not_followed: match backend {
                Backend::Hsa => "try --backend sdk, or a newer rocprof-rs",
                Backend::Sdk => "try --backend hsa, or a newer rocprof-rs",
            },
        }
    }

    pub fn request(&self) -> Option<&'static Request> {
        self.launch.map(|launch| &launch.request)
    }

    pub fn traces(&self, domain: Domain) -> bool {
        self.launch.is_some_and(|launch| launch.traces(domain))
    }

    /// What becomes of a dispatch that is submitted now.
    #[inline]
    pub fn treatment(&self) -> Treatment {
        let Some(launch) = self
            .launch
            .filter(|launch| launch.request.records_dispatches())
        else {
            return Treatment::Ignored;
        };
        match launch.window.pause() {
            None => Treatment::Recorded,
            Some(pause) if launch.request.pass.has_others => Treatment::Skipped(pause),
            Some(_) => Treatment::Ignored,
        }
    }

    /// Whether a dispatch that is submitted now gets records.
    pub fn records_dispatches(&self) -> bool {
        self.treatment() == Treatment::Recorded
    }
}

#[cfg(test)]
mod tests {
    use launch::Settings;

    use super::*;

    fn treatment(change: impl FnOnce(&mut Request)) -> Treatment {
        let folder = tempfile::tempdir().unwrap();
        let mut settings = Settings::default();
        change(&mut settings.request);
        let launch = Box::leak(Box::new(JoinedLaunch::new(settings, folder.path())));
        Policy::of_launch(launch, Backend::Hsa).treatment()
    }

    #[test]
    fn dispatches_are_recorded_unless_only_other_traces_are_asked_for() {
        assert_eq!(treatment(|_| {}), Treatment::Recorded);
        assert_eq!(
            treatment(|request| request.domains = [Domain::Copy].into()),
            Treatment::Ignored
        );
        assert_eq!(Policy::EVENT_SETS.treatment(), Treatment::Ignored);
    }

    #[test]
    fn paused_dispatches_are_counted_only_where_passes_must_be_matched() {
        let paused = |has_others| {
            treatment(|request| {
                request.window.selected_regions = true;
                request.pass.has_others = has_others;
            })
        };
        assert_eq!(paused(false), Treatment::Ignored);
        assert_eq!(paused(true), Treatment::Skipped(Pause::ByProgram));
    }
}

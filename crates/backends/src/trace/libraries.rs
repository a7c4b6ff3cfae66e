//! The libraries that only the SDK can trace, and saying so in a process that has one of them.

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use launch::Request;
use shard::{Domain, NoticeKind};

use crate::recorder::Recorder;
use crate::rocr::Rocr;

pub struct Library {
    pub domain: Domain,
    pub sdk_name: &'static str,
    name: &'static str,
    /// What it registers its table as. Its file's name starts with `lib` and this.
    stem: &'static str,
    has_offered_table: AtomicBool,
}

const fn library(domain: Domain, [sdk_name, name, stem]: [&'static str; 3]) -> Library {
    Library {
        domain,
        sdk_name,
        name,
        stem,
        has_offered_table: AtomicBool::new(false),
    }
}

static ALL: [Library; 3] = [
    library(Domain::Rccl, ["RCCL_API", "RCCL", "rccl"]),
    library(
        Domain::RocDecode,
        ["ROCDECODE_API", "rocDecode", "rocdecode"],
    ),
    library(Domain::RocJpeg, ["ROCJPEG_API", "rocJPEG", "rocjpeg"]),
];

/// Those that were asked for.
pub fn wanted(request: &Request) -> impl Iterator<Item = &'static Library> {
    ALL.iter()
        .filter(|library| request.domains.contains(&library.domain))
}

/// Takes note of a table that has come through rocprofiler-register.
pub fn offered(name: &CStr) {
    if let Some(library) = ALL
        .iter()
        .find(|library| library.stem.as_bytes() == name.to_bytes())
    {
        library.has_offered_table.store(true, Relaxed);
        if let Some(rocr) = Rocr::current().filter(|rocr| rocr.is_live()) {
            rocr.recorder.untraced.look(rocr.recorder);
        }
    }
}

impl Library {
    fn is_in_this_process(&self) -> bool {
        self.has_offered_table.load(Relaxed)
            || rocm::libraries::loaded(&format!("lib{}", self.stem)).is_some()
    }
}

/// The wanted libraries that the backend cannot trace, each with whether that has been said, and the cause.
///
/// They are looked for at the start, when one offers its table, and at the end. No thread looks meanwhile,
/// since a child that is forked while it holds the loader's lock would find that lock taken for good.
#[derive(Default)]
pub struct Untraced(OnceLock<(Vec<(&'static Library, AtomicBool)>, String)>);

impl Untraced {
    pub fn set(&self, recorder: &Recorder, libraries: Vec<&'static Library>, cause: String) {
        let libraries = libraries
            .into_iter()
            .map(|library| (library, AtomicBool::new(false)));
        self.0.get_or_init(|| (libraries.collect(), cause));
        self.look(recorder);
    }

    /// Whether any may yet be loaded. Safe in a signal handler.
    pub fn are_awaited(&self) -> bool {
        self.0
            .get()
            .is_some_and(|(all, _)| all.iter().any(|(_, is_said)| !is_said.load(Relaxed)))
    }

    /// Warns of those that the process has by now.
    pub fn look(&self, recorder: &Recorder) {
        let Some((all, cause)) = self.0.get() else {
            return;
        };
        for (library, is_said) in all {
            if !is_said.load(Relaxed) && library.is_in_this_process() {
                super::notice_missing(recorder, NoticeKind::Warning, library.name, cause);
                is_said.store(true, Relaxed);
            }
        }
    }
}

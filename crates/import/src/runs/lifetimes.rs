//! Whether two processes ran at the same time. rocprofv3's files have no other sign of their run.

use std::time::UNIX_EPOCH;

use super::formats::Format;
use super::search::Source;
use crate::lifetime::Lifetime;
use crate::names::folder_of;
use crate::{csv, rocpd, rocprofv3_json};

const SECOND: u64 = 1_000_000_000;
/// How far apart the kernels of two ranks may be, where they have GPUs of their own.
const APART_ON_OWN_GPUS: u64 = 10 * SECOND;
/// The same where they share a GPU, as a rerun does too. It takes longer to start a program again.
const APART_ON_ONE_GPU: u64 = SECOND / 4;
/// How far apart the processes of two hosts may be, going by when they wrote their files.
const APART_BY_FILES: u64 = 5 * SECOND;

pub struct Process<'a> {
    source: &'a Source,
    lifetime: Lifetime,
    /// When its file was written, in nanoseconds since 1970.
    written: u64,
}

/// How sure it is that two processes are of one run.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    /// They ran at the same time on one clock.
    ByClock,
    /// Only the times of their files tell.
    ByFiles,
}

/// 0 for stretches that overlap.
fn gap(a: [u64; 2], b: [u64; 2]) -> u64 {
    a[0].max(b[0]).saturating_sub(a[1].min(b[1]))
}

impl<'a> Process<'a> {
    /// A file that cannot be read has no times here, and gets its error if it is chosen.
    pub fn of(source: &'a Source) -> Self {
        let (format, file) = source.best();
        let lifetime = match format {
            Format::Database => rocpd::lifetime(file),
            Format::Dispatches => csv::lifetime(file).ok(),
            Format::Json => rocprofv3_json::first_metadata(file)
                .ok()
                .map(|about| Lifetime {
                    times: about.init_time.zip(about.fini_time).map(<[u64; 2]>::from),
                    hostname: about.node.hostname,
                    ..Lifetime::default()
                }),
            Format::ChromeTrace | Format::Statistics | Format::PcSamples => None,
        };
        let written = file.metadata().and_then(|it| it.modified()).ok();
        let written = written.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self {
            source,
            lifetime: lifetime.unwrap_or_default(),
            written: written.unwrap_or_default().as_nanos() as u64,
        }
    }

    /// Puts the processes of one host in the order that they ran.
    pub fn order(&self) -> (Option<[u64; 2]>, u64) {
        (self.lifetime.times, self.written)
    }

    fn is_named_by_number(&self) -> bool {
        let name = self
            .source
            .name
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        name.trim_start_matches("results_").parse::<u32>().is_ok()
    }

    fn is_named_by_rank(&self) -> bool {
        let last_two = self.source.name.iter().rev().take(2);
        last_two
            .map(|part| part.to_string_lossy().to_lowercase())
            .any(|part| part.contains("rank"))
    }

    /// By default, rocprofv3 names files by the process's id, in a folder for each host.
    fn may_be_on_other_host(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|it| &it.lifetime.hostname);
        let folders = [self, other].map(|it| folder_of(&it.source.name).file_name());
        match own.is_empty() || others.is_empty() {
            true => {
                self.is_named_by_rank() || self.is_named_by_number() && folders[0] != folders[1]
            }
            false => own != others,
        }
    }

    /// The two have names that differ only in their numbers.
    pub fn link_to(&self, other: &Self) -> Option<Link> {
        let is_named_as_process = self.is_named_by_number() || self.is_named_by_rank();
        let Some((own, others)) = self.lifetime.times.zip(other.lifetime.times) else {
            let is_close = self.written.abs_diff(other.written) <= SECOND;
            return (is_named_as_process && is_close).then_some(Link::ByFiles);
        };
        if own == others {
            // One is a copy of the other.
            return None;
        }
        let gpus = [&self.lifetime.gpus, &other.lifetime.gpus];
        let allowed = match gpus.iter().any(|gpus| gpus.is_empty()) {
            false if gpus[0].is_disjoint(gpus[1]) => APART_ON_OWN_GPUS,
            false if is_named_as_process => APART_ON_ONE_GPU,
            _ => 0,
        };
        if gap(own, others) <= allowed {
            return Some(Link::ByClock);
        }
        let boots =
            [(self, own), (other, others)].map(|(it, times)| it.written.wrapping_sub(times[1]));
        let by_file = |it: &Self, [start, end]: [u64; 2]| {
            [
                it.written.saturating_sub(end.saturating_sub(start)),
                it.written,
            ]
        };
        let is_linked = self.may_be_on_other_host(other)
            && boots[0].abs_diff(boots[1]) > SECOND
            && gap(by_file(self, own), by_file(other, others)) <= APART_BY_FILES;
        is_linked.then_some(Link::ByFiles)
    }
}

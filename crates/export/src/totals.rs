//! Totals per kernel, for the summary.

use std::collections::BTreeMap;

use crate::row::Row;
use crate::{Group, Kernel, Means, Recording};

/// Counters that a message names.
const NAMED_COUNTERS: usize = 5;

#[derive(Clone, Debug)]
pub struct KernelTotal {
    pub kernel: Kernel,
    pub calls: u64,
    pub nanoseconds: u64,
    /// The nanoseconds and the calls with each size of workgroup and of LDS.
    shapes: BTreeMap<(u32, u32), (u64, u64)>,
    /// By column.
    pub counters: Means<usize>,
}

impl KernelTotal {
    /// Static and dynamic together, of the launches that took most of its time. A report describes the same ones.
    pub fn lds_bytes(&self) -> u32 {
        self.shapes
            .iter()
            .max_by_key(|(_, spent)| *spent)
            .map_or(0, |((_, bytes), _)| *bytes)
    }
}

#[derive(Debug, Default)]
pub struct Totals {
    /// By kernel id.
    pub kernels: BTreeMap<usize, KernelTotal>,
    /// From each process's first dispatch to its last, added up.
    pub span_nanoseconds: u64,
    /// By [`Group`].
    pub events: [u64; Group::ALL.len()],
    /// By column: the dispatches for which each counter was measured.
    pub coverage: BTreeMap<usize, u64>,
}

impl Totals {
    pub fn dispatches(&self) -> u64 {
        self.kernels.values().map(|total| total.calls).sum()
    }

    /// Names the counters that no dispatch got, though others were counted.
    pub(crate) fn missed_counters(&self, recording: &Recording) -> Option<String> {
        let columns = recording.counters.iter().enumerate();
        let missed = columns.filter(|(column, _)| !self.coverage.contains_key(column));
        let names = Vec::from_iter(missed.map(|(_, name)| name.as_str()));
        let (named, rest) = names.split_at(names.len().min(NAMED_COUNTERS));
        let more = if rest.is_empty() {
            String::new()
        } else {
            format!(" and {} more", rest.len())
        };
        let cause = match recording.is_multiplexed() {
            true => {
                "groups take turns over each kernel's dispatches, and no kernel ran often enough where they could be counted; \
                 try --replay-mode application"
            }
            false => "no kernel was counted on a GPU that has it and that it was asked for on",
        };
        (!self.coverage.is_empty() && !names.is_empty()).then(|| {
            format!(
                "no dispatch has a value of {}{more}: {cause}",
                named.join(", ")
            )
        })
    }

    pub(crate) fn add(&mut self, row: &Row<'_>) {
        let total = self
            .kernels
            .entry(row.kernel.id)
            .or_insert_with(|| KernelTotal {
                kernel: row.kernel.clone(),
                calls: 0,
                nanoseconds: 0,
                shapes: BTreeMap::new(),
                counters: Means::default(),
            });
        total.calls += 1;
        total.nanoseconds = total.nanoseconds.saturating_add(row.ended.nanoseconds);
        let shape = total
            .shapes
            .entry((row.workgroup_size(), row.queued.lds_bytes))
            .or_default();
        *shape = (shape.0.saturating_add(row.ended.nanoseconds), shape.1 + 1);
        if row.counters.is_empty() {
            return;
        }
        let sums = total.counters.of(row.shape());
        sums.calls += 1;
        for counter in row.counters {
            *self.coverage.entry(counter.column).or_default() += 1;
            if let Some(value) = counter.value.real() {
                sums.add(&counter.column, value);
            }
        }
    }
}

//! Totals per kernel, for the summary.

use std::collections::BTreeMap;

use crate::row::Row;
use crate::{Group, Kernel};

#[derive(Clone, Debug)]
pub struct KernelTotal {
    pub kernel: Kernel,
    pub calls: u64,
    pub nanoseconds: u64,
    /// The most that any of its dispatches had, static and dynamic together.
    pub lds_bytes: u32,
    /// By column: each counter's sum, and the number of dispatches that had a value.
    pub counters: BTreeMap<usize, (f64, u64)>,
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

    pub(crate) fn add(&mut self, row: &Row<'_>) {
        let total = self.kernels.entry(row.kernel.id).or_insert_with(|| KernelTotal {
            kernel: row.kernel.clone(),
            calls: 0,
            nanoseconds: 0,
            lds_bytes: 0,
            counters: BTreeMap::new(),
        });
        total.calls += 1;
        total.nanoseconds = total.nanoseconds.saturating_add(row.ended.nanoseconds);
        total.lds_bytes = total.lds_bytes.max(row.queued.lds_bytes);
        for counter in row.counters {
            *self.coverage.entry(counter.column).or_default() += 1;
            if let Some(value) = counter.value.real() {
                let (sum, count) = total.counters.entry(counter.column).or_default();
                (*sum, *count) = (*sum + value, *count + 1);
            }
        }
    }
}

impl KernelTotal {
    pub fn mean(&self, column: usize) -> Option<f64> {
        self.counters.get(&column).map(|(sum, count)| sum / *count as f64)
    }
}

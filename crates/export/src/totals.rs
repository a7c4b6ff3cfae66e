//! Totals per kernel, for the summary.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::Kernel;
use crate::row::{Exporter, Row};

#[derive(Clone, Debug)]
pub struct KernelTotal {
    pub kernel: Kernel,
    pub calls: u64,
    pub nanoseconds: u64,
    /// The most that any of its dispatches had, static and dynamic together.
    pub lds_bytes: u32,
    /// Each counter's sum, and the number of dispatches that had it.
    pub counters: BTreeMap<String, (u128, u64)>,
}

#[derive(Debug, Default)]
pub struct Totals {
    /// By kernel id.
    pub kernels: BTreeMap<usize, KernelTotal>,
}

impl Totals {
    pub fn dispatches(&self) -> u64 {
        self.kernels.values().map(|total| total.calls).sum()
    }
}

impl Exporter for Totals {
    fn row(&mut self, row: &Row<'_>) -> Result<()> {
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
        for (name, value) in row.counters {
            match total.counters.get_mut(*name) {
                Some((sum, count)) => (*sum, *count) = (*sum + u128::from(*value), *count + 1),
                None => drop(total.counters.insert((*name).to_owned(), ((*value).into(), 1))),
            }
        }
        Ok(())
    }
}

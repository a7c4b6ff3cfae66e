//! Signs that counter values cannot be trusted.

use std::collections::BTreeMap;

use shard::NodeId;

use crate::row::Row;

/// Every kernel makes these count.
const NEVER_ZERO: [&str; 7] = [
    "SQ_WAVES",
    "SQ_WAVES_sum",
    "SQ_CYCLES",
    "SQ_BUSY_CYCLES",
    "SQ_WAVE_CYCLES",
    "GRBM_COUNT",
    "GRBM_GUI_ACTIVE",
];

/// From a process's first dispatch on a GPU to the end of its last.
struct Span {
    start: u64,
    end: u64,
    pid: u32,
    has_counted: bool,
}

struct Gpu {
    label: String,
    arch: String,
    spans: Vec<Span>,
    /// Whether each counter has had a value other than 0.
    alive: Vec<Option<bool>>,
}

#[derive(Default)]
pub struct Plausibility {
    hosts: BTreeMap<String, BTreeMap<NodeId, Gpu>>,
}

impl Plausibility {
    /// A process's rows must come together.
    pub fn add(&mut self, row: &Row<'_>, columns: usize) {
        let Some((process, (agent, _))) = row.scope.process().zip(row.agent) else {
            return;
        };
        if !self.hosts.contains_key(&process.hostname) {
            self.hosts.insert(process.hostname.clone(), BTreeMap::new());
        }
        let Some(host) = self.hosts.get_mut(&process.hostname) else {
            return;
        };
        let gpu = host.entry(agent.node).or_insert_with(|| Gpu {
            label: format!(
                "GPU {} of {}",
                agent.pci_address.as_deref().unwrap_or_default(),
                process.hostname
            ),
            arch: agent.name.clone(),
            spans: Vec::new(),
            alive: vec![None; columns],
        });
        let (start, end, has_counted) = (
            row.ended.start.0,
            row.ended.end().0,
            !row.counters.is_empty(),
        );
        match gpu.spans.last_mut().filter(|span| span.pid == process.pid) {
            Some(span) => {
                *span = Span {
                    start: span.start.min(start),
                    end: span.end.max(end),
                    has_counted: span.has_counted || has_counted,
                    ..*span
                }
            }
            None => gpu.spans.push(Span {
                start,
                end,
                pid: process.pid,
                has_counted,
            }),
        }
        for counter in row.counters {
            *gpu.alive[counter.column].get_or_insert(false) |=
                counter.value.real().is_some_and(|value| value != 0.0);
        }
    }

    pub fn warnings(mut self, counters: &[String]) -> impl Iterator<Item = String> {
        let mut gpus: Vec<&mut Gpu> = self
            .hosts
            .values_mut()
            .flat_map(BTreeMap::values_mut)
            .collect();
        let shared = first_of(gpus.iter_mut().filter_map(|gpu| gpu.shared()).collect());
        let dead = first_of(gpus.iter().filter_map(|gpu| gpu.dead(counters)).collect());
        shared.into_iter().chain(dead)
    }
}

/// One GPU's finding stands for all, since a job may have thousands.
fn first_of(findings: Vec<String>) -> Option<String> {
    match findings.len() {
        0 | 1 => findings.into_iter().next(),
        count => Some(format!("{}. It is so on {count} GPUs", findings[0])),
    }
}

impl Gpu {
    fn shared(&mut self) -> Option<String> {
        self.spans.sort_by_key(|span| span.start);
        let mut latest = self.spans.first()?;
        for span in &self.spans[1..] {
            if span.start < latest.end && (span.has_counted || latest.has_counted) {
                return Some(format!(
                    "processes {} and {} used {} at the same time. Counters see the whole GPU, so their values may be mixed; give each its own GPU",
                    latest.pid, span.pid, self.label
                ));
            }
            latest = if span.end > latest.end { span } else { latest };
        }
        None
    }

    fn dead(&self, counters: &[String]) -> Option<String> {
        let is_dead = |(name, alive): &(&String, &Option<bool>)| {
            **alive == Some(false)
                && (NEVER_ZERO.contains(&name.as_str()) || !self.alive.contains(&Some(true)))
        };
        let names: Vec<&str> = counters
            .iter()
            .zip(&self.alive)
            .filter(is_dead)
            .map(|(name, _)| name.as_str())
            .take(5)
            .collect();
        let hint = match self.arch.starts_with("gfx9") {
            true => "`rocprof-rs doctor` tests whether it counts",
            false => {
                "it may count only at the profile_standard power level, which `rocprof-rs doctor` checks"
            }
        };
        (!names.is_empty()).then(|| {
            format!(
                "every value of {} is 0 on {}; {hint}",
                names.join(", "),
                self.label
            )
        })
    }
}

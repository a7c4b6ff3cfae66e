//! `--pmc-interval`: what whole GPUs counted over time.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use launch::Target;
use serde::Serialize;
use shard::{Agent, NodeId};

use crate::join::Source;
use crate::metrics::{Evaluator, Measured};
use crate::row::Scope;

/// One interval of one GPU.
pub struct Sampled<'a> {
    pub scope: &'a Scope<'a>,
    pub node: NodeId,
    pub start: u64,
    pub end: u64,
    /// Sorted by name.
    pub counters: &'a [Measured<'a>],
}

/// One counter's intervals, of all GPUs.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Spread {
    pub intervals: u64,
    pub sum: f64,
    pub max: f64,
}

#[derive(Debug, Default)]
pub struct IntervalTotals {
    pub count: u64,
    pub counters: BTreeMap<String, Spread>,
    /// By host, the GPUs that ran kernels of processes which were to sample them, and those that have samples.
    wanted: BTreeSet<(String, NodeId)>,
    sampled: BTreeSet<(String, NodeId)>,
}

impl IntervalTotals {
    /// Hands each of a process's intervals to `take`. Returns what kept counters from having values.
    pub(crate) fn read(
        &mut self,
        scope: &Scope<'_>,
        source: &Source,
        mut take: impl FnMut(&Sampled<'_>) -> Result<()>,
    ) -> Result<BTreeSet<String>> {
        let (member, mut nodes) = (scope.member, BTreeSet::new());
        let Some(sampling) = &member.request.device else {
            return Ok(BTreeSet::new());
        };
        let target = |agent: &Agent| Target::find(&sampling.targets, &agent.name, agent.type_index);
        let mut evaluator = Evaluator::new(&sampling.counters, |agent, name| {
            target(agent)?.formulas.get(name).map(String::as_str)
        });
        for interval in source.shard.intervals() {
            let interval = interval.with_context(|| member.cannot_read())?;
            let reading = Vec::from_iter(source.reading(&interval.counters));
            let Some(values) =
                evaluator.prepare(interval.node, || source.agent(interval.node), &reading)
            else {
                continue;
            };
            let (start, counters) = (
                interval.start.0.saturating_add_signed(member.clock_shift),
                values.measure(&sampling.counters),
            );
            for (name, value) in counters
                .iter()
                .filter_map(|counter| Some((counter.name, counter.value.real()?)))
            {
                let spread = self.counters.entry(name.to_owned()).or_insert(Spread {
                    max: value,
                    ..Spread::default()
                });
                *spread = Spread {
                    intervals: spread.intervals + 1,
                    sum: spread.sum + value,
                    max: spread.max.max(value),
                };
            }
            self.count += 1;
            nodes.insert(interval.node);
            take(&Sampled {
                scope,
                node: interval.node,
                start,
                end: start.saturating_add(interval.nanoseconds),
                counters: &counters,
            })?;
        }
        let is_wanted = |node: &NodeId| {
            source
                .agent(*node)
                .and_then(target)
                .is_some_and(|target| !target.groups.is_empty())
        };
        let on_host = |node: NodeId| (member.hostname().to_owned(), node);
        self.wanted.extend(
            source
                .definitions
                .kernels
                .iter()
                .map(|kernel| kernel.node)
                .filter(is_wanted)
                .map(on_host),
        );
        self.sampled.extend(nodes.into_iter().map(on_host));
        Ok(evaluator.faults)
    }

    pub(crate) fn warning(&self) -> Option<String> {
        let (count, (host, _)) = (
            self.wanted.difference(&self.sampled).count(),
            self.wanted.difference(&self.sampled).next()?,
        );
        Some(format!(
            "{count} of {} GPUs have no samples here, such as one of {host}. Only one process samples a GPU, and that may be another job's or have other files",
            self.wanted.len()
        ))
    }
}

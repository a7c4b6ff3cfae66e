//! The SDK's counters for each GPU, and what each value that it reads is.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use launch::Request;
use rocm::sdk::{Agent, Config, CounterId, Definition, Sdk};
use rocm::topology;
use shard::{
    Counter, CounterEvent, CounterLayout, CounterValues, Dimension, Instance, LayoutId, Record,
};

use super::loading;
use crate::lock;
use crate::recorder::Recorder;

pub struct Gpu {
    sdk: &'static Sdk,
    pub agent: Agent,
    pub node: topology::Agent,
    groups: OnceLock<Vec<Counting>>,
}

/// One group of events.
pub struct Counting {
    pub config: Config,
    counters: Vec<(CounterId, String)>,
    axes: Vec<Vec<rocm::sdk::Dimension>>,
    /// The instance ids of each layout so far. The SDK gives the same ones every time, but does not promise to.
    layouts: Mutex<Vec<(Vec<u64>, LayoutId)>>,
}

/// The name under which the SDK is told of an event. Users' names are never put into YAML.
fn alias(arch: &str, event: &CounterEvent) -> String {
    format!(
        "{arch}_{}_{}_{}",
        event.block, event.event, event.accumulate
    )
}

static HAS_OUR_EVENTS: OnceLock<bool> = OnceLock::new();

/// Tells the SDK of the launch's events, if it can be told and is ours alone. Returns whether it was.
///
/// It reads its own definitions when a client asks to count, so this comes before joining it.
pub fn define_events(sdk: &Sdk, request: &Request) -> bool {
    *HAS_OUR_EVENTS.get_or_init(|| !loading::is_shared() && replace_definitions(sdk, request))
}

fn replace_definitions(sdk: &Sdk, request: &Request) -> bool {
    let agents = topology::read().unwrap_or_default();
    let targets = request
        .targets
        .iter()
        .filter(|target| agents.iter().any(|agent| agent.name == target.arch));
    let events: BTreeMap<String, (&str, &CounterEvent)> = targets
        .flat_map(|target| {
            target
                .groups
                .iter()
                .flatten()
                .map(|event| (alias(&target.arch, event), (&*target.arch, event)))
        })
        .collect();
    let definitions: Vec<Definition> = (events.iter())
        .map(|(name, (arch, it))| Definition {
            name,
            arch,
            block: &it.block,
            event: it.event,
            accumulate: it.accumulate,
        })
        .collect();
    !definitions.is_empty() && sdk.replace_definitions(&definitions).is_ok()
}

impl Gpu {
    pub fn new(sdk: &'static Sdk, agent: Agent, node: topology::Agent) -> Self {
        Self {
            sdk,
            agent,
            node,
            groups: OnceLock::new(),
        }
    }

    /// Made at the first dispatch, since older SDKs need a running ROCr for it. With none, the GPU is only traced.
    pub fn groups(&self, recorder: &Recorder) -> &[Counting] {
        self.groups.get_or_init(|| {
            let groups = recorder.groups(&self.node).iter().map(|events| {
                crate::distortions::lift_limiter(recorder, &self.node);
                if !self.sdk.knows_cu_bitmap() {
                    crate::distortions::warn_of_harvesting(recorder, &self.node, events);
                }
                self.prepare(events)
            });
            groups
                .collect::<Result<_, _>>()
                .inspect_err(|cause| self.report(recorder, cause))
                .unwrap_or_default()
        })
    }

    fn report(&self, recorder: &Recorder, cause: &str) {
        let cause = format!(
            "rocprofiler-sdk {} cannot count them: {cause}",
            self.sdk.version
        );
        recorder.notice_no_counters(&self.agent.arch, &cause);
    }

    fn prepare(&self, events: &[CounterEvent]) -> Result<Counting, String> {
        let known = self.sdk.counters(&self.agent)?;
        let mut counters = Vec::new();
        for event in events {
            let counter = known
                .iter()
                .find(|counter| match HAS_OUR_EVENTS.get() == Some(&true) {
                    true => counter.name == alias(&self.agent.arch, event),
                    false => counter.name == event.name && counter.block == event.block,
                });
            let counter = counter
                .ok_or_else(|| format!("it does not know {}; try --backend hsa", event.name))?;
            counters.push((counter.id, event.name.clone()));
        }
        let ids: Vec<CounterId> = counters.iter().map(|(id, _)| *id).collect();
        let config = self.sdk.config(&self.agent, &ids)?;
        let axes = ids
            .iter()
            .map(|id| self.sdk.dimensions(*id))
            .collect::<Result<_, _>>()?;
        // The SDK's tables of counters exist by now, and must outlast the last read.
        crate::ending::finish_at_exit();
        Ok(Counting {
            config,
            counters,
            axes,
            layouts: Mutex::default(),
        })
    }

    /// A dispatch's values as a record has them.
    pub fn reading(
        &self,
        recorder: &Recorder,
        group: usize,
        values: &[(u64, f64)],
    ) -> Option<CounterValues<'static>> {
        let counting = self
            .groups
            .get()?
            .get(group)
            .filter(|_| !values.is_empty())?;
        let instances = || values.iter().map(|(instance, _)| *instance);
        let mut layouts = lock(&counting.layouts);
        let layout = match layouts
            .iter()
            .find(|(known, _)| known.iter().copied().eq(instances()))
        {
            Some((_, id)) => *id,
            None => {
                let id = recorder.next_layout();
                let layout = self
                    .describe(id, counting, instances())
                    .map_err(|cause| self.report(recorder, &cause));
                recorder.define(&Record::CounterLayout(layout.ok()?));
                layouts.push((instances().collect(), id));
                id
            }
        };
        // The SDK holds counts as doubles.
        Some(CounterValues {
            layout,
            values: values.iter().map(|(_, value)| *value as u64).collect(),
        })
    }

    fn describe(
        &self,
        id: LayoutId,
        counting: &Counting,
        instances: impl Iterator<Item = u64>,
    ) -> Result<CounterLayout, String> {
        let axes = &counting.axes;
        let instance = |instance: u64| {
            let owner = self.sdk.counter_of(instance)?;
            let counter = counting.counters.iter().position(|(id, _)| *id == owner);
            let counter = counter.ok_or("it read a counter that was not asked for")?;
            let position = axes[counter]
                .iter()
                .map(|axis| Ok(self.sdk.position(instance, axis)? as u32));
            Ok(Instance {
                counter: counter as u32,
                position: position.collect::<Result<_, String>>()?,
            })
        };
        let counters = counting
            .counters
            .iter()
            .zip(axes)
            .map(|((_, name), axes)| Counter {
                is_real: false,
                name: name.clone(),
                dimensions: axes
                    .iter()
                    .map(|axis| Dimension {
                        name: axis.name.clone(),
                        size: axis.size as u32,
                    })
                    .collect(),
            });
        Ok(CounterLayout {
            id,
            counters: counters.collect(),
            instances: instances.map(instance).collect::<Result<_, String>>()?,
        })
    }
}

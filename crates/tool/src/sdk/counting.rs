//! The SDK's counters for each GPU, and what each value that it reads is.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock};

use rocm::sdk::{Agent, Config, CounterId, Definition, Sdk};
use shard::{
    Counter, CounterLayout, CounterValues, Dimension, Instance, LayoutId, NodeId, Record, Request,
};

use super::loading;
use crate::lock;
use crate::recorder::Recorder;

pub struct Gpu {
    sdk: &'static Sdk,
    pub agent: Agent,
    pub node: NodeId,
    has_our_events: bool,
    counting: OnceLock<Option<Counting>>,
}

struct Counting {
    config: Config,
    counters: Vec<(CounterId, String)>,
    axes: Vec<Vec<rocm::sdk::Dimension>>,
    /// The instance ids of each layout so far. The SDK gives the same ones every time, but does not promise to.
    layouts: Mutex<Vec<(Vec<u64>, LayoutId)>>,
}

/// The name under which the SDK is told of the event at `index`. Users' names are never put into YAML.
fn alias(index: usize) -> String {
    format!("EVENT_{index}")
}

/// Tells the SDK of the launch's events, if it can be told and is ours alone. Returns whether it was.
pub fn define_events(sdk: &Sdk, request: &Request) -> bool {
    let events = || {
        request
            .events
            .iter()
            .flat_map(|(arch, events)| events.iter().enumerate().map(move |it| (arch, it)))
    };
    let names: Vec<String> = events().map(|(_, (index, _))| alias(index)).collect();
    let definitions: Vec<Definition> = (events().zip(&names))
        .map(|((arch, (_, it)), name)| Definition { name, arch, block: &it.block, event: it.event })
        .collect();
    !definitions.is_empty()
        && !loading::is_shared()
        && sdk.replace_definitions(&definitions).is_ok()
}

impl Gpu {
    pub fn new(sdk: &'static Sdk, agent: Agent, node: NodeId, has_our_events: bool) -> Self {
        Self { sdk, agent, node, has_our_events, counting: OnceLock::new() }
    }

    /// Made at the first dispatch, since older SDKs need a running ROCr for it.
    pub fn config(&self, recorder: &Recorder) -> Option<Config> {
        let prepare =
            || self.prepare(recorder.request).map_err(|cause| self.report(recorder, &cause)).ok();
        Some(self.counting.get_or_init(prepare).as_ref()?.config)
    }

    fn report(&self, recorder: &Recorder, cause: &str) {
        let cause = format!("rocprofiler-sdk {} cannot count them: {cause}", self.sdk.version);
        recorder.notice_no_counters(&self.agent.arch, &cause);
    }

    fn prepare(&self, request: &Request) -> Result<Counting, String> {
        let events = request
            .events
            .get(&self.agent.arch)
            .ok_or("the requested counters are not known for it")?;
        let known = self.sdk.counters(&self.agent)?;
        let mut counters = Vec::new();
        for (index, event) in events.iter().enumerate() {
            let name = if self.has_our_events { alias(index) } else { event.name.clone() };
            let counter =
                known.iter().find(|counter| counter.name == name && counter.block == event.block);
            let counter = counter
                .ok_or_else(|| format!("it does not know {}; try --backend hsa", event.name))?;
            counters.push((counter.id, event.name.clone()));
        }
        let ids: Vec<CounterId> = counters.iter().map(|(id, _)| *id).collect();
        let config = self.sdk.config(&self.agent, &ids)?;
        let axes = ids.iter().map(|id| self.sdk.dimensions(*id)).collect::<Result<_, _>>()?;
        // The SDK's tables of counters exist by now, and must outlast the last read.
        crate::ending::finish_at_exit();
        Ok(Counting { config, counters, axes, layouts: Mutex::default() })
    }

    /// A dispatch's values as a record has them.
    pub fn reading(
        &self,
        recorder: &Recorder,
        values: &[(u64, f64)],
    ) -> Option<CounterValues<'static>> {
        static LAYOUTS: AtomicU32 = AtomicU32::new(0);
        let counting = self.counting.get()?.as_ref().filter(|_| !values.is_empty())?;
        let instances = || values.iter().map(|(instance, _)| *instance);
        let mut layouts = lock(&counting.layouts);
        let layout = match layouts.iter().find(|(known, _)| known.iter().copied().eq(instances())) {
            Some((_, id)) => *id,
            None => {
                let id = LayoutId(LAYOUTS.fetch_add(1, Ordering::Relaxed));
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
            let position =
                axes[counter].iter().map(|axis| Ok(self.sdk.position(instance, axis)? as u32));
            Ok(Instance {
                counter: counter as u32,
                position: position.collect::<Result<_, String>>()?,
            })
        };
        let counters = counting.counters.iter().zip(axes).map(|((_, name), axes)| Counter {
            name: name.clone(),
            dimensions: axes
                .iter()
                .map(|axis| Dimension { name: axis.name.clone(), size: axis.size as u32 })
                .collect(),
        });
        Ok(CounterLayout {
            id,
            counters: counters.collect(),
            instances: instances.map(instance).collect::<Result<_, String>>()?,
        })
    }
}

//! The process's GPUs, and the counter packets of each.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use rocm::aqlprofile::{Aqlprofile, Pass, Request};
use rocm::hsa::{self, Functions};
use rocm::topology;
use shard::{
    Counter, CounterEvent, CounterLayout, Dimension, Instance, LayoutId, NodeId, NoticeKind, Record,
};

use super::queue::Cooperative;
use crate::recorder::Recorder;

pub struct Gpu {
    pub handle: hsa::Agent,
    pub node: topology::Agent,
    /// One set serves all queues, since only one dispatch is counted at a time.
    counting: OnceLock<Option<Counting>>,
    pub cooperative_queue: Mutex<Option<Cooperative>>,
}

pub struct Counting {
    pub pass: Pass,
    pub layout: LayoutId,
}

impl Gpu {
    pub fn node_id(&self) -> NodeId {
        NodeId(self.node.node)
    }
}

pub struct Gpus {
    list: Vec<Gpu>,
    runtime: PathBuf,
    aqlprofile: OnceLock<Result<Aqlprofile, String>>,
}

impl Gpus {
    /// Matches ROCr's GPUs with the topology's nodes, and records every node.
    pub fn find(hsa: &Functions, recorder: &Recorder, runtime: PathBuf) -> Result<Self, String> {
        let agents =
            hsa.gpus().map_err(|status| format!("it does not describe its GPUs ({status})"))?;
        let mut nodes = topology::read().map_err(|error| error.to_string())?;
        let agent_of = |node: &topology::Agent| {
            agents.iter().find(|agent| u64::from(agent.gpu_id) == node.get("gpu_id"))
        };
        // ROCr says nothing of a GPU that is hidden from the application, but its twins stand in.
        let models: Vec<_> = nodes
            .iter()
            .filter_map(|node| Some((node.get("device_id"), agent_of(node)?)))
            .collect();
        let mut list = Vec::new();
        for node in &mut nodes {
            let twin = models
                .iter()
                .find(|(device, _)| *device == node.get("device_id"))
                .map(|(_, agent)| *agent);
            let model = agent_of(node).or(twin).filter(|_| node.is_gpu);
            node.properties
                .extend(model.map(|agent| ("family_id".to_owned(), agent.family_id.into())));
            let unnamed = if node.is_gpu { "" } else { &node.name };
            recorder.define_agent(node, model.map_or(unnamed, |agent| &agent.product_name));
            if let Some(agent) = agent_of(node) {
                let (counting, cooperative_queue) = Default::default();
                list.push(Gpu {
                    handle: agent.handle,
                    node: node.clone(),
                    counting,
                    cooperative_queue,
                });
            }
        }
        Ok(Self { list, runtime, aqlprofile: OnceLock::new() })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Gpu> {
        self.list.iter()
    }

    pub fn by_handle(&self, handle: hsa::Agent) -> Option<&Gpu> {
        self.list.iter().find(|gpu| gpu.handle == handle)
    }

    /// The packets that count on `gpu`, made when first needed. `None` means tracing only.
    pub fn counting<'a>(
        &self,
        hsa: &Functions,
        recorder: &Recorder,
        gpu: &'a Gpu,
    ) -> Option<&'a Counting> {
        if recorder.settings.counters.is_empty() {
            return None;
        }
        let prepare = || {
            let report = |cause: String| {
                let text =
                    format!("kernels on {} were traced without counters: {cause}", gpu.node.name);
                recorder.notice(NoticeKind::NoCounters, text);
            };
            self.prepare(hsa, recorder, gpu).map_err(report).ok()
        };
        gpu.counting.get_or_init(prepare).as_ref()
    }

    fn prepare(&self, hsa: &Functions, recorder: &Recorder, gpu: &Gpu) -> Result<Counting, String> {
        let settings = &recorder.settings;
        let events = settings
            .events
            .get(&gpu.node.name)
            .ok_or("the requested counters are not known for it")?;
        let load = || {
            let library =
                Aqlprofile::load(settings.rocm_root.as_deref().map(Path::new), &self.runtime)?;
            recorder.define_library("aqlprofile", &library.path);
            Ok(library)
        };
        let aqlprofile = self.aqlprofile.get_or_init(load).as_ref().map_err(|cause| {
            format!(
                "{cause}; install hsa-amd-aqlprofile (libhsa-amd-aqlprofile64-1 on Debian), \
                 or point --rocm-root at a ROCm that has it"
            )
        })?;
        let requests: Vec<Request> = events
            .iter()
            .map(|event| Request { block: &event.block, event: event.event })
            .collect();
        let pass = aqlprofile.pass(hsa, gpu.handle, &gpu.node, &requests)?;
        // aqlprofile's destructors are registered by now, and must not run before the last read.
        crate::ending::finish_at_exit();
        let layout = LayoutId(gpu.node.node);
        recorder.define(&Record::CounterLayout(describe(layout, events, &pass)));
        Ok(Counting { pass, layout })
    }
}

fn describe(id: LayoutId, events: &[CounterEvent], pass: &Pass) -> CounterLayout {
    let counter = |(index, event): (usize, &CounterEvent)| {
        let axes = pass
            .samples
            .iter()
            .filter(|sample| sample.request == index)
            .take(1)
            .flat_map(|sample| &sample.axes);
        let dimensions =
            axes.map(|axis| Dimension { name: axis.name.clone(), size: axis.size }).collect();
        Counter { name: event.name.clone(), dimensions }
    };
    let instances = pass.samples.iter().map(|sample| Instance {
        counter: sample.request as u32,
        position: sample.axes.iter().map(|axis| axis.position).collect(),
    });
    CounterLayout {
        id,
        counters: events.iter().enumerate().map(counter).collect(),
        instances: instances.collect(),
    }
}

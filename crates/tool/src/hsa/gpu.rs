//! The process's GPUs, and the counter packets of each.

use std::sync::OnceLock;

use rocm::aqlprofile::{Aqlprofile, Pass, Request};
use rocm::hsa;
use rocm::topology;
use shard::{Counter, CounterEvent, CounterLayout, Dimension, Instance, LayoutId, NodeId, Record};

use crate::launch::Launch;
use crate::recorder::Product;
use crate::rocr::Rocr;

pub struct Gpu {
    pub handle: hsa::Agent,
    pub node: topology::Agent,
    /// One set serves all queues, since only one dispatch is counted at a time.
    counting: OnceLock<Vec<Counting>>,
}

/// One group of events.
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
    aqlprofile: OnceLock<Result<Aqlprofile, String>>,
}

impl Gpus {
    /// Matches ROCr's GPUs with the topology's nodes, and records every node.
    pub fn find(rocr: &Rocr) -> Result<Self, String> {
        let agents = rocr
            .hsa
            .gpus()
            .map_err(|status| format!("it does not describe its GPUs ({status})"))?;
        let products: Vec<Product> = (agents.iter())
            .map(|it| Product {
                gpu_id: it.gpu_id.into(),
                name: &it.product_name,
                family_id: it.family_id,
            })
            .collect();
        let gpu = |node: topology::Agent| {
            let agent =
                agents.iter().find(|agent| u64::from(agent.gpu_id) == node.get("gpu_id"))?;

            Some(Gpu { handle: agent.handle, node, counting: OnceLock::new() })
        };
        let list = rocr.recorder.define_agents(&products)?.into_iter().filter_map(gpu).collect();
        Ok(Self { list, aqlprofile: OnceLock::new() })
    }

    pub fn by_handle(&self, handle: hsa::Agent) -> Option<&Gpu> {
        self.list.iter().find(|gpu| gpu.handle == handle)
    }

    /// The packets that count each group on `gpu`, made when first needed. With none, it is only traced.
    pub fn counting<'a>(&self, rocr: &Rocr, gpu: &'a Gpu) -> &'a [Counting] {
        gpu.counting.get_or_init(|| {
            let groups = rocr
                .recorder
                .groups(&gpu.node)
                .iter()
                .map(|events| self.prepare(rocr, gpu, events));
            let report = |cause: &String| rocr.recorder.notice_no_counters(&gpu.node.name, cause);
            groups.collect::<Result<_, _>>().inspect_err(report).unwrap_or_default()
        })
    }

    fn prepare(&self, rocr: &Rocr, gpu: &Gpu, events: &[CounterEvent]) -> Result<Counting, String> {
        let Rocr { hsa, recorder, path, .. } = rocr;
        let load = || {
            let library = Aqlprofile::load(Launch::rocm_root().as_deref(), path)?;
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
            .map(|event| Request {
                block: &event.block,
                event: event.event,
                accumulate: event.accumulate,
            })
            .collect();
        let pass = aqlprofile.pass(hsa, gpu.handle, &gpu.node, &requests)?;
        // aqlprofile's destructors are registered by now, and must not run before the last read.
        crate::ending::finish_at_exit();
        let layout = recorder.next_layout();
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
        Counter { name: event.name.clone(), dimensions, is_real: false }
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

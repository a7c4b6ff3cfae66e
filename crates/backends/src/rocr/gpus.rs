//! The process's GPUs, and the counter packets of each.

use std::sync::OnceLock;

use rocm::aqlprofile::{Aqlprofile, Pass, Request};
use rocm::{hsa, kfd, topology};
use shard::{
    Counter, CounterEvent, CounterLayout, Dimension, Instance, LayoutId, NodeId, NoticeKind, Record,
};

use super::Rocr;
use crate::device::Device;
use crate::device::sampler::Sampler;
use crate::distortions;
use crate::launch::Launch;
use crate::meter::{Sums, Users};

pub struct Gpu {
    pub agent: hsa::GpuAgent,
    pub node: topology::Agent,
    /// One set serves all queues, since only one dispatch is counted at a time.
    counting: OnceLock<Vec<Counting>>,
    device: OnceLock<Result<Device, String>>,
    pub sampler: OnceLock<Option<&'static Sampler>>,
    pub meters: Users,
}

/// One group of events.
pub struct Counting {
    pub pass: Pass,
    pub layout: CounterLayout,
    /// If it is an event set's, its dispatches are added up here.
    pub sums: Option<Sums>,
}

#[derive(Default)]
pub struct Gpus {
    list: OnceLock<Result<Vec<Gpu>, String>>,
    aqlprofile: OnceLock<Result<Aqlprofile, String>>,
}

impl Gpus {
    /// Those that have been found so far. Safe in a signal handler.
    pub fn known(&self) -> impl Iterator<Item = &Gpu> {
        self.list.get().into_iter().flatten().flatten()
    }
}

impl Rocr {
    /// ROCr's GPUs, each with its node of the topology.
    pub fn gpus(&self) -> Result<&[Gpu], String> {
        let find = || {
            let agents = self
                .hsa
                .gpus()
                .map_err(|status| format!("it does not describe its GPUs ({status})"))?;
            let gpu = |node: topology::Agent| {
                let agent = agents
                    .iter()
                    .find(|agent| u64::from(agent.gpu_id) == node.get("gpu_id"))?
                    .clone();
                let (counting, device, sampler, meters) = Default::default();
                Some(Gpu {
                    agent,
                    node,
                    counting,
                    device,
                    sampler,
                    meters,
                })
            };
            Ok(topology::read()
                .map_err(|error| error.to_string())?
                .into_iter()
                .filter_map(gpu)
                .collect())
        };
        self.gpus
            .list
            .get_or_init(find)
            .as_deref()
            .map_err(String::clone)
    }

    pub fn gpu(&self, handle: hsa::Agent) -> Option<&Gpu> {
        self.gpus()
            .ok()?
            .iter()
            .find(|gpu| gpu.agent.handle == handle)
    }

    fn aqlprofile(&self) -> Result<&Aqlprofile, String> {
        let load = || {
            let library = Aqlprofile::load(Launch::rocm_root().as_deref(), &self.path)?;
            self.recorder.define_library("aqlprofile", &library.path);
            Ok(library)
        };
        self.gpus.aqlprofile.get_or_init(load).as_ref().map_err(|cause| {
            let way = if self.recorder.launch.is_guest { "ROCM_PATH" } else { "--rocm-root" };
            format!("{cause}; install hsa-amd-aqlprofile (libhsa-amd-aqlprofile64-1 on Debian), or point {way} at a ROCm that has it")
        })
    }
}

impl Gpu {
    pub fn node_id(&self) -> NodeId {
        NodeId(self.node.node)
    }

    /// The packets that count each of the launch's groups, made when first needed. With none, it is only traced.
    pub fn counting(&self, rocr: &Rocr) -> &[Counting] {
        self.counting.get_or_init(|| {
            let groups = rocr
                .recorder
                .groups(&self.node)
                .iter()
                .map(|events| self.prepare(rocr, events));
            let report = |cause: &String| rocr.recorder.notice_no_counters(&self.node.name, cause);
            groups
                .collect::<Result<_, _>>()
                .inspect_err(report)
                .unwrap_or_default()
        })
    }

    pub fn prepare(&self, rocr: &Rocr, events: &[CounterEvent]) -> Result<Counting, String> {
        let requests: Vec<Request> = events
            .iter()
            .map(|event| Request {
                block: &event.block,
                event: event.event,
                accumulate: event.accumulate,
            })
            .collect();
        let pass = rocr
            .aqlprofile()?
            .pass(&rocr.hsa, self.agent.handle, &self.node, &requests)?;
        // aqlprofile's destructors are registered by now, and must not run before the last read.
        crate::ending::finish_at_exit();
        if let Some(Err(error)) =
            kfd::Profiler::open().map(|driver| driver.hold_clock(self.agent.gpu_id))
        {
            let text = format!(
                "counters on {} may read 0, since the driver would not turn their clock on: {error}",
                self.node.name
            );
            rocr.recorder.notice(NoticeKind::Warning, text);
        }
        distortions::lift_limiter(rocr.recorder, &self.node);
        if !pass.knows_cu_bitmap {
            distortions::warn_of_harvesting(rocr.recorder, &self.node, events);
        }
        let layout = describe(rocr.recorder.next_layout(), events, &pass);
        rocr.recorder.define(&Record::CounterLayout(layout.clone()));
        Ok(Counting {
            pass,
            layout,
            sums: None,
        })
    }

    /// What counts the whole GPU, made with the first group of events to be counted so.
    pub fn device(
        &'static self,
        rocr: &'static Rocr,
        counting: &Counting,
    ) -> Result<&'static Device, String> {
        self.device
            .get_or_init(|| Device::new(rocr, self, &counting.pass))
            .as_ref()
            .map_err(String::clone)
    }

    #[inline]
    pub fn made_device(&self) -> Option<&Device> {
        self.device.get()?.as_ref().ok()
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
        let dimensions = axes
            .map(|axis| Dimension {
                name: axis.name.clone(),
                size: axis.size,
            })
            .collect();
        Counter {
            name: event.name.clone(),
            dimensions,
            is_real: false,
        }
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

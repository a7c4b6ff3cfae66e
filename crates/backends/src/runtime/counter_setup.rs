//! Having aqlprofile build the packets for a group of events, and getting the GPU ready to count.

use rocm::aqlprofile::{Aqlprofile, CounterProgram, Request};
use rocm::kfd;
use shard::{Counter, CounterEvent, CounterLayout, Dimension, Instance, LayoutId, Record};

use crate::process::ending;
use crate::record::joined_launch::rocm_root;
use crate::record::notice_code::NoticeCode;
use crate::runtime::counter_group::CounterGroup;
use crate::runtime::distortions;
use crate::runtime::error::CounterError;
use crate::runtime::gpu::Gpu;
use crate::runtime::rocr::Rocr;

impl Rocr {
    /// Each of the launch's groups, made when first needed. With none, the GPU is only traced.
    pub fn launch_groups<'a>(&self, gpu: &'a Gpu) -> &'a [CounterGroup] {
        gpu.launch_groups.get_or_init(|| {
            let events = self.recorder.groups(&gpu.node).iter();
            let groups: Result<_, _> = events
                .map(|events| self.prepare_group(gpu, events))
                .collect();
            groups
                .inspect_err(|cause| self.recorder.notice_no_counters(&gpu.node.name, cause))
                .unwrap_or_default()
        })
    }

    /// Builds the packets that count `events` on one of this ROCr's GPUs, and records their layout.
    pub fn prepare_group(
        &self,
        gpu: &Gpu,
        events: &[CounterEvent],
    ) -> Result<CounterGroup, CounterError> {
        let recorder = self.recorder;
        let requests: Vec<Request> = events
            .iter()
            .map(|event| Request {
                block: &event.block,
                event: event.event,
                accumulate: event.accumulate,
            })
            .collect();
        let aqlprofile = self.aqlprofile()?;
        // SAFETY: an agent lasts as long as its ROCr.
        let program =
            unsafe { aqlprofile.pass(&self.hsa, gpu.agent.handle, &gpu.node, &requests) }?;
        // aqlprofile's destructors are registered by now, and must not run before the last read.
        ending::drain_at_exit();
        if let Some(Err(error)) =
            kfd::Profiler::open().map(|driver| driver.hold_clock(gpu.agent.gpu_id))
        {
            let text = format!(
                "counters on {} may read 0, since the driver would not turn their clock on: \
                 {error}",
                gpu.node.name
            );
            recorder.warn(NoticeCode::CounterClockOff, text);
        }
        distortions::lift_limiter(recorder, &gpu.node);
        if !program.knows_cu_bitmap {
            distortions::warn_of_disabled_units(recorder, &gpu.node, events);
        }
        let layout = describe(recorder.next_layout(), events, &program);
        recorder.define(&Record::CounterLayout(layout.clone()));
        Ok(CounterGroup {
            program,
            layout,
            sums: None,
        })
    }

    fn aqlprofile(&self) -> Result<&Aqlprofile, CounterError> {
        let load = || {
            Aqlprofile::load(rocm_root().as_deref(), &self.path)
                .inspect(|library| self.recorder.define_library("aqlprofile", &library.path))
        };
        let library = self.aqlprofile.get_or_init(load).as_ref();
        library.map_err(|cause| CounterError::NoAqlprofile {
            cause: cause.clone(),
            way_to_name_rocm: self.policy.way_to_name_rocm,
        })
    }
}

/// Which counter and instance each value of a program is.
fn describe(id: LayoutId, events: &[CounterEvent], program: &CounterProgram) -> CounterLayout {
    let counter = |(index, event): (usize, &CounterEvent)| {
        let axes = program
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
    let instances = program.samples.iter().map(|sample| Instance {
        counter: sample.request as u32,
        position: sample.axes.iter().map(|axis| axis.position).collect(),
    });
    CounterLayout {
        id,
        counters: events.iter().enumerate().map(counter).collect(),
        instances: instances.collect(),
    }
}

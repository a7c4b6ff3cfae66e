//! Made-up runs for the tests, sent through the same stream as real ones.

use std::collections::BTreeMap;

use codeobj::Metadata;
use recording::{
    AgentIndex, Broadcast, Detail, Device, Dispatch, Item, Kernel, Measurement, ProcessContext,
    Summary, Value,
};
use shard::{Agent, DispatchId, KernelId, NodeId, QueueId, Queued};

use crate::profile::{Profile, ProfileBuilder};
use crate::report::Report;

pub const US: u64 = 1000;

/// A dispatch on an MI300X, which has 304 compute units. Each rank has a GPU of its own.
#[derive(Clone, Copy)]
pub struct MadeUpDispatch {
    pub name: &'static str,
    pub code_hash: u64,
    pub rank: u32,
    pub queue: u64,
    pub start: u64,
    pub nanoseconds: u64,
    pub workgroups: u64,
    pub vgprs: u32,
    pub vgpr_spills: u32,
    pub scratch_bytes: u32,
    pub counters: &'static [(&'static str, f64)],
}

/// A millisecond of a kernel that nothing is wrong with. Its workgroups have 256 work-items.
pub const DISPATCH: MadeUpDispatch = MadeUpDispatch {
    name: "kernel",
    code_hash: 1,
    rank: 0,
    queue: 1,
    start: 0,
    nanoseconds: 1000 * US,
    workgroups: 10_000,
    vgprs: 32,
    vgpr_spills: 0,
    scratch_bytes: 0,
    counters: &[],
};

/// `count` calls, each beginning `gap` after the end of the one before.
pub fn repeated(call: MadeUpDispatch, count: u64, gap: u64) -> Vec<MadeUpDispatch> {
    let nth = |index| MadeUpDispatch {
        start: call.start + index * (call.nanoseconds + gap),
        ..call
    };
    (0..count).map(nth).collect()
}

pub fn report(calls: &[MadeUpDispatch]) -> Report {
    Report::new(&profile(calls))
}

/// Each finding's kind, and its time at stake in microseconds.
pub fn findings(calls: &[MadeUpDispatch]) -> Vec<(&'static str, u64)> {
    let findings = report(calls).findings;
    let rounded = |nanoseconds: u64| (nanoseconds + US / 2) / US;
    findings
        .iter()
        .map(|finding| (finding.kind, rounded(finding.at_stake_ns)))
        .collect()
}

/// The index of a value in a list, to which it is added if it is new.
fn index_in<T: PartialEq>(list: &mut Vec<T>, value: T) -> usize {
    list.iter()
        .position(|known| *known == value)
        .unwrap_or_else(|| {
            list.push(value);
            list.len() - 1
        })
}

pub fn profile(calls: &[MadeUpDispatch]) -> Profile {
    let mut builder = ProfileBuilder::default();
    let mut out = Broadcast::new(Detail::Report, vec![&mut builder]);
    let mut kernels = Vec::new();
    let mut counters = Vec::new();
    for call in calls {
        let process = ProcessContext::named(
            call.rank as usize,
            format!("rank {}", call.rank),
            Some(call.rank),
        );
        let measure = |&(name, value)| {
            Measurement::total(index_in(&mut counters, name), name, Value::Real(value))
        };
        let dispatch = Dispatch {
            process: &process,
            agent: Some(&gpu(call.rank)),
            kernel: &kernel(
                call,
                1 + index_in(&mut kernels, (call.name, call.code_hash)),
            ),
            label: None,
            dispatch_id: 0,
            correlation_id: 0,
            queue_id: call.queue,
            queued: &queued(call),
            start: call.start,
            nanoseconds: call.nanoseconds,
            counters: &Vec::from_iter(call.counters.iter().map(measure)),
        };
        for item in [
            Item::ProcessStart(&process),
            Item::Dispatch(&dispatch),
            Item::ProcessEnd(&process, &[]),
        ] {
            out.send(item).unwrap();
        }
    }
    let summary = Summary {
        command: vec!["./app".into(), "--token=secret".into()],
        is_serialised: !counters.is_empty(),
        counters: counters.into_iter().map(str::to_owned).collect(),
        totals: out.totals,
        ..Summary::default()
    };
    builder.finish(summary)
}

fn gpu(index: u32) -> Device {
    let agent = Agent {
        node: NodeId(index),
        logical_node: index,
        type_index: index,
        is_gpu: true,
        name: "gfx942".into(),
        product_name: String::new(),
        model_name: String::new(),
        pci_address: None,
        properties: BTreeMap::from([("cu_count".into(), 304), ("simd_count".into(), 4 * 304)]),
    };
    Device::new(&agent, "node1", AgentIndex::Relative)
}

fn kernel(call: &MadeUpDispatch, id: usize) -> Kernel {
    let metadata = Metadata {
        vector_registers: call.vgprs,
        agprs: 0,
        sgprs: 16,
        vgpr_spills: call.vgpr_spills,
        sgpr_spills: 0,
        wave_size: 64,
    };
    Kernel {
        id,
        name: call.name.into(),
        code_hash: call.code_hash,
        arch: gpus::Arch::parse("gfx942"),
        metadata: Some(metadata),
        ..Kernel::default()
    }
}

fn queued(call: &MadeUpDispatch) -> Queued {
    Queued {
        dispatch: DispatchId(0),
        kernel: KernelId(0),
        node: NodeId(call.rank),
        queue: QueueId(0),
        stream: None,
        thread: None,
        grid: [256 * call.workgroups, 1, 1],
        workgroup: [256, 1, 1],
        lds_bytes: 0,
        scratch_bytes: call.scratch_bytes,
        correlation: 0,
        label: None,
    }
}

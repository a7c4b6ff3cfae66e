//! The parts of rocprofv3's JSON that records refer to.

use std::collections::BTreeMap;

use counters::{DIMENSIONS, Position};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use shard::{Domain, NodeId};

use super::records;
use crate::groups::{self, DISPATCH};
use crate::row::Scope;
use crate::{Kernel, NameStyle, Recording, Stat, Stats};

/// The SDK's numbers for [`DIMENSIONS`].
const DIMENSION_IDS: [u32; 6] = [1, 2, 3, 5, 6, 7];

pub fn kernel(kernel: &Kernel) -> Value {
    json!({
        "size": 88,
        "kernel_id": kernel.id,
        "code_object_id": 0,
        "kernel_name": String::from_utf8_lossy(&kernel.symbol),
        "kernarg_segment_size": kernel.descriptor.map(|it| it.argument_bytes()),
        "group_segment_size": kernel.static_lds_bytes,
        "private_segment_size": kernel.descriptor.map(|it| it.static_scratch_bytes()),
        "sgpr_count": kernel.registers.map(|it| it.sgprs),
        "arch_vgpr_count": kernel.registers.map(|it| it.vgprs),
        "accum_vgpr_count": kernel.registers.map(|it| it.agprs),
        "formatted_kernel_name": kernel.name,
        "demangled_kernel_name": NameStyle::Demangled.apply(&kernel.symbol),
        "truncated_kernel_name": NameStyle::Truncated.apply(&kernel.symbol),
    })
}

/// Kinds are found by their place in the list.
pub fn kinds(scope: &Scope<'_>) -> Value {
    let mut kinds = vec![
        json!({"kind": "NONE", "operations": []});
        groups::record_kind(Domain::Marker).number as usize + 1
    ];
    kinds[DISPATCH.number as usize] = json!({"kind": DISPATCH.name, "operations": ["KERNEL_DISPATCH_NONE", "KERNEL_DISPATCH_ENQUEUE", "KERNEL_DISPATCH_COMPLETE"]});
    let own = [
        Domain::Marker,
        Domain::Copy,
        Domain::Allocation,
        Domain::Scratch,
    ]
    .map(|domain| (domain, json!(groups::own_operations(domain))));
    for (domain, operations) in scope
        .definitions
        .operations
        .iter()
        .map(|(domain, names)| (*domain, json!(names)))
        .chain(own)
    {
        let kind = groups::record_kind(domain);
        kinds[kind.number as usize] = json!({"kind": kind.name, "operations": operations});
    }
    kinds.into()
}

pub fn dimensions() -> Value {
    DIMENSIONS
        .iter()
        .zip(DIMENSION_IDS)
        .map(|(name, id)| json!({"id": id, "name": name}))
        .collect()
}

/// `seen` has the positions of each counter's values, by GPU and column.
pub fn counters(
    recording: &Recording,
    scope: &Scope<'_>,
    seen: &BTreeMap<(NodeId, usize), Vec<Position>>,
) -> Value {
    let describe = |((node, column), positions): (&(NodeId, usize), &Vec<Position>)| {
        let (name, agent) = (
            &recording.counters[*column],
            scope
                .definitions
                .agents
                .iter()
                .find(|agent| agent.node == *node),
        );
        let block = agent.and_then(|agent| recording.block(agent, name));
        let axes = || {
            (0..DIMENSIONS.len()).filter_map(|axis| {
                Some((
                    axis,
                    positions
                        .iter()
                        .filter_map(|position| position[axis])
                        .max()?
                        + 1,
                ))
            })
        };
        let instance = |(index, position): (usize, &Position)| {
            let place: Value = axes().map(|(axis, _)| json!({"dimension_name": DIMENSIONS[axis], "index": position[axis]})).collect();
            json!({"instance_id": index, "counter_id": column + 1, "dimensions": place})
        };
        json!({
            "agent_id": records::agent(Some(*node)),
            "id": {"handle": column + 1},
            "is_constant": 0,
            "is_derived": u8::from(block.is_none()),
            "name": name,
            "description": "",
            "block": block.unwrap_or_default(),
            "expression": agent.and_then(|agent| recording.formula(agent, name)).filter(|_| block.is_none()).unwrap_or_default(),
            "dimensions": axes().map(|(axis, size)| json!({"id": DIMENSION_IDS[axis], "instance_size": size, "name": DIMENSIONS[axis]})).collect::<Value>(),
            "instances": positions.iter().enumerate().map(instance).collect::<Value>(),
        })
    };
    seen.iter().map(describe).collect()
}

#[derive(Serialize)]
struct Figures {
    count: u64,
    sum: u64,
    sqr: Value,
    min: u64,
    max: u64,
    mean: f64,
    stddev: f64,
    variance: f64,
}

impl From<&Stat> for Figures {
    fn from(stat: &Stat) -> Self {
        Self {
            count: stat.calls,
            sum: stat.sum,
            sqr: u64::try_from(stat.squares).map_or(json!(stat.squares as f64), Value::from),
            min: stat.min,
            max: stat.max,
            mean: stat.mean(),
            stddev: stat.deviation(),
            variance: stat.variance(),
        }
    }
}

#[derive(Serialize)]
pub struct Summary<'a> {
    domain: &'static str,
    stats: DomainFigures<'a>,
}

#[derive(Serialize)]
struct DomainFigures<'a> {
    #[serde(flatten)]
    all: Figures,
    #[serde(serialize_with = "operations")]
    operations: Vec<(&'a str, &'a Stat)>,
}

/// There may be millions of names, so each one's figures are made as they are written.
fn operations<S: Serializer>(entries: &[(&str, &Stat)], out: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Operation<'a> {
        key: &'a str,
        value: Figures,
    }
    out.collect_seq(entries.iter().map(|&(key, stat)| Operation {
        key,
        value: stat.into(),
    }))
}

pub fn summary(stats: &Stats) -> impl Iterator<Item = Summary<'_>> {
    stats.groups().map(|(group, operations)| {
        let all = Figures::from(&Stat::of_all(operations.iter().map(|(_, stat)| *stat)));
        Summary {
            domain: group.name(),
            stats: DomainFigures { all, operations },
        }
    })
}

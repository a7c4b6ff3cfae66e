//! A rocpd file's kernels, dispatches and counter values.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use rusqlite::Row;
use shard::{
    Counter, CounterLayout, CounterValues, DispatchId, Ended, Instance, Kernel, KernelId, LabelId,
    Lane, LayoutId, NodeId, QueueId, Queued, Record, Resources, Timestamp,
};

use super::{Source, for_each, json, stream, text, whole};

/// The values come as a JSON object of each counter's sum, with enough digits to be read back exactly.
const DISPATCHES: &str = "
    SELECT d.*, t.tid AS thread, e.stack_id, label.string AS label, counted.sums
    FROM rocpd_kernel_dispatch d
    LEFT JOIN rocpd_info_thread t ON t.id = d.tid
    LEFT JOIN rocpd_event e ON e.id = d.event_id
    LEFT JOIN rocpd_string label ON label.id = d.region_name_id
    LEFT JOIN (SELECT event_id, json_group_object(c.name, iif(total IS NULL, 'NaN', printf('%!.17g', total))) AS sums
               FROM (SELECT event_id, pmc_id, sum(value) AS total FROM rocpd_pmc_event GROUP BY event_id, pmc_id)
               JOIN rocpd_info_pmc c ON c.id = pmc_id GROUP BY event_id) counted USING (event_id)
    ORDER BY d.pid, d.dispatch_id";

fn kernel(row: &Row) -> Result<Kernel> {
    let ours = &json(row, "extdata")?["rocprof_rs"];
    let [vgprs, agprs, sgprs, static_lds_bytes] = [
        "arch_vgpr_count",
        "accum_vgpr_count",
        "sgpr_count",
        "group_segment_size",
    ]
    .map(|column| whole(row, column).unwrap_or(0) as u32);
    let reported = if vgprs == 0 {
        Resources::Unknown
    } else {
        Resources::Reported {
            vgprs,
            agprs,
            sgprs,
            static_lds_bytes,
        }
    };
    Ok(Kernel {
        id: KernelId(whole(row, "id")? as u32),
        node: NodeId(0),
        symbol: text(row, "kernel_name")?.into_bytes(),
        code_hash: ours["code_hash"].as_u64().unwrap_or(0),
        resources: serde_json::from_value(ours["descriptor"].clone())
            .map_or(reported, Resources::Descriptor),
        metadata: serde_json::from_value(ours["metadata"].clone()).ok(),
    })
}

/// What has been written to one process's shard.
#[derive(Default)]
struct Written {
    lane: Option<Lane>,
    /// Subtracted from dispatch ids, since the merge numbers each process on from the one before.
    first: Option<u64>,
    kernels: HashSet<KernelId>,
    labels: HashMap<String, LabelId>,
    layouts: HashMap<Vec<String>, LayoutId>,
}

pub fn copy(source: &mut Source) -> Result<()> {
    let mut kernels = HashMap::new();
    for_each(
        &source.database,
        "SELECT * FROM rocpd_info_kernel_symbol",
        |row| kernel(row).map(|kernel| drop(kernels.insert(kernel.id, kernel))),
    )?;
    let (mut all, is_alone): (HashMap<i64, Written>, _) =
        (HashMap::new(), source.targets.len() == 1);
    for_each(&source.database, DISPATCHES, |row| {
        let Some(target) = source.targets.get_mut(&row.get("pid")?) else {
            return Ok(());
        };
        let (written, number) = (all.entry(row.get("pid")?).or_default(), |column: &str| {
            whole(row, column)
        });
        let (kernel, id) = (
            KernelId(number("kernel_id")? as u32),
            number("dispatch_id")?,
        );
        let dispatch = DispatchId(
            id - *written
                .first
                .get_or_insert(if is_alone { 0 } else { id.saturating_sub(1) }),
        );
        if let Some(record) = kernels
            .get(&kernel)
            .filter(|_| written.kernels.insert(kernel))
        {
            target.definitions.append(&Record::Kernel(record.clone()));
        }
        let next = LabelId(written.labels.len() as u32);
        let label = Some(text(row, "label")?)
            .filter(|label| !label.is_empty())
            .map(|label| {
                *written.labels.entry(label).or_insert_with_key(|label| {
                    target
                        .definitions
                        .append(&Record::Label(next, label.clone().into_bytes()));
                    next
                })
            });
        let counters = json(row, "sums")?.as_object().map(|sums| {
            let next = LayoutId(written.layouts.len() as u32);
            let layout = *written
                .layouts
                .entry(sums.keys().cloned().collect())
                .or_insert_with_key(|names| {
                    let counters = names
                        .iter()
                        .map(|name| Counter {
                            name: name.clone(),
                            dimensions: Vec::new(),
                            is_real: true,
                        })
                        .collect();
                    let instances = (0..names.len() as u32)
                        .map(|counter| Instance {
                            counter,
                            position: Vec::new(),
                        })
                        .collect();
                    target
                        .definitions
                        .append(&Record::CounterLayout(CounterLayout {
                            id: next,
                            counters,
                            instances,
                        }));
                    let new: Vec<String> = names
                        .iter()
                        .filter(|name| !target.request.counters.contains(name))
                        .cloned()
                        .collect();
                    target.request.counters.extend(new);
                    next
                });
            CounterValues {
                layout,
                values: sums
                    .values()
                    .map(|sum| {
                        sum.as_str()
                            .and_then(|sum| sum.parse().ok())
                            .unwrap_or(f64::NAN)
                            .to_bits()
                    })
                    .collect(),
            }
        });
        target.request.kernel_trace = true;
        let lane = written.lane.get_or_insert_with(|| target.shard.lane());
        lane.append(&Record::Queued(Queued {
            dispatch,
            kernel,
            node: source
                .agents
                .get(&(number("agent_id")? as i64))
                .copied()
                .unwrap_or(NodeId(u32::MAX)),
            queue: QueueId(number("queue_id")? as u32),
            stream: Some(stream(row, target.default_stream)?),
            thread: Some(number("thread")? as u32).filter(|thread| *thread != 0),
            grid: [
                number("grid_size_x")?,
                number("grid_size_y")?,
                number("grid_size_z")?,
            ],
            workgroup: [
                number("workgroup_size_x")?,
                number("workgroup_size_y")?,
                number("workgroup_size_z")?,
            ]
            .map(|size| size as u32),
            lds_bytes: number("group_segment_size")? as u32,
            scratch_bytes: number("private_segment_size")? as u32,
            correlation: number("stack_id")?,
            label,
        }));
        let (start, end) = (number("start")?, number("end")?);
        lane.append(&Record::Ended(Ended {
            dispatch,
            start: Timestamp(start),
            nanoseconds: end.saturating_sub(start),
            counters,
        }));
        Ok(())
    })
}

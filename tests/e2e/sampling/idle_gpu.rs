//! Samples explain why a GPU was idle.

use anyhow::{Context, Result};

use crate::rig::{Case, Run, assert_says, needs_perf_events};
use crate::suite::tests;

tests! {
    on [Rocm7, Sdk] alone {
        samples_lie_in_their_ranges_and_explain_an_idle_gpu,
    }
}

fn profile_starved_gpu(case: &Case, flags: &str, arguments: [&str; 2]) -> Result<()> {
    needs_perf_events()?;
    case.profile(
        "mi300x",
        flags,
        &case.app("starved_marked.hip")?,
        &[&arguments[0], &arguments[1]],
    )
    .map(drop)
}

fn samples_lie_in_their_ranges_and_explain_an_idle_gpu(case: &Case) -> Result<()> {
    let finding = || {
        Ok::<_, anyhow::Error>(
            case.json_of("report", "out")?["findings"]
                .as_array()
                .unwrap()
                .iter()
                .find(|finding| finding["kind"] == "host_bound")
                .cloned(),
        )
    };
    profile_starved_gpu(case, "", ["10", "10"])?;
    assert_eq!(finding()?, None);
    assert_says(
        &case.offline("report out").succeed()?.stdout,
        "a run with --cpu-sample",
    );
    profile_starved_gpu(case, "--cpu-sample", ["5", "0"])?;
    assert_eq!(finding()?, None);

    profile_starved_gpu(
        case,
        "--cpu-sample --marker-trace -f csv rocpd pftrace",
        ["20", "10"],
    )?;
    let evidence = finding()?.context("there is no finding")?["evidence"]
        .as_str()
        .unwrap()
        .to_owned();
    let running = evidence.find("running in prepare_batch");
    let waiting = evidence.find("waiting in usleep, called from read_batch");
    assert!(running.is_some() && running < waiting, "{evidence}");

    let database = rusqlite::Connection::open(case.path("out/run_results.db"))?;
    let query = "SELECT count(*), sum(EXISTS (SELECT 1 FROM regions r WHERE r.tid = s.tid AND \
        r.pid = s.pid AND s.timestamp BETWEEN r.start AND r.end))
                 FROM samples s WHERE s.category = 'ON_CPU' AND s.call_stack LIKE \
                 '%prepare_batch%'";
    let (all, inside): (i64, i64) =
        database.query_row(query, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
    assert!(all > 40 && inside == all, "{inside} of {all}");
    let in_perfetto = case.python(
        "from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
packets = Trace.FromString(open('out/run_results.pftrace', 'rb').read()).packet
def interned(field):
    lists = [getattr(packet.interned_data, field) for packet in packets]
    return {entry.iid: entry for entries in lists for entry in entries}
names, frames, stacks = map(interned, ['function_names', 'frames', 'callstacks'])
def calls(stack):
    return [names[frames[frame].function_name_id].str for frame in stacks[stack].frame_ids]
samples = [packet.perf_sample for packet in packets if packet.HasField('perf_sample')]
print(sum(b'prepare_batch' in calls(sample.callstack_iid) for sample in samples))",
    )?;
    assert_eq!(in_perfetto.trim().parse::<i64>()?, all);
    Ok(())
}

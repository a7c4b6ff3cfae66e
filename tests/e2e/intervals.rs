//! `--pmc-interval`.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::rig::{Case, Row, Run, Table, Truth, assert_says};
use crate::suite::tests;

tests! {
    on [Rocm7, Rocm63, Sdk, Rocm10] {
        samples_add_up_to_the_waves_and_kernels_still_overlap,
    }
    on [Rocm7, Rocm63, Sdk] {
        ranks_that_share_a_gpu_elect_one_sampler_and_another_takes_over,
    }
    on [Rocm7] {
        the_driver_s_lock_is_asked_for_and_a_refusal_is_only_a_warning,
        perfetto_and_the_page_have_the_samples,
    }
    on [NoRocm] {
        what_cannot_be_sampled_is_refused,
    }
}

/// Profiles paced.hip. Returns the profiler's standard error, and the virtual GPU's log.
fn sample(
    case: &Case,
    gpus: &str,
    flags: &str,
    arguments: &str,
    lock: &str,
) -> Result<(String, Truth)> {
    let mut command = case.profiling(gpus, flags, &case.app("paced.hip")?, &[])?;
    let said = command
        .args(arguments.split(' '))
        .env("VIRTUAL_GPU_LOCK", lock)
        .succeed()?
        .stderr;
    let truth = case.truth()?.of_whole_gpus();
    truth.check(&case.table("out/run_kernel_trace.csv")?, None);
    assert_eq!(case.run_json()?["complete"], true, "{said}");
    Ok((said, truth))
}

fn rows_of<'a>(samples: &'a Table, counter: &str) -> Vec<&'a Row> {
    samples
        .rows
        .iter()
        .filter(|row| row.text("Counter_Name") == counter)
        .collect()
}

fn samples_add_up_to_the_waves_and_kernels_still_overlap(case: &Case) -> Result<()> {
    for arguments in ["60", "60 abrupt"] {
        let (said, truth) = sample(
            case,
            "mi300x,mi210",
            "--pmc-interval 10ms --pmc SQ_WAVES TCC_HIT TCC_MISS L2CacheHit",
            arguments,
            "",
        )?;
        assert_says(&said, "Counter     Intervals");
        let samples = case.table("out/run_counter_samples.csv")?;
        for gpu in 0..2 {
            let of_gpu = |counter| {
                rows_of(&samples, counter)
                    .into_iter()
                    .filter(|row| row.text("Agent_Id") == format!("Agent {}", gpu + 1))
                    .collect::<Vec<_>>()
            };
            let waves = of_gpu("SQ_WAVES");
            let mut ran = Vec::from_iter(truth.kernels.iter().filter(|(ran, ..)| ran.gpu == gpu));
            assert_eq!(
                waves
                    .iter()
                    .map(|row| row.number("Counter_Value"))
                    .sum::<u64>(),
                ran.iter().map(|(.., waves)| waves).sum::<u64>()
            );
            assert!(
                waves.len() > 3
                    && waves.windows(2).all(
                        |pair| pair[0].text("End_Timestamp") == pair[1].text("Start_Timestamp")
                    )
            );
            // No interval has a kernel that had not ended by then.
            let mut counted = 0;
            for row in &waves {
                counted += row.number("Counter_Value");
                let ended = ran
                    .iter()
                    .filter(|(ran, ..)| ran.end <= row.number("End_Timestamp"));
                assert!(counted <= ended.map(|(.., waves)| waves).sum(), "{row:?}");
            }
            for ((hits, misses), rate) in of_gpu("TCC_HIT")
                .into_iter()
                .zip(of_gpu("TCC_MISS"))
                .zip(of_gpu("L2CacheHit"))
            {
                match [hits, misses].map(|row| row.real("Counter_Value")) {
                    [0.0, 0.0] => assert_eq!(rate.text("Counter_Value"), ""),
                    [hits, misses] => assert!(
                        (rate.real("Counter_Value") - 100.0 * hits / (hits + misses)).abs() < 1e-6
                    ),
                }
            }
            ran.sort_by_key(|(ran, ..)| ran.start);
            assert!(
                ran.windows(2).any(|pair| pair[1].0.start < pair[0].0.end),
                "the kernels ran one at a time"
            );
        }
        assert!(!case.path("out/run_counter_collection.csv").exists());
    }
    Ok(())
}

fn ranks_that_share_a_gpu_elect_one_sampler_and_another_takes_over(case: &Case) -> Result<()> {
    let script =
        r#"export WORLD_SIZE=2; RANK=0 "$0" 150 & RANK=1 "$0" 150 & RANK=1 "$0" 600; wait"#;
    case.profiling(
        "mi300x",
        "--pmc-interval 5ms --pmc SQ_WAVES",
        "sh".as_ref(),
        &[&"-c", &script, &case.app("paced.hip")?],
    )?
    .succeed()?;
    let samples = case.table("out/run_counter_samples.csv")?;
    let trace = case.table("out/run_kernel_trace.csv")?;
    let by_start: BTreeMap<u64, u64> = samples
        .rows
        .iter()
        .map(|row| (row.number("Start_Timestamp"), row.number("End_Timestamp")))
        .collect();
    assert!(
        by_start.len() == samples.rows.len()
            && by_start
                .values()
                .zip(by_start.keys().skip(1))
                .all(|(end, next)| end <= next)
    );
    // From the first kernel to the last.
    assert!(
        by_start.keys().next().copied()
            < trace
                .numbers("End_Timestamp")
                .into_iter()
                .max()
                .map(|last| last - 1_000_000_000)
    );
    assert!(by_start.values().max().copied() > trace.numbers("End_Timestamp").into_iter().max());
    assert_eq!(case.truth()?.of_whole_gpus().mistakes, [""; 0]);
    Ok(())
}

fn the_driver_s_lock_is_asked_for_and_a_refusal_is_only_a_warning(case: &Case) -> Result<()> {
    let clock = "lock:0,count:1";
    let lock = "lock:1,count:1";
    let unlock = "lock:0,count:0";
    for (answer, requests, warning) in [
        ("granted", &[clock, lock, unlock][..], None),
        ("denied", &[clock, lock], Some("needs CAP_PERFMON")),
        (
            "busy",
            &[clock, lock],
            Some("another profiler has locked the GPU"),
        ),
    ] {
        let (said, truth) = sample(
            case,
            "mi300x",
            "--pmc-interval 1s --pmc SQ_WAVES",
            "2",
            answer,
        )?;
        assert_eq!(truth.requests, requests);
        assert!(
            warning.map_or(!said.contains("warning"), |text| said.contains(text)),
            "{said}"
        );
        assert_eq!(
            case.table("out/run_counter_samples.csv")?
                .rows
                .iter()
                .map(|row| row.real("Counter_Value"))
                .sum::<f64>(),
            2_400_000.0
        );
    }
    Ok(())
}

fn perfetto_and_the_page_have_the_samples(case: &Case) -> Result<()> {
    let truth = sample(
        case,
        "mi300x",
        "--pmc-interval 20ms --pmc SQ_WAVES -f csv pftrace",
        "100",
        "",
    )?
    .1;
    let waves: u64 = truth.kernels.iter().map(|(.., waves)| waves).sum();
    assert_eq!(
        case.json_of("report", "out")?["counter_samples"]["SQ_WAVES"]["sum"],
        waves as f64
    );
    let in_perfetto = case.python(
        "from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
packets = Trace.FromString(open('out/run_results.pftrace', 'rb').read()).packet
tracks = [packet.track_descriptor for packet in packets]
uuid, = [track.uuid for track in tracks if track.name == 'GPU 0 SQ_WAVES']
events = [packet.track_event for packet in packets]
print(int(sum(event.double_counter_value for event in events if event.track_uuid == uuid)))",
    )?;
    assert_eq!(in_perfetto.trim(), waves.to_string());
    case.offline("report out --html page.html").succeed()?;
    case.browse("counters.cjs", "page.html")
}

fn what_cannot_be_sampled_is_refused(case: &Case) -> Result<()> {
    for (flags, message) in [
        ("10ms", "--pmc-interval needs counters"),
        ("10 --pmc SQ_WAVES", "with its unit"),
        ("10us --pmc SQ_WAVES", "from 100us to 1h"),
        (
            "10ms --pmc GRBM_COUNT GRBM_GUI_ACTIVE GRBM_CP_BUSY",
            "at most 2 GRBM counters at once, and --pmc-interval reads one",
        ),
        ("10ms --pmc SQ_WAVES --multiplex", "cannot be used with"),
    ] {
        assert_says(
            &case.refused_launch("mi300x", &format!("--pmc-interval {flags}"))?,
            message,
        );
    }
    Ok(())
}

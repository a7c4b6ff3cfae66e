//! `--power`. The truth is the virtual GPU's model, which is 150 W and 500 W more in each kernel, and
//! tables from physical GPUs.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use crate::rig::{Case, Profile, Run, Table, assert_says, reference};
use crate::suite::tests;

tests! {
    on [Rocm7] {
        each_version_of_the_table_gives_the_model_s_energy,
        an_unknown_table_falls_back_to_hwmon,
        a_gpu_without_sensors_is_a_loss,
        ranks_that_share_a_gpu_read_it_once,
        the_report_has_joules_and_throttling_and_the_diff_has_both,
        every_format_has_the_samples,
        nothing_is_read_while_recording_is_paused,
    }
    on [Sdk] {
        the_sdk_backend_gives_the_model_s_energy,
    }
    on [NoRocm] {
        tables_of_physical_gpus_are_decoded,
    }
}

fn heating(case: &Case, version: &str, flags: &str, steps: u32) -> Result<Command> {
    let app = case.app("heater_marked.hip")?;
    let mut command = case.profiling("mi300x", flags, &app, &[&steps.to_string()])?;
    command.env("VIRTUAL_GPU_METRICS", version);
    Ok(command)
}

fn heat(case: &Case, version: &str, flags: &str, steps: u32) -> Result<(Profile, Table)> {
    let profile = case.check(heating(case, version, flags, steps)?.succeed()?)?;
    Ok((profile, case.table("out/run_power.csv")?))
}

fn joules(samples: &Table) -> f64 {
    samples.rows.iter().map(|row| row.real("Energy_J")).sum()
}

fn seconds(table: &Table) -> f64 {
    table
        .rows
        .iter()
        .map(|row| (row.span()[1] - row.span()[0]) as f64 * 1e-9)
        .sum()
}

/// The kernels' rows are held against the virtual GPU's log.
fn model_s_joules(samples: &Table, kernels: &Table) -> f64 {
    150.0 * seconds(samples) + 500.0 * seconds(kernels)
}

#[track_caller]
fn assert_within(share: f64, found: f64, expected: f64) {
    assert!(
        (found - expected).abs() <= share * expected,
        "{found} in place of {expected}"
    );
}

fn check_version(case: &Case, version: &str) -> Result<()> {
    let (profile, samples) = heat(case, version, "--power 5", 8)?;
    // The launcher may be held up between reading the table and reading the clock.
    assert_within(
        0.03,
        joules(&samples),
        model_s_joules(&samples, &profile.trace),
    );
    let columns = [
        "Core_Clock_MHz",
        "Memory_Clock_MHz",
        "Hotspot_C",
        "Memory_C",
        "Gpu_Pci",
    ];
    let first = columns.map(|column| samples.rows[0].text(column));
    assert_eq!(
        first,
        ["2100", "1300", "61", "47", "0000:10:00.0"],
        "{version}"
    );
    assert_eq!(
        samples.rows[0].text("Agent_Id"),
        profile.trace.rows[0].text("Agent_Id")
    );
    let watts = Vec::from_iter(samples.rows.iter().map(|row| row.real("Power_W")));
    assert!(
        watts.contains(&150.0) && watts.iter().any(|watts| *watts > 300.0),
        "{watts:?}"
    );
    assert_eq!(profile.run["notices"], json!([]));
    Ok(())
}

fn each_version_of_the_table_gives_the_model_s_energy(case: &Case) -> Result<()> {
    (3..=9).try_for_each(|content| check_version(case, &format!("1.{content}")))
}

fn the_sdk_backend_gives_the_model_s_energy(case: &Case) -> Result<()> {
    check_version(case, "1.7")
}

fn an_unknown_table_falls_back_to_hwmon(case: &Case) -> Result<()> {
    let (profile, samples) = heat(case, "1.42", "--power 5", 30)?;
    assert_says(&profile.finished.stderr, "read through hwmon");
    assert_says(&profile.finished.stderr, "version 1.42");
    assert_within(
        0.15,
        joules(&samples),
        model_s_joules(&samples, &profile.trace),
    );
    assert_eq!(
        ["Hotspot_C", "Power_Throttled_Percent"].map(|it| samples.rows[0].text(it)),
        ["61", ""]
    );
    Ok(())
}

fn a_gpu_without_sensors_is_a_loss(case: &Case) -> Result<()> {
    let finished = heating(case, "", "--power --strict", 1)?.finish()?;
    assert!(!finished.status.success() && case.run_json()?["complete"] == false);
    assert_says(
        &finished.stderr,
        "has no power samples: /sys/class/drm/renderD128/device/gpu_metrics",
    );
    assert_eq!(case.table("out/run_kernel_trace.csv")?.rows.len(), 12);
    Ok(())
}

/// The first rank to come ends long before the others, so one of them must take over.
fn ranks_that_share_a_gpu_read_it_once(case: &Case) -> Result<()> {
    let script = "rank() { OMPI_COMM_WORLD_RANK=$1 $0 --power 5 -d out -o run -- $APP $2; }
        rank 1 10 & until [ -s $VIRTUAL_GPU_DIR/readings ]; do sleep 0.01; done
        rank 0 50 & rank 2 50 & wait";
    let mut job = case.command("mi300x", Path::new("sh"))?;
    job.args(["-c", script])
        .arg(&case.built.profiler)
        .env("APP", case.app("heater_marked.hip")?);
    job.envs([
        ("VIRTUAL_GPU_METRICS", "1.7"),
        ("OMPI_COMM_WORLD_SIZE", "3"),
        ("OMPI_MCA_ess_base_jobid", "7"),
    ]);
    job.succeed()?;
    let readings = fs::read_to_string(case.machine().join("readings"))?;
    let mut readers = Vec::from_iter(readings.lines().map(|line| line.split(' ').next()));
    readers.dedup();
    assert!(
        readers.len() >= 2 && readers.len() == BTreeSet::from_iter(&readers).len(),
        "{readers:?}"
    );

    let [samples, kernels] = [
        case.table("out/run_power.csv")?,
        case.table("out/run_kernel_trace.csv")?,
    ];
    assert_eq!(kernels.rows.len(), 3 + 11 * 110);
    assert!(
        samples
            .rows
            .windows(2)
            .all(|pair| pair[0].span()[1] == pair[1].span()[0])
    );
    assert_within(0.03, joules(&samples), model_s_joules(&samples, &kernels));
    Ok(())
}

fn finding<'a>(report: &'a Value, kind: &str) -> Option<&'a Value> {
    report["findings"]
        .as_array()?
        .iter()
        .find(|it| it["kind"] == kind)
}

fn the_report_has_joules_and_throttling_and_the_diff_has_both(case: &Case) -> Result<()> {
    let (profile, samples) = heat(case, "1.7", "--power 5 --marker-trace", 40)?;
    let report = case.json_of("report", "out")?;
    let number = |pointer: &str| report.pointer(pointer).and_then(Value::as_f64).unwrap();
    assert_within(1e-9, number("/energy/joules"), joules(&samples));
    let ranges = case.table("out/run_marker_api_trace.csv")?;
    let of_range = model_s_joules(&ranges, &profile.trace);
    assert_eq!(report["energy"]["ranges"][0]["name"], "training");
    assert_within(0.05, number("/energy/ranges/0/joules"), of_range);
    assert_within(0.05, number("/gpus/0/loops/0/step_joules"), of_range / 40.0);
    assert_eq!(finding(&report, "throttling"), None);
    fs::rename(case.path("out"), case.path("cool"))?;

    for (version, cause, words) in [
        ("1.3", "heat", "throttled for"),
        ("1.9", "heat", "by heat"),
        ("1.7", "power", "by its power limit"),
    ] {
        heating(case, version, "--power 5 --marker-trace", 20)?
            .env("VIRTUAL_GPU_THROTTLE", cause)
            .succeed()?;
        let report = case.json_of("report", "out")?;
        let evidence =
            finding(&report, "throttling").unwrap_or_else(|| panic!("{report:#}"))["evidence"]
                .to_string();
        assert_says(&evidence, words);
        assert_says(&evidence, "MHz of 2100");
    }
    let diff = case
        .offline("diff cool out --html page.html")
        .succeed()?
        .stdout;
    assert_says(
        &diff,
        "the runs' clocks differ: kernels ran at 2100 MHz before",
    );
    let change = case.json_of("diff cool", "out")?["energy"].take();
    assert_within(
        1e-9,
        change["before_joules"].as_f64().unwrap(),
        joules(&samples),
    );
    case.offline("report out --html page.html").succeed()?;
    case.browse("power.cjs", "page.html")
}

fn every_format_has_the_samples(case: &Case) -> Result<()> {
    let (_, samples) = heat(case, "1.8", "--power 5 -f csv json rocpd pftrace", 5)?;
    let sums = case.python(
        "import json, sqlite3
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
processes = json.load(open('out/run_results.json'))['rocprofiler-sdk-tool']
print(sum(it['values']['Energy_J'] for process in processes for it in process.get('power_samples', [])))
print(*sqlite3.connect('out/run_results.db').execute('''SELECT sum(value) FROM rocpd_pmc_event e
    JOIN rocpd_info_pmc p ON p.id = e.pmc_id WHERE p.name = 'Energy_J' ''').fetchone())
packets = Trace.FromString(open('out/run_results.pftrace', 'rb').read()).packet
uuid, = [it.track_descriptor.uuid for it in packets if it.track_descriptor.name == 'GPU 0 Energy_J']
print(sum(it.track_event.double_counter_value for it in packets if it.track_event.track_uuid == uuid))",
    )?;
    assert_eq!(sums.lines().count(), 3);
    for sum in sums.lines() {
        assert_within(1e-9, sum.parse()?, joules(&samples));
    }
    Ok(())
}

fn nothing_is_read_while_recording_is_paused(case: &Case) -> Result<()> {
    let mut command = case.profiler("mi300x", "--power 5 -P 0.2:0.2:2 -d out -o run -- sleep 1")?;
    command.env("VIRTUAL_GPU_METRICS", "1.7").succeed()?;
    let samples = case.table("out/run_power.csv")?;
    assert_within(0.25, seconds(&samples), 0.4);
    let holes = samples
        .rows
        .windows(2)
        .filter(|pair| pair[0].span()[1] != pair[1].span()[0]);
    assert_eq!(holes.count(), 1);
    Ok(())
}

/// Makes a copy of a file the GPU's table, for the command that was made last, and returns its path.
pub fn serve_table(case: &Case, table: &Path) -> Result<PathBuf> {
    // The virtual GPU writes its files when one is first asked for.
    let mut first = Command::new(&case.built.profiler);
    case.built
        .attach_virtual_gpus(&mut first, "mi300x", &case.machine());
    first.arg("list-agents").succeed()?;
    let device = case.machine().join("sys/renderD128/device");
    fs::create_dir_all(&device)?;
    fs::copy(table, device.join("gpu_metrics"))?;
    Ok(device.join("gpu_metrics"))
}

/// The values were read from the dumps by the kernel's structs.
fn tables_of_physical_gpus_are_decoded(case: &Case) -> Result<()> {
    for (name, expected) in [
        ("v1_3_rx7600", ["19", "1200", "96", "46", "27"]),
        ("v2_1_7840hs", ["6.775", "800", "937", "42.75", ""]),
        ("v2_2_5600g", ["22", "402", "", "36", ""]),
        ("v3_0_ai365", ["8.991", "845", "937", "51.88", "3"]),
        ("v3_0_aimax395", ["12.814", "874", "1000", "36.38", "3"]),
    ] {
        let table = reference(&format!("gpu-metrics/gpu_metrics_{name}"))?;
        let mut command = case.profiler("mi300x", "--power -d out -o run -- sh -c")?;
        serve_table(case, &table)?;
        command.arg("sleep 0.05").succeed()?;
        let samples = case.table("out/run_power.csv")?;
        let columns = [
            "Power_W",
            "Core_Clock_MHz",
            "Memory_Clock_MHz",
            "Hotspot_C",
            "Busy_Percent",
        ];
        assert_eq!(
            columns.map(|column| samples.rows[0].text(column)),
            expected,
            "{name}"
        );
        assert_within(
            1e-6,
            joules(&samples),
            expected[0].parse::<f64>()? * seconds(&samples),
        );
    }
    Ok(())
}

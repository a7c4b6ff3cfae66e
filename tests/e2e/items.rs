//! Whatever was recorded is in every format that can hold it, and the rest is named.
//!
//! The truth is the files that the first release wrote from the same shards.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use xtask::workspace;

use crate::rig::formats::{self, number};
use crate::rig::{Case, Run, Table, assert_says};
use crate::suite::tests;

tests! {
    on [NoRocm] {
        json_and_rocpd_have_every_counter_sample,
        counter_samples_come_back_from_rocpd_and_what_does_not_is_a_loss,
        json_has_every_cpu_sample_and_thread,
        the_summary_names_what_a_chosen_format_cannot_hold,
        a_later_release_s_records_are_a_loss_and_all_others_are_merged,
    }
    on [Rocm7] {
        perfetto_has_all_time_off_the_cpu,
    }
}

fn fixture(path: &str) -> PathBuf {
    workspace::root().join("tests/fixtures").join(path)
}

/// Merges the fixture with counter intervals and CPU samples, and returns the summary.
fn merge_sampled(case: &Case, flags: &str) -> Result<String> {
    let mut command = case.merge(&format!("{flags} -d out -o run"));
    Ok(command
        .arg(fixture("format-1-sampled/launch"))
        .succeed()?
        .stderr)
}

/// Start, end, counter and value to six decimals.
type CounterSample = (u64, u64, String, Option<String>);

fn sample(start: u64, end: u64, name: &str, value: Option<f64>) -> CounterSample {
    (
        start,
        end,
        name.to_owned(),
        value.map(|value| format!("{value:.6}")),
    )
}

fn stored_samples() -> Result<Vec<CounterSample>> {
    let table = Table::read(&fixture("format-1-sampled/counter_samples.csv"))?;
    assert!(!table.rows.is_empty());
    let samples = table.rows.iter().map(|row| {
        let [start, end] = row.span();
        sample(
            start,
            end,
            row.text("Counter_Name"),
            row.text("Counter_Value").parse().ok(),
        )
    });
    Ok(samples.collect())
}

/// The sum of the weights in one of the fixture's folded files, by innermost function.
fn stored_weights(file: &str) -> Result<BTreeMap<String, u64>> {
    let mut weights = BTreeMap::new();
    for line in fs::read_to_string(fixture("format-1-sampled").join(file))?.lines() {
        let (stack, weight) = line.rsplit_once(' ').unwrap();
        let innermost = stack.rsplit(';').next().unwrap();
        *weights.entry(innermost.to_owned()).or_default() += weight.parse::<u64>()?;
    }
    assert!(!weights.is_empty());
    Ok(weights)
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().unwrap().iter()
}

fn json_and_rocpd_have_every_counter_sample(case: &Case) -> Result<()> {
    merge_sampled(case, "-f json rocpd")?;
    let json = formats::json(case, "out/run_results.json")?;
    let mut in_json = Vec::new();
    for interval in list(&json["rocprofiler-sdk-tool"][0]["counter_samples"]) {
        let [start, end] = ["start_timestamp", "end_timestamp"].map(|key| number(&interval[key]));
        let values = interval["values"].as_object().unwrap().iter();
        in_json.extend(values.map(|(name, value)| sample(start, end, name, value.as_f64())));
    }
    assert_eq!(in_json, stored_samples()?);

    let rows = "SELECT json_array(start, end, counter_name, value) FROM counter_samples";
    let in_rocpd = formats::query::<String>(case, rows)?
        .into_iter()
        .map(|row| {
            let (start, end, name, value): (_, _, String, _) = serde_json::from_str(&row).unwrap();
            sample(start, end, &name, value)
        });
    assert_eq!(Vec::from_iter(in_rocpd), stored_samples()?);
    Ok(())
}

fn counter_samples_come_back_from_rocpd_and_what_does_not_is_a_loss(case: &Case) -> Result<()> {
    merge_sampled(case, "-f rocpd")?;
    let finished = case
        .merge("out/run_results.db -d again -o run --strict")
        .finish()?;
    let stored = Table::read(&fixture("format-1-sampled/counter_samples.csv"))?;
    let again = case.table("again/run_counter_samples.csv")?;
    for column in &stored.columns {
        assert_eq!(again.column(column), stored.column(column), "{column}");
    }
    let running = "SELECT count(*) FROM samples WHERE category = 'ON_CPU'";
    let running = formats::query::<i64>(case, running)?[0];
    assert_says(&finished.stderr, "rows of the rocpd file are left out");
    assert_says(&finished.stderr, &format!("{running} of ON_CPU"));
    assert_eq!(finished.status.code(), Some(125));
    Ok(())
}

fn json_has_every_cpu_sample_and_thread(case: &Case) -> Result<()> {
    merge_sampled(case, "-f json")?;
    let json = formats::json(case, "out/run_results.json")?;
    let profile = &json["cpu_profiles"][0];
    let innermost: BTreeMap<u64, &str> = list(&profile["stacks"])
        .map(|stack| {
            (
                number(&stack["id"]),
                stack["frames"][0]["function"].as_str().unwrap(),
            )
        })
        .collect();
    for (file, category) in [
        ("on_cpu.folded", "ON_CPU"),
        ("off_cpu.folded", "OFF_CPU"),
        ("cpu_events.folded", "page-faults"),
    ] {
        let mut weights = BTreeMap::new();
        for sample in list(&profile["samples"]) {
            if sample["category"].as_str().unwrap().starts_with(category) {
                let function = innermost[&number(&sample["stack"])].to_owned();
                *weights.entry(function).or_default() += number(&sample["weight"]);
            }
        }
        assert_eq!(weights, stored_weights(file)?, "{file}");
    }
    let threads = Table::read(&fixture("format-1-sampled/threads.csv"))?;
    for (key, column) in [
        ("tid", "Thread_Id"),
        ("on_cpu_ns", "OnCpuNs"),
        ("end_timestamp", "End_Timestamp"),
    ] {
        let in_json = list(&profile["threads"]).map(|thread| number(&thread[key]));
        assert_eq!(Vec::from_iter(in_json), threads.numbers(column));
    }
    Ok(())
}

fn perfetto_has_all_time_off_the_cpu(case: &Case) -> Result<()> {
    merge_sampled(case, "-f pftrace")?;
    let trace = formats::perfetto(case)?;
    let mut total = 0;
    // Kernels have a category, and perf events no duration.
    for (_, event) in trace
        .slices
        .iter()
        .filter(|(_, event)| event["categoryIids"].is_null())
    {
        for argument in event["debugAnnotations"].as_array().into_iter().flatten() {
            if trace.arguments[argument["nameIid"].as_str().unwrap()] == "delta_ns" {
                total += number(&argument["uintValue"]);
            }
        }
    }
    assert_eq!(
        total,
        stored_weights("off_cpu.folded")?.values().sum::<u64>()
    );
    Ok(())
}

fn the_summary_names_what_a_chosen_format_cannot_hold(case: &Case) -> Result<()> {
    let notes = |said: &str| {
        Vec::from_iter(
            said.lines()
                .filter(|line| line.contains("cannot hold"))
                .map(str::to_owned),
        )
    };
    assert_eq!(notes(&merge_sampled(case, "-f json rocpd")?), [""; 0]);

    let said = notes(&merge_sampled(case, "-f csv pftrace --strict")?);
    assert!(said.len() == 2 && said[0].starts_with("CSV cannot hold the times of CPU samples"));
    assert!(said[1].starts_with("Perfetto cannot hold where each thread was started"));
    let run = case.run_json()?;
    let note = |text| json!({"code": "format_cannot_hold", "kind": "note", "text": text});
    let in_run_json = list(&run["notices"]).filter(|notice| notice["kind"] == "note");
    assert_eq!(
        Vec::from_iter(in_run_json.cloned()),
        Vec::from_iter(said.iter().map(note))
    );
    assert_eq!(run["complete"], true);

    let counted = |flags: &str| {
        let mut command = case.merge(&format!("{flags} -d out -o counted"));
        Ok::<_, anyhow::Error>(notes(
            &command.arg(fixture("format-1/launch")).succeed()?.stderr,
        ))
    };
    assert_eq!(counted("-f csv pftrace")?, [""; 0]);
    assert_says(
        &counted("-f pftrace --per-instance")?.concat(),
        "counters' instances",
    );
    Ok(())
}

fn a_later_release_s_records_are_a_loss_and_all_others_are_merged(case: &Case) -> Result<()> {
    let shards = fs::read_dir(fixture("format-1/launch"))?
        .flatten()
        .map(|entry| entry.path());
    let shard = shards
        .filter(|path| path.extension().is_some_and(|it| it == "shard"))
        .last();
    let mut bytes = fs::read(shard.unwrap())?;
    bytes[8] = 2;
    // A chunk of a new lane of events, with three records of kind 100. See docs/shards.md.
    let end = u64::from_le_bytes(bytes[16..24].try_into()?) as usize;
    bytes.truncate(end);
    bytes.extend([*b"CHNK", u32::MAX.to_le_bytes(), 4096u32.to_le_bytes()].concat());
    bytes.extend(crc32c::crc32c(&bytes[end..]).to_le_bytes());
    for payload in [[100, 1], [100, 2], [100, 3]] {
        bytes.extend([&[2], &crc32c::crc32c(&payload).to_le_bytes()[..], &payload].concat());
    }
    bytes.resize(end + 4096, 0);
    bytes[16..24].copy_from_slice(&(end as u64 + 4096).to_le_bytes());
    fs::write(case.path("later.shard"), bytes)?;

    let said = case.merge("later.shard -d out -o run").succeed()?.stderr;
    assert_says(&said, "3 records of");
    assert!(!said.contains("damaged"), "{said}");
    let run = case.run_json()?;
    let losses = list(&run["notices"]).filter(|notice| notice["kind"] == "loss");
    assert_eq!(
        Vec::from_iter(losses.map(|loss| &loss["code"])),
        ["unknown_records"]
    );
    assert_eq!(run["complete"], false);
    for file in ["counter_collection.csv", "hip_api_trace.csv"] {
        let stored = Table::read(&fixture("format-1").join(file))?;
        let merged = case.table(&format!("out/run_{file}"))?;
        assert_eq!(
            merged.column("End_Timestamp"),
            stored.column("End_Timestamp")
        );
    }
    Ok(())
}

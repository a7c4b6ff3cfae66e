//! Reports of samples, ours and those of physical GPUs, and `kernels --disassemble`.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use serde_json::{Value, json};

use super::llvm;
use super::sampled::{kept_object, logged, sample, sampling};
use crate::rig::{Case, Run, Table, assert_says, reference, source};
use crate::suite::tests;

tests! {
    on [Rocm7] {
        lines_are_the_user_s_own_from_shards_csv_and_json,
        a_recording_needs_rocm_only_for_its_first_merge,
        explain_samples_its_first_run,
        disassembly_equals_llvm_s,
    }
    on [NoRocm] {
        files_of_physical_gpus_give_the_totals_of_their_rows,
    }
}

const OFTEN: &str = "--pc-sampling-unit cycles --pc-sampling-interval 16384";

fn elements(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

/// The number of the line of `inside_debug.hip` that has this text.
fn line_with(text: &str) -> Result<usize> {
    let source = fs::read_to_string(source("inside_debug.hip"))?;
    Ok(source.lines().position(|line| line.contains(text)).unwrap() + 1)
}

/// The samples of each `FILE:LINE`, or of each instruction's text.
fn totals(kernel: &Value, list: &str) -> BTreeMap<String, u64> {
    let mut all = BTreeMap::new();
    for entry in elements(&kernel[list]) {
        let place = || format!("{}:{}", entry["file"].as_str().unwrap(), entry["line"]);
        let key = entry["text"].as_str().map_or_else(place, str::to_owned);
        *all.entry(key).or_default() += entry["samples"].as_u64().unwrap();
    }
    all
}

fn count<'a>(keys: impl Iterator<Item = &'a str>) -> BTreeMap<String, u64> {
    let mut all = BTreeMap::new();
    keys.filter(|key| !key.is_empty())
        .for_each(|key| *all.entry(key.to_owned()).or_default() += 1);
    all
}

fn gather(report: &Value) -> &Value {
    let mut kernels = elements(&report["pc_samples"]["kernels"]).iter();
    kernels.find(|kernel| kernel["name"] == "gather").unwrap()
}

fn lines_are_the_user_s_own_from_shards_csv_and_json(case: &Case) -> Result<()> {
    sample(case, "mi300x", &format!("{OFTEN} -f csv json"), 4)?;
    let code = llvm::instructions(case, &kept_object(case, "gather")?)?;
    let mut samples = logged(case)?;
    samples.retain(|it| it.is_valid() && it.kernel.contains("gather"));
    let instructions = || samples.iter().map(|sample| &code[&sample.address]);
    let own =
        instructions().flat_map(|it| it.lines.iter().find(|line| line.contains("inside_debug")));
    let report = case.json_of("report", "out")?;
    assert_eq!(
        totals(gather(&report), "lines"),
        count(own.map(String::as_str))
    );
    assert!(instructions().any(|it| it.lines[0].contains("/include/")));
    let texts = count(instructions().map(|it| &*it.text));
    assert_eq!(totals(gather(&report), "instructions"), texts);
    for file in [
        "out/run_kernel_trace.csv",
        "out/run_pc_sampling_stochastic.csv",
        "out/run_results.json",
    ] {
        let other = case.json_of("report", file)?;
        assert_eq!(totals(gather(&other), "instructions"), texts, "{file}");
        assert_eq!(
            gather(&other)["stalls"],
            gather(&report)["stalls"],
            "{file}"
        );
    }

    let screen = case
        .offline("report out --html page.html")
        .succeed()?
        .stdout;
    for load in ["The first load.", "The second load."] {
        assert_says(
            &screen,
            &format!("waits for the load on line {}", line_with(load)?),
        );
    }
    assert_says(&screen, "float value = in[place];");
    assert_says(&screen, "waits at a barrier");
    let narrowed = case.json_of("report --kernel gather --dispatch 1", "out")?;
    let first = samples
        .iter()
        .filter(|it| it.kernel_start == samples[0].kernel_start);
    assert_eq!(narrowed["pc_samples"]["samples"], first.count());
    case.browse("listings.cjs", "page.html")
}

fn a_recording_needs_rocm_only_for_its_first_merge(case: &Case) -> Result<()> {
    let app = case.app("heater_marked.hip")?;
    sampling(case, ["mi300x", "1.5"], "--pc-sample --no-merge", &app)?
        .arg("1")
        .succeed()?;
    let without_rocm = || -> Result<String> {
        let mut command = case.offline("report out");
        Ok(command
            .env_remove("LD_LIBRARY_PATH")
            .env_remove("ROCM_PATH")
            .succeed()?
            .stdout)
    };
    if case.rocm().from_debian {
        assert_says(&without_rocm()?, "merge where ROCm is to add them");
    }
    case.profiler("mi300x", "merge out")?.succeed()?;
    let screen = without_rocm()?;
    assert_says(&screen, "s_endpgm");
    assert_says(&screen, "compile them with -gline-tables-only");
    Ok(())
}

fn explain_samples_its_first_run(case: &Case) -> Result<()> {
    let mut explain = case.profiler(
        "mi300x",
        &format!("explain {OFTEN} --backend hsa --strict -d out -o run --"),
    )?;
    let finished = explain
        .arg(case.app("inside_debug.hip")?)
        .env("VIRTUAL_GPU_PC_SAMPLING", "1.5")
        .succeed()?;
    assert_says(&finished.stdout, "Inside gather:");
    assert!(case.path("out/run_counted_counters.csv").exists());
    assert_eq!(case.truth()?.mistakes, [""; 0]);
    Ok(())
}

fn disassembly_equals_llvm_s(case: &Case) -> Result<()> {
    let listed = |words: &str, file: &std::path::Path| -> Result<String> {
        let mut command = case.profiler("", &format!("kernels --disassemble {words}"))?;
        Ok(command.arg(file).succeed()?.stdout)
    };
    for arch in ["gfx90a", "gfx950", "gfx1201"] {
        let object = case.path("first.co");
        case.compile_device_code(
            "module.hip",
            &object,
            arch,
            &["-DNAME=first", "-DWORDS=9", "-gline-tables-only"],
        )?;
        let theirs = llvm::instructions(case, &object)?;
        let theirs = theirs
            .iter()
            .take_while(|(_, it)| !it.text.starts_with("s_endpgm"));
        let theirs =
            Vec::from_iter(theirs.map(|(address, it)| json!([address, it.text, it.lines[0]])));
        let ours: Value = serde_json::from_str(&listed("--format json", &object)?)?;
        let (last, ours) = elements(&ours["instructions"]).split_last().unwrap();
        let place = |it: &Value| {
            it["file"]
                .as_str()
                .map(|file| format!("{file}:{}", it["line"]))
                .unwrap_or_default()
        };
        assert_eq!(
            Vec::from_iter(
                ours.iter()
                    .map(|it| json!([it["address"], it["text"], place(it)]))
            ),
            theirs
        );
        assert_eq!(last["text"], "s_endpgm");
    }
    let text = listed(
        "--arch gfx942 --kernel reverse",
        &case.app("inside_debug.hip")?,
    )?;
    assert_says(
        &text,
        &format!(
            "; inside_debug.hip:{}  __syncthreads();",
            line_with("__syncthreads")?
        ),
    );
    let mix = text.lines().nth(1).unwrap();
    assert!(
        ["2 LDS", "2 vector memory", "1 barrier"]
            .iter()
            .all(|it| mix.contains(it)),
        "{text}"
    );
    assert!(!text.contains("gather"));
    Ok(())
}

fn files_of_physical_gpus_give_the_totals_of_their_rows(case: &Case) -> Result<()> {
    for name in [
        "mi300a_ps_file_pc_sampling_stochastic",
        "pc_sampling_host_trap",
        "pc_sampling_host_trap_debug",
        "pc_sampling_stochastic_debug",
    ] {
        let file = reference(&format!("pc-samples/{name}.csv"))?;
        let rows = Table::read(&file)?;
        let report = case.json_of("report", file.to_str().unwrap())?;
        let (all, kernel) = (&report["pc_samples"], &report["pc_samples"]["kernels"][0]);
        assert_eq!(all["samples"], rows.rows.len());
        assert_eq!(
            totals(kernel, "instructions"),
            count(rows.column("Instruction").into_iter())
        );
        assert_eq!(
            totals(kernel, "lines"),
            count(rows.column("Instruction_Comment").into_iter())
        );
        if name.contains("stochastic") {
            let stalled = rows
                .rows
                .iter()
                .filter(|row| row.number("Wave_Issued_Instruction") == 0);
            let reasons = Vec::from_iter(stalled.map(|row| {
                row.text("Stall_Reason")
                    .split_once("REASON_")
                    .unwrap()
                    .1
                    .to_lowercase()
            }));
            assert_eq!(
                all["stalls"],
                json!(count(reasons.iter().map(String::as_str)))
            );
            assert_eq!(all["issued"], rows.rows.len() - reasons.len());
        }
        assert_says(report["verdict"].as_str().unwrap(), "PC sample");
    }
    Ok(())
}

//! Input files, as people write and save them.

use std::fs;

use anyhow::Result;

use crate::rig::{Case, Run, assert_says, input};
use crate::selection::counted;
use crate::suite::tests;

tests! {
    on [Rocm7] {
        a_text_file_limits_gpus_kernels_and_dispatches,
        each_job_has_its_own_flags_and_folder,
        unknown_counters_are_named_by_line_or_skipped_on_request,
        a_job_s_groups_take_turns,
        an_extra_metric_may_use_the_gpu_s_constants,
        jobs_in_json_have_their_own_filters_names_and_formats,
        the_first_rocprof_s_input_file_works,
        a_gpu_line_takes_spans_and_gpus_that_are_not_here,
    }
    on [NoRocm] {
        files_as_people_save_them_give_the_clean_file_s_plan,
        a_bad_file_is_refused_with_its_line_and_cause,
    }
}

fn a_text_file_limits_gpus_kernels_and_dispatches(case: &Case) -> Result<()> {
    fs::write(
        case.path("in.txt"),
        "pmc: SQ_WAVES\ngpu: 0\nrange: 2 : 8\nkernel: \"bet\" gamma\n",
    )?;
    case.profile_with("mi300x,mi210", "-i in.txt", "rounds.hip", &[])?;
    assert_eq!(counted(case, "out/run_counters.csv")?, [21, 31, 41]);
    assert_eq!(
        case.table("out/pmc_1/run_counter_collection.csv")?
            .rows
            .len(),
        3
    );
    fs::write(
        case.path("in.txt"),
        "pmc: SQ_WAVES\nrange: 0:1\nkernel: alpha\n",
    )?;
    case.profile_with(
        "mi300x",
        "-i in.txt --kernel-iteration-range [2-3]",
        "rounds.hip",
        &[],
    )?;
    assert_eq!(
        counted(case, "out/run_counters.csv")?,
        [20, 30],
        "the flag replaces the line"
    );
    fs::write(case.path("in.txt"), "pmc: SQ_WAVES\ngpu: 1\n")?;
    case.profile_with("mi300x,mi210", "-i in.txt", "each_gpu.hip", &[])?;
    let table = case.table("out/run_counters.csv")?;
    assert!(
        !table.rows.is_empty()
            && table
                .column("Agent_Id")
                .iter()
                .all(|agent| *agent == "Agent 2")
    );
    Ok(())
}

fn a_gpu_line_takes_spans_and_gpus_that_are_not_here(case: &Case) -> Result<()> {
    for (line, expected) in [
        ("0:1", &["0", "1"][..]),
        ("1 : 2", &["1", "2"]),
        ("0-1, 3", &["0", "1", "3"]),
        ("[0, 2]", &["0", "2"]),
        ("2:", &["2", "3"]),
        ("all", &["0", "1", "2", "3"]),
        ("3 4 5", &["3"]),
    ] {
        fs::write(case.path("in.txt"), format!("pmc: SQ_WAVES\ngpu: {line}\n"))?;
        let finished = case
            .profiler(&["mi300x"; 4].join(","), "--dry-run -i in.txt")?
            .succeed()?;
        let gpus = finished
            .stdout
            .lines()
            .filter_map(|text| text.strip_prefix("gfx942 (GPU ")?.split_once(')'));
        assert_eq!(Vec::from_iter(gpus.map(|(gpu, _)| gpu)), expected, "{line}");
        assert_eq!(
            finished.stderr.contains("device 4 is out of range"),
            line.contains('4'),
            "{line}"
        );
    }
    fs::write(case.path("in.txt"), "pmc: SQ_WAVES\ngpu: 0:1\n")?;
    case.profile_with("mi300x,mi210,mi300x", "-i in.txt", "each_gpu.hip", &[])?;
    let mut agents = case
        .table("out/run_counters.csv")?
        .column("Agent_Id")
        .into_iter()
        .map(str::to_owned)
        .collect::<Vec<_>>();
    agents.sort();
    agents.dedup();
    assert_eq!(agents, ["Agent 1", "Agent 2"]);
    Ok(())
}

fn each_job_has_its_own_flags_and_folder(case: &Case) -> Result<()> {
    let jobs = "jobs:\n- pmc: [SQ_WAVES]\n  kernel_include_regex: alpha\n  \
        kernel_iteration_range: [1, [3-4]]\n\
                - pmc: [SQ_WAVES]\n  kernel_iteration_range: \"[6]\"\n  kernel_trace: true\n";
    fs::write(case.path("in.yaml"), jobs)?;
    case.profile_with("mi300x", "-i in.yaml", "rounds.hip", &[])?;
    assert_eq!(counted(case, "out/pass_1/run_counters.csv")?, [10, 30, 40]);
    assert_eq!(counted(case, "out/run_counters.csv")?, [10, 30, 40, 60, 61]);
    assert!(
        case.path("out/pass_2/run_kernel_trace.csv").exists()
            && !case.path("out/pass_1/run_kernel_trace.csv").exists()
    );
    case.profile_with(
        "mi300x",
        "-i in.yaml --kernel-iteration-range 2",
        "rounds.hip",
        &[],
    )?;
    assert_eq!(
        counted(case, "out/pass_1/run_counters.csv")?,
        [20],
        "the command line overrides a list"
    );
    Ok(())
}

fn plan(case: &Case, name: &str, content: &[u8]) -> Result<String> {
    fs::write(case.path(name), content)?;
    Ok(case
        .profiler("mi300x", &format!("--dry-run -i {name}"))?
        .succeed()?
        .stdout)
}

fn files_as_people_save_them_give_the_clean_file_s_plan(case: &Case) -> Result<()> {
    let text = "pmc: SQ_WAVES GRBM_COUNT\npmc: TCC_HIT_sum\n";
    let clean = plan(case, "in.txt", text.as_bytes())?;
    ["pmc_1/", "SQ_WAVES", "GRBM_COUNT", "pmc_2/", "TCC_HIT"]
        .iter()
        .for_each(|part| assert_says(&clean, part));
    let utf16: Vec<u8> = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for content in [
        &utf16[..],
        b"\xef\xbb\xbfpmc: SQ_WAVES GRBM_COUNT\r\npmc: TCC_HIT_sum",
        b"# caf\xe9\n\n\tpmc :\tsq_waves, GRBM_COUNT,  # why\n#pmc: \
            NO\npmc:\npmc:tcc_hit_SUM,\ngpu:\nrange:\nkernel:\n",
    ] {
        assert_eq!(plan(case, "in.txt", content)?, clean);
    }
    for (name, content) in [
        (
            "in.yml",
            "\u{feff}---\r\njobs:\r\n\t- pmc: SQ_WAVES, grbm_count  # why\r\n\t- pmc:\r\n\t\t- \
             TCC_HIT_sum\r\n",
        ),
        (
            "in.YAML",
            "jobs:\n- pmc: [SQ_WAVES, GRBM_COUNT,]\n  advanced_thread_trace: false\n  \
             att_target_cu: 1\n  pc_sampling_interval: 0\n  output_file:\n  output_format: \
             [perfetto]\n- pmc: [TCC_HIT_sum]\n  pmc_groups: []\n",
        ),
        (
            "in.json",
            "{\n// why\n\t\"jobs\": [{\"pmc\":[\"SQ_WAVES\",\"GRBM_COUNT\",], \
             \"kernel_exclude_regex\": \"\", \"output_directory\": null},\n{\"pmc\": \
             \"TCC_HIT_sum\"},],}",
        ),
    ] {
        assert_eq!(
            plan(case, name, content.as_bytes())?,
            clean.replace("pmc_", "pass_"),
            "{name}"
        );
    }
    Ok(())
}

fn a_bad_file_is_refused_with_its_line_and_cause(case: &Case) -> Result<()> {
    let aliases: String = (0..30)
        .map(|level| format!("k{}: &k{0} [*k{level}, *k{level}]\n", level + 1))
        .collect();
    for (name, content, message) in [
        (
            "a.txt",
            "pmc: SQ_WAVES\nSQ_CYCLES\n",
            "a.txt:2: a line starts with pmc:",
        ),
        ("a.txt", "# nothing\n", "no pmc: line names a counter"),
        (
            "a.txt",
            "pmc: SQ_WAVES\nrange: 5:2\n",
            "a.txt:2: \"5:2\" is not a range",
        ),
        (
            "a.txt",
            "pmc: SQ_WAVES\ngpu: 3\n",
            "device 3 is out of range",
        ),
        (
            "a.txt",
            "pmc: SQ_WAVES\ngpu: 1:\n",
            "device 1 is out of range",
        ),
        (
            "a.txt",
            "pmc: SQ_WAVES\ngpu: 1:0\n",
            "a.txt:2: \"1:0\" is not a list of GPUs",
        ),
        ("a.txt", "pmc: SQ_WAVES\ngpu: -1\n", "is not a list of GPUs"),
        (
            "a.txt",
            "pmc: SQ_WAVES\ngpu: 0:4000000000\n",
            "is not a list of GPUs from 0 to 127",
        ),
        ("a.txt", "\npmc: TCC_HIT[x]\n", "a.txt:2: TCC_HIT[x]"),
        (
            "a.txt",
            &"pmc: SQ_WAVES\n".repeat(300),
            "a.txt:257: there are more than the limit of 256 passes",
        ),
        (
            "a.txt",
            &"#".repeat(5 << 20),
            "larger than the limit of 4 MiB",
        ),
        (
            "a.yaml",
            "jobs:\n- pmc: [SQ_WAVES]\n  kernel_trce: true\n",
            "a.yaml:3: kernel_trce is not a key of a job; did you mean kernel_trace?",
        ),
        (
            "a.yaml",
            "jobs:\n- advanced_thread_trace: true\n",
            "a.yaml:2: advanced_thread_trace: --advanced-thread-trace: rocprof-rs does not \
             support thread trace",
        ),
        (
            "a.yaml",
            "jobs:\n- kernel_trace: perhaps\n",
            "a.yaml:2: kernel_trace: invalid value",
        ),
        (
            "a.yaml",
            "jobs:\n- pmc: [A]\n  pmc_groups: [[B]]\n",
            "a.yaml:3: a job has either pmc or pmc_groups",
        ),
        ("a.yaml", "pmc: [SQ_WAVES]\n", "a.yaml:1: jobs is missing"),
        (
            "a.yaml",
            &format!("k0: &k0 x\n{aliases}"),
            "more than the limit of 500000 values",
        ),
        (
            "a.json",
            "{\"jobs\": [\n{\"pmc\": [\"SQ_WAVES\"}\n",
            "a.json:2: ",
        ),
        (
            "a.json",
            &format!("{{\"jobs\":{}", "[".repeat(100_000)),
            "limit",
        ),
    ] {
        fs::write(case.path(name), content)?;
        assert_says(
            &case.refused_launch("mi300x", &format!("-i {name}"))?,
            message,
        );
    }
    Ok(())
}

fn unknown_counters_are_named_by_line_or_skipped_on_request(case: &Case) -> Result<()> {
    fs::copy(input("unknown_counters.txt"), case.path("in.txt"))?;
    let said = case.refused_launch("mi300x", "-i in.txt")?;
    assert_says(&said, ":4: unknown counter TCC_EA_WRREQ_sum");
    assert_says(&said, ":6: unknown counter SQ_WAIT_FOR_NOTHING");
    case.profile_with(
        "mi300x",
        "-i in.txt --skip-unknown-counters",
        "shapes.hip",
        &[],
    )?;
    assert_eq!(case.run_json()?["counters"].as_array().unwrap().len(), 3);
    Ok(())
}

fn a_job_s_groups_take_turns(case: &Case) -> Result<()> {
    fs::copy(input("groups.yml"), case.path("in.yml"))?;
    case.profile_with("mi300x", "-i in.yml", "rounds.hip", &[])?;
    let table = case.table("out/run_counter_collection.csv")?;
    let names = table
        .of_kernel("beta")
        .into_iter()
        .map(|row| row.text("Counter_Name"));
    assert_eq!(
        Vec::from_iter(names),
        ["SQ_INSTS_LDS", "SQ_WAVES", "GRBM_COUNT"].repeat(3)
    );
    Ok(())
}

fn an_extra_metric_may_use_the_gpu_s_constants(case: &Case) -> Result<()> {
    fs::copy(input("extra_metric.yaml"), case.path("extra.yaml"))?;
    case.profile_with("mi300x", "-E extra.yaml --pmc CU_CYCLES", "shapes.hip", &[])?;
    // A kernel of 2 us at 2,100 MHz, on 304 compute units.
    assert_eq!(
        case.table("out/run_counters.csv")?.rows[0].number("CU_CYCLES"),
        4200 * 304
    );
    Ok(())
}

fn jobs_in_json_have_their_own_filters_names_and_formats(case: &Case) -> Result<()> {
    fs::copy(input("filtered_jobs.json"), case.path("in.json"))?;
    case.profiler("mi300x", "-i in.json -d jobs --")?
        .arg(case.app("named.hip")?)
        .succeed()?;
    for (prefix, dispatches) in [("pass_1/first", 2), ("pass_2/second", 3)] {
        let table = case.table(&format!("jobs/{prefix}_counter_collection.csv"))?;
        assert_eq!(
            table.column("Kernel_Name"),
            vec!["divide_kernel"; dispatches]
        );
    }
    assert!(case.path("jobs/pass_2/second_results.json").exists());
    assert!(!case.path("jobs/pass_1/first_results.json").exists());
    Ok(())
}

fn the_first_rocprof_s_input_file_works(case: &Case) -> Result<()> {
    fs::copy(input("first_rocprof.txt"), case.path("in.txt"))?;
    case.profile_with("mi210", "-i in.txt", "shapes.hip", &[])?;
    let table = case.table("out/pmc_1/run_counter_collection.csv")?;
    assert_eq!(
        table.numbers("Dispatch_Id"),
        [[1; 5], [2; 5], [3; 5]].concat()
    );
    Ok(())
}

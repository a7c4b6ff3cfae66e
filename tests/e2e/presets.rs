//! The presets for a kernel's limits give what the analysis reads: AMD's raw counters, summed over
//! their instances, and the memory's width and clock.

use std::fs;

use anyhow::Result;

use crate::rig::{Case, Run, Table, assert_says};
use crate::suite::tests;

tests! {
    on [Rocm7, Sdk] {
        a_sample_s_totals_and_duration_come_back_whole,
        each_group_of_the_roofline_has_the_cycles,
        the_memory_s_width_and_clock_are_recorded,
    }
    on [Rocm7] {
        the_roofline_s_passes_fill_every_cell,
    }
}

/// No total is a multiple of its counter's instances, and some need more than 32 bits in each.
const TOTALS: [(&str, u64); 6] = [
    ("GRBM_GUI_ACTIVE", 1_600_003),
    ("SQ_WAVE_CYCLES", 900_000_000_007),
    ("SQ_LDS_BANK_CONFLICT", 5),
    ("TA_TA_BUSY_sum", 70_000_001),
    ("TCP_TCC_READ_REQ_sum", 123_457),
    ("SQ_WAIT_ANY", 0),
];

fn a_sample_s_totals_and_duration_come_back_whole(case: &Case) -> Result<()> {
    for (gpu, reads) in [
        ("mi325x", "TCC_EA0_RDREQ_sum"),
        ("mi210", "TCC_EA_RDREQ_sum"),
    ] {
        let totals = [&TOTALS[..], &[(reads, 1_000_003)]].concat();
        let lines = totals
            .iter()
            .map(|(name, total)| format!("hot {name} {total}\n"));
        let file = case.path("samples");
        fs::write(&file, String::from_iter(lines) + "hot duration 123456\n")?;
        let app = case.app("solver.hip")?;
        let said = case
            .profiling(gpu, "--preset limits --strict", &app, &[&"2"])?
            .env("VIRTUAL_GPU_SAMPLES", file)
            .succeed()?
            .stderr;
        let counters = case.table("out/run_counters.csv")?;
        let rows = counters.of_kernel("hot");
        assert_eq!(rows.len(), 2);
        for (name, total) in totals {
            assert!(
                rows.iter().all(|row| row.number(name) == total),
                "{name} on {gpu}: {rows:?}"
            );
        }
        let [start, end] = case.table("out/run_kernel_trace.csv")?.of_kernel("hot")[0].span();
        assert!((end - start).abs_diff(123_456) <= 20, "{}", end - start);
        let line = said.lines().find(|line| line.starts_with("SQ_WAVE_CYCLES"));
        assert!(line.unwrap().ends_with("  quad-cycles"), "{said}");
    }
    Ok(())
}

fn each_group_of_the_roofline_has_the_cycles(case: &Case) -> Result<()> {
    for gpu in ["mi300x", "mi210"] {
        let flags = "--preset roofline --multiplex --strict";
        case.profile_with(gpu, flags, "solver.hip", &[&"8"])?;
        let counters = case.table("out/run_counters.csv")?;
        let rows = counters.of_kernel("warm");
        let with = |name: &str| rows.iter().filter(|row| !row.text(name).is_empty()).count();
        let names = [
            "GRBM_GUI_ACTIVE",
            "SQ_WAVE_CYCLES",
            "SQ_INSTS_VALU_FMA_F64",
            "SQ_INSTS_VALU_MFMA_MOPS_BF16",
            "TCC_HIT_sum",
        ];
        assert_eq!(names.map(with), [8, 2, 2, 2, 2]);
    }
    Ok(())
}

fn the_roofline_s_passes_fill_every_cell(case: &Case) -> Result<()> {
    let said = case.profile_with("mi300x", "--preset roofline", "solver.hip", &[&"1"])?;
    assert_says(&said, "try --replay-mode application");
    fs::remove_file(case.path("runs"))?;
    let flags = "--preset roofline --replay-mode application --strict";
    case.profile_with("mi300x", flags, "solver.hip", &[&"1"])?;
    assert_eq!(fs::read_to_string(case.path("runs"))?.lines().count(), 4);
    let coverage = case.run_json()?["coverage"].as_object().unwrap().clone();
    assert!(
        coverage.len() > 45 && coverage.values().all(|count| *count == 3),
        "{coverage:?}"
    );
    Ok(())
}

/// The figures are those of AMD's data sheets.
fn the_memory_s_width_and_clock_are_recorded(case: &Case) -> Result<()> {
    case.profile_with("mi300x,mi210", "-f csv,json,rocpd", "each_gpu.hip", &[])?;
    let check = |agents: Table| {
        assert_eq!(agents.column("Mem_Width"), ["", "8192", "4096"]);
        assert_eq!(agents.column("Mem_Clk_Max"), ["", "1300", "1600"]);
        assert_eq!(agents.numbers("Num_Xcc")[1..], [8, 1]);
        assert_eq!(agents.numbers("Device_Id")[1..], [0x74a1, 0x740f]);
        assert_eq!(agents.numbers("Max_Engine_Clk_Fcompute")[1..], [2100, 1700]);
    };
    check(case.table("out/run_agent_info.csv")?);
    case.offline("merge out/run_results.db -d again -o run -f csv")
        .succeed()?;
    check(case.table("again/run_agent_info.csv")?);
    let json: serde_json::Value =
        serde_json::from_slice(&fs::read(case.path("out/run_results.json"))?)?;
    let gpu = &json["rocprofiler-sdk-tool"][0]["agents"][2];
    assert_eq!([&gpu["mem_width"], &gpu["mem_clk_max"]], [4096, 1600]);
    Ok(())
}

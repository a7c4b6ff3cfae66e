//! Derived metrics and accumulators have the right values.

use std::fs;

use anyhow::Result;

use super::extra_file::define;
use crate::counters::modelled;
use crate::rig::{Case, Run, assert_says, skip};
use crate::suite::tests;

tests! {
    on [Rocm7, Sdk] {
        the_user_s_metrics_are_worked_out,
        dead_values_and_a_shared_gpu_get_warnings,
        a_level_and_its_sum_take_two_slots_and_keep_their_own_values,
    }
    on [Sdk] {
        metrics_agree_with_rocprofv3,
    }
    on [Rocm7] {
        readers_from_pypi_take_our_files,
        an_accumulator_adds_up_the_counter_that_is_named_before_it,
        the_metrics_of_amd_s_tutorials_need_no_definitions_file,
    }
}

fn the_user_s_metrics_are_worked_out(case: &Case) -> Result<()> {
    let metrics = [
        ("PER_CU", "reduce(SQ_WAVES,sum)/(simd_count/simd_per_cu)"),
        (
            "PICKED",
            "select(TCC_HIT,[DIMENSION_XCC=[2],DIMENSION_INSTANCE=[5]])",
        ),
        ("SPREAD", "reduce(TCC_HIT,max)-reduce(TCC_HIT,min)"),
        (
            "MEAN",
            "reduce(reduce(TCC_HIT,sum,[DIMENSION_INSTANCE]),avr)",
        ),
        ("LEVEL", "reduce(accumulate(SQ_LEVEL_WAVES,HIGH_RES),sum)"),
        ("RISKY", "1/(reduce(SQ_WAVES,sum)-7)"),
    ];
    case.profile_with("mi300x", &define(case, &metrics)?, "shapes.hip", &[])?;
    let table = case.table("out/run_counters.csv")?;
    for (row, waves) in table.rows.iter().zip([7, 6, 120]) {
        assert_eq!(row.real("PER_CU"), waves as f64 / 304.0);
        let expected = [
            waves * 1017 + 2005,
            7015,
            modelled(waves, 1, 17, [8, 1, 16]) / 8,
            waves * 5 * 40,
        ];
        assert_eq!(
            ["PICKED", "SPREAD", "MEAN", "LEVEL"].map(|name| row.number(name)),
            expected
        );
    }
    assert_eq!(table.column("RISKY")[..2], ["", "-1"]);
    let long = case.table("out/run_counter_collection.csv")?;
    assert_eq!(
        long.column("Counter_Value")[2..5],
        ["2.30263158e-02", "9124.000000", ""]
    );

    // The shards hold the expressions.
    fs::remove_file(case.path("extra.yaml"))?;
    case.merge("out -o again -T").succeed()?;
    assert_eq!(
        fs::read(case.path("again_counters.csv"))?,
        fs::read(case.path("out/run_counters.csv"))?
    );
    Ok(())
}

fn dead_values_and_a_shared_gpu_get_warnings(case: &Case) -> Result<()> {
    let said = case.profile_with(
        "mi300x",
        &define(case, &[("NOTHING", "reduce(SQ_WAVES,sum)*0")])?,
        "shapes.hip",
        &[],
    )?;
    assert_says(&said, "every value of NOTHING is 0 on GPU 0000:10:00.0");
    let mut command = case.profiler(
        "mi300x",
        &format!(
            "--pmc SQ_WAVES -o run --backend {} -- sh -c",
            case.stack.backend()
        ),
    )?;
    let in_turn = command
        .args(["$0; $0".as_ref(), case.app("shapes.hip")?.as_os_str()])
        .succeed()?;
    assert!(
        !in_turn.stderr.contains("rocprof-rs: warning"),
        "{}",
        in_turn.stderr
    );
    assert_says(
        &case.profile_with(
            "mi300x",
            "--pmc SQ_WAVES",
            "around.hip",
            &[&case.app("shapes.hip")?],
        )?,
        "at the same time",
    );
    Ok(())
}

/// Checks the first kernels of shapes.hip, given what each counter is for one wave.
fn assert_per_wave(case: &Case, file: &str, expected: &[(&str, u64)]) -> Result<()> {
    let table = case.table(file)?;
    for (name, each) in expected {
        assert_eq!(
            table.numbers(name)[..3],
            [7, 6, 120].map(|waves| waves * each),
            "{name}"
        );
    }
    Ok(())
}

/// The virtual GPU gives an SQ event's number for each wave, and 40 times that of the slot before
/// to an accumulator.
fn a_level_and_its_sum_take_two_slots_and_keep_their_own_values(case: &Case) -> Result<()> {
    let full = [
        ("SQ_INST_LEVEL_LDS_ACCUM", 74 * 40),
        ("SQ_WAVES", 1),
        ("SQ_LEVEL_WAVES", 5),
        ("SQ_INSTS_VALU", 26),
        ("SQ_INST_LEVEL_LDS", 74),
        ("SQ_INSTS_SALU", 60),
        ("SQ_WAVE_CYCLES", 79),
        ("OVER_TIME", 5 * 40),
    ];
    define(
        case,
        &[("OVER_TIME", "accumulate(SQ_LEVEL_WAVES,HIGH_RES)")],
    )?;
    let flags = format!(
        "-E extra.yaml --pmc {}",
        full.map(|(name, _)| name).join(" ")
    );
    case.profile_with("mi300x", &flags, "shapes.hip", &[])?;
    assert_per_wave(case, "out/run_counters.csv", &full)?;
    assert_says(
        &case
            .profiler("mi300x", &format!("--dry-run {flags}"))?
            .succeed()?
            .stdout,
        "8/8",
    );
    assert_says(
        &case.refused_launch("mi300x", &format!("{flags} SQ_INSTS_LDS"))?,
        "need 2 passes",
    );
    Ok(())
}

fn an_accumulator_adds_up_the_counter_that_is_named_before_it(case: &Case) -> Result<()> {
    let lines = "pmc: SQ_WAVE_CYCLES SQ_LEVEL_WAVES GRBM_COUNT SQ_ACCUM_PREV_HIRES SQ_INSTS_VALU\n\
                 pmc: SQ_INST_LEVEL_LDS SQ_ACCUM_PREV_HIRES SQ_WAVE_CYCLES OLD\n";
    fs::write(case.path("in.txt"), lines)?;
    define(case, &[("OLD", "SQ_IFETCH_LEVEL*0+SQ_ACCUM_PREV")])?;
    let said = case.profile_with("mi300x", "-E extra.yaml -i in.txt", "shapes.hip", &[])?;
    assert_says(&said, "the joined files have that of SQ_LEVEL_WAVES");
    for (folder, level) in [("out", 5), ("out/pmc_1", 5), ("out/pmc_2", 74)] {
        let file = format!("{folder}/run_counters.csv");
        assert_per_wave(case, &file, &[("SQ_ACCUM_PREV_HIRES", level * 40)])?;
    }
    assert_per_wave(case, "out/run_counters.csv", &[("OLD", 121 * 10)])
}

/// The formulas are AMD's, over the virtual GPU's values for 7 waves in 4,200 cycles on 304 compute
/// units.
fn the_metrics_of_amd_s_tutorials_need_no_definitions_file(case: &Case) -> Result<()> {
    let reads = |event| modelled(7, 1, event, [8, 1, 16]) as f64;
    let expected = [
        ("Wavefronts", 7.0),
        ("VALUInsts", 26.0),
        ("VALUBusy", 100.0 * 7.0 * 104.0 / 304.0 / 4200.0),
        ("SALUBusy", 100.0 * 7.0 * 117.0 / 304.0 / 4200.0),
        ("VALUUtilization", 100.0 * 118.0 / (104.0 * 64.0)),
        (
            "MemUnitStalled",
            100.0 * (7.0 * 2006.0 + 7310.0) / 4200.0 / 32.0,
        ),
        ("LDSBankConflict", 100.0 * 7.0 * 126.0 / 4200.0 / 304.0),
        (
            "FetchSize",
            (64.0 * (reads(56) + reads(38)) - 32.0 * reads(39)) / 1024.0,
        ),
    ];
    let flags = format!("--pmc {}", expected.map(|(name, _)| name).join(" "));
    case.profile_with("mi300x", &flags, "shapes.hip", &[])?;
    let table = case.table("out/run_counters.csv")?;
    for (name, value) in expected {
        assert!(
            (table.rows[0].real(name) / value - 1.0).abs() < 1e-9,
            "{name}: {:?}",
            table.rows[0]
        );
    }
    Ok(())
}

/// Every derived metric of AMD's that fits some passes, against the SDK's own evaluator.
fn metrics_agree_with_rocprofv3(case: &Case) -> Result<()> {
    let rocprofv3 = Some(case.runtime().root.join("bin/rocprofv3")).filter(|path| {
        path.exists() && case.runtime().library("librocprofiler-sdk.so.1").is_some()
    });
    let rocprofv3 = rocprofv3.ok_or_else(|| skip("needs ROCm 7's rocprofv3 under ROCM_PATH"))?;
    let mine = define(
        case,
        &[
            ("BY_XCC", "reduce(TCC_HIT,max,[DIMENSION_INSTANCE])"),
            (
                "PICKED",
                "select(TCC_MISS,[DIMENSION_XCC=[6],DIMENSION_INSTANCE=[4]])",
            ),
            ("SCALED", "(TCC_HIT+TCC_MISS)*2/simd_count"),
        ],
    )?;
    let amd = "GPU_UTIL OccupancyPercent MeanOccupancyPerCU VALUBusy SALUBusy MfmaUtil \
        TCC_HIT_sum TA_BUSY_avr TA_BUSY_max TA_BUSY_min TCP_GATE_EN1_sum";
    let flags = format!("{} {amd}", mine.replace(',', " "));
    let app = case.app("shapes.hip")?;
    case.command("mi300x", &rocprofv3)?
        .args(format!("{flags} -f csv -o theirs --").split(' '))
        .arg(&app)
        .succeed()?;
    let mut theirs = case.table("theirs_counter_collection.csv")?;
    theirs.rows.sort_by_key(|row| {
        (
            row.number("Dispatch_Id"),
            row.text("Counter_Name").to_owned(),
        )
    });
    assert_eq!(theirs.rows.len(), 8 * 14);
    for backend in ["sdk", "hsa"] {
        case.profile_with(
            "mi300x",
            &format!("{flags} --backend {backend}"),
            "shapes.hip",
            &[],
        )?;
        let ours = case.table("out/run_counter_collection.csv")?;
        assert_eq!(ours.column("Counter_Name"), theirs.column("Counter_Name"));
        assert_eq!(ours.column("Counter_Value"), theirs.column("Counter_Value"));
    }
    Ok(())
}

fn readers_from_pypi_take_our_files(case: &Case) -> Result<()> {
    case.profile_with(
        "mi300x",
        "--pmc FETCH_SIZE L2CacheHit SQ_WAVES --replay-mode application",
        "shapes.hip",
        &[],
    )?;
    // gpumem imports PyTorch, which its reader does not use.
    let printed = case.python(
        "import sys; sys.modules['torch'] = sys\n\
         from gpumonitor.bandwidth import _load_counter_rows as rows\n\
         from perfdigest.adapters.rocm.rocprof_reader import load_units\n\
         print(sum(row['value_kb'] for row in rows('out', 'SQ_WAVES')), len(rows('out', \
         'FETCH_SIZE')))\n\
         first = load_units('out/run_counters.csv')[0]\n\
         print(first.name, first.metrics['duration_us'], round(first.metrics['l2_hit_rate'], 3))",
    )?;
    let hits = modelled(7, 1, 17, [8, 1, 16]) as f64;
    let misses = modelled(7, 1, 19, [8, 1, 16]) as f64;
    let truth = case.truth()?.kernels;
    let waves: u64 = truth[..truth.len() / 2]
        .iter()
        .map(|(.., waves)| waves)
        .sum();
    assert_eq!(
        printed,
        format!(
            "{waves}.0 {}\nplain 2.0 {:.3}\n",
            truth.len() / 2,
            100.0 * hits / (hits + misses)
        )
    );
    Ok(())
}

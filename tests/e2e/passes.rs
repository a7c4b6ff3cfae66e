//! Many counters: planned passes and spelt-out ones.

use std::fs::{self, File};
use std::process::Command;

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::counters::modelled;
use crate::rig::{Case, Run, Table, assert_says};

pub const TESTS: &[crate::Test] = crate::tests![
    a_hundred_counters_come_back_as_one_table,
    passes_that_were_switched_at_other_launches_join_only_the_same_ones,
    each_preset_fits_one_pass
];
pub const LAUNCHER_TESTS: &[crate::Test] = crate::tests![
    several_passes_need_the_user_s_word,
    what_differs_between_passes_stays_empty,
    a_failure_or_a_signal_ends_all_passes_and_keeps_the_earlier_ones,
    spelt_out_passes_have_folders_and_a_table_above_them,
    passes_are_joined_by_rank,
    passes_with_more_or_fewer_launches_warn_of_their_rows,
    the_program_s_own_pauses_join_the_same_launches_or_say_why_not,
    a_later_pass_s_unfinished_dispatches_are_a_loss,
    a_report_takes_times_from_the_first_pass_of_each_rank,
];

/// Five TA counters need three passes.
const THREE: &str = "--pmc SQ_WAVES TA_TA_BUSY TA_TOTAL_WAVEFRONTS TA_FLAT_WAVEFRONTS TA_BUFFER_WAVEFRONTS TA_FLAT_READ_WAVEFRONTS";

fn a_hundred_counters_come_back_as_one_table(case: &Case) -> Result<()> {
    let listed = Table::parse(
        case.profiler("", "list-counters --arch gfx90a --format csv")?
            .env_remove("ROCM_PATH")
            .env_remove("LD_LIBRARY_PATH")
            .succeed()?
            .stdout
            .as_bytes(),
    )?;
    let shapes = [
        ("SQ", 0, [0; 3]),
        ("TCC", 1, [1, 1, 32]),
        ("TCP", 2, [1, 8, 14]),
        ("TA", 3, [1, 8, 14]),
        ("TD", 4, [1, 8, 14]),
        ("SPI", 5, [1, 8, 1]),
        ("CPC", 6, [1; 3]),
        ("CPF", 7, [1; 3]),
    ];
    let of_block = |(block, number, shape): (&'static str, u64, [u64; 3])| {
        // The first few SQ events are cycles and levels.
        let rows = listed.rows.iter().filter(move |row| {
            row.text("block") == block
                && (number > 0 || row.number("event") > 4 && row.number("event") < 184)
        });
        rows.map(move |row| (row.text("name"), number, row.number("event"), shape))
    };
    let counters: Vec<_> = shapes
        .into_iter()
        .rev()
        .flat_map(of_block)
        .take(100)
        .collect();
    assert_eq!(counters.len(), 100);
    let names: Vec<&str> = counters.iter().map(|counter| counter.0).collect();
    let said = case.count(
        "mi210",
        &format!(
            "--replay-mode application --strict --pmc {}",
            names.join(",")
        ),
        "shapes.hip",
        &[],
    )?;
    assert!(!said.contains("rocprof-rs: warning"), "{said}");

    let (table, truth) = (case.table("out/run_counters.csv")?, case.truth()?.kernels);
    let of = |block| counters.iter().filter(|counter| counter.1 == block).count();
    let fewest = [8, 4, 4, 2, 2, 6, 2, 2]
        .into_iter()
        .zip(0..)
        .map(|(slots, block)| of(block).div_ceil(slots))
        .max()
        .unwrap();
    assert_eq!(truth.len(), fewest * table.rows.len());
    assert_eq!(table.columns[table.columns.len() - 100..], names);
    for (row, (ran, _, waves)) in table.rows.iter().zip(&truth) {
        assert_eq!(row.number("Start_Timestamp"), ran.start);
        for (name, block, event, shape) in &counters {
            assert_eq!(
                row.number(name),
                if *block == 0 {
                    waves * event
                } else {
                    modelled(*waves, *block, *event, *shape)
                },
                "{name}"
            );
        }
    }
    assert_eq!(
        case.table("out/run_counter_collection.csv")?.rows.len(),
        100 * table.rows.len()
    );
    Ok(())
}

pub const TWO_LISTS: &str = "--pmc SQ_WAVES --pmc SQ_INSTS_VALU";

/// Whether each row of the joined table has the counter of the second list.
pub fn has_second(case: &Case) -> Result<Vec<bool>> {
    let table = case.table("out/run_counters.csv")?;
    Ok(table
        .column("SQ_INSTS_VALU")
        .iter()
        .map(|cell| !cell.is_empty())
        .collect())
}

fn passes_with_more_or_fewer_launches_warn_of_their_rows(case: &Case) -> Result<()> {
    let flags = format!("--roctx-include solve {TWO_LISTS}");
    let said = case
        .script(
            "mi300x",
            &flags,
            "8 push=solve 8 8 pop / push=solve 8 8 pop",
        )?
        .stderr;
    assert_says(&said, "a row may hold different launches");
    Ok(())
}

/// Of six equal launches, the first pass records the second to the fourth, and the other the last three.
fn passes_that_were_switched_at_other_launches_join_only_the_same_ones(case: &Case) -> Result<()> {
    fs::write(
        case.path("in.yaml"),
        "jobs:\n- kernel_trace: true\n- pmc: [SQ_INSTS_VALU]\n",
    )?;
    // The table has a row for each dispatch with any counter.
    for (passes, expected) in [
        (TWO_LISTS, &[false, false, true][..]),
        ("-i in.yaml", &[true]),
    ] {
        let flags = format!("--start-paused {passes} --strict");
        let finished = case.script("mi300x", &flags, "8 on 8 8 8 off 8 8 / 8 8 8 on 8 8 8")?;
        assert_eq!(has_second(case)?, expected, "{}", finished.stderr);
        assert_says(
            &finished.stderr,
            "2 of 3 dispatches have empty cells, since recording was paused",
        );
        assert_says(
            &finished.stderr,
            "later passes recorded 2 dispatches that the first launched while",
        );
        assert!(!finished.status.success() && case.run_json()?["complete"] == false);
    }
    Ok(())
}

fn the_program_s_own_pauses_join_the_same_launches_or_say_why_not(case: &Case) -> Result<()> {
    let flags = "--selected-regions --replay-mode application --pmc GRBM_COUNT GRBM_GUI_ACTIVE GRBM_CP_BUSY";
    for (steps, expected, said) in [
        ("8 resume 8 8 pause 8", [3, 3], None),
        (
            "8 resume 8 8 pause 8 / 8 8 resume 8 8",
            [2, 3],
            Some("1 of 2 dispatches have empty cells"),
        ),
        (
            "8 8 8 resume 8 8 / 8 resume 8 8",
            [3, 3],
            Some("joined by their order outside those pauses"),
        ),
    ] {
        let stderr = case.script("mi300x", flags, steps)?.stderr;
        let table = case.table("out/run_counters.csv")?;
        let names = || flags.split(' ').filter(|word| word.starts_with("GRBM"));
        let filled = table
            .rows
            .iter()
            .map(|row| names().filter(|it| !row.text(it).is_empty()).count());
        assert_eq!(Vec::from_iter(filled), expected, "{steps}");
        assert!(
            said.map_or(!stderr.contains("rocprof-rs: warning"), |it| stderr
                .contains(it)),
            "{stderr}"
        );
    }
    Ok(())
}

fn each_preset_fits_one_pass(case: &Case) -> Result<()> {
    for preset in ["waves", "memory", "cache", "lds", "mfma"] {
        case.count(
            "mi300x,mi210",
            &format!("--preset {preset} --strict"),
            "each_gpu.hip",
            &[],
        )?;
        let coverage = case.run_json()?["coverage"].as_object().unwrap().clone();
        assert!(
            coverage.len() >= 6 && coverage.values().all(|count| *count != 0),
            "{coverage:?}"
        );
        let plan = case
            .profiler("", &format!("--dry-run --preset {preset}"))?
            .succeed()?
            .stdout;
        ["gfx90a", "gfx942", "gfx950"]
            .iter()
            .for_each(|arch| assert_says(&plan, &format!("{arch}: 1 pass\n")));
    }
    Ok(())
}

fn several_passes_need_the_user_s_word(case: &Case) -> Result<()> {
    let said = case.refusal("mi300x", THREE)?;
    [
        "3 passes on gfx942",
        "at most 2 TA counters",
        "--replay-mode application",
        "--multiplex",
    ]
    .iter()
    .for_each(|part| assert_says(&said, part));
    let plan = case
        .profiler("mi300x", &format!("{THREE} --dry-run -- touch started"))?
        .succeed()?
        .stdout;
    assert!(
        plan.starts_with("gfx942 (GPU 0): 3 passes") && plan.matches(" TA ").count() == 3 + 1,
        "{plan}"
    );
    assert_eq!(case.list("")?, [""; 0]);
    Ok(())
}

fn drifting(case: &Case, how: &str) -> Result<Command> {
    let _ = fs::remove_file(case.path("runs"));
    let mut command = case.profiler(
        "mi300x",
        &format!("{THREE} --replay-mode application -d out -o run -T --"),
    )?;
    command.arg(case.app("drifting.hip")?).arg(how);
    Ok(command)
}

/// How many of its counters each row has.
fn filled(table: &Table) -> Vec<usize> {
    table
        .rows
        .iter()
        .map(|row| {
            THREE
                .split(' ')
                .skip(1)
                .filter(|name| !row.text(name).is_empty())
                .count()
        })
        .collect()
}

fn what_differs_between_passes_stays_empty(case: &Case) -> Result<()> {
    fs::write(case.path("input"), "xyz")?;
    let output = drifting(case, "differ")?
        .stdin(File::open(case.path("input"))?)
        .output()?;
    assert_eq!(
        fs::read_to_string(case.path("runs"))?,
        "xxx",
        "each pass reads stdin from its start"
    );
    let (said, table) = (
        String::from_utf8(output.stderr)?,
        case.table("out/run_counters.csv")?,
    );
    assert_eq!(
        table.column("Kernel_Name"),
        ["resized", "steady", "steady", "dropped"]
    );
    assert_eq!(filled(&table), [4, 6, 6, 4]);
    assert_eq!(
        table.rows[2].number("TA_FLAT_WAVEFRONTS"),
        modelled(2, 3, 51, [8, 4, 11])
    );
    assert_says(&said, "2 of 4 dispatches have empty cells");
    assert_says(
        &said,
        "later passes ran 1 dispatches that the first did not",
    );
    Ok(())
}

fn a_failure_or_a_signal_ends_all_passes_and_keeps_the_earlier_ones(case: &Case) -> Result<()> {
    for (how, status) in [("fail", 4), ("signal", 0)] {
        let finished = drifting(case, how)?.finish_with(|launcher| {
            if how == "signal" {
                drop(launcher.stdin.take());
                case.wait_until_ready(1)?;
                kill(Pid::from_raw(launcher.id() as i32), Signal::SIGTERM)?;
            }
            Ok(())
        })?;
        assert_eq!(
            (finished.status.code(), fs::read(case.path("runs"))?.len()),
            (Some(status), 2)
        );
        assert_says(&finished.stderr, "stopped after pass 2 of 3");
        assert_eq!(filled(&case.table("out/run_counters.csv")?), [3; 4]);
        assert_eq!(case.run_json()?["complete"], false);
    }
    Ok(())
}

fn a_later_pass_s_unfinished_dispatches_are_a_loss(case: &Case) -> Result<()> {
    let mut command = case.profiler(
        "mi300x",
        "--pmc GRBM_COUNT GRBM_GUI_ACTIVE GRBM_CP_BUSY --replay-mode application -d out -o run --",
    )?;
    let said = command
        .arg(case.app("drifting.hip")?)
        .arg("die")
        .stdin(File::open("/dev/null")?)
        .output()?
        .stderr;
    assert_says(
        &String::from_utf8(said)?,
        "4 dispatches have no recorded end, so their cells are empty",
    );
    assert_eq!(case.run_json()?["complete"], false);
    Ok(())
}

fn a_report_takes_times_from_the_first_pass_of_each_rank(case: &Case) -> Result<()> {
    for (rank, format) in [(0, "rocpd"), (1, "rocpd"), (0, "csv"), (1, "csv")] {
        let flags = format!(
            "--pmc SQ_WAVES --pmc SQ_CYCLES --keep-shards=no -f {format} -d {format}/{rank} -o run --"
        );
        case.profiler("mi300x", &flags)?
            .arg(case.app("rounds.hip")?)
            .succeed()?;
    }
    // The log has both passes of one rank, which is as many as one pass of both.
    let truth = case.truth()?;
    for format in ["rocpd", "csv"] {
        let report = case.json_of("report", format)?;
        assert_eq!(report["dispatches"], truth.kernels.len(), "{format}");
        assert_eq!(
            report["kernels"][0]["counters"].as_object().unwrap().len(),
            2,
            "{format}"
        );
    }
    Ok(())
}

fn spelt_out_passes_have_folders_and_a_table_above_them(case: &Case) -> Result<()> {
    case.count(
        "mi300x",
        "--pmc SQ_CYCLES --pmc SQ_CYCLES --pmc SQ_CYCLES",
        "shapes.hip",
        &[],
    )?;
    case.count(
        "mi300x",
        "--pmc SQ_WAVES --pmc SQ_INSTS_VALU GRBM_COUNT",
        "shapes.hip",
        &[],
    )?;
    let joined = fs::read(case.path("out/run_counters.csv"))?;
    for _ in 0..2 {
        assert_eq!(
            case.list("out")?,
            [
                "pass_1",
                "pass_2",
                "pass_3",
                "run_counters.csv",
                "run_run.json"
            ]
        );
        assert!(case.path("out/pass_3/run_counter_collection.csv").exists());
        assert_eq!(
            case.table("out/pass_2/run_counter_collection.csv")?
                .column("Counter_Name")[..3],
            ["GRBM_COUNT", "SQ_INSTS_VALU", "GRBM_COUNT"]
        );
        let table = case.table("out/run_counters.csv")?;
        assert_eq!(
            [
                &table.numbers("SQ_WAVES")[..2],
                &table.numbers("SQ_INSTS_VALU")[..2]
            ],
            [[7, 6], [7 * 26, 6 * 26]]
        );
        assert_eq!(fs::read(case.path("out/run_counters.csv"))?, joined);
        fs::remove_file(case.path("out/run_counters.csv"))?;
        case.merge("out -T").succeed()?;
    }
    case.profiler(
        "mi300x",
        "--pmc SQ_WAVES --pmc SQ_CYCLES --keep-shards=no -d tidy --",
    )?
    .arg(case.app("shapes.hip")?)
    .succeed()?;
    let host = &case.list("tidy/pass_2")?[0];
    let kept = case.list(&format!("tidy/pass_2/{host}"))?;
    assert_eq!(
        Vec::from_iter(
            kept.iter()
                .map(|name| name.trim_start_matches(char::is_numeric))
        ),
        [
            "_agent_info.csv",
            "_counter_collection.csv",
            "_counters.csv",
            "_kernels.csv",
            "_run.json"
        ]
    );
    assert!(case.list(&format!("tidy/{host}"))?[0].ends_with("_counters.csv"));
    Ok(())
}

/// The ranks run different numbers of waves, and start in another order in each pass.
fn passes_are_joined_by_rank(case: &Case) -> Result<()> {
    let script = "order='0 1'; [ -e flipped ] && order='1 0'; touch flipped; \
                  for rank in $order; do RANK=$rank WORLD_SIZE=2 HIP_VISIBLE_DEVICES=$rank $0 || exit; done";
    let mut command = case.profiler(
        "mi300x,mi210",
        &format!("{THREE} --replay-mode application -o run -- sh -c"),
    )?;
    let said = command
        .arg(script)
        .arg(case.app("shapes.hip")?)
        .succeed()?
        .stderr;
    let table = case.table("run_counters.csv")?;
    assert!(
        filled(&table).iter().all(|count| *count == 6) && !said.contains("rocprof-rs: warning"),
        "{said}"
    );
    for row in &table.rows {
        let (event, shape) = [(51, [8, 4, 11]), (100, [1, 8, 14])][row.number("Rank") as usize];
        assert_eq!(
            row.number("TA_FLAT_WAVEFRONTS"),
            modelled(row.number("SQ_WAVES"), 3, event, shape)
        );
    }
    Ok(())
}

//! Passes that the planner makes of one list of counters.

use std::fs::{self, File};
use std::process::Command;

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::counters::modelled;
use crate::rig::{Case, Run, Table, assert_says};
use crate::suite::tests;

tests! {
    on [Rocm7, Sdk] {
        a_hundred_counters_come_back_as_one_table,
        each_preset_fits_one_pass,
    }
    on [NoRocm] {
        several_passes_need_the_user_s_word,
    }
    on [Rocm7] {
        what_differs_between_passes_stays_empty,
        a_failure_or_a_signal_ends_all_passes_and_keeps_the_earlier_ones,
        passes_are_joined_by_rank,
        a_later_pass_s_unfinished_dispatches_are_a_loss,
    }
}

/// Five TA counters need three passes.
const THREE_PASSES: &str = "--pmc SQ_WAVES TA_TA_BUSY TA_TOTAL_WAVEFRONTS TA_FLAT_WAVEFRONTS \
    TA_BUFFER_WAVEFRONTS TA_FLAT_READ_WAVEFRONTS";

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
    let said = case.profile_with(
        "mi210",
        &format!(
            "--replay-mode application --strict --pmc {}",
            names.join(",")
        ),
        "shapes.hip",
        &[],
    )?;
    assert!(!said.contains("rocprof-rs: warning"), "{said}");

    let table = case.table("out/run_counters.csv")?;
    let truth = case.truth()?.kernels;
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

fn each_preset_fits_one_pass(case: &Case) -> Result<()> {
    for preset in ["limits", "waves", "memory", "cache", "lds", "mfma"] {
        case.profile_with(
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
    let said = case.refused_launch("mi300x", THREE_PASSES)?;
    [
        "3 passes on gfx942",
        "at most 2 TA counters",
        "--replay-mode application",
        "--multiplex",
    ]
    .iter()
    .for_each(|part| assert_says(&said, part));
    let plan = case
        .profiler(
            "mi300x",
            &format!("{THREE_PASSES} --dry-run -- touch started"),
        )?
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
        &format!("{THREE_PASSES} --replay-mode application -d out -o run -T --"),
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
            THREE_PASSES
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
    let said = String::from_utf8(output.stderr)?;
    let table = case.table("out/run_counters.csv")?;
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

/// The ranks run different numbers of waves, and start in another order in each pass.
fn passes_are_joined_by_rank(case: &Case) -> Result<()> {
    let script = "order='0 1'; [ -e flipped ] && order='1 0'; touch flipped; \
                  for rank in $order; do RANK=$rank WORLD_SIZE=2 HIP_VISIBLE_DEVICES=$rank $0 || \
                  exit; done";
    let mut command = case.profiler(
        "mi300x,mi210",
        &format!("{THREE_PASSES} --replay-mode application -o run -- sh -c"),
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

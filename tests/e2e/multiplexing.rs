//! Groups of counters that take turns in one run.

use anyhow::Result;

use crate::passes::spelt_out::{TWO_LISTS, has_second_list};
use crate::rig::{Case, assert_says};
use crate::suite::tests;

tests! {
    on [Rocm7, Sdk] {
        groups_take_turns_in_one_run,
        each_shape_of_a_periodic_program_gets_every_group_and_weighs_as_its_calls,
    }
    on [Rocm7] {
        turns_fall_into_step_with_no_period_of_one_shape,
        a_group_that_never_had_its_turn_is_a_loss,
        a_counter_that_missed_the_one_large_launch_has_no_mean,
    }
}

fn groups_take_turns_in_one_run(case: &Case) -> Result<()> {
    let said = case.profile_with(
        "mi300x",
        "--multiplex --pmc SQ_WAVES --pmc SQ_INSTS_VALU --pmc SQ_INSTS_SALU SQ_WAVES",
        "rounds.hip",
        &[],
    )?;
    assert_eq!(case.truth()?.kernels.len(), 12);
    let table = case.table("out/run_counters.csv")?;
    for (round, row) in (1..).zip(table.of_kernel("alpha")) {
        let waves: u64 = 10_000_000 * round;
        let expected = [
            [Some(waves), None, None],
            [None, Some(waves * 26), None],
            [Some(waves), None, Some(waves * 60)],
        ];
        assert_eq!(
            ["SQ_WAVES", "SQ_INSTS_VALU", "SQ_INSTS_SALU"].map(|name| row.text(name).parse().ok()),
            expected[(round as usize - 1) % 3]
        );
    }
    let line = |name: &str| {
        said.lines()
            .find(|line| line.starts_with(name))
            .unwrap()
            .split_whitespace()
            .skip(1)
            .collect::<Vec<_>>()
            .join(" ")
    };
    // beta takes longer, so it comes first. These are the means of rounds 1, 3, 4 and 6, and of
    // rounds 2 and 5.
    assert_eq!(
        [line("SQ_WAVES"), line("SQ_INSTS_VALU")],
        [
            "66.7% 36000000 35000000 waves",
            "33.3% 936000000 910000000 instructions"
        ]
    );
    assert_eq!(case.run_json()?["coverage"]["SQ_INSTS_SALU"], 4);
    Ok(())
}

fn each_shape_of_a_periodic_program_gets_every_group_and_weighs_as_its_calls(
    case: &Case,
) -> Result<()> {
    let flags = format!("--multiplex {TWO_LISTS} --strict -f csv rocpd");
    let finished = case.script("mi300x", &flags, &"100 20 20 20 ".repeat(3))?;
    assert!(finished.status.success(), "{}", finished.stderr);
    let large = Vec::from_iter(has_second_list(case)?.into_iter().step_by(4));
    assert_eq!(large, [false, true, false]);
    // A workgroup is one wave, and a launch has 40 of them on average.
    for (name, mean) in [("SQ_WAVES", 40), ("SQ_INSTS_VALU", 40 * 26)] {
        let line = finished
            .stderr
            .lines()
            .find(|line| line.starts_with(name))
            .unwrap();
        assert_eq!(
            line.split_whitespace().nth(2),
            Some(&*mean.to_string()),
            "{line}"
        );
        for file in [
            ".shards",
            "_results.db",
            "_counters.csv",
            "_counter_collection.csv",
        ] {
            let report = case.json_of("report", format!("out/run{file}"))?;
            assert_eq!(
                report["kernels"][0]["counters"][name],
                f64::from(mean),
                "{file}"
            );
        }
    }
    Ok(())
}

/// Dispatches of one shape may still differ in their work, by their arguments.
fn turns_fall_into_step_with_no_period_of_one_shape(case: &Case) -> Result<()> {
    for length in [1, 2] {
        let flags = format!("--multiplex {TWO_LISTS} --pmc-group-interval {length}");
        case.script("mi300x", &flags, &"1 ".repeat(160 * length))?;
        let has_second_list = has_second_list(case)?;
        assert!(
            has_second_list
                .chunks(length)
                .all(|turn| turn.iter().all(|group| *group == turn[0]))
        );
        let turns = Vec::from_iter(has_second_list.into_iter().step_by(length));
        assert!(turns.len() == 160 && turns.chunks(2).all(|round| round[0] != round[1]));
        for (period, place) in
            (1..=8).flat_map(|period| (0..period).map(move |place| (period, place)))
        {
            let own = Vec::from_iter(turns[place..].iter().step_by(period));
            assert!(
                own.contains(&&true) && own.contains(&&false),
                "{place} of {period}"
            );
        }
    }
    Ok(())
}

fn a_group_that_never_had_its_turn_is_a_loss(case: &Case) -> Result<()> {
    let finished = case.script("mi300x", &format!("--multiplex {TWO_LISTS} --strict"), "1")?;
    assert!(!finished.status.success());
    assert_says(
        &finished.stderr,
        "no dispatch has a value of SQ_INSTS_VALU:",
    );
    Ok(())
}

fn a_counter_that_missed_the_one_large_launch_has_no_mean(case: &Case) -> Result<()> {
    let said = case
        .script("mi300x", &format!("--multiplex {TWO_LISTS}"), "1 1 1 1 996")?
        .stderr;
    let report = case.json_of("report", "out")?;
    assert_eq!(
        report["kernels"][0]["counters"],
        serde_json::json!({"SQ_INSTS_VALU": 200.0 * 26.0})
    );
    for text in [said, report["notes"].to_string()] {
        assert_says(&text, "a counter has no mean where");
    }
    Ok(())
}

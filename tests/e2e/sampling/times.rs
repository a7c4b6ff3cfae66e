//! The time on and off the CPU goes to the functions that spent it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use nix::unistd::geteuid;

use super::sampler::{Folded, assert_near, build, sampler};
use crate::rig::formats::{number, perfetto, query};
use crate::rig::{Case, Finished, Run, assert_says, needs_perf_events, skip};
use crate::suite::tests;

tests! {
    on [NoRocm] alone {
        a_known_split_is_found,
        a_known_split_is_found_by_an_unprivileged_user,
        shares_agree_with_perf_on_a_foreign_program,
        page_faults_are_sampled_where_they_happen,
        a_collection_period_limits_the_samples,
        stretches_off_the_cpu_lie_at_their_real_times,
    }
}

const NOBODY: u32 = 65534;

fn check_split(case: &Case, finished: &Finished) -> Result<()> {
    let truth: Vec<f64> = finished
        .stdout
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<_, _>>()?;
    let on = Folded::read(case, "on_cpu")?;
    let off = Folded::read(case, "off_cpu")?;
    assert_near(
        on.weight(&["split;worker;", ";work;compute"]),
        truth[0],
        "computing",
    );
    assert_near(
        off.weight(&["split;worker;", ";work;doze;", "nanosleep"]),
        truth[1],
        "sleeping",
    );
    assert_near(
        off.weight(&["split;worker;", ";work;contend;"]),
        truth[2],
        "waiting",
    );
    assert!(off.weight(&[";contend;pthread_mutex_lock"]) > 0.7 * truth[2]);
    assert!(on.weight(&[";compute;inlined_sum"]) > 0.7 * truth[0]);
    assert_eq!(
        off.weight(&["doze;", "doze;"]) + on.weight(&["[truncated];"]),
        0.0,
        "{:?}",
        off.0
    );
    assert_says(&finished.stderr, "inlined_sum (split.c:22)");
    assert_says(
        &finished.stderr,
        "pthread_mutex_lock, called from contend (split.c:43)",
    );

    let threads = case.table("out/run_threads.csv")?;
    assert_eq!(threads.column("Thread_Name"), ["split", "worker"]);
    for row in &threads.rows {
        assert_eq!(
            row.number("OnCpuNs") + row.number("OffCpuNs"),
            row.number("End_Timestamp") - row.number("Start_Timestamp")
        );
    }
    for (folded, column) in [(on, "OnCpuNs"), (off, "OffCpuNs")] {
        assert_eq!(
            folded.weight(&[]),
            threads.numbers(column).iter().sum::<u64>() as f64
        );
    }
    Ok(())
}

fn a_known_split_is_found(case: &Case) -> Result<()> {
    build(case, "split.c")?;
    check_split(case, &sampler(case, "--strict -- ./split 20 15").succeed()?)?;
    assert_eq!(
        case.list("out")?,
        [
            "run.shards",
            "run_off_cpu.folded",
            "run_on_cpu.folded",
            "run_run.json",
            "run_threads.csv"
        ]
    );
    // Most of these blocks end before anyone can look at them.
    check_split(case, &sampler(case, "-- ./split 400 1.2").succeed()?)
}

fn a_known_split_is_found_by_an_unprivileged_user(case: &Case) -> Result<()> {
    if !geteuid().is_root()
        || fs::read_to_string("/proc/sys/kernel/perf_event_paranoid")
            .is_ok_and(|level| level.trim() != "2")
    {
        return Err(skip("needs root, and perf_event_paranoid at 2"));
    }
    build(case, "split.c")?;
    xtask::process::copy_program(&case.built.profiler, &case.path("profiler"))?;
    [case.path(""), case.path("..")]
        .iter()
        .try_for_each(|folder| fs::set_permissions(folder, fs::Permissions::from_mode(0o777)))?;
    let mut command = Command::new(case.path("profiler"));
    command
        .args("--cpu-sample -d out -o run -- ./split 20 15".split(' '))
        .current_dir(case.path(""))
        .uid(NOBODY)
        .gid(NOBODY);
    check_split(case, &command.succeed()?)
}

fn shares_agree_with_perf_on_a_foreign_program(case: &Case) -> Result<()> {
    needs_perf_events()?;
    let perf = xtask::process::which("perf").ok_or_else(|| skip("needs Linux's perf"))?;
    // Perl exports its functions, so that both tools can name them. Both watch the very same run.
    fs::write(
        case.path("work.pl"),
        r#"for my $i (1..60) { my %h; $h{"k$_"} = $_ * 1.5 for 1..20000;
           my $n = grep { /1.*7/ } sort keys %h }"#,
    )?;
    let mut command = sampler(case, "--cpu-frequency 997 --");
    command
        .arg(&perf)
        .args("record -q -N -B -e cpu-clock:u -F 1009 -o data -- perl work.pl".split(' '))
        .succeed()?;
    let script = Command::new(perf)
        .args("script -i data -F comm,ip,sym".split(' '))
        .current_dir(case.path(""))
        .succeed()?
        .stdout;
    let mut theirs: BTreeMap<&str, f64> = BTreeMap::new();
    script
        .lines()
        .filter_map(|line| line.split_whitespace().nth(2))
        .for_each(|name| *theirs.entry(name).or_default() += 1.0);
    let mut on = Folded::read(case, "on_cpu")?;
    on.0.retain(|(stack, _)| stack.starts_with("perl;") && !stack.ends_with("[kernel]"));
    let all = theirs.values().sum::<f64>();
    let mut compared = 0.0;
    for (name, count) in theirs.iter().filter(|(name, _)| name.starts_with("Perl_")) {
        let ours: f64 =
            on.0.iter()
                .filter(|(stack, _)| stack.rsplit(';').next() == Some(name))
                .map(|(_, weight)| weight)
                .sum();
        let ours = ours / on.weight(&[]);
        let share = count / all;
        // Five standard errors of the difference between two samples.
        assert!(
            (ours - share).abs() <= 0.005 + 5.0 * (2.0 * share / all).sqrt(),
            "{name}: {ours} and {share} of {all}"
        );
        compared += share;
    }
    assert!(compared > 0.25 && all > 300.0, "{compared} of {all}");
    assert!(on.weight(&[";main;perl_run;"]) > 0.95 * on.weight(&[]));
    Ok(())
}

fn page_faults_are_sampled_where_they_happen(case: &Case) -> Result<()> {
    build(case, "faults.c")?;
    sampler(case, "--cpu-event page-faults/500 -- ./faults").succeed()?;
    assert_near(
        Folded::read(case, "cpu_events")?.weight(&["page-faults;faults;faults;", ";main;touch"]),
        20_000.0,
        "faults",
    );
    for (flags, message) in [
        ("--cpu-event faults", "the events are page-faults,"),
        (
            "--cpu-event cycles/0",
            "the number of events for each sample",
        ),
        ("--cpu-frequency 0", "1..=10000"),
    ] {
        assert_says(&case.refused_launch("", flags)?, message);
    }
    Ok(())
}

fn a_collection_period_limits_the_samples(case: &Case) -> Result<()> {
    needs_perf_events()?;
    let said = sampler(case, "--kernel-trace -P 0.5:0.5:1 -- sleep 1.3")
        .succeed()?
        .stderr;
    assert_near(
        Folded::read(case, "off_cpu")?.weight(&["sleep;", "nanosleep"]),
        5e8,
        "sleeping",
    );
    assert_says(&said, "only the host was recorded");
    Ok(())
}

/// The boxes of the page's first thread that say that it was off the CPU, given when that thread
/// began.
fn off_the_cpu_on_the_page(case: &Case, began: u64) -> Result<Vec<[u64; 2]>> {
    case.offline("report out --html page.html").succeed()?;
    let page = fs::read_to_string(case.path("page.html"))?;
    let data = page
        .split_once(r#"id="data">"#)
        .and_then(|(_, rest)| rest.split_once("</script>"));
    let data: serde_json::Value = serde_json::from_str(data.context("the page has no data")?.0)?;
    let thread = &data["sampled"]["threads"][0];
    let mut start = began - number(&thread["start"]);
    let mut off = Vec::new();
    for fields in thread["boxes"].as_array().unwrap().chunks(4) {
        start += number(&fields[0]);
        off.extend((fields[3] == 0).then_some([start, start + number(&fields[1])]));
    }
    Ok(off)
}

fn stretches_off_the_cpu_lie_at_their_real_times(case: &Case) -> Result<()> {
    build(case, "preempted.c")?;
    let printed = sampler(case, "--strict -f csv rocpd pftrace -- ./preempted")
        .succeed()?
        .stdout;
    let moments: Vec<u64> = printed.lines().map(str::parse).collect::<Result<_, _>>()?;
    let threads = case.table("out/run_threads.csv")?;
    let busy = &threads.rows[0];
    let in_rocpd = query::<String>(
        case,
        &format!(
            "SELECT json_array(s.timestamp - (own.extdata ->> 'weight'), \
         s.timestamp) FROM samples s JOIN rocpd_sample own USING (id)
         WHERE s.category LIKE 'OFF_CPU%' AND s.tid = {} ORDER BY s.timestamp",
            busy.number("Thread_Id")
        ),
    )?;
    let off: Vec<[u64; 2]> = in_rocpd
        .iter()
        .map(|row| serde_json::from_str(row))
        .collect::<Result<_, _>>()?;
    let on_the_page = off_the_cpu_on_the_page(case, busy.number("Start_Timestamp"))?;
    for stretches in [&on_the_page, &off] {
        let has_moment = |[start, end]: &&[u64; 2]| {
            moments.partition_point(|moment| moment <= start)
                < moments.partition_point(|moment| moment < end)
        };
        assert_eq!(stretches.iter().find(has_moment), None);
        let time: u64 = stretches.iter().map(|[start, end]| end - start).sum();
        assert_eq!(time, busy.number("OffCpuNs"));
    }
    assert!(
        off.iter().any(|[start, end]| end - start < 1_000_000),
        "{off:?}"
    );

    let slices = perfetto(case)?
        .slices
        .into_iter()
        .map(|((_, start, end), _)| [start, end]);
    let slices = BTreeSet::from_iter(slices);
    assert_eq!(off.iter().find(|stretch| !slices.contains(*stretch)), None);
    Ok(())
}

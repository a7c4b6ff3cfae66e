//! `--cpu-sample`. The truth is what the programs time themselves, and what Linux's perf finds.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, geteuid};

use crate::rig::formats::{number, perfetto, query};
use crate::rig::{Case, Finished, Run, assert_says, skip, wait_for};

pub const TESTS: &[crate::Test] =
    crate::tests![samples_lie_in_their_ranges_and_explain_an_idle_gpu];

pub const HOST_TESTS: &[crate::Test] = crate::tests![
    a_known_split_is_found,
    a_known_split_is_found_by_an_unprivileged_user,
    stacks_are_whole_through_signals_plugins_compiled_code_and_children,
    the_spawn_tree_has_parents_commands_and_stacks,
    shares_agree_with_perf_on_a_foreign_program,
    page_faults_are_sampled_where_they_happen,
    forbidden_perf_events_are_named_before_the_start,
    a_killed_launcher_leaves_its_samples,
    a_collection_period_limits_the_samples,
    samples_are_kept_without_shared_mappings,
    a_launcher_locks_a_bounded_amount_of_memory_on_a_large_node,
    the_page_has_the_spawn_tree_and_flame_graphs,
    stretches_off_the_cpu_lie_at_their_real_times,
];

const NOBODY: u32 = 65534;

/// Each stack's weight.
struct Folded(Vec<(String, f64)>);

impl Folded {
    fn read(case: &Case, kind: &str) -> Result<Self> {
        let line = |line: &str| {
            line.rsplit_once(' ').and_then(|(stack, weight)| {
                Some((stack.to_owned(), weight.parse::<u64>().ok()? as f64))
            })
        };
        let text = fs::read_to_string(case.path(&format!("out/run_{kind}.folded")))?;
        Ok(Self(
            text.lines()
                .map(line)
                .collect::<Option<_>>()
                .context("a line has no weight")?,
        ))
    }

    /// Of the stacks that have these pieces in this order.
    fn weight(&self, pieces: &[&str]) -> f64 {
        let has = |stack: &str| {
            pieces
                .iter()
                .try_fold(stack, |rest, piece| Some(rest.split_once(piece)?.1))
                .is_some()
        };
        self.0
            .iter()
            .filter(|(stack, _)| has(stack))
            .map(|(_, weight)| weight)
            .sum()
    }
}

pub fn needs_perf_events() -> Result<()> {
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid")
        .map_err(|_| skip("needs a kernel with perf events"))?;
    if level.trim().parse::<i32>()? > 2 && !geteuid().is_root() {
        Err(skip("needs perf_event_paranoid at 2 or less"))
    } else {
        Ok(())
    }
}

/// Builds a program or library without frame pointers, in the working folder.
fn build(case: &Case, source: &str) -> Result<()> {
    needs_perf_events()?;
    let (name, source) = (
        source.split('.').next().unwrap(),
        crate::rig::source(source),
    );
    let mut cc = Command::new("cc");
    cc.args("-O2 -g -fomit-frame-pointer -fPIC -pthread".split(' '))
        .args(name.ends_with("plugin").then_some("-shared"));
    cc.arg(source)
        .args(["-ldl", "-o"])
        .arg(case.path(name))
        .succeed()
        .map(drop)
}

/// With no ROCm and no GPU.
fn sampler(case: &Case, words: &str) -> Command {
    let mut command = case.offline(&format!("--cpu-sample -d out -o run {words}"));
    command.env("PATH", "/usr/bin:/bin");
    command
}

#[track_caller]
fn assert_near(found: f64, expected: f64, what: &str) {
    assert!(
        (found - expected).abs() <= 0.1 * expected,
        "{what}: {found} in place of {expected}"
    );
}

fn check_split(case: &Case, finished: &Finished) -> Result<()> {
    let truth: Vec<f64> = finished
        .stdout
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<_, _>>()?;
    let (on, off) = (
        Folded::read(case, "on_cpu")?,
        Folded::read(case, "off_cpu")?,
    );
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
    fs::copy(&case.built.profiler, case.path("profiler"))?;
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

fn run_spawner(case: &Case) -> Result<Finished> {
    build(case, "spawner.c")?;
    build(case, "late_plugin.cpp")?;
    let finished = sampler(case, "-- ./spawner ./late_plugin").succeed()?;
    fs::remove_file(format!("/tmp/perf-{}.map", finished.stdout.trim()))?;
    Ok(finished)
}

fn stacks_are_whole_through_signals_plugins_compiled_code_and_children(case: &Case) -> Result<()> {
    let said = run_spawner(case)?.stderr;
    let on = Folded::read(case, "on_cpu")?;
    for pieces in [
        &["spawner;_start;", ";main;start_child;in_child;spin"][..],
        &[
            "spawner;_start;",
            ";main;interrupted;",
            ";[signal];handler;spin",
        ],
        &[
            "spawner;_start;",
            ";main;in_plugin;enter;int late::call<3>(void (*)());spin",
        ],
        &[
            "spawner;_start;",
            ";main;in_compiled_code;py::step:<b>:/a b.py;spin",
        ],
        &["spawner;[truncated];too_deep;too_deep;", ";spin"],
    ] {
        // Each computes for 80 ms.
        assert!(
            (60e6..100e6).contains(&on.weight(pieces)),
            "{pieces:?} in {:?}",
            on.0
        );
    }
    let truncated = case.run_json()?["cpu_samples"]["truncated"]
        .as_u64()
        .unwrap();
    assert!((12..=24).contains(&truncated), "{said}");
    assert_says(&said, &format!("{truncated} truncated; 0 lost"));

    let folded = fs::read(case.path("out/run_on_cpu.folded"))?;
    ["spawner", "late_plugin", "out/run_on_cpu.folded"]
        .iter()
        .try_for_each(|name| fs::remove_file(case.path(name)))?;
    case.merge("out").succeed()?;
    assert_eq!(fs::read(case.path("out/run_on_cpu.folded"))?, folded);
    Ok(())
}

fn the_spawn_tree_has_parents_commands_and_stacks(case: &Case) -> Result<()> {
    let pid = run_spawner(case)?.stdout.trim().to_owned();
    let threads = case.table("out/run_threads.csv")?;
    let (ids, own) = (threads.column("Thread_Id"), "./spawner ./late_plugin");
    assert_eq!(
        threads.column("Thread_Name"),
        ["spawner", "a \"starter\"", "true", "spawner"]
    );
    assert_eq!(threads.column("Process_Id"), [&pid, &pid, ids[2], ids[3]]);
    assert_eq!(threads.column("Parent_Thread_Id"), ["", &pid, ids[1], &pid]);
    assert_eq!(
        threads.column("Command"),
        [own, own, "true 'two words'", own]
    );
    let stacks = threads.column("Spawn_Stack");
    let ends = [
        "",
        ";main;pthread_create",
        ";start_program;posix_spawnp",
        ";main;start_child;fork",
    ];
    assert!(
        stacks
            .iter()
            .zip(ends)
            .all(|(stack, end)| stack.ends_with(end) && !stack.contains("truncated")),
        "{stacks:?}"
    );
    assert!(threads.numbers("Start_Timestamp").is_sorted());
    Ok(())
}

fn shares_agree_with_perf_on_a_foreign_program(case: &Case) -> Result<()> {
    needs_perf_events()?;
    let perf = xtask::process::which("perf").ok_or_else(|| skip("needs Linux's perf"))?;
    // Perl exports its functions, so that both tools can name them. Both watch the very same run.
    fs::write(
        case.path("work.pl"),
        r#"for my $i (1..60) { my %h; $h{"k$_"} = $_ * 1.5 for 1..20000; my $n = grep { /1.*7/ } sort keys %h }"#,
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
    let (all, mut compared) = (theirs.values().sum::<f64>(), 0.0);
    for (name, count) in theirs.iter().filter(|(name, _)| name.starts_with("Perl_")) {
        let ours: f64 =
            on.0.iter()
                .filter(|(stack, _)| stack.rsplit(';').next() == Some(name))
                .map(|(_, weight)| weight)
                .sum();
        let (ours, share) = (ours / on.weight(&[]), count / all);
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
        assert_says(&case.refusal("", flags)?, message);
    }
    Ok(())
}

fn forbidden_perf_events_are_named_before_the_start(case: &Case) -> Result<()> {
    build(case, "no_perf.c")?;
    let mut command = Command::new(case.path("no_perf"));
    let finished = command
        .arg(&case.built.profiler)
        .args("--cpu-sample -d out -- touch started".split(' '))
        .current_dir(case.path(""))
        .finish()?;
    assert_says(&finished.stderr, "kernel.perf_event_paranoid is");
    assert_eq!(
        (finished.status.code(), case.list("")?),
        (Some(125), vec!["no_perf".to_owned()])
    );
    Ok(())
}

fn a_killed_launcher_leaves_its_samples(case: &Case) -> Result<()> {
    build(case, "split.c")?;
    let has_all = || {
        Some(
            Folded::read(case, "on_cpu").ok()?.weight(&[";compute"]) > 2e8
                && Folded::read(case, "off_cpu").ok()?.weight(&[";main;"]) > 2e8,
        )
    };
    sampler(case, "-- ./split 1 20000").finish_with(|launcher| {
        wait_for("samples", || {
            case.merge("out")
                .finish()
                .ok()
                .and(has_all())
                .filter(|has| *has)
        })?;
        Ok(kill(Pid::from_raw(launcher.id() as i32), Signal::SIGKILL)?)
    })?;
    fs::remove_file(case.path("out/run_on_cpu.folded"))?;
    case.merge("out").succeed()?;
    assert_eq!(has_all(), Some(true));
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

fn samples_are_kept_without_shared_mappings(case: &Case) -> Result<()> {
    needs_perf_events()?;
    let mut command = case.profiler("", "--cpu-sample --strict -d out -o run -- sleep 0.3")?;
    case.put_out_on("dvs", &mut command)?;
    command.succeed()?;
    assert!(Folded::read(case, "off_cpu")?.weight(&["sleep;"]) > 2e8);
    Ok(())
}

fn a_launcher_locks_a_bounded_amount_of_memory_on_a_large_node(case: &Case) -> Result<()> {
    if !geteuid().is_root() {
        return Err(skip("needs root, who may lock any amount of memory"));
    }
    build(case, "many_cpus_plugin.c")?;
    let mut command = sampler(case, "-- sh -c");
    command
        .arg("grep perf_event /proc/$PPID/maps")
        .env("LD_PRELOAD", case.path("many_cpus_plugin"));
    let length = |line: &str| {
        let [start, end] = [0, 1].map(|index| {
            u64::from_str_radix(line.split(['-', ' ']).nth(index).unwrap(), 16).unwrap()
        });
        end - start
    };
    let buffers = Vec::from_iter(command.succeed()?.stdout.lines().map(length));
    assert!(
        buffers.len() == 384 && buffers.iter().sum::<u64>() <= 128 << 20,
        "{} of {} bytes",
        buffers.len(),
        buffers[0]
    );
    Ok(())
}

fn starve(case: &Case, flags: &str, arguments: [&str; 2]) -> Result<()> {
    needs_perf_events()?;
    case.profile(
        "mi300x",
        flags,
        &case.app("starved_marked.hip")?,
        &[&arguments[0], &arguments[1]],
    )
    .map(drop)
}

fn samples_lie_in_their_ranges_and_explain_an_idle_gpu(case: &Case) -> Result<()> {
    let finding = || {
        Ok::<_, anyhow::Error>(
            case.json_of("report", "out")?["findings"]
                .as_array()
                .unwrap()
                .iter()
                .find(|it| it["kind"] == "host_bound")
                .cloned(),
        )
    };
    starve(case, "", ["10", "10"])?;
    assert_eq!(finding()?, None);
    assert_says(
        &case.offline("report out").succeed()?.stdout,
        "a run with --cpu-sample",
    );
    starve(case, "--cpu-sample", ["5", "0"])?;
    assert_eq!(finding()?, None);

    starve(
        case,
        "--cpu-sample --marker-trace -f csv rocpd pftrace",
        ["20", "10"],
    )?;
    let evidence = finding()?.context("there is no finding")?["evidence"]
        .as_str()
        .unwrap()
        .to_owned();
    let (running, waiting) = (
        evidence.find("running in prepare_batch"),
        evidence.find("waiting in usleep, called from read_batch"),
    );
    assert!(running.is_some() && running < waiting, "{evidence}");

    let database = rusqlite::Connection::open(case.path("out/run_results.db"))?;
    let query = "SELECT count(*), sum(EXISTS (SELECT 1 FROM regions r WHERE r.tid = s.tid AND r.pid = s.pid AND s.timestamp BETWEEN r.start AND r.end))
                 FROM samples s WHERE s.category = 'ON_CPU' AND s.call_stack LIKE '%prepare_batch%'";
    let (all, inside): (i64, i64) =
        database.query_row(query, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
    assert!(all > 40 && inside == all, "{inside} of {all}");
    let in_perfetto = case.python(
        "from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
packets = Trace.FromString(open('out/run_results.pftrace', 'rb').read()).packet
shared = lambda field: {it.iid: it for packet in packets for it in getattr(packet.interned_data, field)}
names, frames, stacks = map(shared, ['function_names', 'frames', 'callstacks'])
calls = lambda stack: [names[frames[frame].function_name_id].str for frame in stacks[stack].frame_ids]
print(sum(b'prepare_batch' in calls(it.perf_sample.callstack_iid) for it in packets if it.HasField('perf_sample')))",
    )?;
    assert_eq!(in_perfetto.trim().parse::<i64>()?, all);
    Ok(())
}

fn the_page_has_the_spawn_tree_and_flame_graphs(case: &Case) -> Result<()> {
    build(case, "split.c")?;
    sampler(case, "-- ./split 1 150").succeed()?;
    case.offline("report out --html page.html").succeed()?;
    case.browse("threads.cjs", "page.html")
}

/// The boxes of the page's first thread that say that it was off the CPU, given when that thread began.
fn off_the_cpu_on_the_page(case: &Case, began: u64) -> Result<Vec<[u64; 2]>> {
    case.offline("report out --html page.html").succeed()?;
    let page = fs::read_to_string(case.path("page.html"))?;
    let data = page
        .split_once(r#"id="data">"#)
        .and_then(|(_, rest)| rest.split_once("</script>"));
    let data: serde_json::Value = serde_json::from_str(data.context("the page has no data")?.0)?;
    let thread = &data["sampled"]["threads"][0];
    let (mut start, mut off) = (began - number(&thread["start"]), Vec::new());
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
    let in_rocpd = query::<String>(case, &format!(
        "SELECT json_array(s.timestamp - (own.extdata ->> 'weight'), s.timestamp) FROM samples s JOIN rocpd_sample own USING (id)
         WHERE s.category LIKE 'OFF_CPU%' AND s.tid = {} ORDER BY s.timestamp",
        busy.number("Thread_Id")
    ))?;
    let off: Vec<[u64; 2]> = in_rocpd
        .iter()
        .map(|row| serde_json::from_str(row))
        .collect::<Result<_, _>>()?;
    let on_the_page = off_the_cpu_on_the_page(case, busy.number("Start_Timestamp"))?;
    for stretches in [&on_the_page, &off] {
        let has_moment = |[start, end]: &&[u64; 2]| {
            moments.partition_point(|it| it <= start) < moments.partition_point(|it| it < end)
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

//! Which files are one run, and the names of several.

use crate::chrome_traces::{event, trace};
use crate::json_files::counted_process;
use crate::reading::Folder;

const MILLISECOND: u64 = 1_000_000;

/// A trace of one kernel, which starts this many milliseconds after an hour since boot.
fn kernel(agent: u32, start: u64, milliseconds: u64) -> String {
    let start = (3_600_000 + start) * MILLISECOND;
    format!(
        "Agent_Id,Kernel_Name,Grid_Size,Start_Timestamp,End_Timestamp\n{agent},k,1,{start},{}",
        start + milliseconds * MILLISECOND
    )
}

/// The dispatches of the folder's one run, or else the name and the dispatches of each.
fn runs(files: &[(&str, String)]) -> String {
    let files = Vec::from_iter(files.iter().map(|(name, text)| (*name, text.as_str())));
    runs_in(&Folder::with(&files))
}

fn runs_in(folder: &Folder) -> String {
    let dispatches = |path| Ok::<_, String>(folder.read(path, false)?.1.totals.dispatches());
    let refusal = match dispatches("DIR") {
        Ok(count) => return count.to_string(),
        Err(refusal) => refusal,
    };
    let names = refusal
        .split_whitespace()
        .skip(1)
        .filter(|word| word.starts_with("DIR"));
    let names = names.map(|name| name.trim_end_matches(','));
    let each = names.map(|name| format!("{name}: {}", dispatches(name).unwrap()));
    Vec::from_iter(each).join(", ")
}

#[test]
fn processes_are_one_run_if_they_ran_together() {
    let pair = |other: String| {
        runs(&[
            ("n1/70_kernel_trace.csv", kernel(1, 0, 100)),
            ("n1/71_kernel_trace.csv", other),
        ])
    };
    assert_eq!(pair(kernel(1, 50, 100)), "2");
    assert_eq!(pair(kernel(2, 3000, 100)), "2");
    for rerun in [kernel(1, 3000, 100), kernel(2, 60_000, 100)] {
        assert_eq!(pair(rerun), "DIR/n1/70: 1, DIR/n1/71: 1, DIR@all: 2");
    }
}

#[test]
fn other_names_are_other_runs() {
    let files = [
        ("before_kernel_trace.csv", kernel(1, 0, 100)),
        (
            "before_kernel_stats.csv",
            "Name,Calls,TotalDurationNs\nk,1,5".into(),
        ),
        ("after_kernel_trace.csv", kernel(2, 50, 100)),
        (
            "old/deep/results.csv",
            "KernelName,gpu-id,grd\nk,0,1\nl,0,1\nm,0,1".into(),
        ),
        (
            "old/deep/results.stats.csv",
            "Name,Calls,TotalDurationNs\nk,1,5".into(),
        ),
        ("old/deep/results.db", "not rocpd".into()),
        ("notes.csv", "a,b\n1,2".into()),
        ("after_kernel_trace copy.csv", kernel(2, 50, 100)),
        ("config.json", "{}".into()),
    ];
    assert_eq!(runs(&files), "DIR/after: 1, DIR/before: 1, DIR/old: 3");
}

#[test]
fn reruns_of_several_processes_or_passes_are_numbered_by_time() {
    let ranks = [
        ("n1/90_kernel_trace.csv", kernel(1, 0, 100)),
        ("n1/91_kernel_trace.csv", kernel(2, 1, 100)),
        ("n1/92_kernel_trace.csv", kernel(3, 2, 100)),
        ("n1/10_kernel_trace.csv", kernel(1, 60_000, 100)),
        ("n1/11_kernel_trace.csv", kernel(2, 60_001, 100)),
    ];
    assert_eq!(runs(&ranks), "DIR@1: 3, DIR@2: 2, DIR@all: 5");
    let passes = [
        ("pass_1/n1/1_results.json", counted_process("n1", [10, 19])),
        ("pass_2/n1/2_results.json", counted_process("n1", [20, 29])),
        ("pass_1/n1/3_results.json", counted_process("n1", [30, 39])),
        ("pass_2/n1/4_results.json", counted_process("n1", [40, 49])),
    ];
    assert_eq!(runs(&passes[..2]), "1");
    assert_eq!(runs(&passes), "DIR@1: 1, DIR@2: 1, DIR@all: 2");
    let named =
        ["pmc_1/a", "pmc_2/a", "pmc_1/b"].map(|name| format!("{name}_counter_collection.csv"));
    let named = [0, 1, 2].map(|index| (&*named[index], kernel(1, 5000 * index as u64, 1)));
    assert_eq!(runs(&named), "DIR/a: 1, DIR/b: 1");
}

#[test]
fn hosts_are_one_run_if_they_wrote_their_files_together() {
    let folder = Folder::with(&[
        ("n1/70_kernel_trace.csv", &kernel(1, 0, 100)),
        ("n2/55_kernel_trace.csv", &kernel(1, 900_000, 100)),
    ]);
    folder.date("n1/70_kernel_trace.csv", 0);
    folder.date("n2/55_kernel_trace.csv", 1);
    assert_eq!(runs_in(&folder), "2");
    let notes = folder.read("DIR", false).unwrap().1.input_notes;
    assert!(notes.concat().contains("since they were written together"));
    folder.date("n2/55_kernel_trace.csv", 600);
    assert_eq!(runs_in(&folder), "DIR/n1: 1, DIR/n2: 1, DIR@all: 2");
}

#[test]
fn a_run_has_one_trace_of_each_rank() {
    let of_rank = |rank: u32, second: u64| {
        let start = (1_700_000_000 + second) * 1_000_000;
        let events = [event("kernel", "k", [&start.to_string(), "1"], "")];
        trace(
            &events,
            &format!(r#""distributedInfo": {{"rank": {rank}}}"#),
        )
    };
    let files = [
        ("alpha.1.json", of_rank(0, 0)),
        ("beta.1.json", of_rank(1, 1)),
        (
            "build.json",
            trace(&[event("clang", "Frontend", ["1", "1"], "")], r#""a": 1"#),
        ),
        ("alpha.2.json", of_rank(0, 20)),
        ("beta.2.json", of_rank(1, 21)),
        ("gamma.json", of_rank(2, 86_400)),
    ];
    assert_eq!(runs(&files[..3]), "2");
    assert_eq!(runs(&files), "DIR@1: 2, DIR@2: 2, DIR/gamma.json: 1");
}

#[test]
fn workloads_are_one_run_only_where_they_are_named_by_rank() {
    let counters = || "Dispatch_ID,GPU_ID,Kernel_Name,Grid_Size,SQ_WAVES\n0,2,k,1,1".to_owned();
    let each = |names: [&str; 2]| {
        let names = names.map(|name| format!("{name}/pmc_perf.csv"));
        runs(&[(&names[0], counters()), (&names[1], counters())])
    };
    assert_eq!(each(["w/0", "w/1"]), "2");
    assert_eq!(each(["w/1024", "w/2048"]), "DIR/w/1024: 1, DIR/w/2048: 1");
    assert_eq!(each(["a/MI200", "b/MI200"]), "DIR/a: 1, DIR/b: 1");
}

#[test]
fn our_own_files_go_by_their_run_json() {
    let pair = |started: u64, rank: u32| {
        let about = |started: u64, rank: u32| {
            format!(r#"{{"started_ns": {started}, "job": "7.0", "ranks": {{"seen": [{rank}]}}}}"#)
        };
        runs(&[
            ("a_kernel_trace.csv", kernel(1, 0, 1)),
            ("a_run.json", about(1000, 0)),
            ("b_kernel_trace.csv", kernel(1, 60_000, 1)),
            ("b_run.json", about(started, rank)),
        ])
    };
    assert_eq!(pair(2000, 1), "2");
    for (started, rank) in [(2000, 0), (1000, 0), (90_000 * MILLISECOND, 1)] {
        assert_eq!(pair(started, rank), "DIR/a: 1, DIR/b: 1");
    }
}

#[test]
fn the_losses_of_a_pass_and_of_its_run_are_stated() {
    let about = |loss: &str| format!(r#"{{"started_ns": 5, "losses": ["{loss}"]}}"#);
    let folder = Folder::with(&[
        ("pmc_1/run_kernel_trace.csv", &kernel(1, 0, 1)),
        (
            "pmc_1/run_kernel_stats.csv",
            "Name,Calls,TotalDurationNs\nk,1,5",
        ),
        ("pmc_1/run_results.json", &counted_process("n1", [1, 2])),
        ("pmc_1/run_run.json", &about("a process was killed")),
        ("run_run.json", &about("pass 2 never ran")),
    ]);
    let files = [
        "kernel_trace.csv",
        "kernel_stats.csv",
        "results.json",
        "run.json",
    ];
    let paths = [
        "DIR",
        "DIR/run",
        "DIR/run_run.json",
        "DIR/pmc_1",
        "DIR/pmc_1/run",
    ];
    let files = files.map(|file| format!("DIR/pmc_1/run_{file}"));
    for path in files.iter().map(String::as_str).chain(paths) {
        let notes = folder.read(path, false).unwrap().1.input_notes;
        assert_eq!(
            notes[..2],
            ["a process was killed", "pass 2 never ran"],
            "{path}"
        );
    }
}

#[test]
fn a_rank_without_a_trace_is_stated() {
    let of_rank = |rank: u32| {
        let job = format!(r#""distributedInfo": {{"rank": {rank}, "world_size": 3}}"#);
        trace(&[event("kernel", "k", ["1", "1"], "")], &job)
    };
    let folder = Folder::with(&[("a.json", &of_rank(0)), ("b.json", &of_rank(2))]);
    let notes = |path| folder.read(path, false).unwrap().1.input_notes;
    assert_eq!(
        notes("DIR"),
        ["only 2 of the job's 3 ranks have a trace here"]
    );
    assert!(notes("DIR/a.json").is_empty());
    let empty = Folder::with(&[("7_results.json", "")]).read("DIR", false);
    assert!(
        empty
            .err()
            .unwrap()
            .starts_with("DIR/7_results.json is cut short")
    );
}

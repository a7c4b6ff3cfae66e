//! What `explain` says of its runs.

use std::fs;
use std::os::unix::fs::FileTypeExt;

use launch::{ChosenCalls, ParallelJob};

use crate::terminal::table::counted;

const OUTSIDE: &str = "An MPI program cannot start twice in one step, and needs rocprof-rs \
                       outside: rocprof-rs explain -- srun APP";

/// What is about to happen. The counters need `passes` runs.
pub fn announcement(passes: usize, job: &ParallelJob) -> String {
    let (times, then) = match passes {
        1 => ("twice".to_owned(), "once".to_owned()),
        _ => (format!("{} times", passes + 1), format!("{passes} times")),
    };
    let mut text = format!(
        "rocprof-rs: the program runs {times}: once to trace it, and then {then} to count the \
         kernels that took the time\n"
    );
    if job.shared.is_some() {
        text += &format!("rocprof-rs: every rank does. {OUTSIDE}\n");
    }
    text
}

pub fn choice(calls: &ChosenCalls) -> String {
    let kernels = counted(calls.len() as u64, "kernel", "kernels");
    match calls.values().any(Vec::is_empty) {
        true => format!("rocprof-rs: counting the selected calls of {kernels}\n"),
        false => format!("rocprof-rs: counting a few calls of {kernels}\n"),
    }
}

/// A note on a second run that ended badly after a first that did not, with the likely cause.
pub fn second_run_failed(mishap: &str, job: &ParallelJob) -> String {
    let is_a_pipe = |about: fs::Metadata| about.file_type().is_fifo();
    let hint = if job.shared.is_some() {
        format!(". {OUTSIDE}")
    } else if fs::metadata("/dev/stdin").is_ok_and(is_a_pipe) {
        ". If the program reads stdin, give it a file: a pipe can be read only once".to_owned()
    } else {
        String::new()
    };
    format!("the second run {mishap}, so counters may be missing{hint}")
}

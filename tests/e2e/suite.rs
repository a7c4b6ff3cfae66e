//! The list of all tests, and running them side by side.

use std::process::ExitCode;
use std::sync::{PoisonError, RwLock};
use std::{env, thread};

use libtest_mimic::{Arguments, Completion, Failed, Trial};

use crate::rig::{Case, Skip, Stack, is_full_suite};

/// More tests at once than this gain little, and each may use gigabytes.
const MOST_THREADS: usize = 16;

pub struct Test {
    /// The module's path and the function's name.
    pub name: &'static str,
    pub body: fn(&Case) -> anyhow::Result<()>,
    /// The test runs once on each of these.
    pub stacks: &'static [Stack],
    /// Whether the test measures time or shares of a CPU, so that no other may run beside it.
    pub runs_alone: bool,
}

inventory::collect!(Test);

/// Adds a file's tests to the suite. main.rs shows how it is used.
macro_rules! tests {
    ($(on $stacks:tt $($alone:ident)? { $($name:ident),* $(,)? })*) => {
        $(tests!(@group $stacks, tests!(@is_alone $($alone)?), $($name)*);)*
    };
    (@group $stacks:tt, $runs_alone:expr, $($name:ident)*) => {$(
        inventory::submit!($crate::suite::Test {
            name: concat!(module_path!(), "::", stringify!($name)),
            body: $name,
            stacks: {
                use $crate::rig::Stack::*;
                &$stacks
            },
            runs_alone: $runs_alone,
        });
    )*};
    (@is_alone alone) => { true };
    (@is_alone) => { false };
}
pub(crate) use tests;

/// Runs the tests that the command line chooses, one on each core.
pub fn run() -> ExitCode {
    let mut all = Vec::new();
    for test in inventory::iter::<Test> {
        all.extend(test.stacks.iter().map(|stack| (test, *stack)));
    }
    // Tests that run alone come last, so that no core idles while one of them waits for its turn.
    all.sort_by_key(|(test, stack)| (test.runs_alone, *stack, test.name));
    let trials = all.into_iter().map(|(test, stack)| {
        let name = format!(
            "{}::{}",
            stack.name(),
            test.name.trim_start_matches("e2e::")
        );
        Trial::ignorable_test(name, move || run_in_turn(test, stack))
    });

    // As Rust's own harness does, this takes several filters. libtest-mimic takes only one.
    let mut words = Vec::from_iter(env::args());
    let leading = words[1..]
        .iter()
        .take_while(|word| !word.starts_with('-'))
        .count();
    let mut trials = Vec::from_iter(trials);
    if leading > 1 {
        let filters = Vec::from_iter(words.drain(1..=leading));
        trials.retain(|trial| filters.iter().any(|filter| trial.name().contains(filter)));
    }

    let mut arguments = Arguments::from_iter(words);
    let cores = thread::available_parallelism().map_or(1, usize::from);
    arguments
        .test_threads
        .get_or_insert(cores.min(MOST_THREADS));
    let conclusion = libtest_mimic::run(&arguments, trials);
    if !is_full_suite() && conclusion.num_ignored > 0 {
        println!(
            "Tests that need ROCm or a download were skipped: `cargo xtask test` runs them.\n"
        );
    }
    conclusion.exit_code()
}

fn run_in_turn(test: &Test, stack: Stack) -> Result<Completion, Failed> {
    static MACHINE: RwLock<()> = RwLock::new(());
    let run = || Case::new(stack).and_then(|case| (test.body)(&case));
    let outcome = if test.runs_alone {
        let _alone = MACHINE.write().unwrap_or_else(PoisonError::into_inner);
        run()
    } else {
        let _shared = MACHINE.read().unwrap_or_else(PoisonError::into_inner);
        run()
    };
    match outcome.map_err(anyhow::Error::downcast) {
        Ok(()) => Ok(Completion::Completed),
        Err(Ok(Skip(reason))) => Ok(Completion::ignored_with(format!("skipped: {reason}"))),
        Err(Err(error)) => Err(format!("{error:?}").into()),
    }
}

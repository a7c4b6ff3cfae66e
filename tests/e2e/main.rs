//! End-to-end tests: the real binary, AMD's real runtime, and the virtual GPU's log as the truth.

mod backends;
mod copies;
mod counters;
mod diffs;
mod disks;
mod dispatches;
mod doctor;
mod drop_in;
mod endings;
mod event_sets;
mod file_systems;
mod findings;
mod foreign_files;
mod formats;
mod gpu_models;
mod input_keys;
mod inputs;
mod install;
mod installations;
mod intervals;
mod kernels;
mod late_clients;
mod launcher;
mod listings;
mod losses;
mod merging;
mod metrics;
mod multiplexing;
mod passes;
mod processes;
mod ranks;
mod real_programs;
mod registers;
mod reports;
mod reruns;
mod resources;
mod rig;
mod rocm10;
mod rocprofv3;
mod sampling;
mod selection;
mod slurm;
mod soak;
mod survival;
mod texts;
mod traces;
mod virtual_gpu;
mod windows;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Trial};
use nix::sys::signal::{SigHandler, Signal};

use rig::{Case, Skip, Stack};

/// A test's name and body.
type Test = (&'static str, fn(&Case) -> anyhow::Result<()>);

/// Lists a module's tests under their function names.
#[macro_export]
macro_rules! tests {
    ($($name:ident),* $(,)?) => {
        &[$((concat!(module_path!(), "::", stringify!($name)), $name)),*]
    };
}

fn trial(stack: Stack, (name, body): Test) -> Trial {
    let name = format!("{}::{}", stack.name(), name.trim_start_matches("e2e::"));
    Trial::ignorable_test(name, move || {
        match Case::new(stack).and_then(|case| body(&case)) {
            Ok(()) => Ok(Completion::Completed),
            Err(error) => match error.downcast::<Skip>() {
                Ok(Skip(reason)) => Ok(Completion::ignored_with(format!("skipped: {reason}"))),
                Err(error) => Err(format!("{error:?}").into()),
            },
        }
    })
}

fn main() -> ExitCode {
    if let Some(options) = xtask::soak::Options::received() {
        return soak::main(&options);
    }
    // A shell ignores these for a command in the background, and every program under test would inherit that.
    for signal in [Signal::SIGINT, Signal::SIGQUIT] {
        // SAFETY: no handler is installed.
        let _ = unsafe { nix::sys::signal::signal(signal, SigHandler::SigDfl) };
    }
    let everywhere = [
        dispatches::TESTS,
        counters::TESTS,
        survival::TESTS,
        processes::TESTS,
        endings::TESTS,
        traces::TESTS,
        copies::TESTS,
        intervals::TESTS,
        event_sets::TESTS,
        soak::TESTS,
    ];
    let on_hsa = [
        dispatches::HSA_TESTS,
        counters::HSA_TESTS,
        survival::HSA_TESTS,
    ];
    let on_each_backend = [
        resources::TESTS,
        kernels::TESTS,
        rocprofv3::TESTS,
        doctor::TESTS,
        gpu_models::BACKEND_TESTS,
        disks::TESTS,
        merging::KILL_TESTS,
        metrics::TESTS,
        multiplexing::TESTS,
        passes::TESTS,
        selection::TESTS,
        sampling::TESTS,
        traces::BACKEND_TESTS,
        windows::TESTS,
        drop_in::TESTS,
        slurm::TESTS,
        real_programs::TESTS,
    ];
    let once = [
        launcher::TESTS,
        survival::ONCE,
        listings::TESTS,
        installations::TESTS,
        gpu_models::TESTS,
        resources::COMPILER_TESTS,
        doctor::FAULT_TESTS,
        endings::SIGNAL_TESTS,
        disks::LAUNCHER_TESTS,
        file_systems::TESTS,
        endings::EXEC_TESTS,
        merging::TESTS,
        ranks::TESTS,
        metrics::LAUNCHER_TESTS,
        multiplexing::LAUNCHER_TESTS,
        passes::LAUNCHER_TESTS,
        inputs::TESTS,
        traces::LAUNCHER_TESTS,
        formats::TESTS,
        kernels::OFFLINE_TESTS,
        reports::TESTS,
        findings::TESTS,
        diffs::TESTS,
        foreign_files::TESTS,
        input_keys::TESTS,
        registers::TESTS,
        reruns::TESTS,
        texts::TESTS,
        intervals::LAUNCHER_TESTS,
        event_sets::ONCE,
        sampling::HOST_TESTS,
        drop_in::LAUNCHER_TESTS,
        slurm::LAUNCHER_TESTS,
        virtual_gpu::TESTS,
        install::TESTS,
    ];
    let trials = Stack::ALL.into_iter().flat_map(|stack| {
        let groups = match stack {
            Stack::Rocm7 => [&once[..], &everywhere, &on_each_backend, &on_hsa].concat(),
            Stack::Rocm63 => [
                &everywhere[..],
                &on_hsa,
                &[counters::ROCM_6_3_TESTS, installations::ROCM_6_3_TESTS],
            ]
            .concat(),
            Stack::Sdk => [
                &everywhere[..],
                &on_each_backend,
                &[
                    backends::TESTS,
                    metrics::SDK_TESTS,
                    reports::SDK_TESTS,
                    event_sets::SDK_TESTS,
                ],
            ]
            .concat(),
            Stack::Rocm10 => {
                vec![
                    &rocm10::SHARED,
                    rocm10::TESTS,
                    losses::TESTS,
                    late_clients::TESTS,
                ]
            }
        };
        groups
            .concat()
            .into_iter()
            .map(move |test| trial(stack, test))
    });
    let mut arguments = Arguments::from_args();
    // Each test keeps several threads busy.
    arguments.test_threads.get_or_insert(
        std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(3)),
    );
    let conclusion = libtest_mimic::run(&arguments, trials.collect());
    rig::cluster::stop();
    conclusion.exit_code()
}

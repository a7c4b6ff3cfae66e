//! ROCm 10's queues, copies and calls, on the stand-in of tests/rocm10.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::rig::rocm10::{Sdk, source};
use crate::rig::{Case, Profile, Run, Truth, assert_says, sdk_root, skip};
use crate::suite::tests;

tests! {
    on [Rocm10] {
        the_stand_in_has_the_layouts_of_rocm_10_s_headers,
        the_stand_in_has_the_layouts_of_the_sdk_s_headers,
        hip_s_streams_keep_their_priority_and_mask,
        described_queues_are_recorded_and_fail_as_unprofiled,
        counted_queues_are_recorded_and_shared_as_unprofiled,
        counted_queues_are_a_loss_under_an_sdk_without_intercept_queues,
        a_real_sdk_counts_on_described_queues,
        each_entry_of_a_batch_copy_has_a_row,
        the_new_calls_are_traced_by_name,
        a_runtime_that_does_not_register_is_followed_too,
        an_sdk_without_intercept_queues_gets_no_spare_ones,
        a_cooperative_launch_ends_cleanly_under_an_sdk,
        auto_samples_intervals_through_hsa,
    }
}

/// How a program is profiled: the SDK that records (none for the hsa backend), and more flags.
pub type Setup<'a> = (Option<Sdk>, &'a str);

pub const HSA: Setup<'_> = (None, "");
pub const INLINE: Setup<'_> = (Some(Sdk::Inline), "");
pub const INTERCEPTING: Setup<'_> = (Some(Sdk::Intercepting), "");
const COUNTING: Setup<'_> = (None, "--pmc SQ_WAVES");
const REAL_COUNTING: Setup<'_> = (Some(Sdk::Real), "--pmc SQ_WAVES");

/// A program, with its arguments and variables.
pub struct Program<'a> {
    case: &'a Case,
    path: PathBuf,
    arguments: Vec<PathBuf>,
    variables: Vec<(&'a str, &'a OsStr)>,
}

impl<'a> Program<'a> {
    /// A program of tests/apps.
    pub fn app(case: &'a Case, name: &str, arguments: &[&str]) -> Result<Self> {
        let arguments = arguments.iter().map(PathBuf::from).collect();
        Ok(Self {
            case,
            path: case.app(name)?,
            arguments,
            variables: Vec::new(),
        })
    }

    /// A program of tests/rocm10/programs.
    pub fn hsa(case: &'a Case, name: &str) -> Result<Self> {
        let arguments = vec![case.module("gfx942", "first", 1)?];
        Ok(Self {
            case,
            path: case.rocm_10_program(name)?,
            arguments,
            variables: Vec::new(),
        })
    }

    pub fn with(mut self, variable: &'a str, value: &'a (impl AsRef<OsStr> + ?Sized)) -> Self {
        self.variables.push((variable, value.as_ref()));
        self
    }

    fn completed(&self, mut command: Command) -> Command {
        command
            .args(&self.arguments)
            .envs(self.variables.iter().copied());
        command
    }

    pub fn unprofiled(&self) -> Result<Command> {
        Ok(self.completed(self.case.command("mi300x", &self.path)?))
    }

    /// What the program prints and what the GPU logs, when the program is not profiled.
    fn alone(&self) -> Result<(String, Truth)> {
        Ok((self.unprofiled()?.succeed()?.stdout, self.case.truth()?))
    }

    pub fn profiling(&self, (sdk, flags): Setup<'_>) -> Result<Command> {
        let _ = std::fs::remove_dir_all(self.case.path("out"));
        let chooses = sdk.is_some() && !flags.contains("--backend");
        let flags = format!("{flags} {}", if chooses { "--backend sdk" } else { "" });
        let mut command = if sdk == Some(Sdk::Inline) {
            let inline = "ROCPROFILER_QUEUE_INTERPOSITION=1";
            self.case
                .profiling("mi300x", &flags, "env".as_ref(), &[&inline, &self.path])?
        } else {
            self.case.profiling("mi300x", &flags, &self.path, &[])?
        };
        sdk.map(|sdk| self.case.add_sdk(&mut command, sdk))
            .transpose()?;
        Ok(self.completed(command))
    }

    /// Profiles the program. The files must agree with the log, and there must be no warning.
    pub fn profile(&self, setup: Setup<'_>) -> Result<Profile> {
        let finished = self
            .profiling(setup)?
            .succeed()
            .with_context(|| format!("{setup:?}"))?;
        assert!(
            self.case.run_json().is_ok(),
            "{setup:?}: {}",
            finished.stderr
        );
        let profile = self.case.check(finished)?;
        let backend = if setup.0.is_some() { "sdk" } else { "hsa" };
        let is_as_asked = setup.1.contains("--backend") || profile.run["backend"] == backend;
        let is_quiet = profile.run["warnings"] == serde_json::json!([]);
        assert!(
            is_as_asked && is_quiet,
            "{setup:?}: {}",
            profile.finished.stderr
        );
        assert_eq!(
            profile.counters.rows.is_empty(),
            !setup.1.contains("--pmc SQ_WAVES")
        );
        Ok(profile)
    }
}

/// For each kernel, by its number of waves: the driver's priority of its queue, and the first two
/// words of the CU mask.
fn scheduling(truth: &Truth) -> BTreeMap<u64, (String, String)> {
    let of_queue = |queue| {
        let settings = &truth.queues[queue];
        let mask = settings
            .get("cu_mask")
            .map_or("ffffffff,ffffffff", String::as_str);
        (
            settings["priority"].clone(),
            mask.split(',').take(2).collect::<Vec<_>>().join(","),
        )
    };
    truth
        .kernels
        .iter()
        .map(|(_, queue, waves)| (*waves, of_queue(queue)))
        .collect()
}

fn compile(case: &Case, file: &str, headers: &Path) -> Result<()> {
    let mut command = case.cxx();
    command
        .args(["-fsyntax-only", "-D__HIP_PLATFORM_AMD__", "-I"])
        .arg(headers)
        .arg(source(file));
    command.succeed().map(drop)
}

fn the_stand_in_has_the_layouts_of_rocm_10_s_headers(case: &Case) -> Result<()> {
    let headers = std::env::var_os("ROCM10_INCLUDE")
        .ok_or_else(|| skip("needs ROCm 10's HSA headers under ROCM10_INCLUDE"))?;
    compile(case, "hsa_layouts.cpp", headers.as_ref())
}

fn the_stand_in_has_the_layouts_of_the_sdk_s_headers(case: &Case) -> Result<()> {
    let root = sdk_root()?;
    if !root.join("lib/librocprofiler-sdk.so.1").exists() || !root.join("include/hsakmt").exists() {
        return Err(skip(
            "needs the headers of rocprofiler-sdk 1.x and hsakmt under ROCM_PATH",
        ));
    }
    compile(case, "sdk_layouts.cpp", &root.join("include"))
}

fn check_hip_s_streams(case: &Case, setups: &[Setup<'_>]) -> Result<()> {
    let program = Program::app(case, "priorities.hip", &[])?;
    let expected = scheduling(&program.alone()?.1);
    // The thunk's numbers for normal, low and high.
    assert_eq!(
        [1, 2, 3].map(|waves| expected[&waves].0.as_str()),
        ["7", "0", "b"]
    );
    assert_eq!(expected[&4].1, "ff00ff,f");
    for setup in setups {
        assert_eq!(
            scheduling(&program.profile(*setup)?.truth),
            expected,
            "{setup:?}"
        );
    }
    Ok(())
}

fn hip_s_streams_keep_their_priority_and_mask(case: &Case) -> Result<()> {
    check_hip_s_streams(case, &[HSA, COUNTING, INLINE, INTERCEPTING])
}

fn check_described_queues(case: &Case, setups: &[Setup<'_>]) -> Result<()> {
    let program = Program::hsa(case, "described_queues")?;
    let (printed, truth) = program.alone()?;
    let statuses = printed
        .strip_suffix("3 3 3 3\n")
        .context("the flags were changed")?;
    assert_eq!(
        scheduling(&truth)[&3],
        ("b".to_owned(), "ff00ff,f".to_owned())
    );
    for setup in setups {
        let profile = program.profile(*setup)?;
        // The flags must tell that the rings are in system memory.
        assert_eq!(
            profile.finished.stdout,
            format!("{statuses}0 0 0 0\n"),
            "{setup:?}"
        );
        assert_eq!(scheduling(&profile.truth), scheduling(&truth), "{setup:?}");
    }
    Ok(())
}

fn described_queues_are_recorded_and_fail_as_unprofiled(case: &Case) -> Result<()> {
    check_described_queues(case, &[HSA, COUNTING, INLINE, INTERCEPTING])
}

fn a_real_sdk_counts_on_described_queues(case: &Case) -> Result<()> {
    sdk_root()?;
    check_hip_s_streams(case, &[REAL_COUNTING])?;
    check_described_queues(case, &[REAL_COUNTING])
}

fn counted_queues_are_recorded_and_shared_as_unprofiled(case: &Case) -> Result<()> {
    let program = Program::hsa(case, "counted_queues")?.with("GPU_MAX_HW_QUEUES", "2");
    let (printed, truth) = program.alone()?;
    assert!(
        printed.starts_with("0:3 1:2 0:3 1:2 0:3 2:3 3:2 "),
        "{printed}"
    );
    for setup in [HSA, COUNTING, INTERCEPTING] {
        let profile = program.profile(setup)?;
        assert_eq!(profile.finished.stdout, printed, "{setup:?}");
        assert_eq!(scheduling(&profile.truth), scheduling(&truth), "{setup:?}");
        let used: HashSet<u64> = profile
            .truth
            .kernels
            .iter()
            .map(|(_, queue, _)| *queue)
            .collect();
        assert_eq!(
            (profile.trace.rows.len(), used.len()),
            (16, 3 * 2),
            "{setup:?}"
        );
    }
    Ok(())
}

/// AMD's SDK does not see counted queues, and cannot share a plain queue among handles.
fn counted_queues_are_a_loss_under_an_sdk_without_intercept_queues(case: &Case) -> Result<()> {
    let program = Program::hsa(case, "counted_queues")?.with("GPU_MAX_HW_QUEUES", "2");
    let (printed, _) = program.alone()?;
    let finished = program.profiling(INLINE)?.succeed()?;
    assert_eq!(finished.stdout, printed);
    assert_says(&finished.stderr, "does not follow");
    assert_eq!(case.run_json()?["complete"], false);
    Ok(())
}

fn each_entry_of_a_batch_copy_has_a_row(case: &Case) -> Result<()> {
    let program = Program::hsa(case, "batch_copies")?;
    program.alone()?;
    let up = "HOST_TO_DEVICE";
    let down = "DEVICE_TO_HOST";
    let across = "DEVICE_TO_DEVICE";
    let mut expected = vec![(1, up), (2, up), (3, up), (4, down), (5, down), (6, down)];
    expected.extend([(7, across), (7, down)]);
    expected.extend((8..=10).flat_map(|kib| [(kib, down), (kib, up)]));
    for sdk in [None, Some(Sdk::Intercepting)] {
        let kernel = program
            .profile((sdk, "--memory-copy-trace"))?
            .truth
            .kernels
            .remove(0)
            .0;
        let copies = case.table("out/run_memory_copy_trace.csv")?;
        let mut found = Vec::new();
        for row in &copies.rows {
            let [start, end] =
                ["Start_Timestamp", "End_Timestamp"].map(|column| row.number(column));
            assert!(
                [kernel.end, start, end, kernel.end + 150_000_000_000].is_sorted(),
                "{row:?}"
            );
            let direction = row.text("Direction").trim_start_matches("MEMORY_COPY_");
            found.push((row.number("Bytes") / 1024, direction));
        }
        found.sort();
        assert_eq!(found, expected, "{sdk:?}");
    }
    Ok(())
}

fn the_new_calls_are_traced_by_name(case: &Case) -> Result<()> {
    let program = Program::hsa(case, "new_calls")?;
    let (printed, _) = program.alone()?;
    let names: Vec<&str> = printed
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    assert_eq!(names.len(), 91 - 76);
    for sdk in [None, Some(Sdk::Inline)] {
        assert_eq!(
            program.profile((sdk, "--hsa-amd-trace"))?.finished.stdout,
            printed
        );
        assert_eq!(
            case.table("out/run_hsa_api_trace.csv")?.column("Function"),
            names,
            "{sdk:?}"
        );
    }
    Ok(())
}

fn a_runtime_that_does_not_register_is_followed_too(case: &Case) -> Result<()> {
    let program =
        Program::app(case, "priorities.hip", &[])?.with("ROCM10_STAND_IN", "unregistered");
    let profile = program.profile((Some(Sdk::Inline), "--backend auto --pmc SQ_WAVES"))?;
    assert_eq!(profile.run["backend"], "hsa");
    Ok(())
}

/// ROCm 7.14 has such an SDK, and a HIP that calls `hsa_queue_create`.
const HIP_VERSIONS: [&str; 2] = ["", "old-hip"];

fn an_sdk_without_intercept_queues_gets_no_spare_ones(case: &Case) -> Result<()> {
    for hip in HIP_VERSIONS {
        let program = Program::app(case, "priorities.hip", &[])?.with("ROCM10_STAND_IN", hip);
        let needed = program.alone()?.1.queues.len();
        let made = program.profile(INLINE)?.truth.queues.len();
        // The profiler may need one queue to learn that the SDK wants none.
        assert!(
            made <= needed + 1,
            "{hip}: {made} queues were made, for {needed}"
        );
    }
    Ok(())
}

fn a_cooperative_launch_ends_cleanly_under_an_sdk(case: &Case) -> Result<()> {
    for hip in HIP_VERSIONS {
        let program = Program::app(case, "cooperative.hip", &[])?.with("ROCM10_STAND_IN", hip);
        for setup in [INLINE, INTERCEPTING] {
            assert_eq!(
                program.profile(setup)?.trace.of_kernel("together").len(),
                3,
                "{hip} {setup:?}"
            );
        }
    }
    Ok(())
}

fn auto_samples_intervals_through_hsa(case: &Case) -> Result<()> {
    let flags = "--backend auto --pmc-interval 10ms --pmc SQ_WAVES";
    let program = Program::app(case, "paced.hip", &["20"])?;
    let said = program
        .profiling((Some(Sdk::Inline), flags))?
        .succeed()?
        .stderr;
    let run = case.run_json().with_context(|| said.clone())?;
    assert!(run["backend"] == "hsa" && run["complete"] == true, "{said}");
    let sampled = case
        .table("out/run_counter_samples.csv")?
        .numbers("Counter_Value");
    let waves = case.truth()?.kernels.into_iter().map(|(.., waves)| waves);
    assert_eq!(sampled.into_iter().sum::<u64>(), waves.sum::<u64>());
    Ok(())
}

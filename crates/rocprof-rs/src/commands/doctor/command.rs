//! Running the checks in order, and printing them.

use std::process::ExitCode;

use anyhow::Result;

use super::checks::{Checks, Status, Topic};
use super::self_test::SelfTest;
use super::{gpus, installation};
use crate::options::subcommands::DoctorOptions;
use crate::probe::question::Question;
use crate::terminal::listing;

pub fn run(options: &DoctorOptions) -> Result<ExitCode> {
    let mut checks = Checks::new();
    let rocm_root = options.rocm_root.as_deref();
    let rocm = installation::check(&mut checks, rocm_root);
    let gpus = gpus::check_driver(&mut checks);
    let may_use_gpus = gpus::check_permissions(&mut checks, &gpus);
    gpus::check_power(&mut checks, &gpus);
    gpus::check_pc_sampling(&mut checks, &gpus);
    match &rocm.hip {
        Some(hip) if may_use_gpus => {
            let workload = Question::Fill {
                hip: std::path::absolute(hip)?,
                with_own_runtime: rocm.is_one_installation,
            };
            SelfTest {
                rocm_root,
                workload,
            }
            .run(&mut checks, rocm.has_sdk, &gpus)?;
        }
        _ => checks.on(Topic::SelfTest, "all").problem(
            Status::Error,
            "it needs HIP and a usable GPU",
            "mend the problems above",
        ),
    }
    listing::write(if options.prints_json {
        serde_json::to_string_pretty(&checks)? + "\n"
    } else {
        checks.table()
    })?;
    Ok(if checks.ok {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

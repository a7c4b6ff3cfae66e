//! `rocprof-rs doctor`: what this machine has, what is wrong with it, and a test on each GPU.

mod machine;
mod self_test;

use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use crate::cli::{Doctor, ReportFormat};
use crate::probe::Question;
use crate::terminal::listing;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// Something optional is missing, or was not tried.
    Note,
    Warning,
    /// Profiling will not work, or gives wrong values.
    Error,
}

#[derive(Serialize)]
struct Check {
    /// `rocm`, `gpus`, `permissions`, `power`, `backends` or `self-test`.
    topic: &'static str,
    subject: String,
    status: Status,
    finding: String,
    remedy: Option<String>,
}

#[derive(Default, Serialize)]
struct Report {
    schema_version: u32,
    version: &'static str,
    /// Whether no check found an error.
    ok: bool,
    checks: Vec<Check>,
}

/// Adds checks on one subject to a report.
struct Subject<'a> {
    report: &'a mut Report,
    topic: &'static str,
    name: String,
}

impl Report {
    fn on(&mut self, topic: &'static str, name: impl ToString) -> Subject<'_> {
        Subject {
            report: self,
            topic,
            name: name.to_string(),
        }
    }

    fn text(&self) -> String {
        let rows = self.checks.iter().flat_map(|check| {
            let status = ["ok", "note", "WARNING", "ERROR"][check.status as usize];
            let finding = [status, check.topic, &check.subject, &check.finding].map(String::from);
            let remedy = check
                .remedy
                .as_ref()
                .map(|remedy| ["", "", "", &format!("-> {remedy}")].map(String::from));
            [Some(finding), remedy].into_iter().flatten().map(Vec::from)
        });
        let verdict = if self.ok {
            "rocprof-rs works here."
        } else {
            "rocprof-rs does not fully work here."
        };
        format!(
            "{}\n{verdict}\n",
            listing::align(
                &["Status", "Topic", "Subject", "Finding"],
                &rows.collect::<Vec<_>>()
            )
        )
    }
}

impl Subject<'_> {
    fn add(self, status: Status, finding: impl ToString, remedy: Option<&str>) {
        let (topic, subject, finding, remedy) = (
            self.topic,
            self.name,
            finding.to_string(),
            remedy.map(str::to_owned),
        );
        self.report.checks.push(Check {
            topic,
            subject,
            status,
            finding,
            remedy,
        });
    }

    fn ok(self, finding: impl ToString) {
        self.add(Status::Ok, finding, None);
    }

    fn problem(self, status: Status, finding: impl ToString, remedy: &str) {
        self.add(status, finding, Some(remedy));
    }
}

pub fn run(options: &Doctor) -> Result<ExitCode> {
    let mut report = Report {
        schema_version: 1,
        version: env!("CARGO_PKG_VERSION"),
        ..Report::default()
    };
    let rocm = machine::check_rocm(&mut report, options.rocm_root.as_deref());
    let gpus = machine::check_gpus(&mut report);
    let may_use_gpus = machine::check_permissions(&mut report, &gpus);
    machine::check_power(&mut report, &gpus);
    match &rocm.hip {
        Some(hip) if may_use_gpus => {
            let test = Question::Fill {
                hip: std::path::absolute(hip)?,
                with_own_runtime: rocm.is_one_installation,
            };
            self_test::run(&mut report, options, &test, rocm.has_sdk, &gpus)?
        }
        _ => report.on("self-test", "all").problem(
            Status::Error,
            "it needs HIP and a usable GPU",
            "mend the problems above",
        ),
    }
    report.ok = report
        .checks
        .iter()
        .all(|check| check.status != Status::Error);
    listing::write(match options.format {
        ReportFormat::Table => report.text(),
        ReportFormat::Json => serde_json::to_string_pretty(&report)? + "\n",
    })?;
    Ok(if report.ok {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

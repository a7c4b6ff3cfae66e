//! `explain` on a virtual GPU that gives a kernel the values which a physical GPU measured.

use anyhow::Result;
use serde_json::{Value, json};

use super::setup::{assert_within_a_percent, kernel};
use crate::rig::{Case, Run, Table, reference};
use crate::suite::tests;

tests! {
    on [Rocm7, Sdk] {
        a_gemm_s_bank_conflicts_are_found,
    }
    on [Rocm7] {
        the_other_samples_get_their_verdicts,
        the_roofline_has_a_gemm_s_operations,
    }
}

/// A dispatch of a folder in ../shared/data/counted.
struct Sample {
    folder: &'static str,
    dispatch: &'static str,
    gpu: &'static str,
}

impl Sample {
    fn table(&self, file: &str) -> Result<Table> {
        Table::read(&reference(&format!("counted/{}/{file}", self.folder))?)
    }

    /// The sample's duration and the roofline's counters, for the kernel `hot`.
    fn figures(&self, case: &Case) -> Result<String> {
        let table = self.table("pmc_perf.csv")?;
        let [id, start, end] = match table.columns.iter().any(|column| column == "Index") {
            true => ["Index", "BeginNs", "EndNs"],
            false => ["Dispatch_ID", "Start_Timestamp", "End_Timestamp"],
        };
        let mut rows = table.rows.iter();
        let row = rows.find(|row| row.text(id) == self.dispatch).unwrap();
        let mut figures = format!("hot duration {:.0}\n", row.real(end) - row.real(start));
        let plan = case
            .profiler(self.gpu, "--dry-run --preset roofline")?
            .succeed()?
            .stdout;
        let planned = Vec::from_iter(plan.split_whitespace());
        for column in &table.columns {
            if planned.contains(&column.trim_end_matches("_sum")) && column.contains('_') {
                figures += &format!("hot {column} {:.0}\n", row.real(column));
            }
        }
        Ok(figures)
    }

    fn expected(&self, metric: &str) -> Result<f64> {
        let table = self.table("expected.csv")?;
        let mut rows = table.rows.iter();
        let row =
            rows.find(|row| row.text("dispatch") == self.dispatch && row.text("metric") == metric);
        Ok(row.unwrap_or_else(|| panic!("no {metric}")).real("value"))
    }

    /// The limits of `hot`, once their shares are seen to be those of expected.csv.
    fn explain(&self, case: &Case, flags: &str, steps: &str) -> Result<Value> {
        let printed = case
            .explain(
                self.gpu,
                &self.figures(case)?,
                &format!("--format json --strict {flags}"),
            )?
            .arg(case.app("solver.hip")?)
            .arg(steps)
            .succeed()?
            .stdout;
        let limits = kernel(&serde_json::from_str(&printed)?, "hot")["limits"].clone();
        for (key, metric) in [
            ("memory", "fabric share of HBM peak"),
            ("valu", "VALU Utilization"),
            ("mfma", "MFMA Utilization"),
            ("lds", "LDS busy"),
            ("vector_memory", "TA busy"),
        ] {
            assert_within_a_percent(&limits["percent"][key], self.expected(metric)?);
        }
        assert_within_a_percent(&limits["bytes_read"], self.expected("fabric read")?);
        assert_within_a_percent(&limits["bytes_written"], self.expected("fabric written")?);
        Ok(limits)
    }
}

fn a_gemm_s_bank_conflicts_are_found(case: &Case) -> Result<()> {
    let sample = Sample {
        folder: "gemm-fp8-mi325x",
        dispatch: "18",
        gpu: "mi325x",
    };
    assert_eq!(
        sample.explain(case, "", "12")?["limited_by"],
        json!(["lds"])
    );
    let text = case.offline("report out").succeed()?.stdout;
    assert!(text.contains("84") && text.contains("conflict"), "{text}");
    Ok(())
}

/// The verdicts are the model-labelled ones of expected.csv.
fn the_other_samples_get_their_verdicts(case: &Case) -> Result<()> {
    for (folder, dispatch, gpu, main_limit) in [
        ("gemm-fp8-mi325x", "33", "mi325x", "memory"),
        ("gemm-bf16-4096-mi325x", "36", "mi325x", "mfma"),
        ("mixbench-float-mi210", "2", "mi210", "memory"),
        ("mixbench-float-mi210", "162", "mi210", "valu"),
    ] {
        let sample = Sample {
            folder,
            dispatch,
            gpu,
        };
        let limits = sample.explain(case, "", "3")?;
        assert_eq!(limits["limited_by"][0], main_limit, "{folder} {dispatch}");
    }
    Ok(())
}

fn the_roofline_has_a_gemm_s_operations(case: &Case) -> Result<()> {
    let sample = Sample {
        folder: "gemm-bf16-4096-mi325x",
        dispatch: "97",
        gpu: "mi325x",
    };
    let limits = sample.explain(case, "--preset roofline", "40")?;
    assert_eq!(case.runs()?, 2);
    assert_within_a_percent(&limits["flops"], 2.0 * 4096f64.powi(3));
    assert_eq!(limits["limited_by"][0], "mfma");
    Ok(())
}

//! Running `explain` on solver.hip, whose kernels have the figures that a test gives them.

use std::fs;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::rig::Case;

/// On the 304 compute units and 8 XCCs of an MI300X, `hot` takes 2 ms at 2 GHz. Its vector ALUs
/// are busy for 90% of that, and it reads 532.48 MB, which is 5% of 5,324.8 GB/s. `warm` takes 1 ms,
/// and reads 80% of what it could. `tiny` keeps the model's 2 us.
pub const FIGURES: &str = "\
    hot duration 2000000
    hot GRBM_GUI_ACTIVE 32000000
    hot SQ_BUSY_CU_CYCLES 1200000000
    hot SQ_WAVE_CYCLES 4800000000
    hot SQ_ACTIVE_INST_VALU 1094400000
    hot SQ_THREAD_CYCLES_VALU 70041600000
    hot SQ_INSTS_VALU_FMA_F32 1000000000
    hot TCC_EA0_RDREQ 4160000
    hot TCC_BUBBLE 4160000
    warm duration 1000000
    warm GRBM_GUI_ACTIVE 16000000
    warm SQ_BUSY_CU_CYCLES 600000000
    warm SQ_WAVE_CYCLES 2400000000
    warm TCC_EA0_RDREQ 33280000
    warm TCC_BUBBLE 33280000
    other duration 2000000
";

impl Case {
    /// `rocprof-rs explain` into `out/run`, up to the `--`.
    pub fn explain(&self, gpus: &str, figures: &str, flags: &str) -> Result<Command> {
        let backend = self.stack.backend();
        let flags = format!("explain -d out -o run --backend {backend} {flags} --");
        let mut command = self.profiler(gpus, &flags)?;
        self.give_figures(&mut command, figures)?;
        Ok(command)
    }

    pub fn give_figures(&self, command: &mut Command, figures: &str) -> Result<()> {
        fs::write(self.path("figures"), figures)?;
        let _ = fs::remove_file(self.path("runs"));
        command.env("VIRTUAL_GPU_SAMPLES", self.path("figures"));
        Ok(())
    }

    /// `explain` of solver.hip with [`FIGURES`]. Its arguments can be added.
    pub fn explain_solver(&self, flags: &str) -> Result<Command> {
        let mut command = self.explain("mi300x", FIGURES, flags)?;
        command.arg(self.app("solver.hip")?);
        Ok(command)
    }

    /// How often solver.hip has started.
    pub fn runs(&self) -> Result<usize> {
        Ok(fs::read_to_string(self.path("runs"))?.lines().count())
    }

    /// How many dispatches of a kernel the second run has counted.
    pub fn counted_calls(&self, kernel: &str) -> Result<usize> {
        let counters = self.table("out/run_counted_counters.csv")?;
        Ok(counters.of_kernel(kernel).len())
    }
}

pub fn kernel<'a>(report: &'a Value, name: &str) -> &'a Value {
    let mut kernels = report["kernels"].as_array().unwrap().iter();
    kernels
        .find(|kernel| kernel["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {report:#}"))
}

#[track_caller]
pub fn assert_within_a_percent(value: &Value, expected: f64) {
    assert!(
        value
            .as_f64()
            .is_some_and(|value| (value - expected).abs() <= 0.01 * expected),
        "{value} is not {expected}"
    );
}

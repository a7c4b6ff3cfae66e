//! Running with PC sampling, and holding each sample against the virtual GPU's log of it.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::llvm;
use crate::rig::{Case, Profile, Row, Run, Table};

const TYPES: [&str; 3] = ["VALU", "MATRIX", "SCALAR"];

/// A line of the log.
pub struct Logged {
    pub kernel_start: u64,
    pub time: u64,
    pub address: u64,
    pub exec_mask: u64,
    /// The workgroup, the wave in it, the XCC and HW_ID.
    pub place: [u64; 4],
    pub snapshot: u64,
    pub waves: u64,
    pub is_stored: bool,
    pub kernel: String,
}

impl Logged {
    pub fn is_valid(&self) -> bool {
        self.waves == 0 || self.snapshot & (1 << 26 | 1) == 1
    }

    /// The four cells of a stochastic sample, without rocprofv3's prefixes.
    fn state(&self) -> String {
        let kind = TYPES
            .get(self.snapshot as usize >> 3 & 15)
            .unwrap_or(&"NO_INST");
        let reason = match self.snapshot >> 7 & 7 {
            2 => "WAITCNT",
            4 => "BARRIER_WAIT",
            5 => "ARBITER_NOT_WIN",
            _ => "OTHER_WAIT",
        };
        format!("{} {kind} {reason} {}", self.snapshot >> 1 & 1, self.waves)
    }
}

/// `driver` is the value of `VIRTUAL_GPU_PC_SAMPLING`.
pub fn sampling(
    case: &Case,
    [gpus, driver]: [&str; 2],
    flags: &str,
    app: &Path,
) -> Result<Command> {
    let mut command = case.profiling(gpus, flags, app, &[])?;
    fs::write(case.machine().join("pc_samples"), "")?;
    command.env("VIRTUAL_GPU_PC_SAMPLING", driver);
    Ok(command)
}

pub fn sample(case: &Case, gpus: &str, flags: &str, rounds: u32) -> Result<Profile> {
    let mut command = sampling(case, [gpus, "1.5"], flags, &case.app("inside_debug.hip")?)?;
    case.check(command.arg(rounds.to_string()).succeed()?)
}

pub fn logged(case: &Case) -> Result<Vec<Logged>> {
    let log = fs::read_to_string(case.machine().join("pc_samples"))?;
    let parse = |line: &str| {
        let (numbers, kernel) = line.rsplit_once(',').unwrap();
        let at = Vec::from_iter(numbers.split(',').map(|it| it.parse::<u64>().unwrap()));
        Logged {
            kernel_start: at[0],
            time: at[1],
            address: at[2],
            exec_mask: at[3],
            place: [at[4], at[5], at[6], at[7]],
            snapshot: at[8],
            waves: at[9],
            is_stored: at[10] == 1,
            kernel: kernel.to_owned(),
        }
    };
    Ok(log.lines().map(parse).collect())
}

/// The code object that the latest launch has kept for a kernel.
pub fn kept_object(case: &Case, kernel: &str) -> Result<PathBuf> {
    let files = fs::read_dir(case.launches()?.pop().unwrap().join("code"))?.flatten();
    let has_kernel = |path: &PathBuf| {
        path.extension().is_some_and(|it| it == "co")
            && String::from_utf8_lossy(&fs::read(path).unwrap()).contains(kernel)
    };
    files
        .map(|file| file.path())
        .find(has_kernel)
        .context("no such code object")
}

/// Holds the rows against the log and LLVM's tools. `object_of` gives the code object of a row of
/// the kernel trace, or `None` if that dispatch is to have no samples. Returns the number of rows.
pub fn check_rows(
    case: &Case,
    method: &str,
    object_of: impl Fn(&Row) -> Option<PathBuf>,
) -> Result<usize> {
    let trace = case.table("out/run_kernel_trace.csv")?;
    let by_start = HashMap::<_, _>::from_iter(trace.rows.iter().map(|row| {
        (
            (row.span()[0], row.text("Kernel_Name").replace(".kd", "")),
            row,
        )
    }));
    let mut objects = BTreeMap::new();
    let mut expected = Vec::new();
    for sample in logged(case)?
        .iter()
        .filter(|it| it.is_stored && it.is_valid())
    {
        let dispatch = by_start.get(&(sample.kernel_start, sample.kernel.clone()));
        let Some((dispatch, object)) = dispatch.and_then(|row| Some((row, object_of(row)?))) else {
            continue;
        };
        if !objects.contains_key(&object) {
            objects.insert(object.clone(), llvm::instructions(case, &object)?);
        }
        let instruction = &objects[&object][&sample.address];
        assert_eq!(instruction.function, sample.kernel);
        let [id, correlation] = ["Dispatch_Id", "Correlation_Id"].map(|it| dispatch.text(it));
        let Logged {
            time,
            exec_mask,
            address,
            ..
        } = sample;
        let state = if sample.waves > 0 {
            sample.state()
        } else {
            String::new()
        };
        expected.push(format!(
            "{time} {exec_mask} {id} {} {} {correlation} {address} {state}",
            instruction.text, instruction.lines[0]
        ));
    }
    let mut found = rows(&case.table(&format!("out/run_pc_sampling_{method}.csv"))?);
    expected.sort();
    found.sort();
    assert_eq!(
        found
            .iter()
            .zip(&expected)
            .find(|(ours, theirs)| ours != theirs),
        None
    );
    assert_eq!(found.len(), expected.len());
    Ok(found.len())
}

/// Without those of ROCr's own kernels.
fn rows(table: &Table) -> Vec<String> {
    let line = |row: &Row| {
        let cells =
            |columns: &[&str]| Vec::from_iter(columns.iter().map(|it| row.text(it))).join(" ");
        let state = match table.columns.iter().any(|it| it == "Stall_Reason") {
            true => cells(&[
                "Wave_Issued_Instruction",
                "Instruction_Type",
                "Stall_Reason",
                "Wave_Count",
            ]),
            false => String::new(),
        };
        let state = state
            .replace("ROCPROFILER_PC_SAMPLING_INSTRUCTION_TYPE_", "")
            .replace("ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_", "");
        let columns = [
            "Sample_Timestamp",
            "Exec_Mask",
            "Dispatch_Id",
            "Instruction",
            "Instruction_Comment",
            "Correlation_Id",
            "Code_Object_Offset",
        ];
        format!("{} {state}", cells(&columns))
    };
    table
        .rows
        .iter()
        .filter(|row| row.text("Dispatch_Id") != "0")
        .map(line)
        .collect()
}

/// For `inside_debug.hip`.
pub fn check_kernels(case: &Case, method: &str, is_wanted: impl Fn(&Row) -> bool) -> Result<usize> {
    let objects = [
        kept_object(case, "gather")?,
        kept_object(case, "__amd_rocclr_").unwrap_or_default(),
    ];
    let object =
        |row: &Row| objects[usize::from(row.text("Kernel_Name").starts_with("__amd"))].clone();
    check_rows(case, method, |row| is_wanted(row).then(|| object(row)))
}

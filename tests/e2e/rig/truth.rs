//! The virtual GPU's log, and comparing a profile with it.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::table::{Row, Table};

/// A kernel that ran, in the terms that the log and the CSV files share.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KernelRun {
    pub pid: u64,
    pub gpu: u64,
    pub start: u64,
    pub end: u64,
    pub kernel: String,
    pub grid: [u64; 3],
    pub workgroup: [u64; 3],
    pub lds: u64,
    pub scratch: u64,
}

impl KernelRun {
    pub fn of_row(row: &Row) -> Self {
        // Virtual GPU i is on bus 0x10 * (i + 1).
        let bus = u64::from_str_radix(&row.text("Gpu_Pci")[5..7], 16).unwrap();
        Self {
            pid: row.number("Process_Id"),
            gpu: bus / 0x10 - 1,
            start: row.number("Start_Timestamp"),
            end: row.number("End_Timestamp"),
            kernel: row
                .text("Kernel_Name")
                .strip_suffix(".kd")
                .unwrap()
                .to_owned(),
            grid: row.triple("Grid_Size"),
            workgroup: row.triple("Workgroup_Size"),
            lds: row.number("Static_LDS_Bytes") + row.number("Dynamic_LDS_Bytes"),
            scratch: row.number("Scratch_Size"),
        }
    }
}

/// What the virtual GPUs logged, which a profile must agree with.
#[derive(Default)]
pub struct Truth {
    /// Each kernel with its queue and its number of waves, in the order that they ended.
    pub kernels: Vec<(KernelRun, u64, u64)>,
    pub mistakes: Vec<String>,
    /// What the driver's profiler request was asked.
    pub requests: Vec<String>,
    /// The last priority and CU mask of each compute queue, by its number. Only right for the log
    /// of a single process.
    pub queues: HashMap<u64, HashMap<String, String>>,
}

impl Truth {
    pub fn read(log: &Path) -> Result<Self> {
        let mut truth = Self::default();
        // A process that dies can leave part of a line, for a kernel whose end it never signalled.
        let text = fs::read_to_string(log)?;
        for line in text
            .split_inclusive('\n')
            .filter_map(|line| line.strip_suffix('\n'))
        {
            let line = &line[line.rfind("pid=").unwrap_or(0)..];
            if let Some((_, request)) = line.split_once("profiler=") {
                truth.requests.push(request.to_owned());
                continue;
            }
            if let Some((queue, name, value)) = parse_setting(line) {
                truth
                    .queues
                    .entry(queue)
                    .or_default()
                    .insert(name.to_owned(), value.to_owned());
                continue;
            }
            match line.split_once("mistake=") {
                Some((_, what)) => truth.mistakes.push(what.to_owned()),
                None => truth
                    .kernels
                    .push(parse(line).with_context(|| format!("bad log line: {line}"))?),
            }
        }
        Ok(truth)
    }

    /// Drops the mistakes that are none when a whole GPU is counted, and not each dispatch.
    pub fn of_whole_gpus(mut self) -> Self {
        self.mistakes.retain(|mistake| {
            ![
                "kernel ran while another queue was counting",
                "counters used while a kernel was running",
            ]
            .contains(&mistake.as_str())
        });
        self
    }

    /// Every kernel in the log has exactly one row, with its values, and there is no other row.
    pub fn check(&self, trace: &Table, counters: Option<&Table>) {
        assert!(!self.kernels.is_empty(), "nothing ran");
        let mut left: HashMap<&KernelRun, (u64, u64)> = self
            .kernels
            .iter()
            .map(|(ran, queue, waves)| (ran, (*queue, *waves)))
            .collect();
        assert_eq!(left.len(), self.kernels.len(), "the log is ambiguous");
        let mut queues = HashSet::new();
        let mut waves = HashMap::new();
        for row in &trace.rows {
            let ran = KernelRun::of_row(row);
            let (queue, count) = left
                .remove(&ran)
                .unwrap_or_else(|| panic!("not in the log, or twice in the file: {ran:?}"));
            assert_eq!(row.text("Agent_Id"), format!("Agent {}", ran.gpu + 1));
            queues.insert((row.number("Queue_Id"), (ran.pid, queue)));
            // HIP's stream wait and write kernels spin, and are never counted.
            if !ran.kernel.contains("streamOps") {
                waves.insert(row.number("Dispatch_Id"), (count, ran.start));
            }
        }
        assert!(
            left.is_empty(),
            "{} kernels have no row, such as {:?}",
            left.len(),
            left.keys().next()
        );
        assert!(
            trace
                .numbers("Dispatch_Id")
                .is_sorted_by(|earlier, later| earlier < later)
        );
        let (ours, theirs): (HashSet<_>, HashSet<_>) = queues.iter().copied().unzip();
        assert!(
            ours.len() == queues.len() && theirs.len() == queues.len(),
            "queues are mixed up: {queues:?}"
        );

        if let Some(counters) = counters {
            let counted = counters
                .rows
                .iter()
                .filter(|row| row.text("Counter_Name") == "SQ_WAVES");
            for row in counted {
                let found = (row.number("Counter_Value"), row.number("Start_Timestamp"));
                assert_eq!(
                    Some(found),
                    waves.remove(&row.number("Dispatch_Id")),
                    "{row:?}"
                );
            }
            assert!(
                waves.is_empty(),
                "{} dispatches have no SQ_WAVES",
                waves.len()
            );
        }
        assert_eq!(self.mistakes, [""; 0]);
    }
}

fn parse_setting(line: &str) -> Option<(u64, &str, &str)> {
    let (queue, setting) = line.split_once("queue=")?.1.split_once(" setting=")?;
    let (name, value) = setting.split_once(':')?;
    Some((queue.parse().ok()?, name, value))
}

fn parse(line: &str) -> Option<(KernelRun, u64, u64)> {
    let fields: HashMap<&str, &str> = line
        .split(' ')
        .filter_map(|field| field.split_once('='))
        .collect();
    let number = |key: &str| fields.get(key)?.parse::<u64>().ok();
    let triple = |key: &str| {
        fields
            .get(key)?
            .split(',')
            .flat_map(str::parse)
            .collect::<Vec<u64>>()
            .try_into()
            .ok()
    };
    let ran = KernelRun {
        pid: number("pid")?,
        gpu: number("gpu")?,
        start: number("start")?,
        end: number("end")?,
        kernel: (*fields.get("kernel")?).to_owned(),
        grid: triple("grid")?,
        workgroup: triple("group")?,
        lds: number("lds")?,
        scratch: number("scratch")?,
    };
    Some((ran, number("queue")?, number("waves")?))
}

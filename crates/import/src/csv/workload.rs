//! rocprof-compute's workload folders: which files hold the counters, and what `sysinfo.csv` and
//! `roofline.csv` say of the GPU.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::sheet::Sheet;
use crate::agents::AgentFacts;
use crate::error::Result;

const SYSTEM_FILE: &str = "sysinfo.csv";
const ROOFS_FILE: &str = "roofline.csv";
const JOINED: &str = "pmc_perf";
/// How the files of single passes begin, in the layout of each release from the newest back.
const PASS_STARTS: [&[&str]; 2] = [
    &["results_pmc_perf", "results_SQ"],
    &["pmc_perf_", "SQ_", "SQC_"],
];

/// The files with a folder's counters: that of all passes, or else one for each. There are none if
/// the folder is not a workload.
pub fn workload_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(".").join(folder))
        .into_iter()
        .flatten();
    let mut names: Vec<String> = entries
        .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
        .collect();
    names.sort();
    let has_system = names.iter().any(|name| name == SYSTEM_FILE);
    let stem = |name: &str| {
        Some(
            name.trim_end_matches(".gz")
                .strip_suffix(".csv")?
                .to_owned(),
        )
    };
    names.dedup_by_key(|name| stem(name));
    let all = |is_wanted: &dyn Fn(&str) -> bool| {
        let wanted = names
            .iter()
            .filter(|name| stem(name).is_some_and(|stem| is_wanted(&stem)));
        Some(Vec::from_iter(wanted.map(|name| folder.join(name)))).filter(|files| !files.is_empty())
    };
    let of_passes = |starts: &&[&str]| {
        all(&|stem| {
            has_system
                && starts.iter().any(|start| stem.starts_with(start))
                && !stem.ends_with("_trace")
                && !stem.ends_with("_counter_collection")
        })
    };
    all(&|stem| stem == JOINED)
        .or_else(|| PASS_STARTS.iter().find_map(of_passes))
        .unwrap_or_default()
}

/// Whether a file is one of those that describe a workload's GPU.
pub fn describes_workload(file: &Path) -> bool {
    file.ends_with(SYSTEM_FILE) || file.ends_with(ROOFS_FILE)
}

/// A roof is a bandwidth or a rate of operations.
fn is_roof(column: &str) -> bool {
    let name = column.to_lowercase();
    name.contains("bw") || name.contains("ops")
}

#[derive(Default)]
pub struct Workload {
    /// The architecture is empty without a `sysinfo.csv`.
    system: AgentFacts,
    pub command: Vec<String>,
    /// The rows of `roofline.csv`, each with the index of its GPU.
    roofs: Vec<(Option<u64>, BTreeMap<String, f64>)>,
}

impl Workload {
    /// The workload that a file of an older tool's layout is from, if any.
    pub fn around(file: &Path) -> Result<Option<Self>> {
        let beside = |name| Some(file.with_file_name(name)).filter(|path| path.is_file());
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let mut workload = Self::default();
        match beside(SYSTEM_FILE) {
            Some(path) => workload.read_system(Sheet::open(&path)?)?,
            None if name.contains(JOINED) => {}
            None => return Ok(None),
        }
        if let Some(path) = beside(ROOFS_FILE) {
            workload.read_roofs(Sheet::open(&path)?)?;
        }
        Ok(Some(workload))
    }

    /// Where a column has several names, the last is Omniperf's.
    fn read_system(&mut self, mut sheet: Sheet) -> Result<()> {
        if !sheet.advance()? {
            return Ok(());
        }
        let text = |names: &[&str]| sheet.text(sheet.column(names)).into_owned();
        // What the tool could not find out is empty, or a word such as `N/A`.
        let number = |names: &[&str]| sheet.whole(sheet.column(names)).ok().flatten();
        let units = number(&["cu_per_gpu", "numCU"]);
        let simds = units.zip(number(&["simd_per_cu", "numSIMD"]));
        let figures = [
            ("cu_count", units),
            (
                "simd_count",
                simds.map(|(units, each)| units.saturating_mul(each)),
            ),
            ("num_xcc", number(&["num_xcd"])),
            ("device_id", number(&["gpu_chip_id", "chip_id"])),
            ("max_engine_clk_fcompute", number(&["max_sclk", "sclk"])),
            ("mem_clk_max", number(&["max_mclk", "mclk"])),
        ];
        for (property, value) in figures {
            self.system.set(property, value);
        }
        self.system.name = text(&["gpu_arch", "gpu_soc"]);
        self.system.product_name = text(&["gpu_model"]);
        let command = text(&["command"]);
        self.command = shlex::split(&command)
            .unwrap_or_else(|| command.split_whitespace().map(str::to_owned).collect());
        Ok(())
    }

    fn read_roofs(&mut self, mut sheet: Sheet) -> Result<()> {
        let device = sheet.column(&["device"]);
        while sheet.advance()? {
            let mut roofs = BTreeMap::new();
            let columns = sheet.headers.iter().enumerate();
            for (column, name) in columns.filter(|(_, name)| is_roof(name)) {
                // A benchmark that the GPU cannot run leaves 0.
                let roof = sheet.real(Some(column))?.filter(|roof| *roof > 0.0);
                roofs.extend(roof.map(|roof| (name.clone(), roof)));
            }
            self.roofs.push((sheet.whole(device)?, roofs));
        }
        Ok(())
    }

    /// The GPU with this `GPU_ID`. In most releases that is a node of the topology, from which the
    /// GPU's `index` cannot be told. It then has the first GPU's roofs, as in rocprof-compute.
    pub fn gpu(&self, id: &str, index: Option<u64>) -> AgentFacts {
        let own = self.roofs.iter().find(|(device, _)| *device == index);
        let roofs = own.or(self.roofs.first()).map(|(_, roofs)| roofs.clone());
        AgentFacts {
            label: match self.system.name.as_str() {
                "" => format!("GPU {id}"),
                arch => format!("GPU {id} ({arch})"),
            },
            measured_roofs: roofs.unwrap_or_default(),
            ..self.system.clone()
        }
    }
}

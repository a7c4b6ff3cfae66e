//! All that is said of a profile. Its fields are the keys of `--format json`, and times are in nanoseconds.

use std::collections::{BTreeMap, HashMap};

use codeobj::Needs;
use export::{Spread, Stat};
use serde::Serialize;

use crate::profile::{BUCKETS_PER_DOUBLING, KernelUse, LaneKind};
use crate::{Finding, HostReport, Profile, findings, idle};

const SCHEMA_VERSION: u32 = 1;
/// A gap shorter than this is put down to the cost of launching, and not to other work of the host.
pub(crate) const SHORT_GAP: u64 = 100_000;
/// Less idle time than this would have too few samples.
const WORTH_SAMPLING: u64 = 100_000_000;

#[derive(Serialize)]
pub struct Report {
    schema_version: u32,
    pub command: Vec<String>,
    pub dispatches: u64,
    pub kernel_time_ns: u64,
    /// From the longest total down.
    pub kernels: Vec<KernelReport>,
    pub gpus: Vec<GpuReport>,
    pub copies: Vec<CopyReport>,
    pub ranks: Vec<RankReport>,
    pub counter_samples: BTreeMap<String, Spread>,
    pub host: Option<HostReport>,
    /// From the most time at stake down.
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
}

/// One name with one code. Its shape is the one that took the most time.
#[derive(Clone, Serialize)]
pub struct KernelReport {
    pub name: String,
    /// From 1, if there are several of its name.
    pub variant: Option<usize>,
    pub code_hash: Option<String>,
    pub calls: u64,
    pub total_ns: u64,
    pub mean_ns: f64,
    pub min_ns: u64,
    pub max_ns: u64,
    pub stddev_ns: f64,
    pub percent: f64,
    pub vgprs: Option<u32>,
    pub agprs: Option<u32>,
    pub sgprs: Option<u32>,
    /// If not, they are what was allocated.
    pub registers_are_exact: bool,
    pub vgpr_spills: Option<u32>,
    pub sgpr_spills: Option<u32>,
    #[serde(skip)]
    pub(crate) most_workgroups: u64,
    /// These three are not known from statistics alone.
    pub workgroup_size: Option<u32>,
    pub lds_bytes: Option<u32>,
    pub scratch_bytes: Option<u32>,
    pub occupancy: Option<u32>,
    pub max_occupancy: Option<u32>,
    pub limiter: Option<String>,
    pub next_step: Option<String>,
    /// Means per counted call.
    pub counters: BTreeMap<String, f64>,
    /// Each bucket's least time, and its calls.
    pub histogram: Vec<(u64, u64)>,
    #[serde(skip)]
    pub(crate) stat: Stat,
    #[serde(skip)]
    pub(crate) needs: Option<Needs>,
    /// Its place in the profile.
    #[serde(skip)]
    pub(crate) index: usize,
}

#[derive(Serialize)]
pub struct GpuReport {
    pub name: String,
    pub busy_ns: u64,
    /// Between its first work and its last. `None` where the gaps are the profiler's doing.
    pub idle_ns: Option<u64>,
    pub short_gaps: Option<u64>,
    pub short_gaps_ns: Option<u64>,
}

#[derive(Serialize)]
pub struct CopyReport {
    pub direction: String,
    pub calls: u64,
    pub total_ns: u64,
    pub bytes: Option<u64>,
}

#[derive(Serialize)]
pub struct RankReport {
    pub rank: u32,
    pub kernel_time_ns: u64,
}

impl KernelReport {
    fn new(index: usize, used: &KernelUse, all: &Stat) -> Self {
        let (kernel, stat) = (&used.kernel, used.stat);
        let longest = used
            .shapes
            .iter()
            .max_by_key(|(_, shape)| (shape.nanoseconds, shape.calls));
        let shape = longest.map(|(key, _)| *key);
        let (workgroup_size, lds_bytes) = shape.unzip();
        let registers = kernel.exact_registers();
        let needs = shape.and_then(|(workgroup, lds_bytes)| kernel.needs(workgroup, lds_bytes));
        let occupancy = needs.and_then(|needs| needs.occupancy());
        Self {
            name: kernel.name.clone(),
            variant: None,
            code_hash: (kernel.code_hash != 0).then(|| format!("{:016x}", kernel.code_hash)),
            calls: stat.calls + used.untimed,
            total_ns: stat.sum,
            mean_ns: stat.mean(),
            min_ns: stat.min,
            max_ns: stat.max,
            stddev_ns: stat.deviation(),
            percent: stat.percent_of(all),
            vgprs: registers.map(|it| it.vgprs),
            agprs: registers.map(|it| it.agprs),
            sgprs: registers.map(|it| it.sgprs),
            registers_are_exact: kernel.metadata.is_some(),
            vgpr_spills: kernel.metadata.map(|it| it.vgpr_spills),
            sgpr_spills: kernel.metadata.map(|it| it.sgpr_spills),
            most_workgroups: used.most_workgroups,
            workgroup_size,
            lds_bytes,
            scratch_bytes: shape.map(|_| used.scratch_bytes),
            occupancy: occupancy.as_ref().map(|it| it.waves),
            max_occupancy: occupancy.as_ref().map(|it| it.most),
            limiter: occupancy.as_ref().map(|it| it.limiter()),
            next_step: occupancy.and_then(|it| it.next_step),
            counters: used
                .counters
                .all()
                .into_iter()
                .map(|(name, mean)| (name.clone(), mean))
                .collect(),
            histogram: used
                .histogram
                .iter()
                .map(|(bucket, calls)| {
                    (
                        (f64::from(*bucket) / BUCKETS_PER_DOUBLING).exp2() as u64,
                        *calls,
                    )
                })
                .collect(),
            stat,
            needs,
            index,
        }
    }

    /// Its name in at most about this many characters, with its variant.
    pub fn short_name(&self, width: usize) -> String {
        let variant = self
            .variant
            .map(|variant| format!(" #{variant}"))
            .unwrap_or_default();
        codeobj::abbreviate(&self.name, width.saturating_sub(variant.len()).max(8))
            .replace(char::is_control, " ")
            + &variant
    }
}

impl Report {
    pub fn new(profile: &Profile) -> Self {
        let all = Stat::of_all(profile.kernels.iter().map(|used| &used.stat));
        let mut kernels: Vec<KernelReport> = profile
            .kernels
            .iter()
            .enumerate()
            .map(|(index, used)| KernelReport::new(index, used, &all))
            .collect();
        kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.total_ns));
        let mut variants: HashMap<&str, [usize; 2]> = HashMap::new();
        profile
            .kernels
            .iter()
            .for_each(|used| variants.entry(&used.kernel.name).or_default()[0] += 1);
        for kernel in &mut kernels {
            if let Some([_, seen]) = variants
                .get_mut(kernel.name.as_str())
                .filter(|[count, _]| *count > 1)
            {
                *seen += 1;
                kernel.variant = Some(*seen);
            }
        }
        let mut ranks: BTreeMap<u32, u64> = BTreeMap::new();
        for lane in profile
            .lanes
            .iter()
            .filter(|lane| lane.kind == LaneKind::Queue)
        {
            if let Some(time) = profile.processes[lane.process]
                .rank
                .map(|rank| ranks.entry(rank).or_default())
            {
                *time = lane
                    .spans
                    .iter()
                    .fold(*time, |sum, span| sum.saturating_add(span.end - span.start));
            }
        }
        let copies = profile
            .copies
            .iter()
            .map(|(direction, (stat, bytes))| CopyReport {
                direction: direction.clone(),
                calls: stat.calls,
                total_ns: stat.sum,
                bytes: *bytes,
            });
        let mut report = Self {
            schema_version: SCHEMA_VERSION,
            command: profile.command.clone(),
            dispatches: kernels.iter().map(|kernel| kernel.calls).sum(),
            kernel_time_ns: all.sum,
            kernels,
            gpus: (0..profile.gpus.len())
                .filter_map(|gpu| gpu_report(profile, gpu))
                .collect(),
            copies: copies.collect(),
            ranks: ranks
                .into_iter()
                .map(|(rank, kernel_time_ns)| RankReport {
                    rank,
                    kernel_time_ns,
                })
                .collect(),
            counter_samples: profile.spreads.clone(),
            host: HostReport::new(&profile.hosts.totals),
            findings: Vec::new(),
            notes: profile.notes.clone(),
        };
        let caveats = [
            (
                profile.is_serialised,
                "counting ran kernels one at a time, so idle time is not judged",
            ),
            (
                profile.has_pauses,
                "recording was paused at times, so idle time is not judged",
            ),
            (
                profile.gpus.iter().all(|gpu| gpu.compute_units.is_some())
                    && report
                        .kernels
                        .iter()
                        .any(|it| it.vgprs.is_some() && it.occupancy.is_none()),
                "occupancy is left out where the file does not have all of a kernel's registers; `rocprof-rs kernels` reads them from the program",
            ),
            (
                report.host.is_none()
                    && idle::long_gaps(&report).is_some_and(|idle| idle >= WORTH_SAMPLING),
                "the GPU has long gaps; a run with --cpu-sample shows what the host does in them",
            ),
            (
                all.calls == 0 && report.dispatches > 0,
                "the file has no timestamps; ROCm 6.2's counter files lack them, as do the first rocprof's without --timestamp on",
            ),
        ];
        report.notes.extend(
            caveats
                .into_iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, note)| note.to_owned()),
        );
        report.findings = findings::all(profile, &report);
        report
    }
}

fn gpu_report(profile: &Profile, gpu: usize) -> Option<GpuReport> {
    let stretches = profile.busy_stretches(gpu);
    stretches.first()?;
    let gaps = || stretches.windows(2).map(|pair| pair[1][0] - pair[0][1]);
    let short = || gaps().filter(|gap| *gap < SHORT_GAP);
    let is_judged = !profile.is_serialised && !profile.has_pauses;
    Some(GpuReport {
        name: profile.gpus[gpu].label.clone(),
        busy_ns: stretches.iter().map(|[start, end]| end - start).sum(),
        idle_ns: is_judged.then(|| gaps().sum()),
        short_gaps: is_judged.then(|| short().count() as u64),
        short_gaps_ns: is_judged.then(|| short().sum()),
    })
}

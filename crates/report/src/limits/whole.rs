//! The limits of one kernel, or of one of its grids. The fields are keys of `report --format json`.

use serde::Serialize;

use super::counted::Counted;
use super::figures::{Figures, SHORTEST_JUDGED_NS};
use super::gpu::GpuPeaks;
use super::verdict::{self, LEAST_CONFLICT_PERCENT, Limit, Shares};
use super::{plausibility, traffic};

const UNCOUNTED_FORMAT: &str = "a kernel uses the matrix units in a format that was not counted, \
    so its FLOPs are unknown; --preset roofline counts the formats";

/// Whatever was not counted is `None`. Work and bytes are those of one call.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Limits {
    pub percent: Shares,
    /// The main limit comes first.
    pub limited_by: Option<Vec<Limit>>,
    pub flops: Option<f64>,
    pub bytes_read: Option<f64>,
    pub bytes_written: Option<f64>,
    /// Why the counters cannot be true, as words that follow the kernel's name.
    pub impossible: Option<String>,
    pub figures: Option<Box<Figures>>,
    /// What had to be corrected or assumed.
    #[serde(skip)]
    pub(crate) notes: Vec<String>,
}

impl Limits {
    /// `workgroups` are those of the grid that took the most time.
    pub(crate) fn new(counted: &Counted, gpu: &GpuPeaks, workgroups: Option<u64>) -> Self {
        let figures = Figures::new(counted, gpu);
        let traffic = &figures.traffic;
        let percent = Shares {
            memory: traffic.memory.percent_of_peak(),
            valu: figures.valu_percent,
            mfma: figures.mfma_percent,
            lds: figures.lds_percent,
            vector_memory: figures.vector_memory_percent,
        };
        let impossible = plausibility::impossibility(&figures, gpu);
        let filled_share = workgroups
            .zip(gpu.compute_units)
            .map(|(workgroups, units)| workgroups as f64 / units);
        let limited_by = match counted.typical_nanoseconds {
            _ if impossible.is_some() => None,
            None => None,
            Some(..SHORTEST_JUDGED_NS) => Some(vec![Limit::TooShort]),
            Some(_) => verdict::limits(&percent, &figures, filled_share),
        };
        let is_judged = impossible.is_none() && limited_by != Some(vec![Limit::TooShort]);
        let notes = (gpu.notes.iter().cloned())
            .chain(traffic::doubt(counted, gpu).map(str::to_owned))
            .chain(
                figures
                    .has_uncounted_format()
                    .then(|| UNCOUNTED_FORMAT.to_owned()),
            )
            .chain(plausibility::disagreement(counted).filter(|_| is_judged));
        Self {
            percent,
            limited_by,
            flops: figures.operations.flops(),
            bytes_read: traffic.memory_read.bytes,
            bytes_written: traffic.memory_written.bytes,
            impossible,
            notes: notes.collect(),
            figures: Some(Box::new(figures)),
        }
    }

    pub fn main(&self) -> Option<Limit> {
        self.limited_by.as_ref()?.first().copied()
    }

    /// The figures, if they can be true and the kernel is not too short for them.
    pub fn trusted(&self) -> Option<&Figures> {
        let is_sound = self.impossible.is_none() && self.main() != Some(Limit::TooShort);
        self.figures.as_deref().filter(|_| is_sound)
    }

    /// Whether the LDS is a limit because of bank conflicts.
    pub fn has_conflicts(&self) -> bool {
        let conflicts = self.trusted().and_then(|it| it.lds_conflict_percent);
        conflicts >= Some(LEAST_CONFLICT_PERCENT)
    }

    /// The main limit as it follows "limited by".
    pub fn main_phrase(&self) -> Option<&'static str> {
        match self.main()? {
            Limit::Lds if self.has_conflicts() => Some("LDS bank conflicts"),
            limit => Some(limit.phrase()),
        }
    }

    /// All limits, for a table's cell.
    pub fn label(&self) -> Option<String> {
        let label = |limit: &Limit| match limit {
            Limit::Lds if self.has_conflicts() => "LDS conflicts",
            Limit::SmallGrid if self.main() == Some(Limit::SmallGrid) => "small grid or tail",
            _ => limit.label(),
        };
        Some(Vec::from_iter(self.limited_by.as_ref()?.iter().map(label)).join(", "))
    }
}

#[cfg(test)]
mod tests;

//! A kernel's place under the roofs of arithmetic and of each level of memory.

use serde::Serialize;

use super::gpu::GpuPeaks;
use super::operations::{INTEGER_FORMAT, Operations};
use super::traffic::{Level, Traffic};

#[derive(Clone, Debug, Serialize)]
pub struct Roofline {
    pub gflops_per_s: Option<f64>,
    /// The unit and the format of most of the kernel's FLOPs, such as `MFMA BF16`.
    pub roof: String,
    pub roof_gflops_per_s: Option<f64>,
    /// Whether a benchmark has measured the roofs, which are otherwise the nominal peaks.
    pub is_measured: bool,
    pub levels: Vec<LevelRoof>,
}

#[derive(Clone, Debug, Serialize)]
pub struct LevelRoof {
    pub level: &'static str,
    pub flops_per_byte: f64,
    pub roof_gb_per_s: Option<f64>,
    /// The lower of the arithmetic's roof and this level's.
    pub attainable_gflops_per_s: Option<f64>,
}

impl Roofline {
    /// `None` if the FLOPs are not known, or there are none.
    pub fn new(
        operations: &Operations,
        traffic: &Traffic,
        nanoseconds: Option<f64>,
        gpu: &GpuPeaks,
    ) -> Option<Self> {
        let flops = operations.flops().filter(|flops| *flops > 0.0)?;
        let (roof, column, nominal) = main_roof(operations, gpu)?;
        let measured = |column: &str| gpu.measured.get(column).copied().filter(|it| *it > 0.0);
        let top = measured(&column).or(nominal);
        let level = |(name, column, level): (&'static str, &str, &Level)| {
            let flops_per_byte = flops / level.bytes.filter(|bytes| *bytes > 0.0)?;
            let rate = measured(column).or(level.peak_gb_per_s);
            Some(LevelRoof {
                level: name,
                flops_per_byte,
                roof_gb_per_s: rate,
                attainable_gflops_per_s: top
                    .zip(rate)
                    .map(|(top, rate)| top.min(flops_per_byte * rate)),
            })
        };
        let levels = [
            ("memory", "HBMBw", &traffic.memory),
            ("l2", "L2Bw", &traffic.l1_to_l2),
            ("l1", "L1Bw", &traffic.l1),
            ("lds", "LDSBw", &traffic.lds),
        ];
        Some(Self {
            gflops_per_s: nanoseconds.map(|time| flops / time),
            roof,
            roof_gflops_per_s: top,
            is_measured: measured("HBMBw").is_some(),
            levels: levels.into_iter().filter_map(level).collect(),
        })
    }
}

/// The roof's name, its column in `roofline.csv`, and its nominal peak.
fn main_roof(operations: &Operations, gpu: &GpuPeaks) -> Option<(String, String, Option<f64>)> {
    let rates = gpu.throughput?;
    let vector = operations.valu_by_format.iter().map(|(format, flops)| {
        let column = format!("FP{}Flops", format.trim_start_matches('F'));
        (
            *flops,
            format!("VALU {format}"),
            column,
            rates.vector_operations,
        )
    });
    let floats = rates.matrix_formats.iter();
    let matrix = floats
        .filter(|format| format.name != INTEGER_FORMAT)
        .filter_map(|format| {
            let name = format.name;
            let flops = *operations.mfma_by_format.get(name)?;
            Some((
                flops,
                format!("MFMA {name}"),
                format!("MFMA{name}Flops"),
                format.operations,
            ))
        });
    let (_, name, column, per_cycle) = vector
        .chain(matrix)
        .max_by(|one, other| one.0.total_cmp(&other.0))?;
    Some((name, column, gpu.rate_of_units(per_cycle)))
}

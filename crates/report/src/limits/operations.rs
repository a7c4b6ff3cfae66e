//! The arithmetic that a kernel did. The counters count instructions, so a packed one counts once,
//! and idle lanes and the padding of tiles count as work.

use std::collections::BTreeMap;

use gpus::Throughput;
use serde::Serialize;

use super::counted::{Counted, View};

const LANES: f64 = 64.0;
/// The unit of `SQ_INSTS_VALU_MFMA_MOPS_*`.
const MATRIX_UNIT: f64 = 512.0;
const SIMDS_PER_COMPUTE_UNIT: f64 = 4.0;
const VECTOR_FORMATS: [&str; 3] = ["F16", "F32", "F64"];
pub const INTEGER_FORMAT: &str = "I8";
/// gfx942 has instructions for this format, and no counter.
const UNCOUNTABLE_FORMAT: &str = "XF32";
/// The formats that were counted are all that the kernel used, if they explain this share of the
/// matrix units' busy cycles.
const EXPLAINED: f64 = 0.9;

/// For each call.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Operations {
    pub valu_flops: Option<f64>,
    pub valu_integer_operations: Option<f64>,
    /// `None` if the kernel may have used a format that was not counted.
    pub mfma_operations: Option<f64>,
    /// The formats that were counted, such as `BF16`.
    pub mfma_by_format: BTreeMap<&'static str, f64>,
    pub valu_by_format: BTreeMap<&'static str, f64>,
}

impl Operations {
    pub fn new(counted: &Counted, rates: &Throughput) -> Self {
        let view = |name: &str| counted.per_call(name);
        let vector = VECTOR_FORMATS.map(|format| Some((format, vector_flops(&view, format)?)));
        let valu_by_format = BTreeMap::from_iter(vector.into_iter().flatten());
        let matrix = rates.matrix_formats.iter().filter_map(|format| {
            let count = view(&format!("SQ_INSTS_VALU_MFMA_MOPS_{}", format.name))?;
            Some((format.name, MATRIX_UNIT * count))
        });
        let mfma_by_format = BTreeMap::from_iter(matrix);
        let integers = view("SQ_INSTS_VALU_INT32").zip(view("SQ_INSTS_VALU_INT64"));
        let is_whole = has_every_format(&mfma_by_format, view("SQ_VALU_MFMA_BUSY_CYCLES"), rates);
        Self {
            valu_flops: (valu_by_format.len() == VECTOR_FORMATS.len())
                .then(|| valu_by_format.values().sum()),
            valu_integer_operations: integers.map(|(narrow, wide)| LANES * (narrow + wide)),
            mfma_operations: is_whole
                .then(|| mfma_by_format.values().fold(0.0, |sum, it| sum + it)),
            mfma_by_format,
            valu_by_format,
        }
    }

    /// Of the vector and the matrix units together, on floats only.
    pub fn flops(&self) -> Option<f64> {
        let integers = self.mfma_by_format.get(INTEGER_FORMAT).unwrap_or(&0.0);
        Some(self.valu_flops? + self.mfma_operations? - integers)
    }
}

fn vector_flops(view: View, format: &str) -> Option<f64> {
    let count = |kind: &str| view(&format!("SQ_INSTS_VALU_{kind}_{format}"));
    Some(LANES * (count("ADD")? + count("MUL")? + count("TRANS")? + 2.0 * count("FMA")?))
}

fn has_every_format(
    counted: &BTreeMap<&str, f64>,
    busy_cycles: Option<f64>,
    rates: &Throughput,
) -> bool {
    let formats = || rates.matrix_formats.iter();
    let are_all_counted = formats()
        .all(|format| format.name == UNCOUNTABLE_FORMAT || counted.contains_key(format.name));
    let explained_cycles: f64 = formats()
        .filter_map(|format| Some(counted.get(format.name)? / f64::from(format.operations)))
        .sum::<f64>()
        * SIMDS_PER_COMPUTE_UNIT;
    match busy_cycles {
        None => are_all_counted,
        Some(busy) => {
            explained_cycles >= EXPLAINED * busy || are_all_counted && explained_cycles > 0.0
        }
    }
}

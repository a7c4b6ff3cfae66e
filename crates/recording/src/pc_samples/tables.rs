//! The kernels and instructions that a stream's PC samples refer to.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use shard::PcMethod;

use crate::assembly::{Instruction, SourceTexts};
use crate::kernels::Kernel;

#[derive(Clone, Debug)]
pub struct SampledKernel {
    /// The [`Kernel`]'s id, and the range that renames it.
    pub id: usize,
    pub label: Option<String>,
    pub name: String,
}

/// It only grows, so an index stays good for the whole stream.
#[derive(Clone, Debug, Default)]
pub struct PcTables {
    pub kernels: Vec<SampledKernel>,
    pub instructions: Vec<Instruction>,
    /// The stretches of `instructions` that are whole functions, in order.
    pub functions: Vec<Range<usize>>,
    pub sources: SourceTexts,
    /// Each method that was used, with its interval.
    pub settings: BTreeSet<(PcMethod, u64)>,
    /// The samples that are in no item.
    pub lost: u64,
    pub invalid: u64,
    kernel_indexes: HashMap<(usize, Option<String>), u32>,
}

impl PcTables {
    pub fn kernel_index(&mut self, kernel: &Kernel, label: Option<String>) -> u32 {
        let add = |(id, label): &(usize, Option<String>)| {
            let name = label.as_ref().unwrap_or(&kernel.name).clone();
            self.kernels.push(SampledKernel {
                id: *id,
                label: label.clone(),
                name,
            });
            self.kernels.len() as u32 - 1
        };
        *self
            .kernel_indexes
            .entry((kernel.id, label))
            .or_insert_with_key(add)
    }

    pub fn add(&mut self, instruction: Instruction) -> u32 {
        self.instructions.push(instruction);
        self.instructions.len() as u32 - 1
    }

    /// The function that an instruction is in, or else that instruction alone.
    pub fn function_of(&self, instruction: usize) -> Range<usize> {
        let place = self.functions.partition_point(|it| it.end <= instruction);
        let function = self
            .functions
            .get(place)
            .filter(|it| it.contains(&instruction));
        function.cloned().unwrap_or(instruction..instruction + 1)
    }
}

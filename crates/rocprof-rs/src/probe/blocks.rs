//! What aqlprofile knows of the counter blocks of this machine's GPUs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use counters::{CompileError, DIMENSIONS, Metric, Position, Program, Shape};
use rocm::topology::Agent;
use rocm::{aqlprofile, libraries};
use serde::{Deserialize, Serialize};
use shard::Dimension;

use super::question::{BlockQuery, Question};
use crate::terminal::messages;

/// aqlprofile gives the SQ block 16 slots, but only 8 of them count.
const SQ_SLOTS: usize = 8;
/// The properties that decide how many instances a GPU's blocks have.
const SHAPE_PROPERTIES: [&str; 4] = [
    "num_xcc",
    "num_shader_banks",
    "cu_count",
    "simd_arrays_per_engine",
];

/// The answer for one GPU. It is empty if aqlprofile is missing, or does not know that GPU.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Blocks {
    pub(super) by_name: BTreeMap<String, Block>,
    /// What aqlprofile said of the first trial group that it refused.
    pub refusal: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Block {
    /// How many events the block counts at once.
    pub slots: usize,
    pub dimensions: Vec<Dimension>,
}

impl Blocks {
    /// Asks the first aqlprofile in `folders`, and returns an answer for each query.
    pub fn ask(folders: &[PathBuf], queries: Vec<BlockQuery>) -> Vec<Self> {
        let nothing = vec![Self::default(); queries.len()];
        let found = libraries::find(folders, &aqlprofile::FILE_NAMES);
        let Some(library) = found.filter(|_| !queries.is_empty()) else {
            return nothing;
        };
        let question = Question::Blocks {
            aqlprofile: library.clone(),
            queries,
        };
        question.ask().unwrap_or_else(|error| {
            messages::trace(format!(
                "{} cannot describe the GPUs: {error}",
                library.display()
            ));
            nothing
        })
    }

    /// How many events a block counts at once, by aqlprofile or else by the built-in table.
    pub fn slots(&self, name: &str) -> usize {
        match self.by_name.get(name) {
            Some(block) if name == "SQ" => block.slots.min(SQ_SLOTS),
            Some(block) => block.slots,
            None => counters::slots(name),
        }
    }

    /// The positions of a metric's values, or `None` if the dimensions of one of its blocks are not
    /// known.
    pub fn positions(&self, metric: &Metric) -> Result<Option<Vec<Position>>, CompileError> {
        let shape = |name: &str| match metric.events.iter().find(|event| event.name == name) {
            Some(event) => self.by_name.get(&event.block)?.shape(),
            None => Some(Shape::Constant(1.0)),
        };
        match Program::new(&metric.expression, &shape) {
            Ok(program) => Ok(Some(program.positions)),
            Err(CompileError::NoValues) => Ok(None),
            Err(cause) => Err(cause),
        }
    }
}

impl Block {
    /// A counter with a value at each position, unless a dimension's name is not known.
    fn shape(&self) -> Option<Shape> {
        let mut positions = vec![Position::default()];
        for dimension in &self.dimensions {
            let axis = DIMENSIONS.iter().position(|name| *name == dimension.name)?;
            let along_axis = |mut position: Position| {
                (0..dimension.size).map(move |index| {
                    position[axis] = Some(index);
                    position
                })
            };
            positions = positions.into_iter().flat_map(along_axis).collect();
        }
        // No value is ever read, so where each lies does not matter.
        Some(Shape::Counter(
            positions
                .into_iter()
                .map(|position| (position, 0))
                .collect(),
        ))
    }
}

pub fn have_same_blocks(one: &Agent, other: &Agent) -> bool {
    let is_same = |property: &&str| one.get(property) == other.get(property);
    one.name == other.name && SHAPE_PROPERTIES.iter().all(is_same)
}

//! What aqlprofile knows of the counter blocks of this machine's GPUs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use counters::{DIMENSIONS, Metric, Position, Program, Shape};
use rocm::aqlprofile::{self, Aqlprofile, Request};
use rocm::{libraries, topology};
use serde::{Deserialize, Serialize};
use shard::{CounterEvent, Dimension};

use super::Question;
use crate::terminal::messages;

/// aqlprofile gives 16, but only 8 of them count.
const SQ_SLOTS: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub struct Inquiry {
    pub node: u32,
    pub blocks: Vec<String>,
    /// Groups of events whose packets are to be built.
    pub rehearsals: Vec<Vec<CounterEvent>>,
}

/// The answer for one GPU. It is empty if aqlprofile is missing, or does not know that GPU.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Blocks {
    /// Each block's slots and dimensions.
    known: BTreeMap<String, (usize, Vec<Dimension>)>,
    pub refusal: Option<String>,
}

impl Blocks {
    pub fn ask(folders: &[PathBuf], inquiries: Vec<Inquiry>) -> Vec<Self> {
        let nothing = vec![Self::default(); inquiries.len()];
        let found = libraries::find(folders, &aqlprofile::FILE_NAMES);
        let Some(aqlprofile) = found.filter(|_| !inquiries.is_empty()) else {
            return nothing;
        };
        Question::Blocks {
            aqlprofile: aqlprofile.clone(),
            inquiries,
        }
        .ask()
        .unwrap_or_else(|error| {
            messages::trace(format!(
                "{} cannot describe the GPUs: {error:#}",
                aqlprofile.display()
            ));
            nothing
        })
    }

    pub fn slots(&self, block: &str) -> usize {
        self.known.get(block).map_or_else(
            || counters::slots(block),
            |(slots, _)| {
                if block == "SQ" {
                    SQ_SLOTS.min(*slots)
                } else {
                    *slots
                }
            },
        )
    }

    /// The positions of a metric's values. The error is `None` if they are not known, else why it has none.
    pub fn positions(&self, metric: &Metric) -> Result<Vec<Position>, Option<String>> {
        let shape = |name: &str| {
            let Some(event) = metric.events.iter().find(|event| event.name == name) else {
                return Some(Shape::Constant(1.0));
            };
            let mut positions = vec![(Position::default(), 0)];
            for dimension in &self.known.get(&event.block)?.1 {
                let axis = DIMENSIONS.iter().position(|name| *name == dimension.name)?;
                let along = |(position, _): (Position, usize)| {
                    (0..dimension.size).map(move |at| {
                        (
                            std::array::from_fn(|index| {
                                if index == axis {
                                    Some(at)
                                } else {
                                    position[index]
                                }
                            }),
                            0,
                        )
                    })
                };
                positions = positions.into_iter().flat_map(along).collect();
            }
            Some(Shape::Counter(positions))
        };
        Program::compile(&metric.expression, &shape)
            .map(|program| program.positions)
            .map_err(|error| error.map(|error| error.to_string()))
    }
}

pub fn describe(path: &Path, inquiries: &[Inquiry]) -> Result<Vec<Blocks>, String> {
    super::load_runtime_beside(path);
    let (library, agents) = (
        Aqlprofile::open(path).map_err(|error| error.to_string())?,
        topology::read().map_err(|error| error.to_string())?,
    );
    let answer = |inquiry: &Inquiry| {
        let gpu = agents
            .iter()
            .find(|agent| agent.node == inquiry.node)
            .filter(|gpu| library.describe_block(gpu, "GRBM").is_ok())?;
        let known = inquiry.blocks.iter().filter_map(|block| {
            let (slots, axes) = library.describe_block(gpu, block).ok()?;
            let dimensions = axes.into_iter().map(|axis| Dimension {
                name: axis.name,
                size: axis.size,
            });
            Some((block.clone(), (slots as usize, dimensions.collect())))
        });
        let refusal = inquiry.rehearsals.iter().find_map(|events| {
            let requests: Vec<Request> = events
                .iter()
                .map(|it| Request {
                    block: &it.block,
                    event: it.event,
                    accumulate: it.accumulate,
                })
                .collect();
            library
                .rehearse(gpu, &requests)
                .err()
                .map(|error| error.to_string())
        });
        Some(Blocks {
            known: known.collect(),
            refusal,
        })
    };
    Ok(inquiries
        .iter()
        .map(|inquiry| answer(inquiry).unwrap_or_default())
        .collect())
}

/// Whether two GPUs have the same blocks.
pub fn are_alike(one: &topology::Agent, other: &topology::Agent) -> bool {
    let same = |property: &&str| one.get(property) == other.get(property);
    one.name == other.name
        && [
            "num_xcc",
            "num_shader_banks",
            "cu_count",
            "simd_arrays_per_engine",
        ]
        .iter()
        .all(same)
}

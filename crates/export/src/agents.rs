//! The CPUs and GPUs of every host in a recording.

use std::collections::BTreeMap;

use shard::{Agent, NodeId};

/// How files name an agent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum AgentIndex {
    /// `Agent N`, by its node in the topology.
    Absolute,
    /// `Agent N`, counting only the nodes that the job could see.
    #[default]
    Relative,
    /// `GPU N`, counting only the GPUs that the job could see.
    TypeRelative,
}

impl AgentIndex {
    pub fn label(self, agent: &Agent) -> String {
        match self {
            Self::Absolute => format!("Agent {}", agent.node.0),
            Self::Relative => format!("Agent {}", agent.logical_node),
            Self::TypeRelative => {
                format!(
                    "{} {}",
                    if agent.is_gpu { "GPU" } else { "CPU" },
                    agent.type_index
                )
            }
        }
    }
}

/// In work-items. ROCr has the same for every GPU.
#[derive(Default)]
pub struct Limits {
    pub workgroup: u32,
    pub grid: u32,
    pub grid_x: u32,
    pub grid_y_and_z: u32,
}

impl Limits {
    pub fn of(agent: &Agent) -> Self {
        let of_gpus = Self {
            workgroup: 1024,
            grid: u32::MAX,
            grid_x: i32::MAX as u32,
            grid_y_and_z: u16::MAX.into(),
        };
        if agent.is_gpu {
            of_gpus
        } else {
            Self::default()
        }
    }
}

#[derive(Default)]
pub struct Agents {
    hosts: BTreeMap<String, BTreeMap<NodeId, Agent>>,
}

impl Agents {
    /// Adds what one process saw of its host.
    ///
    /// Processes of a host may each see different GPUs, so the relative numbers count all that any saw.
    pub fn add(&mut self, hostname: &str, seen: Vec<Agent>) {
        let host = self.hosts.entry(hostname.to_owned()).or_default();
        for agent in seen {
            if host
                .get(&agent.node)
                .is_none_or(|known| known.product_name.is_empty())
            {
                host.insert(agent.node, agent);
            }
        }
        let mut of_type = [0, 0];
        for (logical_node, agent) in (0..).zip(host.values_mut()) {
            let count = &mut of_type[usize::from(agent.is_gpu)];
            (agent.logical_node, agent.type_index) = (logical_node, *count);
            *count += 1;
        }
    }

    pub fn on(&self, hostname: &str) -> impl Iterator<Item = &Agent> {
        self.hosts
            .get(hostname)
            .into_iter()
            .flat_map(BTreeMap::values)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Agent)> {
        self.hosts
            .iter()
            .flat_map(|(host, agents)| agents.values().map(move |agent| (host.as_str(), agent)))
    }
}

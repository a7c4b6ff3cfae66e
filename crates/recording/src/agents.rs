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
    fn label(self, agent: &Agent) -> String {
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

/// A CPU or GPU as items refer to it.
#[derive(Clone, Debug)]
pub struct Device {
    /// Its properties have each of [`Self::FIGURES`] that is known.
    pub agent: Agent,
    /// Its `Agent_Id` in files, such as `Agent 2`.
    pub id_in_files: String,
    /// Its name for people, such as `GPU 0 of node1 (gfx942)`. No two GPUs have the same.
    pub label: String,
    pub compute_units: Option<u64>,
    pub simds: Option<u64>,
    /// What rocprof-compute's benchmarks reached on this GPU, by the columns of `roofline.csv`, such
    /// as `HBMBw` in GB/s and `FP32Flops` in GFLOP/s. It is empty without that file.
    pub measured_roofs: BTreeMap<String, f64>,
}

impl Device {
    /// The properties that a GPU's peaks follow from, under KFD's names. Clocks are in MHz, and the
    /// memory's width is in bits.
    pub const FIGURES: [&str; 7] = [
        "cu_count",
        "simd_count",
        "num_xcc",
        "device_id",
        "max_engine_clk_fcompute",
        "mem_clk_max",
        "mem_width",
    ];

    pub fn new(agent: &Agent, hostname: &str, numbering: AgentIndex) -> Self {
        let mut agent = agent.clone();
        // Drivers and files give 0 for what they do not know.
        agent
            .properties
            .retain(|name, value| *value != 0 || !Self::FIGURES.contains(&name.as_str()));
        let property = |name: &str| agent.properties.get(name).copied();
        Self {
            id_in_files: numbering.label(&agent),
            label: format!("GPU {} of {hostname} ({})", agent.type_index, agent.name),
            compute_units: property("cu_count"),
            simds: property("simd_count"),
            measured_roofs: BTreeMap::new(),
            agent,
        }
    }
}

/// The agents that the processes of each host have seen.
#[derive(Default)]
pub struct HostAgents {
    hosts: BTreeMap<String, BTreeMap<NodeId, Agent>>,
}

impl HostAgents {
    /// Adds what one process saw of its host.
    ///
    /// Processes of a host may each see different GPUs, so the relative numbers count all that any
    /// saw.
    pub(crate) fn add(&mut self, hostname: &str, seen: Vec<Agent>) {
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

    /// Each agent with the name of its host.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Agent)> {
        self.hosts
            .iter()
            .flat_map(|(host, agents)| agents.values().map(move |agent| (host.as_str(), agent)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agent(node: u32, is_gpu: bool) -> Agent {
        Agent {
            node: NodeId(node),
            logical_node: 0,
            type_index: 0,
            is_gpu,
            name: String::new(),
            product_name: String::new(),
            model_name: String::new(),
            pci_address: None,
            properties: BTreeMap::new(),
        }
    }

    #[test]
    fn ranks_that_each_see_one_gpu_get_different_numbers_for_them() {
        let mut agents = HostAgents::default();
        agents.add("node1", vec![agent(0, false), agent(7, true)]);
        agents.add("node1", vec![agent(0, false), agent(4, true)]);
        let labels =
            |index: AgentIndex| Vec::from_iter(agents.on("node1").map(|it| index.label(it)));
        assert_eq!(
            labels(AgentIndex::Absolute),
            ["Agent 0", "Agent 4", "Agent 7"]
        );
        assert_eq!(
            labels(AgentIndex::Relative),
            ["Agent 0", "Agent 1", "Agent 2"]
        );
        assert_eq!(
            labels(AgentIndex::TypeRelative),
            ["CPU 0", "GPU 0", "GPU 1"]
        );
    }
}

//! `rocprof-rs list-agents`: this machine's CPUs and GPUs, as the driver describes them.

use rocm::pc_sampling::{Method, Offers};
use rocm::topology::{self, Agent};
use serde::Serialize;

use crate::terminal::failure::Failure;
use crate::terminal::{listing, messages, table};

/// The names of its fields are the columns of the CSV, and the keys of the JSON.
#[derive(Serialize)]
struct AgentRow {
    #[serde(rename = "type")]
    kind: &'static str,
    index: u32,
    node: u32,
    logical_node: u32,
    name: String,
    product_name: Option<String>,
    pci_address: Option<String>,
    compute_units: u64,
    xccs: Option<u64>,
    wave_size: Option<u64>,
    lds_kib: Option<u64>,
    megahertz: u64,
    /// The methods that are safe, the best first, with spaces between them.
    pc_sampling: Option<String>,
}

impl AgentRow {
    fn new(agent: &Agent) -> Self {
        let of_gpu = |property: &str| agent.is_gpu.then(|| agent.get(property));
        Self {
            kind: if agent.is_gpu { "GPU" } else { "CPU" },
            index: agent.type_index,
            node: agent.node,
            logical_node: agent.logical_node,
            name: agent.name.clone(),
            product_name: of_gpu("drm_render_minor").and_then(rocm::drm::product_name),
            pci_address: agent.pci_address(),
            compute_units: agent.get("cu_count"),
            xccs: of_gpu("num_xcc"),
            wave_size: of_gpu("wave_front_size"),
            lds_kib: of_gpu("lds_size_in_kb"),
            megahertz: of_gpu("max_engine_clk_fcompute")
                .unwrap_or(agent.get("max_engine_clk_ccompute")),
            pc_sampling: agent.is_gpu.then(|| {
                let methods = Offers::of(agent)
                    .map(|offers| offers.methods())
                    .unwrap_or_default();
                Vec::from_iter(methods.into_iter().map(Method::name)).join(" ")
            }),
        }
    }

    fn cells(&self) -> Vec<String> {
        let number = |value: Option<u64>| value.map(|value| value.to_string()).unwrap_or_default();
        let product = self
            .product_name
            .as_ref()
            .map(|product| format!(", {product}"))
            .unwrap_or_default();
        vec![
            format!("{} {}", self.kind, self.index),
            self.node.to_string(),
            self.pci_address.clone().unwrap_or_default(),
            self.compute_units.to_string(),
            number(self.xccs),
            number(self.wave_size),
            number(self.lds_kib),
            self.megahertz.to_string(),
            format!("{}{product}", self.name),
            match self.pc_sampling.as_deref() {
                Some("") => "no".to_owned(),
                methods => methods.unwrap_or_default().replace(' ', ", "),
            },
        ]
    }
}

pub fn run(format: listing::Format) -> Result<(), Failure> {
    let agents = topology::read().map_err(anyhow::Error::from)?;
    let rows: Vec<AgentRow> = agents.iter().map(AgentRow::new).collect();
    let header = [
        "Agent",
        "Node",
        "PCI",
        "CUs",
        "XCCs",
        "Wave",
        "LDS KiB",
        "MHz",
        "Name",
        "PC sampling",
    ];
    listing::print(format, "agents", &rows, || {
        table::align(
            &header,
            &rows.iter().map(AgentRow::cells).collect::<Vec<_>>(),
        )
    })?;
    if !agents.iter().any(|agent| agent.is_gpu) {
        messages::warning("no GPU is visible; in a batch job, check that the job asked for one");
    }
    Ok(())
}

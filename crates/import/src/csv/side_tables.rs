//! The CSV files that describe what a file of dispatches refers to: agents, and kernels.

use std::collections::HashMap;
use std::path::Path;

use codeobj::Metadata;
use gpus::Arch;
use recording::Device;

use super::sheet::Sheet;
use crate::agents::AgentFacts;
use crate::error::Result;
use crate::names::sibling;

/// By host, and by each name that `Agent_Id` may have for an agent.
#[derive(Default)]
pub struct AgentTable(HashMap<(String, String), AgentFacts>);

impl AgentTable {
    /// The table is empty if `file` has no `agent_info.csv` beside it.
    pub fn beside(file: &Path) -> Result<Self> {
        let Some(path) = sibling(file, "agent_info") else {
            return Ok(Self::default());
        };
        let mut sheet = Sheet::open(&path)?;
        let column = |name| sheet.column(&[name]);
        let [node, logical, kind, host] =
            ["Node_Id", "Logical_Node_Id", "Agent_Type", "Hostname"].map(column);
        let [name, product] = ["Name", "Product_Name"].map(column);
        let figures = Device::FIGURES.map(|figure| (figure, column(figure)));
        let mut relative = HashMap::new();
        let mut absolute = HashMap::new();
        let mut counts: HashMap<(String, String), u32> = HashMap::new();
        while sheet.advance()? {
            let text = |column| sheet.text(column).into_owned();
            let key = |id: String| (text(host), id);
            // Each process has written the same agents, and their files may have been joined.
            if node.is_some() && absolute.contains_key(&key(text(node))) {
                continue;
            }
            let count = counts.entry(key(text(kind))).or_default();
            let of_host = if text(host).is_empty() {
                String::new()
            } else {
                format!(" of {}", text(host))
            };
            let mut agent = AgentFacts {
                is_gpu: text(kind) == "GPU",
                name: text(name),
                label: format!("GPU {count}{of_host} ({})", text(name)),
                product_name: text(product),
                ..AgentFacts::default()
            };
            for (figure, column) in figures {
                agent.set(figure, sheet.whole(column)?);
            }
            relative.insert(key(format!("{} {count}", text(kind))), agent.clone());
            relative.insert(key(text(logical)), agent.clone());
            absolute.insert(key(text(node)), agent);
            *count += 1;
        }
        // A file does not say how it numbers agents. The default is relative, but a kernel cannot
        // run on a CPU.
        for (key, agent) in absolute {
            if relative
                .get(&key)
                .is_none_or(|known| !known.is_gpu && agent.is_gpu)
            {
                relative.insert(key, agent);
            }
        }
        Ok(Self(relative))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, host: &str, id: &str) -> Option<&AgentFacts> {
        self.0
            .get(&(host.to_owned(), id.trim_start_matches("Agent ").to_owned()))
    }
}

/// What our `kernels.csv` adds to the columns of a trace.
#[derive(Clone, Copy, Default)]
pub struct ExactFigures {
    pub code_hash: u64,
    pub metadata: Option<Metadata>,
}

/// By kernel id. It is empty if `file` has no `kernels.csv` beside it.
pub fn exact_figures(file: &Path) -> Result<HashMap<u64, ExactFigures>> {
    let mut all = HashMap::new();
    let Some(path) = sibling(file, "kernels") else {
        return Ok(all);
    };
    let mut sheet = Sheet::open(&path)?;
    let column = |name| sheet.column(&[name]);
    let [id, hash, arch] = ["Kernel_Id", "Code_Hash", "Arch"].map(column);
    let counts = [
        "VGPRs",
        "AGPRs",
        "SGPRs",
        "VGPR_Spills",
        "SGPR_Spills",
        "Wave_Size",
    ]
    .map(column);
    while sheet.advance()? {
        let mut found = Vec::new();
        for column in counts {
            found.extend(sheet.small(column)?);
        }
        let figures = ExactFigures {
            code_hash: u64::from_str_radix(&sheet.text(hash), 16).unwrap_or(0),
            metadata: found
                .try_into()
                .ok()
                .map(|counts| metadata(counts, &sheet.text(arch))),
        };
        all.extend(sheet.whole(id)?.map(|id| (id, figures)));
    }
    Ok(all)
}

fn metadata(counts: [u32; 6], arch: &str) -> Metadata {
    let [vgprs, agprs, sgprs, vgpr_spills, sgpr_spills, wave_size] = counts;
    let share_a_file = Arch::parse(arch).is_some_and(Arch::has_unified_registers);
    Metadata {
        vector_registers: vgprs.saturating_add(if share_a_file { agprs } else { 0 }),
        agprs,
        sgprs,
        vgpr_spills,
        sgpr_spills,
        wave_size,
    }
}

//! The CSV files that describe what a file of dispatches refers to: agents, and kernels.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use codeobj::{Arch, Metadata};

use super::names::sibling;
use super::sheet::Sheet;
use crate::profile::Gpu;

#[derive(Clone, Default)]
pub struct Agent {
    pub is_gpu: bool,
    pub arch: Option<Arch>,
    pub gpu: Gpu,
}

/// By host and by each name that `Agent_Id` may have for them.
pub type Agents = HashMap<(String, String), Agent>;

pub fn agents(beside: &Path) -> Result<Agents> {
    let Some(path) = sibling(beside, "agent_info") else {
        return Ok(Agents::new());
    };
    let (mut sheet, mut relative, mut absolute) =
        (Sheet::open(&path)?, Agents::new(), Agents::new());
    let [node, logical, kind, name, units, simds, host] = [
        "Node_Id",
        "Logical_Node_Id",
        "Agent_Type",
        "Name",
        "Cu_Count",
        "Simd_Count",
        "Hostname",
    ]
    .map(|name| sheet.column(&[name]));
    let mut counts: HashMap<(String, String), u32> = HashMap::new();
    while sheet.advance()? {
        let (host, kind) = (sheet.text(host).into_owned(), sheet.text(kind).into_owned());
        // Each process has written the same agents, and their files may have been joined.
        if absolute.contains_key(&(host.clone(), sheet.text(node).into_owned())) && node.is_some() {
            continue;
        }
        let count = counts.entry((host.clone(), kind.clone())).or_default();
        let label = format!(
            "GPU {count}{}{host} ({})",
            if host.is_empty() { "" } else { " of " },
            sheet.text(name)
        );
        let agent = Agent {
            is_gpu: kind == "GPU",
            arch: Arch::parse(&sheet.text(name)),
            gpu: Gpu {
                label,
                compute_units: sheet.whole(units)?,
                simds: sheet.whole(simds)?,
            },
        };
        relative.insert((host.clone(), format!("{kind} {count}")), agent.clone());
        relative.insert(
            (host.clone(), sheet.text(logical).into_owned()),
            agent.clone(),
        );
        absolute.insert((host, sheet.text(node).into_owned()), agent);
        *count += 1;
    }
    // A file does not say how it numbers agents. The default is relative, but a kernel cannot run on a CPU.
    for (key, agent) in absolute {
        if relative
            .get(&key)
            .is_none_or(|known| !known.is_gpu && agent.is_gpu)
        {
            relative.insert(key, agent);
        }
    }
    Ok(relative)
}

pub fn agent<'a>(agents: &'a Agents, host: &str, id: &str) -> Option<&'a Agent> {
    agents.get(&(host.to_owned(), id.trim_start_matches("Agent ").to_owned()))
}

/// The exact figures in our `kernels.csv`, by kernel id.
pub fn exact_figures(beside: &Path) -> Result<HashMap<u64, (u64, Option<Metadata>)>> {
    let (mut all, Some(path)) = (HashMap::new(), sibling(beside, "kernels")) else {
        return Ok(HashMap::new());
    };
    let mut sheet = Sheet::open(&path)?;
    let [id, hash, arch] = ["Kernel_Id", "Code_Hash", "Arch"].map(|name| sheet.column(&[name]));
    let figures = [
        "VGPRs",
        "AGPRs",
        "SGPRs",
        "VGPR_Spills",
        "SGPR_Spills",
        "Wave_Size",
    ]
    .map(|name| sheet.column(&[name]));
    while sheet.advance()? {
        let found: Vec<u32> = figures
            .iter()
            .map(|column| sheet.small(*column))
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect();
        let metadata = <[u32; 6]>::try_from(found).ok().map(
            |[vgprs, agprs, sgprs, vgpr_spills, sgpr_spills, wave_size]| {
                let shared =
                    if Arch::parse(&sheet.text(arch)).is_some_and(Arch::has_unified_registers) {
                        agprs
                    } else {
                        0
                    };
                Metadata {
                    vector_registers: vgprs.saturating_add(shared),
                    agprs,
                    sgprs,
                    vgpr_spills,
                    sgpr_spills,
                    wave_size,
                }
            },
        );
        all.extend(sheet.whole(id)?.map(|id| {
            (
                id,
                (
                    u64::from_str_radix(&sheet.text(hash), 16).unwrap_or(0),
                    metadata,
                ),
            )
        }));
    }
    Ok(all)
}

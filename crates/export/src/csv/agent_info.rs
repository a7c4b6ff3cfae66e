//! `agent_info`: a row for each CPU and GPU of each host.

use anyhow::Result;
use recording::HostAgents;
use recording::files::FileKind;
use shard::Agent;

use super::table::{Cell, Table};
use crate::drafts::{Draft, Drafts};
use crate::rocprofv3::Limits;

/// Columns that are not worked out in [`cell`] hold the property of the same name in lower case.
#[rustfmt::skip]
const COLUMNS: [&str; 57] = [
    "Node_Id", "Logical_Node_Id", "Agent_Type", "Cpu_Cores_Count", "Simd_Count", "Cpu_Core_Id_Base",
    "Simd_Id_Base", "Max_Waves_Per_Simd", "Lds_Size_In_Kb", "Gds_Size_In_Kb", "Num_Gws",
    "Wave_Front_Size", "Num_Xcc", "Cu_Count", "Array_Count", "Num_Shader_Banks",
    "Simd_Arrays_Per_Engine", "Cu_Per_Simd_Array", "Simd_Per_Cu", "Max_Slots_Scratch_Cu",
    "Gfx_Target_Version", "Vendor_Id", "Device_Id", "Location_Id", "Domain", "Drm_Render_Minor",
    "Num_Sdma_Engines", "Num_Sdma_Xgmi_Engines", "Num_Sdma_Queues_Per_Engine", "Num_Cp_Queues",
    "Max_Engine_Clk_Ccompute", "Max_Engine_Clk_Fcompute", "Sdma_Fw_Version", "Fw_Version",
    "Capability", "Cu_Per_Engine", "Max_Waves_Per_Cu", "Family_Id", "Workgroup_Max_Size",
    "Grid_Max_Size", "Local_Mem_Size", "Hive_Id", "Gpu_Id", "Workgroup_Max_Dim_X",
    "Workgroup_Max_Dim_Y", "Workgroup_Max_Dim_Z", "Grid_Max_Dim_X", "Grid_Max_Dim_Y",
    "Grid_Max_Dim_Z", "Name", "Vendor_Name", "Product_Name", "Model_Name", "Hostname", "Gpu_Pci",
    "Mem_Width", "Mem_Clk_Max",
];

/// The bits of a firmware word that are its version.
const FIRMWARE_VERSION: u64 = 0x3ff;

fn cell<'a>(column: &str, hostname: &'a str, agent: &'a Agent) -> Cell<'a> {
    let property = agent.properties.get(&column.to_lowercase()).copied();
    let limits = Limits::of(agent);
    match column {
        "Node_Id" => agent.node.0.into(),
        "Logical_Node_Id" => agent.logical_node.into(),
        "Agent_Type" => if agent.is_gpu { "GPU" } else { "CPU" }.into(),
        "Sdma_Fw_Version" | "Fw_Version" => (property.unwrap_or(0) & FIRMWARE_VERSION).into(),
        "Family_Id" | "Mem_Width" | "Mem_Clk_Max" => property.into(),
        "Workgroup_Max_Size"
        | "Workgroup_Max_Dim_X"
        | "Workgroup_Max_Dim_Y"
        | "Workgroup_Max_Dim_Z" => limits.workgroup.into(),
        "Grid_Max_Size" => limits.grid.into(),
        "Grid_Max_Dim_X" => limits.grid_x.into(),
        "Grid_Max_Dim_Y" | "Grid_Max_Dim_Z" => limits.grid_y_and_z.into(),
        "Name" => agent.name.as_str().into(),
        "Vendor_Name" => if agent.is_gpu { "AMD" } else { "CPU" }.into(),
        "Product_Name" => agent.product_name.as_str().into(),
        "Model_Name" => agent.model_name.as_str().into(),
        "Hostname" => hostname.into(),
        "Gpu_Pci" => agent.pci_address.as_deref().into(),
        _ => property.unwrap_or(0).into(),
    }
}

pub fn write(drafts: &Drafts, agents: &HostAgents) -> Result<Draft> {
    let mut table = Table::new(drafts.create(FileKind::AgentInfo)?, COLUMNS)?;
    for (hostname, agent) in agents.iter() {
        table.row(COLUMNS.map(|column| cell(column, hostname, agent)))?;
    }
    table.finish()
}

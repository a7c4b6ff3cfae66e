//! Made-up runs, written as CSV files, for tests that need exact times and counters.

use std::fmt::Write;
use std::fs;

use anyhow::Result;

use super::case::Case;

/// Some dispatches of one kernel on a gfx942 with 304 compute units. [`Self::HEALTHY`] has nothing
/// that a finding would name.
#[derive(Clone, Copy)]
pub struct MadeUpKernel {
    pub name: &'static str,
    pub calls: u64,
    pub nanoseconds: u64,
    /// Every other call is this much longer.
    pub jitter: u64,
    pub gap: u64,
    pub workgroups: u64,
    pub workgroup_size: u64,
    pub vgprs: u64,
    pub lds_bytes: u64,
    pub rank: u64,
    pub counters: &'static [(&'static str, f64)],
}

impl MadeUpKernel {
    pub const HEALTHY: Self = Self {
        name: "work",
        calls: 200,
        nanoseconds: 500_000,
        jitter: 0,
        gap: 2000,
        workgroups: 10_000,
        workgroup_size: 256,
        vgprs: 32,
        lds_bytes: 0,
        rank: 0,
        counters: &[],
    };
}

impl Case {
    /// Writes the files of a run into the folder `name`.
    pub fn make_up(&self, name: &str, all: &[MadeUpKernel]) -> Result<()> {
        let is_counted = !all[0].counters.is_empty();
        let mut text = "Dispatch_Id,Agent_Id,Queue_Id,Kernel_Name,Grid_Size,Workgroup_Size,\
                        VGPR_Count,Accum_VGPR_Count,SGPR_Count,LDS_Block_Size,\
                        Start_Timestamp,End_Timestamp,Process_Id,Rank,Hostname"
            .to_owned();
        text += if is_counted {
            ",Counter_Name,Counter_Value\n"
        } else {
            "\n"
        };
        let mut agents =
            "Node_Id,Logical_Node_Id,Agent_Type,Name,Cu_Count,Simd_Count,Hostname\n".to_owned();
        let mut clocks = std::collections::BTreeMap::new();
        let mut id = 0;
        for MadeUpKernel {
            name,
            calls,
            nanoseconds,
            jitter,
            gap,
            workgroups,
            workgroup_size,
            vgprs,
            lds_bytes,
            rank,
            counters,
        } in all
        {
            let clock = clocks.entry(rank).or_insert(1_000_000_000);
            for call in 0..*calls {
                let start = *clock;
                let end = *clock + nanoseconds + call % 2 * jitter;
                let name = name.replace('"', "\"\"");
                (*clock, id) = (end + gap, id + 1);
                let grid = workgroups * workgroup_size;
                let row = format!(
                    "{id},Agent 1,1,\"{name}\",{grid},{workgroup_size},{vgprs},0,16,\
                     {lds_bytes},{start},{end},7,{rank},node{rank}"
                );
                counters
                    .iter()
                    .try_for_each(|(counter, value)| writeln!(text, "{row},{counter},{value}"))?;
                if !is_counted {
                    writeln!(text, "{row}")?;
                }
            }
        }
        clocks
            .keys()
            .try_for_each(|rank| writeln!(agents, "1,1,GPU,gfx942,304,1216,node{rank}"))?;
        fs::create_dir_all(self.path(name))?;
        fs::write(self.path(name).join("run_agent_info.csv"), agents)?;
        Ok(fs::write(
            self.path(name).join(if is_counted {
                "run_counter_collection.csv"
            } else {
                "run_kernel_trace.csv"
            }),
            text,
        )?)
    }
}

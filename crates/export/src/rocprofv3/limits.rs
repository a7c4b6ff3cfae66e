//! The limits of a dispatch's shape that rocprofv3 lists for each agent.

use shard::Agent;

/// In work-items. ROCr reports the same limits for every GPU.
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

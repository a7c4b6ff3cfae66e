//! The counters that rocprofiler-sdk supports on each of this machine's GPUs.

use std::path::Path;

use rocm::sdk::{Agent, Sdk};
use rocm::{hsa, libraries};
use serde::{Deserialize, Serialize};
use shard::Dimension;

#[derive(Serialize, Deserialize)]
pub struct SdkGpu {
    pub gpu_id: u64,
    pub counters: Vec<SdkCounter>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SdkCounter {
    pub name: String,
    pub description: String,
    pub expression: String,
    pub dimensions: Vec<Dimension>,
    pub instances: Option<u64>,
}

pub fn list(path: &Path) -> Result<Vec<SdkGpu>, String> {
    super::load_runtime_beside(path);
    let sdk = Sdk::load(path).map_err(|error| error.to_string())?;
    sdk.check_definitions().map_err(|error| error.to_string())?;
    sdk.join(false, Vec::new())
        .map_err(|error| error.to_string())?;
    if !sdk.is_for_rocm_7() {
        // These know dimensions only once a ROCr has registered with them.
        let _ = libraries::find(
            &libraries::search_folders(None, Some(path)),
            &hsa::FILE_NAMES,
        )
        .map(|rocr| hsa::start(&rocr));
    }
    let gpu = |agent: &Agent| {
        let counters = sdk
            .counters(agent)
            .map_err(|error| error.to_string())?
            .into_iter()
            .map(|counter| SdkCounter {
                dimensions: (sdk.dimensions(counter.id).unwrap_or_default().into_iter())
                    .map(|axis| Dimension {
                        name: axis.name,
                        size: axis.size as u32,
                    })
                    .collect(),
                instances: sdk
                    .instance_count(agent, counter.id)
                    .ok()
                    .filter(|count| *count > 0),
                name: counter.name,
                description: counter.description,
                expression: counter.expression,
            });
        Ok(SdkGpu {
            gpu_id: agent.gpu_id,
            counters: counters.collect(),
        })
    };
    sdk.gpus()
        .map_err(|error| error.to_string())?
        .iter()
        .map(gpu)
        .collect()
}

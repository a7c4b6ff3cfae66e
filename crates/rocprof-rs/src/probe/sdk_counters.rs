//! The counters that rocprofiler-sdk supports on each of this machine's GPUs.

use std::path::PathBuf;

use rocm::sdk;
use serde::{Deserialize, Serialize};
use shard::Dimension;

use super::question::Question;
use crate::terminal::messages;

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

/// Asks the first SDK in `folders`. Without an SDK that answers, there are no GPUs.
pub fn ask(folders: &[PathBuf]) -> Vec<SdkGpu> {
    let Some(library) = sdk::find(folders) else {
        return Vec::new();
    };
    let question = Question::SdkCounters {
        sdk: library.clone(),
    };
    question.ask().unwrap_or_else(|error| {
        messages::warning(format!(
            "{} cannot list its counters: {error}",
            library.display()
        ));
        Vec::new()
    })
}

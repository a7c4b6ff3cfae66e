//! What a PyTorch trace says beside its events: its rank, its GPUs and its base time.

use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use crate::agents::AgentFacts;
use crate::error::Result;
use crate::json::{Walker, parse_mended};

/// The profiler's own words for when its buffers were full, and it stopped recording.
const OVERFLOW_WORDS: [&str; 3] = ["Exceeded max GPU buffer", "Dropped", "stopped early"];

#[derive(Default)]
pub struct Header {
    /// Whether the trace has a key that only PyTorch writes.
    pub is_pytorch_s: bool,
    pub stated_rank: Option<u32>,
    pub world_size: Option<u64>,
    /// In nanoseconds since 1970. Events' times count from it.
    pub base_time: Option<u64>,
    /// A message of the profiler's that says that it lost events.
    pub overflow: Option<String>,
    devices: Vec<Value>,
}

/// `rank` where a trace does not state it, from a name such as `trace_rank_3.json`.
pub fn rank_in_name(file: &Path) -> Option<u32> {
    static RANK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)rank[-_]?(\d+)").expect("a valid pattern"));
    RANK.captures(file.file_name()?.to_str()?)?[1].parse().ok()
}

/// PyTorch gives only the first two parts of an AMD architecture's number. Those of the MI200
/// series are also the MI100's and Vega's.
fn amd_arch(device: &Value) -> &'static str {
    let number = |key: &str| device[key].as_u64().unwrap_or(0);
    match [
        number("computeMajor"),
        number("computeMinor"),
        number("numSms"),
    ] {
        [9, 0, 104 | 110] => "gfx90a",
        [9, 0, 120] => "gfx908",
        [9, 4, _] => "gfx942",
        [9, 5, _] => "gfx950",
        _ => "",
    }
}

impl Header {
    pub fn read_member(&mut self, json: &mut Walker, key: &str) -> Result<()> {
        let mut value = || -> Result<Value> {
            json.advance()?;
            Ok(parse_mended::<Value>(json.value(), &mut String::new()).unwrap_or_default())
        };
        match key {
            "distributedInfo" => {
                let job = value()?;
                self.stated_rank = job["rank"].as_u64().map(|rank| rank as u32);
                self.world_size = job["world_size"].as_u64();
            }
            "deviceProperties" => self.devices = value()?.as_array().cloned().unwrap_or_default(),
            "baseTimeNanoseconds" => self.base_time = value()?.as_u64(),
            "WARNING" | "ERROR" => {
                let messages = value()?;
                let mut texts = messages
                    .as_array()
                    .into_iter()
                    .flatten()
                    .flat_map(Value::as_str);
                let lost = texts.find(|text| OVERFLOW_WORDS.iter().any(|it| text.contains(it)));
                self.overflow = self.overflow.take().or(lost.map(str::to_owned));
            }
            _ => return json.skip(),
        }
        self.is_pytorch_s = true;
        Ok(())
    }

    /// The description of the GPU that events call `id`. On ROCm that is a node of the topology,
    /// while the descriptions have HIP's numbers, so it is known only where all GPUs are alike.
    fn description(&self, id: u64) -> Option<&Value> {
        let first = self.devices.first()?;
        let is_alike = |it: &Value| ["name", "numSms"].iter().all(|key| it[key] == first[key]);
        match self.devices.iter().all(is_alike) {
            true => Some(first),
            false if is_amd_s(first) => None,
            false => self.devices.iter().find(|device| device["id"] == id),
        }
    }

    pub fn gpu(&self, id: u64, rank: Option<u32>) -> AgentFacts {
        let device = self.description(id).unwrap_or(&Value::Null);
        let mut facts = AgentFacts {
            is_gpu: true,
            product_name: device["name"].as_str().unwrap_or_default().to_owned(),
            ..AgentFacts::default()
        };
        let units = device["numSms"].as_u64();
        if !is_amd_s(device) {
            let version = device["computeMajor"]
                .as_u64()
                .zip(device["computeMinor"].as_u64());
            facts.name =
                version.map_or(String::new(), |(major, minor)| format!("sm_{major}{minor}"));
            facts.set("cu_count", units);
        } else if device["warpSize"] == 64 {
            // For RDNA, HIP counts either compute units or their pairs.
            facts.name = amd_arch(device).to_owned();
            facts.set("cu_count", units);
            facts.set("simd_count", units.map(|units| units.saturating_mul(4)));
        }
        let of_rank = rank.map_or(String::new(), |rank| format!(" of rank {rank}"));
        let models = [&facts.name, &facts.product_name];
        facts.label = match models.into_iter().find(|model| !model.is_empty()) {
            Some(model) => format!("GPU {id}{of_rank} ({model})"),
            None => format!("GPU {id}{of_rank}"),
        };
        facts
    }
}

fn is_amd_s(device: &Value) -> bool {
    let name = device["name"].as_str().unwrap_or_default();
    device["warpSize"] == 64
        || name.contains("AMD")
        || name.contains("Radeon")
        || device.get("maxSharedMemoryPerMultiProcessor").is_some()
}

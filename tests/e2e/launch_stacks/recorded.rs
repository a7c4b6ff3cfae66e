//! Reading the stacks in a run's JSON file.

use std::fs;

use anyhow::Result;
use serde_json::Value;

use crate::rig::{Case, Profile};

/// The one process of `out/run_results.json`.
pub struct Recorded(Value);

impl Recorded {
    pub fn read(case: &Case) -> Result<Self> {
        let mut all: Value = serde_json::from_slice(&fs::read(case.path("out/run_results.json"))?)?;
        Ok(Self(all["rocprofiler-sdk-tool"][0].take()))
    }

    fn stack_of(&self, record: &Value) -> &Value {
        let mut stacks = self.0["launch_stacks"].as_array().unwrap().iter();
        stacks
            .find(|it| it["id"] == record["launch_stack"])
            .unwrap_or_else(|| panic!("{record}"))
    }

    /// The grid and the stack of each dispatch of one work-item to a workgroup.
    pub fn launches(&self) -> Vec<(u64, &Value)> {
        let all = self.0["buffer_records"]["kernel_dispatch"]
            .as_array()
            .unwrap()
            .iter();
        let own = all.filter(|it| it["dispatch_info"]["workgroup_size"]["x"] == 1);
        own.map(|it| {
            (
                it["dispatch_info"]["grid_size"]["x"].as_u64().unwrap(),
                self.stack_of(it),
            )
        })
        .collect()
    }

    pub fn longest_copy(&self) -> &Value {
        let copies = self.0["buffer_records"]["memory_copy"]
            .as_array()
            .unwrap()
            .iter();
        self.stack_of(copies.max_by_key(|it| it["bytes"].as_u64()).unwrap())
    }
}

/// The outermost first.
pub fn frames(stack: &Value) -> Vec<&Value> {
    stack["frames"].as_array().unwrap().iter().rev().collect()
}

pub fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}

/// The codes of the warnings and losses.
pub fn complaints(profile: &Profile) -> Vec<&str> {
    let notices = profile.run["notices"].as_array().unwrap().iter();
    let serious = notices.filter(|notice| notice["kind"] != "note");
    serious.map(|notice| text(notice, "code")).collect()
}

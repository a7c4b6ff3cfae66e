//! Writing metrics of our own for `-E`.

use std::fs;

use anyhow::Result;

use crate::rig::Case;

pub fn define(case: &Case, metrics: &[(&str, &str)]) -> Result<String> {
    let mut text = "rocprofiler-sdk:\n  counters-schema-version: 1\n  counters:\n".to_owned();
    for (name, expression) in metrics {
        text += &format!(
            "  - name: {name}\n    description: test\n    properties: []\n    definitions:\n    \
             - architectures: [gfx942]\n      expression: {expression}\n"
        );
    }
    fs::write(case.path("extra.yaml"), text)?;
    Ok(format!(
        "-E extra.yaml --pmc {}",
        metrics
            .iter()
            .map(|(name, _)| *name)
            .collect::<Vec<_>>()
            .join(",")
    ))
}

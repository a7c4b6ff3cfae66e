//! The workspace's crates, as Cargo describes them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use xtask::{process, workspace};

/// Crates go by the names of their folders here, as they do in the manual.
pub struct Member {
    pub name: String,
    /// The root file of each library, program and test.
    pub roots: Vec<PathBuf>,
    /// The members that this one needs to build. Those that only its tests need are left out.
    pub dependencies: Vec<String>,
}

pub fn members() -> Result<Vec<Member>> {
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let printed = process::output(workspace::cargo().args(arguments))?;
    let metadata: Value = serde_json::from_str(&printed)?;
    let list = |value: &Value| value.as_array().unwrap().clone().into_iter();
    let path = |value: &Value| PathBuf::from(value.as_str().unwrap());
    let name = |folder: &Path| folder.file_name().unwrap().display().to_string();
    let member = |package: Value| Member {
        name: name(path(&package["manifest_path"]).parent().unwrap()),
        roots: list(&package["targets"])
            .map(|target| path(&target["src_path"]))
            .collect(),
        dependencies: list(&package["dependencies"])
            .filter(|dependency| dependency["path"].is_string() && dependency["kind"] != "dev")
            .map(|dependency| name(&path(&dependency["path"])))
            .collect(),
    };
    Ok(list(&metadata["packages"]).map(member).collect())
}

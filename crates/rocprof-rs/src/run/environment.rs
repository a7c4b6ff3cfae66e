//! The variables that the application gets on top of ours.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::Command;

use launch::TOOL_FILE;

use super::launch_folder::LaunchFolder;
use crate::plan::launches::Plan;
use crate::terminal::messages;

/// `LD_PRELOAD` is split at these, and has no way to quote them.
const SEPARATORS: &[u8] = b" :";
const REGISTER_LIBRARY: &str = "ROCPROFILER_REGISTER_LIBRARY";
/// Has HIP 10 write to the hardware's doorbell itself.
const DIRECT_DOORBELL: &str = "DEBUG_CLR_DIRECT_DOORBELL";

pub fn can_be_preloaded(path: &Path) -> bool {
    !path
        .as_os_str()
        .as_bytes()
        .iter()
        .any(|byte| SEPARATORS.contains(byte))
}

pub fn apply(command: &mut Command, plan: &Plan, folder: &LaunchFolder, settings_file: &Path) {
    let inherited = env::var_os("LD_PRELOAD").unwrap_or_default();
    let (outer_tools, others): (Vec<&[u8]>, Vec<&[u8]>) = (inherited.as_bytes())
        .split(|byte| SEPARATORS.contains(byte))
        .filter(|library| !library.is_empty())
        .partition(|library| library.ends_with(TOOL_FILE.as_bytes()));
    if !outer_tools.is_empty() {
        messages::warning(
            "this runs under another rocprof-rs, whose recording will not have these processes",
        );
    }
    // Sanitizers insist on being first, so the tool comes last.
    let first = plan
        .preload
        .iter()
        .map(|library| library.as_os_str().as_bytes());
    let libraries: Vec<&[u8]> = first
        .chain(others)
        .chain([folder.tool.path.as_os_str().as_bytes()])
        .collect();

    // Another rocprof-rs's spools are not for these processes.
    command.env_remove(shard::SPOOL_VARIABLE);
    let mut set = |name: &str, value: &OsStr| {
        messages::trace(format!("{name}={}", value.display()));
        command.env(name, value);
    };
    set("LD_PRELOAD", &OsString::from_vec(libraries.join(&b':')));
    set(launch::LAUNCH_VARIABLE, settings_file.as_os_str());
    if let Some(spools) = &folder.spools {
        set(shard::SPOOL_VARIABLE, spools.path().as_os_str());
    }
    if let Some(root) = &plan.rocm_root {
        set(launch::ROOT_VARIABLE, root.as_os_str());
    }
    if plan.traces_kokkos {
        set("KOKKOS_TOOLS_LIBS", folder.tool.path.as_os_str());
    }
    // Any value makes rocprofiler-register look for a tool, and it then finds the preloaded one first.
    let users = env::var_os(REGISTER_LIBRARY)
        .filter(|path| !path.is_empty() && !Path::new(path).ends_with(TOOL_FILE));
    set(
        REGISTER_LIBRARY,
        users.as_deref().unwrap_or(folder.tool.path.as_os_str()),
    );
    // Else newer SDKs object to any other file than their own there, and some of AMD's builds abort.
    set("ROCPROFILER_SET_ROCPROFILER_REGISTER_LIBRARY", "0".as_ref());
    // Without it, AMD's builds of ROCr would then skip OnLoad, for the user's tools too.
    set("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1".as_ref());
    // Both send packets round an intercept queue, where they would wait for ever.
    for variable in [rocm::sdk::INTERPOSITION_VARIABLE, DIRECT_DOORBELL] {
        let is_on = env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0");
        if is_on {
            messages::warning(format!(
                "{variable} is turned off, since the application would hang on the profiler's queues"
            ));
        }
        if is_on || variable != DIRECT_DOORBELL {
            set(variable, "0".as_ref());
        }
    }
    // ROCr starts those first. Ours must be the first of all, to be the nearest to the hardware.
    if let Some(tools) = env::var_os("HSA_TOOLS_LIB").filter(|tools| !tools.is_empty()) {
        let is_theirs = |tool: &&[u8]| !tool.ends_with(TOOL_FILE.as_bytes());
        let theirs = tools
            .as_bytes()
            .split(|byte| *byte == b' ')
            .filter(is_theirs);
        let all: Vec<&[u8]> = [folder.tool.path.as_os_str().as_bytes()]
            .into_iter()
            .chain(theirs)
            .collect();
        set("HSA_TOOLS_LIB", OsStr::from_bytes(&all.join(&b' ')));
    }
}

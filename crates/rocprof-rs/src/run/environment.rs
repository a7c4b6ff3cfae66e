//! The environment variables that the application gets on top of the launcher's.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use launch::TOOL_FILE;

use super::launch_folder::LaunchFolder;
use crate::plan::launches::PRELOAD_SEPARATORS;
use crate::terminal::messages;

const REGISTER_LIBRARY: &str = "ROCPROFILER_REGISTER_LIBRARY";
/// Makes HIP 10 write to the hardware's doorbell itself.
const DIRECT_DOORBELL: &str = "DEBUG_CLR_DIRECT_DOORBELL";

/// Sets up `command` to load the tool library, which is to follow `settings_file`.
pub fn apply(command: &mut Command, folder: &LaunchFolder, settings_file: &Path) {
    let plan = folder.plan;
    let tool = folder.tool.path.as_os_str();
    let inherited = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
    let preloaded = inherited("LD_PRELOAD").unwrap_or_default();
    if split(&preloaded, PRELOAD_SEPARATORS).any(is_a_tool_library) {
        messages::warning(
            "this runs under another rocprof-rs, whose recording will not have these processes",
        );
    }
    // An outer rocprof-rs's spools are not for these processes.
    command.env_remove(shard::SPOOL_VARIABLE);
    let mut set = |name: &str, value: &OsStr| {
        messages::trace(format!("{name}={}", value.display()));
        command.env(name, value);
    };
    set("LD_PRELOAD", &preload_list(&plan.preload, &preloaded, tool));
    set(launch::LAUNCH_VARIABLE, settings_file.as_os_str());
    if let Some(spools) = &folder.spools {
        set(shard::SPOOL_VARIABLE, spools.path().as_os_str());
    }
    if let Some(root) = &plan.rocm_root {
        set(launch::ROOT_VARIABLE, root.as_os_str());
    }
    if plan.traces_kokkos {
        set("KOKKOS_TOOLS_LIBS", tool);
    }
    // Any value makes rocprofiler-register look for a tool, and it then finds the preloaded one
    // first.
    let users_own =
        inherited(REGISTER_LIBRARY).filter(|path| !Path::new(path).ends_with(TOOL_FILE));
    set(REGISTER_LIBRARY, users_own.as_deref().unwrap_or(tool));
    // Otherwise newer SDKs object to any file but their own in that variable, and some of AMD's
    // builds abort.
    set("ROCPROFILER_SET_ROCPROFILER_REGISTER_LIBRARY", "0".as_ref());
    // Otherwise AMD's builds of ROCr skip `OnLoad` once a tool has registered, for the user's tools
    // too.
    set("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1".as_ref());
    // Both features send packets past an intercept queue, where they would wait for ever. The SDK's
    // is on by default.
    for variable in [rocm::sdk::INTERPOSITION_VARIABLE, DIRECT_DOORBELL] {
        let is_on = inherited(variable).is_some_and(|value| value != "0");
        if is_on {
            messages::warning(format!(
                "{variable} is turned off, since the application would hang on the \
                 profiler's queues"
            ));
        }
        if is_on || variable != DIRECT_DOORBELL {
            set(variable, "0".as_ref());
        }
    }
    if let Some(tools) = inherited("HSA_TOOLS_LIB") {
        set("HSA_TOOLS_LIB", &hsa_tools_list(&tools, tool));
    }
}

fn split<'a>(list: &'a OsStr, separators: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    list.as_bytes().split(|byte| separators.contains(byte))
}

/// Whether a path is that of any rocprof-rs's tool library.
fn is_a_tool_library(path: &[u8]) -> bool {
    path.ends_with(TOOL_FILE.as_bytes())
}

/// Sanitizers insist on being first, so `--preload` comes first and the tool library last.
fn preload_list(first: &[PathBuf], inherited: &OsStr, tool: &OsStr) -> OsString {
    let first = first.iter().map(|library| library.as_os_str().as_bytes());
    let others = split(inherited, PRELOAD_SEPARATORS)
        .filter(|library| !library.is_empty() && !is_a_tool_library(library));
    let all: Vec<&[u8]> = first.chain(others).chain([tool.as_bytes()]).collect();
    OsString::from_vec(all.join(&b':'))
}

/// ROCr starts the tools in this list before preloaded ones. The tool library must be the first of
/// all, to be the nearest to the hardware.
fn hsa_tools_list(inherited: &OsStr, tool: &OsStr) -> OsString {
    let others = split(inherited, b" ").filter(|library| !is_a_tool_library(library));
    let all: Vec<&[u8]> = [tool.as_bytes()].into_iter().chain(others).collect();
    OsString::from_vec(all.join(&b' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tool_library_is_preloaded_last_and_replaces_an_outer_one() {
        let inherited = "a.so /outer/librocprof-rs-tool.so::b.so".as_ref();
        let list = preload_list(&["libasan.so".into()], inherited, "/tool".as_ref());
        assert_eq!(list, "libasan.so:a.so:b.so:/tool");
    }

    #[test]
    fn the_tool_library_is_the_first_of_rocr_s_tools() {
        let inherited = "a.so /outer/librocprof-rs-tool.so".as_ref();
        assert_eq!(hsa_tools_list(inherited, "/tool".as_ref()), "/tool a.so");
    }
}

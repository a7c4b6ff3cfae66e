//! Finding the SDK's library and its counter definitions.

use std::env;
use std::path::PathBuf;

use crate::libraries::load;
use crate::sdk::error::Error;

/// The start of the SDK's file name. Its companions' names go on with a hyphen.
pub const LIBRARY: &str = "librocprofiler-sdk.so";
/// Runtime packages may lack the link that has no version.
const FILE_NAMES: [&str; 3] = [
    "librocprofiler-sdk.so.1",
    "librocprofiler-sdk.so.0",
    LIBRARY,
];

/// The files of counter definitions, from the newest name to the oldest.
pub const DEFINITION_FILES: [&str; 3] = ["config.yaml", "counter_defs.yaml", "basic_counters.xml"];
pub const DEFINITIONS_FOLDER: &str = "share/rocprofiler-sdk";
pub const DEFINITIONS_VARIABLE: &str = "ROCPROFILER_METRICS_PATH";

/// The first SDK in these folders.
pub fn find(folders: &[PathBuf]) -> Option<PathBuf> {
    load::find(folders, &FILE_NAMES)
}

/// The file of counter definitions that the user's variable names, if it is set.
pub fn named_definitions() -> Result<Option<PathBuf>, Error> {
    let Some(folder) = env::var_os(DEFINITIONS_VARIABLE).filter(|folder| !folder.is_empty()) else {
        return Ok(None);
    };
    let missing = || Error::NamedDefinitionsMissing {
        variable: DEFINITIONS_VARIABLE,
        folder: PathBuf::from(&folder),
    };
    load::find(&[PathBuf::from(&folder)], &DEFINITION_FILES)
        .map(Some)
        .ok_or_else(missing)
}

/// The counter definitions of the first installation that has any, given the folders of their
/// libraries.
pub fn installed_definitions(folders: &[PathBuf]) -> Option<PathBuf> {
    let beside = |folder: &PathBuf| {
        // /opt/rocm/lib may be a link into a release that has its own share.
        let both = [folder.canonicalize().ok()?, folder.clone()];
        let shares = both
            .iter()
            .filter_map(|folder| Some(folder.parent()?.join(DEFINITIONS_FOLDER)));
        load::find(&shares.collect::<Vec<_>>(), &DEFINITION_FILES)
    };
    folders.iter().find_map(beside)
}

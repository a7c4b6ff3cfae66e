//! Finding the files that define counters.

use std::env;
use std::path::{Path, PathBuf};

use counters::Library;
use rocm::{libraries, sdk};

use crate::failure::Failure;
use crate::{cli, messages};

/// The built-in table, the installed ROCm's definitions over it, and the user's over those.
pub fn library(rocm_root: Option<&Path>, flags: &cli::Definitions) -> Result<Library, Failure> {
    let mut library = Library::default();
    if let Some(folder) = env::var_os(sdk::DEFINITIONS_VARIABLE)
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from)
    {
        let file = libraries::find(std::slice::from_ref(&folder), &sdk::DEFINITION_FILES)
            .ok_or_else(|| {
                Failure::usage(format!(
                    "{} names {}, which has no counter_defs.yaml or config.yaml",
                    sdk::DEFINITIONS_VARIABLE,
                    folder.display()
                ))
            })?;
        library.add(&file).map_err(Failure::usage)?;
    } else if let Some(file) = installed(rocm_root) {
        messages::trace(format!("counters are defined by {}", file.display()));
        if let Err(fault) = library.add(&file) {
            messages::warning(format!("only the built-in counters are known: {fault}"));
        }
    }
    flags.extra_counters.iter().try_for_each(|file| library.add(file)).map_err(Failure::usage)?;
    Ok(library)
}

fn installed(rocm_root: Option<&Path>) -> Option<PathBuf> {
    let folders = libraries::search_folders(rocm_root, None);
    let beside =
        folders.iter().filter_map(|folder| Some(folder.parent()?.join(sdk::DEFINITIONS_FOLDER)));
    libraries::find(&beside.collect::<Vec<_>>(), &sdk::DEFINITION_FILES)
}

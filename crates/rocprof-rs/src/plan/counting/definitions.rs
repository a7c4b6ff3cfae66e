//! Finding the files that define counters.

use std::path::PathBuf;

use counters::Library;
use rocm::sdk;

use crate::cli;
use crate::terminal::failure::Failure;
use crate::terminal::messages;

/// The built-in table, the definitions of the ROCm in `folders` over it, and the user's over those.
pub fn library(folders: &[PathBuf], flags: &cli::Definitions) -> Result<Library, Failure> {
    let mut library = Library::default();
    if let Some(file) = sdk::named_definitions().map_err(Failure::usage)? {
        library.add_installed(&file).map_err(Failure::usage)?;
    } else if let Some(file) = sdk::installed_definitions(folders) {
        messages::trace(format!("counters are defined by {}", file.display()));
        if let Err(fault) = library.add_installed(&file) {
            messages::warning(format!("only the built-in counters are known: {fault}"));
        }
    }
    flags
        .extra_counters
        .iter()
        .try_for_each(|file| library.add(file))
        .map_err(Failure::usage)?;
    Ok(library)
}

//! Reading the files that define counters.

use std::path::PathBuf;

use counters::Library;
use rocm::sdk;

use super::error::CountingError;
use crate::terminal::messages;

/// The built-in table, overridden by AMD's definitions, and those by the user's own `files`.
///
/// AMD's are in the file that the environment names, or else in the ROCm of `folders`.
pub fn load(folders: &[PathBuf], files: &[PathBuf]) -> Result<Library, CountingError> {
    let mut library = Library::default();
    let named = sdk::named_definitions().map_err(CountingError::NamedDefinitions)?;
    if let Some(file) = named {
        library.add_installed(&file)?;
    } else if let Some(file) = sdk::installed_definitions(folders) {
        messages::trace(format!("counters are defined by {}", file.display()));
        if let Err(fault) = library.add_installed(&file) {
            messages::warning(format!("only the built-in counters are known: {fault}"));
        }
    }
    for file in files {
        library.add(file)?;
    }
    Ok(library)
}

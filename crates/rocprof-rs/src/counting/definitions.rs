//! Finding the files that define counters.

use std::path::Path;

use counters::Library;
use rocm::sdk;

use crate::failure::Failure;
use crate::{cli, messages};

/// The built-in table, the installed ROCm's definitions over it, and the user's over those.
pub fn library(rocm_root: Option<&Path>, flags: &cli::Definitions) -> Result<Library, Failure> {
    let mut library = Library::default();
    if let Some(file) = sdk::named_definitions().map_err(Failure::usage)? {
        library.add(&file).map_err(Failure::usage)?;
    } else if let Some(file) = sdk::installed_definitions(rocm_root) {
        messages::trace(format!("counters are defined by {}", file.display()));
        if let Err(fault) = library.add(&file) {
            messages::warning(format!("only the built-in counters are known: {fault}"));
        }
    }
    flags.extra_counters.iter().try_for_each(|file| library.add(file)).map_err(Failure::usage)?;
    Ok(library)
}

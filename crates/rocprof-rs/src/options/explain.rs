//! The options of `explain`.

use std::path::PathBuf;

use super::run::RunOptions;
use crate::terminal::listing::Format;

#[derive(Debug)]
pub struct ExplainOptions {
    /// The traces are the first run's, and the counters and filters the second's.
    pub run: RunOptions,
    pub format: Format,
    pub html: Option<PathBuf>,
}

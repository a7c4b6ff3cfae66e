//! What went wrong in a recording, said once however many processes met it.

use std::collections::BTreeSet;

#[derive(Clone, Debug, Default)]
pub struct Problems {
    /// Data that was asked for and is missing.
    pub losses: BTreeSet<String>,
    pub warnings: BTreeSet<String>,
    /// Not problems, but what explains them.
    pub details: BTreeSet<String>,
}

//! How a merge went.

use std::path::PathBuf;

use recording::Summary;

/// The codes of the notices that writing the files gives. Scripts rely on their names.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum NoticeCode {
    FormulasGuarded,
    FormatCannotHold,
}

#[derive(Debug, Default)]
pub struct Merged {
    /// Empty if nothing was recorded and no process stated a loss. Earlier files then stay as they
    /// are.
    pub files: Vec<PathBuf>,
    pub summary: Summary,
    /// A sentence for each thing that was recorded, and that a chosen format cannot hold.
    pub left_out: Vec<String>,
    /// The names of the files beside these that other runs have left, by run.
    pub older_files: Vec<Vec<String>>,
    /// Whether nothing was lost and no rank is missing.
    pub is_complete: bool,
}

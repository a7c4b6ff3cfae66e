//! What a merge is asked to write.

use codeobj::NameStyle;
use recording::assembly::Disassembler;
use recording::{AgentIndex, Detail, ReadOptions};

use crate::summary_tables::SummaryTables;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray,
)]
pub enum Format {
    #[strum(to_string = "CSV")]
    Csv,
    #[strum(to_string = "rocpd")]
    Rocpd,
    Perfetto,
    #[strum(to_string = "JSON")]
    Json,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub formats: Vec<Format>,
    pub names: NameStyle,
    pub agent_index: AgentIndex,
    pub per_instance: bool,
    pub stats: bool,
    pub summary_tables: SummaryTables,
    /// Whether Perfetto's tracks are queues, and not streams.
    pub by_queue: bool,
    pub other_files: OtherFiles,
    /// Whether CSV files get no guards against formulas.
    pub raw_csv: bool,
    pub hides_arguments: bool,
    pub disassembler: Option<&'static dyn Disassembler>,
}

/// What `run.json` is to say of the files of its name that a merge does not write. They all stay.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum OtherFiles {
    /// They are from older runs.
    #[default]
    Older,
    /// They are from older runs, unless an earlier merge of this same launch wrote them.
    OlderUnlessOfSameLaunch,
    /// `run.json` stays as it is, since one of them may be the file that is being read.
    Unchanged,
}

impl Options {
    pub(crate) fn for_reading(&self) -> ReadOptions {
        let needs_statistics = self.stats || self.summary_tables.are_wanted();
        ReadOptions {
            keeps_names: true,
            disassembler: self.disassembler,
            names: self.names,
            agent_index: self.agent_index,
            detail: if needs_statistics {
                Detail::Statistics
            } else {
                Detail::Summary
            },
        }
    }
}

//! The flags that a run and `merge` share: which files to write, and how.

use std::ffi::OsString;

use clap::{Args, ValueEnum};
use export::NameStyle;

use crate::messages::Level;

#[derive(Args)]
pub struct Files {
    /// The folder for the output files; it may hold placeholders
    #[arg(short = 'd', long, value_name = "DIR", help_heading = "Output")]
    pub output_directory: Option<OsString>,
    /// The start of the files' names; it may hold placeholders, such as %job% and %rank%
    #[arg(short = 'o', long, value_name = "NAME", help_heading = "Output")]
    pub output_file: Option<OsString>,
    /// The format of the output files
    #[arg(short = 'f', long, value_name = "FORMAT", num_args = 1.., value_delimiter = ',', ignore_case = true)]
    #[arg(default_value = "csv", help_heading = "Output")]
    pub output_format: Vec<OutputFormat>,
    /// Also write each instance of each counter, with its position
    #[arg(long, help_heading = "Output")]
    pub per_instance: bool,
    /// Do not demangle kernel names
    #[arg(short = 'M', long, help_heading = "Output")]
    pub mangled_kernels: bool,
    /// Cut kernel names down to the function's own name
    #[arg(short = 'T', long, help_heading = "Output")]
    pub truncate_kernels: bool,
    /// How Agent_Id numbers the GPUs
    #[arg(
        short = 'A',
        long,
        value_name = "INDEX",
        default_value = "relative",
        help_heading = "Output"
    )]
    pub agent_index: AgentIndex,
    /// How much to say on stderr
    #[arg(
        long,
        value_name = "LEVEL",
        default_value = "info",
        ignore_case = true,
        help_heading = "Output"
    )]
    pub log_level: Level,

    /// Exit with 125 in place of 0 if data is missing
    #[arg(long, help_heading = "Output")]
    pub strict: bool,
}

impl Files {
    pub fn options(&self) -> export::Options {
        export::Options {
            per_instance: self.per_instance,
            names: match (self.truncate_kernels, self.mangled_kernels) {
                (true, _) => NameStyle::Truncated,
                (false, true) => NameStyle::Mangled,
                (false, false) => NameStyle::Demangled,
            },
            agent_index: match self.agent_index {
                AgentIndex::Absolute => export::AgentIndex::Absolute,
                AgentIndex::Relative => export::AgentIndex::Relative,
                AgentIndex::TypeRelative => export::AgentIndex::TypeRelative,
            },
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum OutputFormat {
    Csv,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum AgentIndex {
    /// "Agent N", by its node in the driver's topology
    Absolute,
    /// "Agent N", counting the CPUs and GPUs that the job can see
    Relative,
    /// "GPU N", counting the GPUs that the job can see
    TypeRelative,
}

//! Why an input is refused.

use std::io;
use std::path::{Path, PathBuf};

use launch::FindError;

pub type Result<T> = std::result::Result<T, ImportError>;

/// A `place` is a file's name and a line's number.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error(
        "{} is a pipe or a device, and the input is read more than once; save it to a file",
        .0.display()
    )]
    NotAFile(PathBuf),
    #[error(
        "there is no recording, trace, counter file or workload under {}{}",
        path.display(),
        older.as_ref().map(|note| format!("; {note}")).unwrap_or_default()
    )]
    NothingFound {
        path: PathBuf,
        older: Option<String>,
    },
    #[error("{}", several_runs(path, names, as_one.as_deref()))]
    SeveralRuns {
        path: PathBuf,
        /// A path for each run.
        names: Vec<String>,
        /// The path that reads them all, if they may be the processes of one run.
        as_one: Option<String>,
    },
    #[error("{} is cut short: it ends before anything in it can be read", .0.display())]
    CutShort(PathBuf),
    #[error("{place}: the JSON cannot be read: {cause}")]
    BadJson { place: String, cause: String },
    #[error(
        "{} is neither rocprofv3's JSON nor a trace: it has no `rocprofiler-sdk-tool` and no \
         `traceEvents`",
        .0.display()
    )]
    OtherJson(PathBuf),
    #[error("{} has none of the events that PyTorch's profiler or rocprof writes", .0.display())]
    OtherTrace(PathBuf),
    #[error(
        "{} has no Kernel_Name and Grid_Size columns; give a kernel_trace, counter_collection, \
         kernel_stats or pmc_perf file, a rocpd or JSON file, or a folder",
        .0.display()
    )]
    NoDispatches(PathBuf),
    #[error("{} has no {column} column", path.display())]
    MissingColumn { path: PathBuf, column: &'static str },
    #[error(
        "cannot read {}: line {line} is a row, and comes before the header, as after sorting the \
         lines; move the header to the top",
        path.display()
    )]
    RowAboveHeader { path: PathBuf, line: usize },
    #[error(
        "{place}: a header with other columns begins here. Only files of one kind and version can \
         be joined"
    )]
    OtherHeader { place: String },
    #[error(
        "{place}: the row has {fields} fields and the header {columns}. The file is cut short, \
         two files were joined without a line break, or a name has a quote or separator that was \
         not escaped"
    )]
    RowMisfit {
        place: String,
        fields: usize,
        columns: usize,
    },
    #[error("{place}: {column} is {text:?}, {flaw}")]
    BadCell {
        place: String,
        column: String,
        text: String,
        flaw: CellFlaw,
    },
    #[error("cannot create a temporary folder: {0}")]
    NoTemporaryFolder(io::Error),
    #[error("cannot read {} as rocpd: {cause}", path.display())]
    Rocpd { path: PathBuf, cause: RocpdError },
    #[error(transparent)]
    Launch(#[from] FindError),
    /// A shard could not be read, or a sink failed.
    #[error("{0:#}")]
    Stream(anyhow::Error),
}

/// A path as it can be pasted into a shell, in quotes only where it needs them.
pub fn for_shell(path: &str) -> String {
    let is_plain = |it: char| it.is_alphanumeric() || "/.@_+-=,:".contains(it);
    match shlex::try_quote(path) {
        Ok(quoted) if !path.chars().all(is_plain) => quoted.into(),
        _ => path.to_owned(),
    }
}

fn several_runs(path: &Path, names: &[String], as_one: Option<&str>) -> String {
    const LISTED: usize = 20;
    let listed = Vec::from_iter(names.iter().take(LISTED).map(|name| for_shell(name)));
    let mut text = format!(
        "{} holds {} {}; name one, such as {}",
        path.display(),
        names.len(),
        if names.len() == 1 { "run" } else { "runs" },
        listed.join(" or ")
    );
    if let Some(all) = as_one {
        text += &format!(
            " (or {}, if they are the processes of one run)",
            for_shell(all)
        );
    }
    text
}

impl ImportError {
    pub(crate) fn unreadable(path: &Path, cause: impl Into<io::Error>) -> Self {
        Self::Unreadable {
            path: path.to_owned(),
            cause: cause.into(),
        }
    }
}

/// Why a cell does not give the number that its column needs.
#[derive(Debug, thiserror::Error)]
pub enum CellFlaw {
    #[error("which is not a number")]
    NotANumber,
    #[error("which is not a whole number")]
    NotWhole,
    #[error(
        "which a spreadsheet has rounded; use the original file, or format the column as text \
         before saving"
    )]
    Rounded,
    #[error(
        "and no other number shows whether that mark is for thousands or decimals; save the file \
         with more decimals, or with commas between its cells"
    )]
    AmbiguousMark,
}

#[derive(Debug, thiserror::Error)]
pub enum RocpdError {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error("it has no process")]
    NoProcess,
    #[error("cannot write in the temporary folder: {0}")]
    CannotWrite(#[from] io::Error),
}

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
        "there is no recording, kernel_trace.csv, counter_collection.csv or rocpd file under {}{}",
        path.display(),
        older.as_ref().map(|note| format!("; {note}")).unwrap_or_default()
    )]
    NothingFound {
        path: PathBuf,
        older: Option<String>,
    },
    #[error(
        "{} has no Kernel_Name and Grid_Size columns; give a kernel_trace, counter_collection or \
         kernel_stats file, a rocpd file or a folder",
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

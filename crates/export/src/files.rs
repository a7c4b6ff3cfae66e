//! Output files, which appear by rename: whole or not at all.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempPath};

/// What a file holds. Its name is the recording's, an underscore and the suffix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    KernelTrace,
    CounterCollection,
    AgentInfo,
    Run,
}

impl Kind {
    const ALL: [Self; 4] = [Self::KernelTrace, Self::CounterCollection, Self::AgentInfo, Self::Run];

    fn suffix(self) -> &'static str {
        match self {
            Self::KernelTrace => "_kernel_trace.csv",
            Self::CounterCollection => "_counter_collection.csv",
            Self::AgentInfo => "_agent_info.csv",
            Self::Run => "_run.json",
        }
    }
}

/// Where a recording goes: `DIR/NAME`, the common start of all its paths.
#[derive(Clone, Debug)]
pub struct Output(pub PathBuf);

impl Output {
    fn with_suffix(&self, suffix: &str) -> PathBuf {
        let mut path = self.0.clone().into_os_string();
        path.push(suffix);
        path.into()
    }

    /// The folder that holds a folder of shards for each launch under this name.
    pub fn shards(&self) -> PathBuf {
        self.with_suffix(".shards")
    }

    pub(crate) fn path(&self, kind: Kind) -> PathBuf {
        self.with_suffix(kind.suffix())
    }

    /// Starts a file under a hidden name. It is removed again unless it is published.
    pub(crate) fn draft(&self, kind: Kind) -> Result<Draft> {
        let path = self.path(kind);
        let folder =
            path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let mut builder = tempfile::Builder::new();
        let file = builder
            .prefix(".rocprof-rs-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder);
        Ok(Draft { file: file.with_context(|| cannot_write(&path))?, path })
    }

    /// Puts the drafts in place, and removes an earlier launch's files of the other kinds.
    pub(crate) fn publish(&self, drafts: Vec<Draft>) -> Result<Vec<PathBuf>> {
        let closed: Vec<(TempPath, PathBuf)> =
            drafts.into_iter().map(Draft::close).collect::<Result<_>>()?;
        let mut written = Vec::new();
        for (draft, path) in closed {
            draft
                .persist(&path)
                .map_err(|failure| failure.error)
                .with_context(|| cannot_write(&path))?;
            written.push(path);
        }
        for stale in
            Kind::ALL.map(|kind| self.path(kind)).iter().filter(|path| !written.contains(path))
        {
            match fs::remove_file(stale) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    return Err(error).with_context(|| {
                        format!("cannot remove the outdated {}", stale.display())
                    });
                }
                _ => {}
            }
        }
        Ok(written)
    }
}

pub struct Draft {
    file: NamedTempFile,
    path: PathBuf,
}

impl Draft {
    pub fn cannot_write(&self) -> String {
        cannot_write(&self.path)
    }

    /// Network file systems report a full disk or quota only here.
    fn close(self) -> Result<(TempPath, PathBuf)> {
        let (file, draft) = self.file.into_parts();
        nix::unistd::close(file)
            .map_err(io::Error::from)
            .with_context(|| cannot_write(&self.path))?;
        Ok((draft, self.path))
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

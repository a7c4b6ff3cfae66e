//! Temporary shards with what some rocpd files hold. Every output can be made from them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use launch::{Launch, SETTINGS_FILE, Settings};
use rusqlite::{Connection, OpenFlags};
use shard::Record;
use tempfile::TempDir;

use super::{dispatches, processes, samples, spans};
use crate::error::{ImportError, RocpdError};

const MAGIC: &[u8; 16] = b"SQLite format 3\0";

/// The shards last as long as this does.
pub struct RocpdShards {
    folder: TempDir,
}

impl RocpdShards {
    pub fn is_database(path: &Path) -> bool {
        let mut start = [0; MAGIC.len()];
        File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
            && start == *MAGIC
    }

    /// Each file comes with the number of its pass.
    pub fn convert<'a>(
        files: impl IntoIterator<Item = (&'a Path, usize)>,
    ) -> Result<Self, ImportError> {
        let shards = Self {
            folder: tempfile::tempdir().map_err(ImportError::NoTemporaryFolder)?,
        };
        for (index, (file, pass)) in files.into_iter().enumerate() {
            shards
                .add(index, file, pass)
                .map_err(|cause| ImportError::Rocpd {
                    path: file.to_owned(),
                    cause,
                })?;
        }
        Ok(shards)
    }

    pub fn launch(&self) -> Launch {
        Launch::at(self.folder.path())
    }

    fn add(&self, index: usize, file: &Path, pass: usize) -> Result<(), RocpdError> {
        let folder = self.folder.path();
        // A cluster's file system may not lock.
        let database = Connection::open_with_flags_and_vfs(
            file,
            OpenFlags::SQLITE_OPEN_READ_ONLY,
            "unix-none",
        )?;
        let path_for = |process| folder.join(format!("{index}-{process}.{}", shard::EXTENSION));
        let (mut conversion, command) = processes::begin_shards(&database, pass, path_for)?;
        dispatches::copy(&database, &mut conversion)?;
        spans::copy(&database, &mut conversion)?;
        samples::copy(&database, &mut conversion)?;
        for mut shard in conversion.shards.into_values() {
            shard
                .definitions
                .append(&Record::Request(shard.request.encode()));
            shard.writer.failure().map_or(Ok(()), Err)?;
            shard.writer.finish();
        }
        let settings = Settings {
            command: vec![command],
            ..Settings::default()
        };
        Ok(settings.write(&folder.join(SETTINGS_FILE))?)
    }
}

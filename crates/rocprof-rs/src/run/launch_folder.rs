//! The folder of one launch: its settings, the tool library, and the shards that processes add.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{self, Path, PathBuf};
use std::{env, process};

use anyhow::{Context, Result, ensure};
use export::Output;
use nix::sys::statvfs::{FsFlags, statvfs};
use shard::{Settings, TOOL_FILE};

use super::can_be_preloaded;

const TOOL: &[u8] = include_bytes!(env!("TOOL_LIBRARY"));

pub struct LaunchFolder {
    /// As the user would write it.
    pub path: PathBuf,
    /// As processes need it, wherever they run.
    pub absolute: PathBuf,
    pub tool: PathBuf,
    /// The folders made for it, innermost first.
    created: Vec<PathBuf>,
}

impl LaunchFolder {
    pub fn create(output: &Output, settings: &Settings) -> Result<Self> {
        let host = nix::unistd::gethostname()?.to_string_lossy().replace(['/', ' ', ':'], "_");
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ").to_string();
        let path = output.shards().join(format!("{time}-{host}-{}", process::id()));
        let cannot_create = || {
            format!("cannot create {}; choose another folder with -d", output.shards().display())
        };
        let absolute = path::absolute(&path).with_context(cannot_create)?;
        let created = absolute
            .ancestors()
            .take_while(|folder| !folder.exists())
            .map(Path::to_owned)
            .collect();
        let mut folder = Self { tool: absolute.join(TOOL_FILE), path, absolute, created };
        let filled = fs::create_dir_all(&folder.absolute)
            .and_then(|()| settings.write(&folder.absolute))
            .with_context(cannot_create)
            .and_then(|()| folder.unpack_tool());
        filled.inspect_err(|_| folder.tidy())?;
        Ok(folder)
    }

    /// Puts the library beside the shards, where every node sees it, if it can be loaded from there.
    fn unpack_tool(&mut self) -> Result<()> {
        if !can_hold_a_library(&self.absolute) {
            let temporary = path::absolute(env::temp_dir())?;
            ensure!(
                can_hold_a_library(&temporary),
                "the tool library cannot be loaded from {} or {}: its path must have no space or colon, and \
                 its file system must allow programs; choose another folder with -d or TMPDIR",
                self.absolute.display(),
                temporary.display()
            );
            self.tool = tempfile::Builder::new()
                .prefix("rocprof-rs-")
                .tempdir_in(temporary)?
                .keep()
                .join(TOOL_FILE);
        }
        let file = OpenOptions::new().write(true).create_new(true).mode(0o755).open(&self.tool);
        file.and_then(|mut file| file.write_all(TOOL))
            .with_context(|| format!("cannot write {}", self.tool.display()))
    }

    /// Removes the tool library, and the folder too if it has no shard. No process may be left to use it.
    pub fn tidy(&self) {
        let _ = fs::remove_file(&self.tool);
        if let Some(temporary) = self.tool.parent().filter(|folder| *folder != self.absolute) {
            let _ = fs::remove_dir(temporary);
        }
        let is_shard =
            |entry: fs::DirEntry| entry.path().extension().is_some_and(|it| it == shard::EXTENSION);
        if fs::read_dir(&self.absolute).is_ok_and(|entries| !entries.flatten().any(is_shard)) {
            let _ = fs::remove_file(Settings::path(&self.absolute));
        }
        // Those that hold anything stay.
        self.created.iter().for_each(|folder| drop(fs::remove_dir(folder)));
    }
}

fn can_hold_a_library(folder: &Path) -> bool {
    can_be_preloaded(folder)
        && statvfs(folder).is_ok_and(|mount| !mount.flags().contains(FsFlags::ST_NOEXEC))
}

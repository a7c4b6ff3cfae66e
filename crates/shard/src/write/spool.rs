//! Spools: files in this host's memory that hold what a [copier](crate::write::copier) has not yet
//! copied to a shard.
//!
//! A spool has its shard's name and layout, with holes for the chunks that are done. So if the
//! process is killed, the launcher can copy the rest.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use memmap2::{Advice, MmapRaw};
use nix::errno::Errno;
use nix::unistd::{Whence, geteuid, lseek};

use crate::clock;
use crate::encoding::format::{self, Field, HEADER_SIZE, PAGE};
use crate::read::status::Status;
use crate::write::file::{self, ShardFile};

/// The environment variable that names the launcher's folder of spools.
pub const SPOOL_VARIABLE: &str = "ROCPROF_RS_SPOOLS";
const PIECE: usize = 1 << 20;

/// A launcher's folder of spools. It goes when this is dropped.
pub struct Spools(PathBuf);

impl Spools {
    /// `None` if the file system that `probe` is on needs none, or there is no place for them.
    pub fn if_needed_beside(probe: &Path) -> Option<Self> {
        let probe = OpenOptions::new().read(true).write(true).open(probe);
        if file::can_be_mapped(&probe.ok()?) {
            return None;
        }
        let name = format!(
            "rocprof-rs-spools-{}-{}",
            std::process::id(),
            clock::now().0
        );
        let parents = [PathBuf::from("/dev/shm"), std::env::temp_dir()];
        let mut folders = parents
            .iter()
            .flat_map(|parent| std::path::absolute(parent.join(&name)));
        folders
            .find(|folder| DirBuilder::new().mode(0o700).create(folder).is_ok())
            .map(Self)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Completes a shard if its process has died and left a spool.
    pub fn salvage(&self, shard: &Path) -> io::Result<()> {
        let spool = File::open(self.0.join(shard.file_name().unwrap_or_default()));
        let Some(spool) = spool.ok().filter(|spool| spool.try_lock().is_ok()) else {
            return Ok(());
        };
        if Status::of(shard).is_ok_and(|status| status.finished) {
            return Ok(());
        }
        let target = OpenOptions::new().write(true).open(shard)?;
        let mut header = [0; HEADER_SIZE];
        spool.read_exact_at(&mut header, 0)?;
        let length = format::field(&header, Field::Length);
        file::check_size_limit(length)?;
        if target.metadata()?.len() < length {
            target.write_all_at(&[0], length - 1)?;
        }
        let mut offset = PAGE as u64;
        let mut piece = vec![0; PIECE];
        loop {
            offset = match lseek(&spool, offset as i64, Whence::SeekData) {
                Ok(data) if (data as u64) < length => data as u64,
                Ok(_) | Err(Errno::ENXIO) => break,
                Err(errno) => return Err(errno.into()),
            };
            let piece = &mut piece[..(length - offset).min(PIECE as u64) as usize];
            spool.read_exact_at(piece, offset)?;
            for page in piece.chunks(PAGE) {
                // Zeros are a chunk's unused end, or a hole where the shard has records.
                if page.iter().any(|byte| *byte != 0) {
                    target.write_all_at(page, offset)?;
                }
                offset += page.len() as u64;
            }
        }
        header[Field::Copied as usize..][..8].fill(0);
        target.write_all_at(&header, 0)?;
        file::close(target)
    }
}

impl Drop for Spools {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// Creates a shard's spool and maps its header, if this host has the launcher's folder.
pub(crate) fn create(shard: &Path) -> Option<(ShardFile, MmapRaw)> {
    let folder = PathBuf::from(std::env::var_os(SPOOL_VARIABLE)?);
    // On another host, anyone may have taken the name.
    folder
        .symlink_metadata()
        .ok()
        .filter(|about| about.is_dir() && about.uid() == geteuid().as_raw())?;
    let (spool, opened) = ShardFile::create(&folder.join(shard.file_name()?)).ok()?;
    let prepare = || {
        opened.try_lock()?;
        // The lock lasts as long as a mapping does. This one is the process's alone, and stays
        // until it dies.
        let holder = file::map(&opened, 0, PAGE)?;
        holder.advise(Advice::DontFork)?;
        std::mem::forget(holder);
        opened.write_all_at(&format::new_header(), 0)?;
        file::allocate(&opened, 0, PAGE)?;
        file::map(&spool.open()?, 0, PAGE)
    };
    let page = prepare().inspect_err(|_: &io::Error| spool.remove()).ok()?;
    Some((spool, page))
}

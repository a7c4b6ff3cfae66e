//! The tool library as a file, in a place that the loader accepts and no other user can write.

use std::env;
use std::fs::{self, DirBuilder, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail};
use launch::TOOL_FILE;
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{Group, User, geteuid};

use super::can_be_preloaded;
use crate::terminal::messages;

const TOOL: &[u8] = include_bytes!(env!("TOOL_LIBRARY"));
const STICKY: u32 = 0o1000;

pub struct ToolFile {
    pub path: PathBuf,
    /// Whether it is this launch's alone, and so goes when that has ended.
    is_temporary: bool,
}

impl ToolFile {
    /// Unpacks it under `chosen`, else in the `launch`'s folder, the user's cache or the temporary folder.
    pub fn unpack(chosen: Option<&Path>, launch: &Path) -> Result<Self> {
        if let Some(folder) = chosen {
            return Self::under(folder).with_context(|| {
                format!(
                    "--tool-dir {} cannot hold the tool library",
                    folder.display()
                )
            });
        }
        let beside = check(launch).and_then(|()| {
            Ok(Self {
                path: write(launch)?,
                is_temporary: true,
            })
        });
        let Err(cause) = beside else { return beside };
        messages::trace(format!(
            "the tool library cannot be beside the shards: {cause:#}"
        ));
        // A home folder is usually on every node, and the temporary folder is not.
        let cache = env::var_os("XDG_CACHE_HOME")
            .filter(|path| !path.is_empty())
            .map(PathBuf::from);
        let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
        cache.iter().map(|cache| Self::under(cache)).find(Result::is_ok).unwrap_or_else(|| Self::under(&env::temp_dir())).with_context(|| {
            format!("the tool library cannot be beside the shards ({cause:#}), in ~/.cache or in TMPDIR; name a folder with --tool-dir")
        })
    }

    /// One copy for each user and build, which all their runs share.
    fn under(parent: &Path) -> Result<Self> {
        let name = format!(
            "rocprof-rs-tool-{}-{:016x}",
            geteuid(),
            xxhash_rust::xxh3::xxh3_64(TOOL)
        );
        let folder = path::absolute(parent)?.join(name);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)?;
        check(&folder).inspect_err(|_| drop(fs::remove_dir(&folder)))?;
        Ok(Self {
            path: write(&folder)?,
            is_temporary: false,
        })
    }

    pub fn remove(&self) {
        if self.is_temporary {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// Makes the file appear whole. One that is there stays, since processes on other hosts may have it mapped.
fn write(folder: &Path) -> Result<PathBuf> {
    let path = folder.canonicalize()?.join(TOOL_FILE);
    let is_there = || fs::read(&path).is_ok_and(|bytes| bytes == TOOL);
    let create = || -> io::Result<()> {
        let mut draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o755))
            .tempfile_in(folder)?;
        draft.write_all(TOOL)?;
        let draft = draft.into_temp_path();
        Ok(if path.exists() && !is_there() {
            draft.persist(&path)
        } else {
            draft.persist_noclobber(&path)
        }?)
    };
    match if is_there() { Ok(()) } else { create() } {
        Err(error) if !is_there() => {
            Err(error).with_context(|| format!("cannot write {}", path.display()))
        }
        _ => Ok(path),
    }
}

fn check(folder: &Path) -> Result<()> {
    let real = folder.canonicalize()?;
    if !can_be_preloaded(&real)
        || real
            .as_os_str()
            .as_encoded_bytes()
            .iter()
            .any(|byte| b"$\\\"".contains(byte))
    {
        bail!(
            "{} has a space, colon, quote, backslash or dollar sign, which the loader takes for syntax",
            real.display()
        );
    }
    if statvfs(&real)?.flags().contains(FsFlags::ST_NOEXEC) {
        bail!("{} is on a file system mounted noexec", real.display());
    }
    for (height, above) in real.ancestors().enumerate() {
        let about = above.metadata()?;
        // In a sticky folder, others cannot touch what is ours.
        let is_guarded = height > 0 && about.mode() & STICKY != 0;
        if !is_trusted(about.uid()) || others_may_write(&about) && !is_guarded {
            bail!("another user can write {}", above.display());
        }
    }
    Ok(())
}

/// In a user namespace, such as a container's, the machine's own folders belong to an id that nobody can have.
fn is_trusted(owner: u32) -> bool {
    let of_the_root_folder = || {
        Path::new("/")
            .metadata()
            .is_ok_and(|root| root.uid() == owner)
    };
    owner == 0 || owner == geteuid().as_raw() || of_the_root_folder()
}

fn others_may_write(about: &Metadata) -> bool {
    let is_own_group = || {
        let (user, group) = (
            User::from_uid(geteuid()).ok()??,
            Group::from_gid(about.gid().into()).ok()??,
        );
        Some(group.name == user.name && group.mem.iter().all(|member| *member == user.name))
    };
    about.mode() & 0o002 != 0 || about.mode() & 0o020 != 0 && is_own_group() != Some(true)
}

//! Finding out why a run recorded no GPU process.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use launch::Unrecorded;
use nix::libc::{S_ISGID, S_ISUID};
use nix::unistd::{getegid, geteuid};
use object::elf::PT_INTERP;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, ReadCache};
use rocm::topology::{self, NoTopology};

/// The causes, in the order in which they are looked for.
#[derive(Debug, thiserror::Error)]
pub enum NothingRecorded {
    /// With what the first such process left word of.
    #[error("{0}; choose another folder with -d")]
    NoShard(String),
    #[error("{} was removed during the run", .0.display())]
    FolderRemoved(PathBuf),
    #[error(
        "no file can be created in {} ({cause}); choose another folder with -d",
        folder.display()
    )]
    FolderUnwritable {
        folder: PathBuf,
        cause: io::ErrorKind,
    },
    #[error(
        "{} is setuid or setgid, so the loader ignores LD_PRELOAD; profile a copy without that bit",
        .0.display()
    )]
    ChangesUser(PathBuf),
    #[error(
        "{} is linked statically, so no library can be preloaded into it; link it dynamically",
        .0.display()
    )]
    LinkedStatically(PathBuf),
    #[error(transparent)]
    NoDriver(NoTopology),
    #[error("no GPU is visible here")]
    NoGpu,
    #[error(
        "no process started a GPU runtime with the tool library loaded. One that is static or \
         setuid cannot load it, nor can one that lost LD_PRELOAD, as in a container or under srun \
         --export=NONE"
    )]
    NoRuntime,
}

pub fn diagnose(program: &OsStr, launch: &Path) -> NothingRecorded {
    let cause = check_folder(launch).or_else(|| check_program(program));
    cause.unwrap_or_else(|| match topology::read() {
        Err(error) => NothingRecorded::NoDriver(error),
        Ok(agents) if agents.iter().any(|agent| agent.is_gpu) => NothingRecorded::NoRuntime,
        Ok(_) => NothingRecorded::NoGpu,
    })
}

fn check_folder(launch: &Path) -> Option<NothingRecorded> {
    if let Some(first) = Unrecorded::all(launch).first() {
        return Some(NothingRecorded::NoShard(first.to_string()));
    }
    if !launch.exists() {
        return Some(NothingRecorded::FolderRemoved(launch.to_owned()));
    }
    // Where no file can be made, a process cannot even leave word that it has no shard.
    let error = tempfile::NamedTempFile::new_in(launch).err()?;
    Some(NothingRecorded::FolderUnwritable {
        folder: launch.to_owned(),
        cause: error.kind(),
    })
}

/// A program that cannot be found or read, or that is a script, gives no cause.
fn check_program(program: &OsStr) -> Option<NothingRecorded> {
    let path = find_in_path(program)?;
    let about = fs::metadata(&path).ok()?;
    let changes_user = about.mode() & S_ISUID != 0 && about.uid() != geteuid().as_raw();
    let changes_group = about.mode() & S_ISGID != 0 && about.gid() != getegid().as_raw();
    if changes_user || changes_group {
        return Some(NothingRecorded::ChangesUser(program.into()));
    }
    let file = ReadCache::new(fs::File::open(&path).ok()?);
    let elf = ElfFile64::<Endianness, _>::parse(&file).ok()?;
    let mut segments = elf.elf_program_headers().iter();
    let has_loader = segments.any(|segment| segment.p_type(elf.endian()) == PT_INTERP);
    (!has_loader).then(|| NothingRecorded::LinkedStatically(program.into()))
}

fn find_in_path(program: &OsStr) -> Option<PathBuf> {
    if program.as_encoded_bytes().contains(&b'/') {
        return Some(program.into());
    }
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_s_word_that_it_has_no_shard_comes_first() {
        let launch = tempfile::tempdir().unwrap();
        assert!(check_folder(launch.path()).is_none());
        let marker = format!("node1-42-{}.unrecorded", nix::libc::ENOSPC);
        fs::write(launch.path().join(marker), "").unwrap();
        let text = diagnose("sh".as_ref(), launch.path()).to_string();
        assert!(
            text.starts_with("process 42 on node1 could not create its shard"),
            "{text}"
        );
    }

    #[test]
    fn a_folder_that_is_gone_is_named() {
        let text = diagnose("sh".as_ref(), "no/such/launch".as_ref()).to_string();
        assert_eq!(text, "no/such/launch was removed during the run");
    }

    #[test]
    fn an_elf_file_that_names_no_loader_is_static() {
        // The header of a 64-bit, little-endian executable with no segments, by elf(5).
        let mut header = [0; 64];
        header[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
        header[16] = 2;
        let program = tempfile::NamedTempFile::new().unwrap();
        fs::write(&program, header).unwrap();
        let cause = check_program(program.path().as_os_str());
        assert!(
            matches!(cause, Some(NothingRecorded::LinkedStatically(_))),
            "{cause:?}"
        );
        assert!(check_program(env::current_exe().unwrap().as_os_str()).is_none());
    }
}

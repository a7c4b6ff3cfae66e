//! Why a run recorded no process at all.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use launch::Unrecorded;
use nix::unistd::{getegid, geteuid};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, ReadCache};
use rocm::topology;

const SET_USER: u32 = 0o4000;
const SET_GROUP: u32 = 0o2000;

pub fn why_nothing(program: &OsStr, launch: &Path) -> String {
    if let Some(first) = Unrecorded::all(launch).first() {
        return format!("{first}; choose another folder with -d");
    }
    if !launch.exists() {
        return format!("{} was removed during the run", launch.display());
    }
    // Then a process could not even have left word.
    if let Err(error) = tempfile::NamedTempFile::new_in(launch) {
        return format!(
            "no file can be created in {} ({}); choose another folder with -d",
            launch.display(),
            error.kind()
        );
    }
    if let Some(cause) = locate(program).as_deref().and_then(why_not_preloaded) {
        return format!("{} {cause}", program.display());
    }
    match topology::read() {
        Err(error) => error.to_string(),
        Ok(agents) if !agents.iter().any(|agent| agent.is_gpu) => "no GPU is visible here".to_owned(),
        Ok(_) => "no process started a GPU runtime with the tool library loaded. One that is static or setuid cannot \
                  load it, nor can one that lost LD_PRELOAD, as in a container or under srun --export=NONE"
            .to_owned(),
    }
}

fn locate(program: &OsStr) -> Option<PathBuf> {
    if program.as_encoded_bytes().contains(&b'/') {
        return Some(program.into());
    }
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

fn why_not_preloaded(program: &Path) -> Option<&'static str> {
    let about = fs::metadata(program).ok()?;
    let changes_user = about.mode() & SET_USER != 0 && about.uid() != geteuid().as_raw();
    if changes_user || about.mode() & SET_GROUP != 0 && about.gid() != getegid().as_raw() {
        return Some(
            "is setuid or setgid, so the loader ignores LD_PRELOAD; profile a copy without that bit",
        );
    }
    let file = ReadCache::new(fs::File::open(program).ok()?);
    let elf = ElfFile64::<Endianness, _>::parse(&file).ok()?;
    let has_loader = elf
        .elf_program_headers()
        .iter()
        .any(|header| header.p_type(elf.endian()) == object::elf::PT_INTERP);
    (!has_loader).then_some(
        "is linked statically, so no library can be preloaded into it; link it dynamically",
    )
}

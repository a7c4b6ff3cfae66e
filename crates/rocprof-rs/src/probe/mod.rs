//! Questions for ROCm's libraries, asked in a child process because those libraries abort and hang.

mod blocks;
mod sdk_counters;

use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, anyhow, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use rocm::{hsa, libraries};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use blocks::{Blocks, Inquiry, are_alike};
pub use sdk_counters::SdkGpu;

const TIME_LIMIT: Duration = Duration::from_secs(120);

#[derive(Serialize, Deserialize)]
pub enum Question {
    /// Answered by a `Vec<SdkGpu>`.
    SdkCounters { sdk: PathBuf },
    /// Answered by a [`Blocks`] for each inquiry.
    Blocks {
        aqlprofile: PathBuf,
        inquiries: Vec<Inquiry>,
    },
    /// Runs a kernel on each GPU, and has no answer.
    Fill {
        hip: PathBuf,
        with_own_runtime: bool,
    },
}

impl Question {
    /// The arguments that make this program answer it. Libraries print, so both go through a file.
    pub fn arguments(&self, file: &Path) -> Result<[std::ffi::OsString; 2]> {
        fs::write(file, serde_json::to_vec(self)?)?;
        Ok(["probe".into(), file.into()])
    }

    pub fn ask<T: DeserializeOwned>(&self) -> Result<T> {
        let answer = tempfile::NamedTempFile::new().context("cannot create a temporary file")?;
        let (status, said) = finish(this_program()?.args(self.arguments(answer.path())?))?;
        if !status.success() {
            bail!("{}", cause(status, &said));
        }
        Ok(serde_json::from_slice(&fs::read(answer.path())?)?)
    }
}

/// The child's side.
pub fn answer(file: &Path) -> Result<()> {
    let _ = nix::sys::resource::setrlimit(nix::sys::resource::Resource::RLIMIT_CORE, 0, 0);
    let answer = match serde_json::from_slice(&fs::read(file)?)? {
        Question::SdkCounters { sdk } => sdk_counters::list(&sdk).map(serde_json::to_value),
        Question::Blocks {
            aqlprofile,
            inquiries,
        } => blocks::describe(&aqlprofile, &inquiries).map(serde_json::to_value),
        Question::Fill {
            hip,
            with_own_runtime,
        } => {
            if with_own_runtime {
                load_runtime_beside(&hip);
            }
            rocm::hip::fill_on_each_gpu(&hip)
                .map_err(|error| error.to_string())
                .map(serde_json::to_value)
        }
    };
    Ok(fs::write(
        file,
        answer.map_err(|cause| anyhow!(cause))??.to_string(),
    )?)
}

/// Has `library` get the ROCr of its own installation, and not another that `LD_LIBRARY_PATH` leads to.
fn load_runtime_beside(library: &Path) {
    if let Some(rocr) = libraries::find(&libraries::folders_beside(library), &hsa::FILE_NAMES) {
        // If that matters, loading `library` says why.
        let _ = libraries::load_for_good(&rocr, nix::libc::RTLD_LAZY);
    }
}

pub fn this_program() -> io::Result<Command> {
    Ok(Command::new(env::current_exe()?))
}

/// Runs a command for a limited time. Returns its status and what it printed.
pub fn finish(command: &mut Command) -> Result<(ExitStatus, String)> {
    let mut log = tempfile::tempfile().context("cannot create a temporary file")?;
    command
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?)
        .process_group(0);
    let (mut child, began) = (command.spawn()?, Instant::now());
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if began.elapsed() > TIME_LIMIT {
            killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL)?;
            child.wait()?;
            bail!("it did not end within {} s", TIME_LIMIT.as_secs());
        }
        thread::sleep((began.elapsed() / 16).max(Duration::from_micros(500)));
    };
    let mut said = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut said))?;
    Ok((status, String::from_utf8_lossy(&said).into_owned()))
}

/// Why a child failed: our own error if it gave one, else how it ended and the first thing that it said.
pub fn cause(status: ExitStatus, said: &str) -> String {
    let ours = said
        .lines()
        .find_map(|line| line.strip_prefix("rocprof-rs: error: "));
    let first = said
        .lines()
        .find(|line| !line.trim().is_empty())
        .unwrap_or("it said nothing");
    ours.map_or_else(|| format!("{status}: {first}"), str::to_owned)
}

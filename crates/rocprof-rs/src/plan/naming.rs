//! From `-d` and `-o` to the name of a recording.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::Context;
use launch::{Name, rendezvous};

use crate::cli;
use crate::plan::job::{ArrayTask, Job};
use crate::plan::placeholders::{Placeholders, RANK};
use crate::terminal::failure::Failure;

const DEFAULT_NAME: &str = "%hostname%/%pid%";
const DEFAULT_SHARED_NAME: &str = "%job%.%step%/run";
/// A file name has at most 255 bytes, and the longest suffix must still fit.
const LONGEST_NAME: usize = 224;

#[derive(Clone)]
pub struct Naming {
    /// `-d` and `-o`.
    written: [Option<OsString>; 2],
    pub name: Name,
    /// How many of its components came from `-o`.
    pub depth: usize,
    /// Whether the name seems to be this rank's or this host's alone.
    pub is_partial: bool,
    /// Where the ranks agreed on the time in their name.
    pub time_marker: Option<PathBuf>,
}

impl Naming {
    pub fn is_of(&self, flags: &cli::Files) -> bool {
        self.written == [flags.output_directory.clone(), flags.output_file.clone()]
    }
}

/// How many components a name from `-o` has after `-d`'s. An absolute one has only its last.
fn depth(name: &OsStr, placeholders: &Placeholders) -> Result<usize, Failure> {
    let name = expand(None, name, placeholders)?;
    Ok(if name.starts_with(b"/") {
        1
    } else {
        name.split(|byte| *byte == b'/').count()
    })
}

/// Puts a folder and a name together, with their placeholders replaced.
pub fn expand(
    folder: Option<&OsStr>,
    name: &OsStr,
    placeholders: &Placeholders,
) -> Result<Vec<u8>, Failure> {
    let expand = |template: &OsStr| placeholders.expand(template).map_err(Failure::Usage);
    let (folder, name) = (expand(folder.unwrap_or_default())?, expand(name)?);
    match name
        .as_bytes()
        .rsplit(|byte| *byte == b'/')
        .next()
        .unwrap_or_default()
    {
        b"" | b"." | b".." => Err(Failure::usage(format!(
            "-o {name:?} names no file; give a folder with -d, and a name with -o"
        ))),
        last if last.len() > LONGEST_NAME => Err(Failure::usage(format!(
            "the name from -o has {} bytes, and the limit is {LONGEST_NAME}",
            last.len()
        ))),
        _ => Ok(Path::new(&folder).join(name).into_os_string().into_vec()),
    }
}

pub fn cut_at_ranks(path: &[u8]) -> Name {
    Name(
        path.split(|byte| *byte == RANK)
            .map(|piece| OsString::from_vec(piece.to_vec()))
            .collect(),
    )
}

/// The ranks of a launch agree on its time, if the name has it.
pub fn of_run(flags: &cli::Files, command: &[OsString], job: &Job) -> Result<Naming, Failure> {
    let default = if job.shared.is_some() {
        DEFAULT_SHARED_NAME
    } else {
        DEFAULT_NAME
    };
    let template = flags.output_file.as_deref().unwrap_or(default.as_ref());
    let at = |time| {
        expand(
            flags.output_directory.as_deref(),
            template,
            &Placeholders::new(command, job, time),
        )
    };
    let mut path = at(jiff::Timestamp::now())?;

    let mut time_marker = None;
    let long_ago = at(jiff::Timestamp::UNIX_EPOCH)?;
    if let Some((shared, rank)) = job
        .shared
        .as_ref()
        .zip(job.rank)
        .filter(|_| long_ago != path)
    {
        let written =
            Path::new(flags.output_directory.as_deref().unwrap_or_default()).join(template);
        // The folders before the first placeholder are the same for all ranks.
        let is_plain = |folder: &&Path| {
            !folder
                .as_os_str()
                .as_bytes()
                .iter()
                .any(|byte| b"%{$".contains(byte))
        };
        let parent = Path::new(".").join(
            written
                .ancestors()
                .skip(1)
                .find(is_plain)
                .unwrap_or(Path::new("")),
        );
        let marker = rendezvous::join(&parent, ".rocprof-rs-", shared, rank, |_| Ok(()));
        let marker = marker.with_context(|| {
            format!(
                "cannot write in {}; choose another folder with -d",
                parent.display()
            )
        })?;
        let started = rendezvous::started(&marker).and_then(|time| time.try_into().ok());
        path = at(started.unwrap_or_else(jiff::Timestamp::now))?;
        time_marker = Some(marker);
    }

    let text = String::from_utf8_lossy(&path).into_owned();
    let numbers: Vec<u64> = text
        .split(|letter: char| !letter.is_ascii_digit())
        .flat_map(str::parse)
        .collect();
    let has_pid = numbers.contains(&std::process::id().into());
    let has_host = text
        .match_indices(&launch::ranks::this_host())
        .any(|(start, host)| {
            let around = [
                text[..start].chars().next_back(),
                text[start + host.len()..].chars().next(),
            ];
            !around.into_iter().flatten().any(char::is_alphanumeric)
        });
    if let Some(task) = job
        .array_task
        .as_ref()
        .filter(|task| !(has_pid && has_host || tells_tasks_apart(&numbers, task, job)))
    {
        path.extend(format!("_{}", task.index).bytes());
    }
    let is_partial = job.shared.is_some() && flags.output_file.is_some() && (has_pid || has_host)
        || path.contains(&RANK);
    Ok(Naming {
        written: [flags.output_directory.clone(), flags.output_file.clone()],
        depth: depth(
            template,
            &Placeholders::new(command, job, jiff::Timestamp::UNIX_EPOCH),
        )?,
        name: cut_at_ranks(&path),
        is_partial,
        time_marker,
    })
}

/// Whether a name with these numbers is this task's alone. The shell may have put them there, so it goes by the text.
fn tells_tasks_apart(numbers: &[u64], task: &ArrayTask, job: &Job) -> bool {
    // One task has the array's own id as its job id. All the others see that it is not theirs.
    let mut indexes = numbers
        .iter()
        .filter(|number| (task.bounds[0]..=task.bounds[1]).contains(number));
    job.id.parse().is_ok_and(|id| numbers.contains(&id))
        || numbers.contains(&task.index) && indexes.all(|index| *index == task.index)
}

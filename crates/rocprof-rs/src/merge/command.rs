//! `rocprof-rs merge`: files from the shards under some paths. It needs no ROCm and no GPU.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::anyhow;
use export::{Launch, Name, Output};

use super::{Task, command_for};
use crate::failure::{self, Failure};
use crate::job::Job;
use crate::placeholders::{Placeholders, RANK};
use crate::signals::Interrupts;
use crate::{cli, messages, naming};

/// For shards that have been moved out of their recording's folder.
const NAMELESS: &str = "merged";
const LISTED: usize = 5;

pub fn run(flags: &cli::Merge) -> Result<ExitCode, Failure> {
    let launches = newest_of_each_name(
        Launch::find(&flags.paths).map_err(|error| Failure::usage(format!("{error:#}")))?,
    );
    if launches.is_empty() {
        let paths: Vec<String> =
            flags.paths.iter().map(|path| path.display().to_string()).collect();
        return Err(Failure::usage(format!(
            "there is no shard under {}; a run keeps them in DIR/NAME.shards",
            paths.join(" or ")
        )));
    }
    let mut by_name: BTreeMap<Name, Vec<Launch>> = BTreeMap::new();
    for launch in launches {
        by_name.entry(name(&flags.files, &launch)?).or_default().push(launch);
    }
    let (interrupts, options) =
        (Interrupts::watch().map_err(anyhow::Error::from)?, flags.files.options());
    let (mut wrote_files, mut lost_data) = (false, false);
    for (name, launches) in &by_name {
        let own_names: BTreeSet<_> = launches.iter().map(Launch::name).collect();
        if flags.files.output_file.is_none() && own_names.len() > 1 {
            let clash = name.with("%rank%").0.display().to_string();
            return Err(Failure::usage(format!(
                "several recordings would be written to {clash}; merge them one by one, or combine them with -o"
            )));
        }
        if launches.iter().any(|launch| launch.settings.job != launches[0].settings.job) {
            messages::warning("the recordings that are combined here come from different launches");
        }
        let is_interrupted = || interrupts.was_pressed();
        let task = Task {
            launches,
            name,
            options: &options,
            yields_to_later_launches: false,
            summarises: true,
            is_interrupted: &is_interrupted,
        };
        let outcome = task.run()?;
        wrote_files |= outcome.wrote_files;
        lost_data |= outcome.lost_data;
    }
    if !wrote_files {
        return Err(anyhow!("no files were written").into());
    }
    Ok(ExitCode::from(if flags.files.strict && lost_data { failure::OUR_FAILURE } else { 0 }))
}

/// Launches of one name are never combined.
fn newest_of_each_name(mut launches: Vec<Launch>) -> Vec<Launch> {
    launches
        .sort_by_key(|launch| std::cmp::Reverse((launch.settings.started, launch.folder.clone())));
    let mut names = BTreeSet::new();
    let is_newest = |launch: &Launch| {
        Output::of_launch(&launch.folder.canonicalize().unwrap_or_default())
            .is_none_or(|name| names.insert(name))
    };
    let (mut newest, older): (Vec<Launch>, Vec<Launch>) = launches.into_iter().partition(is_newest);
    for launch in older.iter().take(LISTED) {
        messages::info(&format!(
            "rocprof-rs: an older launch is left out; for its files: {} -o NAME\n",
            command_for(&launch.folder)
        ));
    }
    if older.len() > LISTED {
        messages::info(&format!(
            "rocprof-rs: so are {} more, beside those\n",
            older.len() - LISTED
        ));
    }
    newest.reverse();
    newest
}

/// The launch's own name, as far as the flags do not replace it.
fn name(flags: &cli::Files, launch: &Launch) -> Result<Name, Failure> {
    let own = launch.name().unwrap_or(Name(vec![NAMELESS.into()]));
    let command: Vec<OsString> = launch.settings.command.iter().map(OsString::from).collect();
    let started =
        jiff::Timestamp::from_nanosecond(launch.settings.started.into()).unwrap_or_default();
    let placeholders = Placeholders::new(&command, &Job::of_this_process(), started);
    let folder = flags.output_directory.as_deref();
    match (&flags.output_file, folder) {
        (Some(name), _) => Ok(naming::cut_at_ranks(&naming::expand(folder, name, &placeholders)?)),
        (None, None) => Ok(own),
        (None, Some(_)) => {
            let mut path = naming::expand(folder, "x".as_ref(), &placeholders)?;
            path.pop();
            let own_end = match launch.settings.name_by_rank.as_slice() {
                [] => own.with(0).0.file_name().unwrap_or_default().to_owned(),
                _ => own.ranked_end().join(&char::from(RANK).to_string()).into(),
            };
            Ok(naming::cut_at_ranks(&[&path, own_end.as_encoded_bytes()].concat()))
        }
    }
}

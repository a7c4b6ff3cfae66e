//! `rocprof-rs merge`: files from the shards under some paths. It needs no ROCm and no GPU.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::anyhow;
use export::OtherFiles;
use import::RocpdShards;
use launch::{Launch, Name, ParallelJob, Part};

use crate::merging::merge::Task;
use crate::merging::select::newest_of_each_name;
use crate::merging::summary::Detail;
use crate::options::output::NameTemplate;
use crate::options::subcommands::MergeOptions;
use crate::plan::naming;
use crate::plan::placeholders::{Placeholders, RANK};
use crate::terminal::failure::{self, Failure};
use crate::terminal::interrupts::Interrupts;
use crate::terminal::messages;

/// For shards that have been moved out of their recording's folder.
const NAMELESS: &str = "merged";

pub fn run(flags: &MergeOptions) -> Result<ExitCode, Failure> {
    messages::set_level(flags.output.log_level);
    let (databases, paths): (Vec<PathBuf>, Vec<PathBuf>) = flags
        .paths
        .iter()
        .cloned()
        .partition(|path| RocpdShards::is_database(path));
    let imported = databases
        .iter()
        .map(|file| Ok((file, RocpdShards::convert([(&**file, 0)])?)))
        .collect::<Result<Vec<_>, import::ImportError>>()
        .map_err(Failure::usage)?;
    let mut launches = Launch::find(&paths).map_err(Failure::usage)?;
    launches.retain(|launch| !launch.shards().is_ok_and(|shards| shards.is_empty()));
    let launches = newest_of_each_name(launches);
    if launches.is_empty() && imported.is_empty() {
        let paths: Vec<String> = flags
            .paths
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        return Err(Failure::usage(format!(
            "there is no shard under {}; a run keeps them in DIR/NAME.shards",
            paths.join(" or ")
        )));
    }
    // The names above spelt-out passes come last.
    let mut by_name: BTreeMap<(bool, Name), Vec<Launch>> = BTreeMap::new();
    for launch in launches {
        let (name, above) = names(&flags.output.name, &launch)?;
        if let Some(above) = above {
            by_name
                .entry((true, above))
                .or_default()
                .push(launch.clone());
        }
        by_name.entry((false, name)).or_default().push(launch);
    }
    for (file, imported) in &imported {
        let stem = file.with_extension("").into_os_string();
        let own = OsStr::from_bytes(
            stem.as_bytes()
                .strip_suffix(b"_results")
                .unwrap_or(stem.as_bytes()),
        );
        let launch = imported.launch();
        by_name
            .entry((
                false,
                renamed(&flags.output.name, &launch, Name(vec![own.to_owned()]))?,
            ))
            .or_default()
            .push(launch);
    }
    // One pass of several must not replace the table of all.
    by_name.retain(|(joins_parts, _), launches| {
        let parts = || {
            launches
                .iter()
                .filter_map(|launch| launch.settings.part.as_ref())
        };
        let is_whole_or_more =
            parts().any(|part| part.count == 1 || parts().any(|other| other.folder != part.folder));
        !joins_parts
            || is_whole_or_more
                && launches
                    .iter()
                    .any(|launch| !launch.settings.request.counters.is_empty())
    });
    let joined: BTreeSet<&PathBuf> = by_name
        .iter()
        .filter(|((joins_parts, _), _)| *joins_parts)
        .flat_map(|(_, launches)| launches)
        .map(|launch| &launch.folder)
        .collect();
    let interrupts = Interrupts::watch().map_err(anyhow::Error::from)?;
    let is_imported = |launch: &Launch| {
        imported
            .iter()
            .any(|(_, it)| it.launch().folder == launch.folder)
    };
    if flags.output.export.formats.contains(&export::Format::Rocpd) {
        by_name
            .iter()
            .try_for_each(|((_, name), launches)| spare(&databases, name, launches))?;
    }
    let (mut wrote_files, mut lost_data) = (false, false);
    for ((joins_parts, name), launches) in &by_name {
        let own_names: BTreeSet<_> = launches.iter().map(Launch::name).collect();
        if !joins_parts && flags.output.name.file.is_none() && own_names.len() > 1 {
            let clash = name.with("%rank%").0.display().to_string();
            return Err(Failure::usage(format!(
                "several recordings would be written to {clash}; merge them one by one, or combine them with -o"
            )));
        }
        if launches
            .iter()
            .any(|launch| launch.settings.job != launches[0].settings.job)
        {
            messages::warning("the recordings that are combined here come from different launches");
        }
        let is_interrupted = || interrupts.was_pressed();
        let other_files = if launches.iter().any(is_imported) {
            OtherFiles::Unchanged
        } else {
            OtherFiles::OlderUnlessOfSameLaunch
        };
        let options = export::Options {
            other_files,
            ..flags.output.export.clone()
        };
        let task = Task {
            launches,
            name,
            options: &options,
            summary_file: &flags.output.summary_file,
            flags: &flags.output.merge_flags,
            yields_to_later_launches: false,
            joins_parts: *joins_parts,
            detail: if !joins_parts && joined.contains(&launches[0].folder) {
                Detail::Files
            } else {
                Detail::All
            },
            is_interrupted: &is_interrupted,
        };
        let outcome = task.run()?;
        wrote_files |= outcome.wrote_files;
        lost_data |= outcome.lost_data || outcome.lacks_ranks;
    }
    if !wrote_files {
        return Err(anyhow!("no files were written").into());
    }
    Ok(ExitCode::from(if flags.output.is_strict && lost_data {
        failure::PROFILER_FAILED_STATUS
    } else {
        0
    }))
}

/// Refuses a name whose rocpd file is one of those that are being read.
fn spare(databases: &[PathBuf], name: &Name, launches: &[Launch]) -> Result<(), Failure> {
    let read: Vec<PathBuf> = databases
        .iter()
        .flat_map(|file| file.canonicalize())
        .collect();
    for (rank, _) in recording::shards_by_rank(launches, name.is_by_rank() && !read.is_empty())
        .map_err(anyhow::Error::from)?
    {
        if name
            .with(rank)
            .with_suffix("_results.db")
            .canonicalize()
            .is_ok_and(|file| read.contains(&file))
        {
            return Err(Failure::usage(
                "-f rocpd would replace the file that is being read; give another name with -o",
            ));
        }
    }
    Ok(())
}

/// A launch's name, and the one above it if it is a spelt-out pass.
fn names(flags: &NameTemplate, launch: &Launch) -> Result<(Name, Option<Name>), Failure> {
    let Some((part, above)) = launch.settings.part.clone().zip(launch.name_above()) else {
        return Ok((
            renamed(
                flags,
                launch,
                launch.name().unwrap_or(Name(vec![NAMELESS.into()])),
            )?,
            None,
        ));
    };
    let is_renamed = flags.file.is_some() || flags.folder.is_some();
    let above = renamed(flags, launch, above)?;
    Ok((
        above.inside(&Part {
            depth: if is_renamed { 1 } else { part.depth },
            ..part
        }),
        Some(above),
    ))
}

/// A launch's `own` name, as far as the flags do not replace it.
fn renamed(flags: &NameTemplate, launch: &Launch, own: Name) -> Result<Name, Failure> {
    let command: Vec<OsString> = launch.settings.command.iter().map(OsString::from).collect();
    let started =
        jiff::Timestamp::from_nanosecond(launch.settings.started.into()).unwrap_or_default();
    let placeholders = Placeholders::new(&command, &ParallelJob::of_this_process(), started);
    let folder = flags.folder.as_deref();
    match (&flags.file, folder) {
        (Some(name), _) => Ok(naming::cut_at_ranks(&naming::expand(
            folder,
            name,
            &placeholders,
        )?)),
        (None, None) => Ok(own),
        (None, Some(_)) => {
            let mut path = naming::expand(folder, "x".as_ref(), &placeholders)?;
            path.pop();
            let own_end = match launch.settings.name_by_rank.as_slice() {
                [] => own.with(0).0.file_name().unwrap_or_default().to_owned(),
                _ => own.ranked_end().join(&char::from(RANK).to_string()).into(),
            };
            Ok(naming::cut_at_ranks(
                &[&path, own_end.as_encoded_bytes()].concat(),
            ))
        }
    }
}

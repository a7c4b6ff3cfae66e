//! Choosing among the launches that a path holds.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use import::Input;
use launch::{Launch, Name, Output};
use report::{Profile, ProfileBuilder};

use crate::merging::merge::command_for;
use crate::terminal::failure::Failure;
use crate::terminal::messages;

const LISTED: usize = 5;

/// The same for all the ranks and passes of one command.
fn invocation(launch: &Launch) -> String {
    launch
        .settings
        .job
        .clone()
        .unwrap_or_else(|| launch.settings.started.to_string())
}

/// Launches of one name are never combined.
pub fn newest_of_each_name(mut launches: Vec<Launch>) -> Vec<Launch> {
    launches
        .sort_by_key(|launch| std::cmp::Reverse((launch.settings.started, launch.folder.clone())));
    let mut names = BTreeSet::new();
    // Under a name with spelt-out passes, those of one invocation belong together.
    let family = |launch: &Launch| launch.name_above().or(launch.name());
    let with_parts: BTreeSet<Name> = launches.iter().filter_map(Launch::name_above).collect();
    let mut invocations = BTreeMap::new();
    let is_newest = |launch: &Launch| {
        let invocation = invocation(launch);
        family(launch)
            .filter(|name| with_parts.contains(name))
            .is_none_or(|name| *invocations.entry(name).or_insert(invocation.clone()) == invocation)
            && Output::of_launch(&launch.folder.canonicalize().unwrap_or_default())
                .is_none_or(|name| names.insert(name))
    };
    let (mut newest, older): (Vec<Launch>, Vec<Launch>) = launches.into_iter().partition(is_newest);
    for launch in older.iter().take(LISTED) {
        messages::info(&format!(
            "rocprof-rs: an older launch is left out; for its files: {} -o NAME\n",
            command_for([launch.folder.as_path()])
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

/// For output that has no place for a profile's notes.
pub fn warn_of_gaps(path: &Path, profile: &Profile) {
    for note in profile.notes.iter().take(LISTED) {
        messages::warning(format!("{}: {note}", path.display()));
    }
}

/// The one run under a path.
pub fn profile(path: &Path) -> Result<Profile, Failure> {
    let mut notes = Vec::new();
    let input = match import::find(path, &mut notes).map_err(Failure::usage)? {
        Input::Launches(launches) => {
            let launches = newest_of_each_name(launches);
            let runs: BTreeSet<_> = launches.iter().map(invocation).collect();
            if runs.len() > 1 {
                let names: BTreeSet<_> = launches
                    .iter()
                    .filter_map(|it| {
                        Some(
                            it.name_above()
                                .or(it.name())?
                                .with(0)
                                .0
                                .display()
                                .to_string(),
                        )
                    })
                    .collect();
                let some: Vec<String> = names.into_iter().take(LISTED).collect();
                return Err(Failure::usage(format!(
                    "{} holds {} runs; name one, such as {}",
                    path.display(),
                    runs.len(),
                    some.join(" or ")
                )));
            }
            Input::Launches(launches)
        }
        other => other,
    };
    let mut builder = ProfileBuilder::default();
    let summary = input.read(&mut builder).map_err(Failure::usage)?;
    let mut profile = builder.finish(summary);
    profile.notes.splice(..0, notes);
    Ok(profile)
}

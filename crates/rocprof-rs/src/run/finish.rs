//! After the application: merging each launch, joining spelt-out passes, and tidying up.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use export::Published;
use indicatif::HumanBytes;
use launch::{Launch, Name, Part};

use super::diagnosis;
use super::launch_folder::LaunchFolder;
use crate::merging::merge::{self, Outcome};
use crate::merging::summary::Detail;
use crate::plan::launches::Plan;
use crate::run::signals::Interrupts;
use crate::terminal::messages;

/// A launch that this launcher has left.
pub struct Concluded<'a> {
    plan: &'a Plan,
    folder: LaunchFolder,
    state: State,
}

enum State {
    /// Another launcher is to merge it.
    NotLast,
    Unmerged,
    Failed,
    Merged(Outcome),
}

fn merge(plan: &Plan, name: &Name, launches: &[Launch], joins_parts: bool) -> Result<Outcome> {
    let interrupts = Interrupts::watch()?;
    let is_joined_later =
        plan.settings.part.is_some() && !joins_parts && !plan.settings.request.counters.is_empty();
    let task = merge::Task {
        launches,
        name,
        options: &plan.options,
        summary_file: &plan.summary_file,
        flags: &plan.merge_flags,
        joins_parts,
        yields_to_later_launches: true,
        detail: match (plan.summarises, is_joined_later) {
            (false, _) => Detail::Problems,
            (true, true) => Detail::Files,
            (true, false) => Detail::All,
        },
        is_interrupted: &|| interrupts.was_pressed(),
    };
    task.run().inspect_err(|error| {
        if let Some(gone) = launches.iter().find(|launch| !launch.folder.exists()) {
            return messages::error(format!(
                "{error:#}; {} was removed during the run, with its shards",
                gone.folder.display()
            ));
        }
        let folders = launches.iter().map(|launch| launch.folder.as_path());
        messages::error(format!(
            "{error:#}; the shards are kept, and this makes the files: {}",
            merge::command_with(folders, &plan.merge_flags)
        ));
    })
}

impl<'a> Concluded<'a> {
    /// Leaves the launch, and merges it if this launcher is the last.
    pub fn merge(
        plan: &'a Plan,
        mut folder: LaunchFolder,
        left_children: bool,
        has_failed: bool,
    ) -> Self {
        let mut state = if !folder.leave(plan, left_children) {
            if has_failed && plan.merges && folder.is_first_to("hinted") {
                let by_hand = merge::command_with([folder.path.as_path()], &plan.merge_flags);
                messages::warning(format!(
                    "the last rank to end writes the files; if that is killed first, run: {by_hand}"
                ));
            }
            State::NotLast
        } else if plan.merges {
            merge(plan, &plan.name, &[Launch::at(&folder.path)], false)
                .map_or(State::Failed, State::Merged)
        } else {
            State::Unmerged
        };
        if let State::Merged(outcome) = &mut state
            && (outcome.is_empty || plan.needs_gpu && !outcome.saw_gpu)
        {
            outcome.lost_data = true;
            let what = if outcome.is_empty {
                "nothing was recorded, so no files were written"
            } else {
                "only the host was recorded"
            };
            if plan.summarises {
                messages::warning(format!(
                    "{what}: {}",
                    diagnosis::why_nothing(&plan.command[0], &folder.path)
                ));
            }
        }
        let has_files = matches!(&state, State::Merged(outcome) if outcome.wrote_files);
        let output = plan.recorded_under();
        let is_older = |it: Published| it.is_older_than(&Launch::at(&folder.path).settings);
        if !has_files
            && !matches!(state, State::NotLast)
            && plan.summarises
            && Published::read(&output).is_some_and(is_older)
        {
            messages::warning(format!(
                "the files {}_* are from an older run",
                output.0.display()
            ));
        }
        Self {
            plan,
            folder,
            state,
        }
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.state, State::Failed)
    }

    /// A rank that joins late merges again, and judges the whole.
    fn has_lost_data(&self) -> bool {
        let has_lost_ranks = |outcome: &Outcome| {
            outcome.lacks_ranks && self.plan.strict && !self.folder.is_joined_by_all_soon(self.plan)
        };
        self.has_failed()
            || self
                .outcome()
                .is_some_and(|it| it.lost_data || has_lost_ranks(it))
    }

    fn outcome(&self) -> Option<&Outcome> {
        if let State::Merged(outcome) = &self.state {
            Some(outcome)
        } else {
            None
        }
    }
}

/// Returns whether data is missing.
pub fn finish(launches: Vec<Concluded>, plans: &[Plan]) -> bool {
    let mut by_name: BTreeMap<&Name, Vec<&Concluded>> = BTreeMap::new();
    launches.iter().for_each(|launch| {
        by_name
            .entry(&launch.plan.naming.name)
            .or_default()
            .push(launch)
    });
    let mut lost_data = launches.iter().any(Concluded::has_lost_data);
    for (name, parts) in by_name {
        let plan = parts[0].plan;
        let needs_join = plan.settings.part.is_some()
            && parts
                .iter()
                .any(|part| !part.plan.settings.request.counters.is_empty());
        // It falls to whoever merged the last of them. Until then, no shard may go.
        let mut is_joined = !needs_join;
        if needs_join && parts.last().is_some_and(|part| part.outcome().is_some()) {
            let folders: Vec<Launch> = parts
                .iter()
                .map(|part| Launch::at(&part.folder.path))
                .filter(|launch| launch.folder.exists())
                .collect();
            let joined = merge(plan, name, &folders, true);
            lost_data |= joined.as_ref().map_or(true, |outcome| outcome.lost_data);
            is_joined = joined.is_ok_and(|outcome| outcome.is_final);
        }
        if parts
            .iter()
            .any(|part| part.outcome().is_some_and(|outcome| outcome.wrote_files))
        {
            name_older_parts(plan, plans);
        }
        tidy(&parts, is_joined);
    }
    lost_data
}

/// An earlier run of this name may have had other passes, and other tools add up all the files that they find.
fn name_older_parts(plan: &Plan, plans: &[Plan]) {
    let mut older = Vec::new();
    let (depth, rank) = (
        plan.naming.depth,
        plan.job.rank.map_or(0, |rank| rank.index),
    );
    let output = plan.naming.name.with(rank);
    let above =
        std::path::Path::new(".").join(output.0.ancestors().nth(depth).unwrap_or(&output.0));
    for folder in fs::read_dir(above)
        .into_iter()
        .flatten()
        .flatten()
        .flat_map(|entry| entry.file_name().into_string())
    {
        let is_ours = plans.iter().any(|plan| {
            plan.settings
                .part
                .as_ref()
                .is_some_and(|part| part.folder == folder)
        });
        if !is_ours && (folder.starts_with("pmc_") || folder.starts_with("pass_")) {
            let output = plan
                .naming
                .name
                .inside(&Part {
                    folder,
                    depth,
                    count: 0,
                })
                .with(rank);
            if Published::read(&output).is_some_and(|it| it.pass_folder.is_some()) {
                older.push(format!("{}_*", output.0.display()));
            }
        }
    }
    older.sort();
    if !older.is_empty() && plan.summarises {
        messages::warning(format!(
            "these passes are from an older run: {}",
            older.join(", ")
        ));
    }
}

fn tidy(parts: &[&Concluded], is_joined: bool) {
    let (mut unmerged, mut kept, mut bytes) = (Vec::new(), Vec::new(), 0);
    let is_final = is_joined
        && parts
            .iter()
            .all(|part| part.outcome().is_none_or(|outcome| outcome.is_final));
    for Concluded {
        plan,
        folder,
        state,
    } in parts.iter().rev()
    {
        match state {
            State::NotLast => {}
            State::Failed => drop(folder.tidy(plan, false)),
            State::Unmerged => {
                unmerged.extend((!folder.tidy(plan, false)).then_some(folder.path.as_path()))
            }
            State::Merged(outcome) => {
                if !folder.tidy(plan, !plan.keeps_shards && is_final) && outcome.wrote_files {
                    kept.push(&folder.path);
                    bytes += outcome.shard_bytes;
                }
            }
        }
    }
    let plan = parts[0].plan;
    if plan.summarises && !unmerged.is_empty() {
        messages::info(&format!(
            "rocprof-rs: recorded; for the files, run: {}\n",
            merge::command_with(unmerged.into_iter().rev(), &plan.merge_flags)
        ));
    }
    if let Some(first) = kept.last().filter(|_| plan.summarises) {
        let others = if kept.len() > 1 {
            " and the other passes' folders"
        } else {
            ""
        };
        let why = if plan.keeps_shards {
            ""
        } else {
            ", since data is missing or more may come"
        };
        messages::info(&format!(
            "Kept {} of shards in {}{others}{why}\n",
            HumanBytes(bytes),
            first.display()
        ));
    }
}

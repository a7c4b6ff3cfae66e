//! The folder of one launch: its settings, the tool library, and the shards that processes add.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};
use std::time::Duration;
use std::{io, process};

use anyhow::{Context, Result};
use launch::ranks::{self, Presence};
use launch::{CONTROL_FILE, Control, Launch, Output, SETTINGS_FILE, Settings, rendezvous};
use shard::Spools;

use super::tool_file::ToolFile;
use crate::plan::launches::Plan;
use crate::terminal::messages;

/// A marker that some launcher left processes behind, which may still load the tool library.
const CHILDREN: &str = "children";
/// Under `--strict`, a rank that has not begun this long after the first is lost.
const LATEST_RANK: Duration = Duration::from_secs(10);

pub struct LaunchFolder {
    /// As the user would write it.
    pub path: PathBuf,
    /// This launcher's settings, as processes need the path wherever they run.
    settings_file: PathBuf,
    pub tool: ToolFile,
    /// Where the folder's file system cannot map shards.
    pub spools: Option<Spools>,
    presence: Option<Presence>,
    was_full_when_left: bool,
    /// The folders made for it, innermost first.
    created: Vec<PathBuf>,
}

impl LaunchFolder {
    /// Makes the folder, or joins that of the other ranks.
    pub fn enter(plan: &Plan) -> Result<Self> {
        let shards = plan.recorded_under().shards();
        let cannot_create = || {
            format!(
                "cannot create {}; choose another folder with -d",
                shards.display()
            )
        };
        let created: Vec<PathBuf> = shards
            .ancestors()
            .take_while(|folder| !folder.exists())
            .map(Path::to_owned)
            .collect();
        let entered =
            make(plan, &shards)
                .with_context(cannot_create)
                .and_then(|(path, file, presence)| {
                    let tool =
                        ToolFile::unpack(plan.tool_dir.as_deref(), &path).inspect_err(|_| {
                            if presence.is_none() {
                                let _ = fs::remove_dir_all(&path);
                            }
                        })?;
                    Ok(Self {
                        settings_file: path::absolute(file)?,
                        spools: Spools::if_needed_beside(&path.join(CONTROL_FILE)),
                        path,
                        tool,
                        presence,
                        was_full_when_left: false,
                        created: created.clone(),
                    })
                });
        entered.inspect_err(|_| {
            created
                .iter()
                .for_each(|folder| drop(fs::remove_dir(folder)))
        })
    }

    /// The file with the settings of one of the plan's passes.
    pub fn settings_of(&self, plan: &Plan, pass: usize) -> Result<PathBuf> {
        if pass == 0 {
            return Ok(self.settings_file.clone());
        }
        let rank = plan
            .job
            .rank
            .map(|rank| format!("-{}", rank.index))
            .unwrap_or_default();
        let file = self
            .settings_file
            .with_file_name(format!("launch{rank}-pass-{}.json", pass + 1));
        starting_now(plan, pass)
            .write(&file)
            .with_context(|| format!("cannot write {}", file.display()))?;
        Ok(file)
    }

    /// Returns whether this was the last launcher, which is the one to merge.
    pub fn leave(&mut self, plan: &Plan, left_children: bool) -> bool {
        self.was_full_when_left =
            plan.strict && rendezvous::is_full(&self.path, &plan.settings.request);
        if left_children {
            let _ = fs::create_dir(self.path.join(CHILDREN));
        }
        let (shards, spools) = (
            Launch::at(&self.path).shards().unwrap_or_default(),
            self.spools.take(),
        );
        for shard in shards.iter().filter(|shard| ranks::is_of_this_host(shard)) {
            if let Err(error) = shard::settle(shard, spools.as_ref()) {
                messages::error(format!(
                    "records of {} may be missing: {error}",
                    shard.display()
                ));
            }
        }
        self.presence
            .take()
            .is_none_or(|presence| presence.leave(&self.path))
    }

    /// Waits for ranks that may only be slow to start, which is until a while after the first did.
    pub fn is_joined_by_all_soon(&self, plan: &Plan) -> bool {
        let Some(rank) = plan.job.shared.as_ref().and(plan.job.rank) else {
            return false;
        };
        let (launch, started) = (Launch::at(&self.path), rendezvous::started(&self.path));
        // Processes that these launchers started are not going to come.
        if self.was_full_when_left {
            return false;
        }
        loop {
            let are_here = !self.path.exists()
                || rendezvous::is_full(&self.path, &plan.settings.request)
                || export::is_one_of_numbered_names(&launch, rank);
            let age =
                started.map(|started| started.elapsed().unwrap_or_else(|ahead| ahead.duration()));
            if are_here || age.is_none_or(|age| age > LATEST_RANK) {
                return are_here;
            }
            std::thread::sleep(LATEST_RANK / 50);
        }
    }

    /// Whether this launcher is the first to ask, so that ranks do not all say the same.
    pub fn is_first_to(&self, what: &str) -> bool {
        fs::create_dir(self.path.join(what)).is_ok()
    }

    /// Removes the tool library, and all of the folder if it has no shard or `remove_shards` is set.
    ///
    /// Nothing goes while a process may still come. Returns whether the folder went.
    pub fn tidy(&self, plan: &Plan, remove_shards: bool) -> bool {
        let is_over = |folder: &Path| {
            plan.job.shared.is_none() || rendezvous::is_full(folder, &plan.settings.request)
        };
        if let Some(marker) = plan
            .naming
            .time_marker
            .as_ref()
            .filter(|marker| is_over(marker))
        {
            let _ = fs::remove_dir_all(marker);
        }
        let has_one_launcher = plan.name.is_by_rank();
        if self.path.join(CHILDREN).exists()
            || !has_one_launcher && (!is_over(&self.path) || ranks::is_occupied(&self.path))
        {
            return false;
        }
        self.tool.remove();
        let _ = fs::remove_file(self.path.join(CONTROL_FILE));
        let is_empty = Launch::at(&self.path)
            .shards()
            .is_ok_and(|shards| shards.is_empty());
        if !(remove_shards || is_empty) || fs::remove_dir_all(&self.path).is_err() {
            return false;
        }
        forget_merges(&plan.recorded_under());
        // Those that hold anything stay.
        self.created
            .iter()
            .for_each(|folder| drop(fs::remove_dir(folder)));
        true
    }
}

fn starting_now(plan: &Plan, pass: usize) -> Settings {
    let pass_started = jiff::Timestamp::now().as_nanosecond() as u64;
    Settings {
        request: plan.passes[pass].clone(),
        pass_started,
        ..plan.settings.clone()
    }
}

/// Returns the launch's folder, this launcher's settings file, and its presence among other launchers.
fn make(plan: &Plan, shards: &Path) -> io::Result<(PathBuf, PathBuf, Option<Presence>)> {
    let fill = |folder: &Path| {
        Control::create(folder, plan.settings.request.window.starts_paused)?;
        starting_now(plan, 0).write(&folder.join(SETTINGS_FILE))
    };
    let Some((shared, rank)) = plan.job.shared.as_ref().zip(plan.job.rank) else {
        let time = jiff::Timestamp::now()
            .strftime("%Y%m%dT%H%M%S%.3fZ")
            .to_string();
        let folder = shards.join(format!(
            "{time}-{}-{}",
            ranks::this_host().replace([' ', ':'], "_"),
            process::id()
        ));
        fs::create_dir_all(shards)?;
        DirBuilder::new().mode(0o755).create(&folder)?;
        fill(&folder).inspect_err(|_| drop(fs::remove_dir_all(&folder)))?;
        return Ok((folder.clone(), folder.join(SETTINGS_FILE), None));
    };
    let folder = rendezvous::join(shards, "", shared, rank, fill)?;
    let presence = Presence::enter(&folder)?;
    // Ranks may ask for different counters, or have different GPUs.
    let mut file = folder.join(SETTINGS_FILE);
    let first = Settings::read(&file).unwrap_or_default();
    if first.request != plan.settings.request {
        file = folder.join(format!("launch-{}.json", rank.index));
        Settings {
            pass_started: first.pass_started,
            ..plan.settings.clone()
        }
        .write(&file)?;
    }
    Ok((folder, file, Some(presence)))
}

/// Removes a name's folder of shards if it has only the record of merges.
fn forget_merges(output: &Output) {
    let shards = output.shards();
    if fs::read_dir(&shards).is_ok_and(|mut entries| {
        entries.all(|entry| entry.is_ok_and(|it| it.file_name() == export::MERGES))
    }) {
        let _ = fs::remove_dir_all(shards.join(export::MERGES));
        let _ = fs::remove_dir(shards);
    }
}

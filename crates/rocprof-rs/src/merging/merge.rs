//! Merging launches into files and saying how it went, for a run and for `rocprof-rs merge`.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use export::{Drafts, Merged, Options};
use indicatif::{ProgressBar, ProgressStyle};
use launch::{Launch, Name, Output};
use recording::Recording;

use super::summary::{self, Detail};
use crate::terminal::listing;
use crate::terminal::messages::{self, Level};

/// A merge that ends sooner shows no bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

/// One name's merge.
pub struct Task<'a> {
    pub launches: &'a [Launch],
    pub name: &'a Name,
    pub options: &'a Options,
    /// Where rocprofv3's summary tables go.
    pub summary_file: &'a str,
    /// Those that ask `rocprof-rs merge` for the same files.
    pub flags: &'a [String],
    /// Whether the launches are spelt-out passes, and the name the one above them.
    pub joins_parts: bool,
    /// Whether to leave the files of a later launch in place.
    pub yields_to_later_launches: bool,
    pub detail: Detail,
    pub is_interrupted: &'a dyn Fn() -> bool,
}

#[derive(Default)]
pub struct Outcome {
    pub wrote_files: bool,
    pub lost_data: bool,
    /// These may still come.
    pub lacks_ranks: bool,
    /// Whether the files now hold all that the shards will ever hold.
    pub is_final: bool,
    /// Whether no process was recorded at all.
    pub is_empty: bool,
    /// Whether any was recorded by the tool library, and not only sampled.
    pub saw_gpu: bool,
    pub shard_bytes: u64,
}

/// The command that merges launches, as a shell takes it.
pub fn command_for<'a>(launches: impl IntoIterator<Item = &'a Path>) -> String {
    let word = |launch: &Path| {
        let path = Path::new(if launch.as_os_str().as_encoded_bytes().starts_with(b"-") {
            "."
        } else {
            ""
        })
        .join(launch);
        shlex::try_quote(&path.to_string_lossy())
            .map(|word| word.into_owned())
            .unwrap_or_default()
    };
    format!(
        "rocprof-rs merge {}",
        launches.into_iter().map(word).collect::<Vec<_>>().join(" ")
    )
}

/// The same, with flags.
pub fn command_with<'a>(launches: impl IntoIterator<Item = &'a Path>, flags: &[String]) -> String {
    let word = |flag: &String| format!(" {}", shlex::try_quote(flag).unwrap_or_default());
    command_for(launches) + &String::from_iter(flags.iter().map(word))
}

impl Task<'_> {
    pub fn run(&self) -> Result<Outcome> {
        let by_rank = self.name.is_by_rank();
        let mut outcome = Outcome {
            is_final: true,
            ..Outcome::default()
        };
        // The number that orders this merge among others is taken before the shards are listed.
        let whole = self.name.with(0);
        let mut early = (!by_rank)
            .then(|| Drafts::open(&whole, self.options))
            .transpose()?;
        let groups = recording::shards_by_rank(self.launches, by_rank)?;
        for (index, (rank, shards)) in groups.iter().enumerate() {
            if shards.is_empty() {
                return Ok(Outcome {
                    is_empty: true,
                    ..outcome
                });
            }
            let output = self.name.with(rank);
            let own = early
                .is_none()
                .then(|| Drafts::open(&output, self.options))
                .transpose()?;
            let Some(drafts) = own.or(early.take()) else {
                continue;
            };
            let mut recording = Recording::open(self.launches, shards, self.joins_parts);
            if index == 0 {
                let ranks = groups.iter().filter(|_| by_rank).map(|(rank, _)| *rank);
                recording.find_missing_ranks(self.launches, &Vec::from_iter(ranks));
                outcome.lacks_ranks = !recording.missing_ranks.is_empty();
            }
            if self.options.hides_arguments {
                recording.hide_arguments();
            }
            outcome.shard_bytes += recording.bytes();
            outcome.saw_gpu |= !recording.processes.is_empty();
            let Some(mut merged) = self.merge(&recording, &drafts)? else {
                outcome.is_final = false;
                continue;
            };
            self.write_tables(&output, &mut merged)?;
            summary::print(
                &recording,
                &merged,
                if index == 0 {
                    self.detail
                } else {
                    Detail::Problems
                },
            );
            outcome.wrote_files |= !merged.files.is_empty();
            outcome.lost_data |=
                !merged.summary.notices.losses.is_empty() || merged.files.is_empty();
            outcome.is_final &= merged.is_complete;
        }
        if groups.len() > 1 && self.detail != Detail::Problems {
            messages::info(&format!(
                "Wrote the same for {} more ranks\n",
                groups.len() - 1
            ));
        }
        Ok(outcome)
    }

    fn write_tables(&self, output: &Output, merged: &mut Merged) -> Result<()> {
        let is_wanted = self.options.summary_tables.are_wanted()
            && !self.joins_parts
            && !merged.files.is_empty();
        let Some(statistics) = merged.summary.totals.statistics() else {
            return Ok(());
        };
        for pattern in self.options.summary_tables.unmatched(&statistics) {
            messages::warning(format!(
                "--summary-groups \"{pattern}\" matches no trace that was recorded"
            ));
        }
        if !is_wanted {
            return Ok(());
        }
        let tables = self.options.summary_tables.render(&statistics);
        let indented = || {
            tables
                .split_inclusive('\n')
                .map(|line| {
                    if line == "\n" {
                        line.to_owned()
                    } else {
                        format!("    {line}")
                    }
                })
                .collect::<String>()
        };
        match self.summary_file.to_ascii_lowercase().as_str() {
            "stderr" | "" => messages::asked_for(&indented()),
            "stdout" => listing::write_text(&indented())?,
            _ => {
                let path = output.with_suffix(&format!(
                    "_{}.txt",
                    self.summary_file.trim_end_matches(".txt").replace('/', "_")
                ));
                let write = || {
                    let mut draft = tempfile::Builder::new()
                        .permissions(Permissions::from_mode(0o666))
                        .tempfile_in(output.folder())?;
                    draft.write_all(tables.as_bytes())?;
                    Ok::<_, io::Error>(draft.persist(&path)?)
                };
                write().with_context(|| format!("cannot write {}", path.display()))?;
                merged.files.push(path);
            }
        }
        Ok(())
    }

    fn merge(&self, recording: &Recording, drafts: &Drafts) -> Result<Option<Merged>> {
        for shard in &recording.processes {
            messages::trace(format!(
                "{} wrote {}",
                shard.describe(),
                shard.path.display()
            ));
        }
        recording.notices.details.iter().for_each(messages::trace);
        if self.yields_to_later_launches
            && drafts.published_launch() > Some(recording.settings.started)
        {
            messages::warning(format!(
                "a later run has written files of this name, and they stay; for this run's: {} -o ANOTHER_NAME",
                command_with(
                    self.launches.iter().map(|launch| launch.folder.as_path()),
                    self.flags
                )
            ));
            return Ok(None);
        }
        let began = Instant::now();
        let style =
            ProgressStyle::with_template("rocprof-rs: merging {wide_bar} {percent}%, {eta} left")?;
        let mut bar: Option<ProgressBar> = None;
        let merged = export::merge(recording, drafts, self.options, &mut |bytes| {
            if began.elapsed() > PROGRESS_DELAY {
                ensure!(!(self.is_interrupted)(), "the merge was interrupted");
                if messages::shows(Level::Info) {
                    // It draws only on a terminal.
                    bar.get_or_insert_with(|| {
                        ProgressBar::new(recording.bytes()).with_style(style.clone())
                    })
                    .set_position(bytes);
                }
            }
            Ok(())
        });
        bar.iter().for_each(ProgressBar::finish_and_clear);
        match merged {
            Ok(Some(_)) => {}
            Ok(None) => messages::warning(
                "a later merge of this name has taken over, so the files will be that one's",
            ),
            // What has filled the disk may be among them.
            Err(_) => summary::print_problems(&recording.notices),
        }
        merged
    }
}

//! Reading two runs, and writing their comparison in the format that was asked for.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use console::Term;
use report::diff::Diff;
use report::{Metrics, Report, Selection};

use super::{csv_table, screen};
use crate::merging::select;
use crate::options::subcommands::DiffOptions;
use crate::terminal::failure::Failure;
use crate::terminal::listing::{self, Format};
use crate::terminal::{messages, table};

#[derive(Debug, thiserror::Error)]
#[error("{} has no kernel times to compare", .0.display())]
struct NoTimes(PathBuf);

pub fn run(options: &DiffOptions) -> Result<ExitCode, Failure> {
    let before = read_metrics(&options.before, &options.selection)?;
    let after = read_metrics(&options.after, &options.selection)?;
    for (path, metrics) in [(&options.before, &before), (&options.after, &after)] {
        if metrics.kernel_time_ns == 0 && options.fail_above.is_some() {
            return Err(Failure::usage(NoTimes(path.clone())));
        }
    }
    let diff = Diff::new(&before, &after);
    match options.format {
        Format::Table => {
            listing::write_text(&screen::render(&diff, table::width_of(&Term::stdout())))?
        }
        Format::Csv => listing::write_csv(csv_table::lines(&diff, options.raw_csv))?,
        Format::Json => listing::write_json(&diff)?,
    }
    let regressions = options
        .fail_above
        .map(|limit| diff.regressions(limit))
        .unwrap_or_default();
    regressions.iter().for_each(messages::error);
    Ok(ExitCode::from(u8::from(!regressions.is_empty())))
}

fn read_metrics(path: &Path, selection: &Selection) -> Result<Metrics, Failure> {
    let profile = select::read_profile(path, selection)?;
    select::warn_of_notes(path, &profile);
    Ok(Report::new(&profile).metrics)
}

//! Reading a run, and writing its report in the formats that were asked for.

use console::Term;
use report::{Report, ShownRun};

use super::{csv_table, screen};
use crate::merging::select;
use crate::options::subcommands::ReportOptions;
use crate::terminal::failure::Failure;
use crate::terminal::listing::{self, Format};
use crate::terminal::{page_file, table};

pub fn run(options: &ReportOptions) -> Result<(), Failure> {
    let html = options.html.as_deref();
    page_file::check(html)?;
    let profile = select::read_profile(&options.path, &options.selection)?;
    let mut report = Report::new(&profile);
    if options.hide_arguments {
        report.command = launch::without_arguments(&report.command);
    }
    let next = &report.next_step;
    report.next_command = Some(next.command(&options.path, &options.selection, &report.command));
    match options.format {
        _ if html.is_some_and(page_file::is_stdout) => {}
        Format::Table => {
            listing::write_text(&screen::render(&report, table::width_of(&Term::stdout())))?
        }
        Format::Csv => {
            select::warn_of_notes(&options.path, &profile);
            listing::write_csv(csv_table::lines(&report.metrics, options.raw_csv))?
        }
        Format::Json => listing::write_json(&report)?,
    }
    if let Some(file) = html {
        let run = ShownRun {
            profile: &profile,
            report: &report,
            path: &options.path,
            selection: &options.selection,
        };
        page_file::write(file, &report::page(run))?;
    }
    Ok(())
}

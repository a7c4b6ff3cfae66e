//! The tables for people: every kernel, or for a library a summary and its most notable kernels.

use std::cmp::Reverse;
use std::collections::HashSet;

use indicatif::HumanCount;

use super::rows::{self, KernelRow};
use crate::options::subcommands::KernelOrder;
use crate::terminal::table::{self, counted};

/// With more rows than this, the table is a summary.
pub const MOST_ROWS: usize = 200;
const NOTABLE_ROWS: usize = 20;
const FIGURE_HEADERS: [&str; 8] = [
    "VGPR",
    "AGPR",
    "SGPR",
    "Spills V/S",
    "LDS",
    "Scratch",
    "Waves",
    "Limit",
];

/// Numbers the files of the rows that are shown, since a library's paths are longer than a row.
pub struct FileNumbers<'a> {
    /// `None` where the user named the only file.
    shown: Option<Vec<&'a str>>,
}

impl<'a> FileNumbers<'a> {
    pub fn new(is_one_file: bool) -> Self {
        Self {
            shown: (!is_one_file).then(Vec::new),
        }
    }

    fn cell(&mut self, file: &'a str) -> Option<String> {
        let shown = self.shown.as_mut()?;
        let index = shown.iter().rposition(|known| *known == file);
        shown.extend(index.is_none().then_some(file));
        Some((index.unwrap_or(shown.len() - 1) + 1).to_string())
    }

    fn legend(self) -> Option<String> {
        let row = |(number, file): (usize, &str)| vec![number.to_string(), file.to_owned()];
        let rows = Vec::from_iter((1..).zip(self.shown?).map(row));
        Some(table::align(&["File", "Path"], &rows))
    }
}

/// A table for each architecture, by which `rows` are sorted.
pub fn whole<'a>(rows: &[&'a KernelRow], mut files: FileNumbers<'a>) -> String {
    let by_arch = rows.chunk_by(|one, next| one.arch == next.arch);
    let mut parts = Vec::from_iter(by_arch.map(|rows| {
        let table = kernel_table(rows, Layout::Whole, &mut files);
        format!("{}\n{table}", rows[0].arch)
    }));
    parts.extend(files.legend());
    parts.join("\n")
}

/// Counts for each architecture, by which `rows` are sorted, and the first kernels in `order`.
pub fn summary<'a>(
    rows: &[&'a KernelRow],
    order: Option<KernelOrder>,
    mut files: FileNumbers<'a>,
) -> String {
    let has_several_archs = rows[0].arch != rows[rows.len() - 1].arch;
    let mut notable = rows.to_vec();
    notable.sort_by_key(|row| {
        let in_memory = Reverse((row.vgpr_spills, row.scratch_bytes));
        (in_memory, row.occupancy_share(), Reverse(row.vgprs))
    });
    if let Some(order) = order {
        rows::sort(&mut notable, order);
    }
    let mut seen = HashSet::new();
    notable.retain(|row| seen.len() < NOTABLE_ROWS && seen.insert(&row.name));

    let mut title = match order {
        None => "Most spilled VGPRs, then most scratch, then lowest occupancy",
        Some(KernelOrder::Name) => "First by name",
        Some(KernelOrder::Vgprs) => "Most VGPRs",
        Some(KernelOrder::Agprs) => "Most AGPRs",
        Some(KernelOrder::Sgprs) => "Most SGPRs",
        Some(KernelOrder::Spills) => "Most spills",
        Some(KernelOrder::Lds) => "Most LDS",
        Some(KernelOrder::Scratch) => "Most scratch",
        Some(KernelOrder::Occupancy) => "Lowest occupancy",
    }
    .to_owned();
    if has_several_archs {
        title += " (each kernel once, for its worst architecture)";
    }
    let table = kernel_table(&notable, Layout::Notable { has_several_archs }, &mut files);
    let mut parts = vec![counts(rows), format!("{title}\n{table}")];
    parts.extend(files.legend());
    parts.push(note_on_unshown(rows.len()) + "\n");
    parts.join("\n")
}

pub fn note_on_unshown(rows: usize) -> String {
    format!(
        "This is a summary of {}. --all or --format csv lists each; --arch, --kernel, --spills \
         and --sort choose.",
        counted(rows as u64, "kernel", "kernels")
    )
}

fn counts(rows: &[&KernelRow]) -> String {
    let tests: [fn(&KernelRow) -> bool; 5] = [
        |_| true,
        |row| row.vgpr_spills > 0,
        |row| row.sgpr_spills > 0,
        |row| row.scratch_bytes > 0,
        |row| row.occupancy_share() <= 250,
    ];
    let of_arch = |rows: &[&KernelRow]| {
        let count = |test: &fn(&KernelRow) -> bool| rows.iter().filter(|row| test(row)).count();
        let mut cells = vec![rows[0].arch.to_owned()];
        cells.extend(
            tests
                .iter()
                .map(|test| HumanCount(count(test) as u64).to_string()),
        );
        if rows[0].occupancy.is_none() {
            cells[tests.len()] = "-".to_owned();
        }
        // A table's last column is aligned to the left.
        cells.push(String::new());
        cells
    };
    let header = [
        "Arch",
        "Kernels",
        "Spill VGPRs",
        "Spill SGPRs",
        "Use scratch",
        "Occupancy <= 25%",
        "",
    ];
    let by_arch = rows.chunk_by(|one, next| one.arch == next.arch);
    table::align(&header, &Vec::from_iter(by_arch.map(of_arch)))
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Whole,
    /// It has no room for the next step.
    Notable {
        has_several_archs: bool,
    },
}

/// Short names are never cut, since their ends tell them apart.
fn kernel_table<'a>(rows: &[&'a KernelRow], layout: Layout, files: &mut FileNumbers<'a>) -> String {
    let shows_arch = layout
        == Layout::Notable {
            has_several_archs: true,
        };
    let mut header = Vec::from_iter(shows_arch.then_some("Arch"));
    header.extend(FIGURE_HEADERS);
    header.extend(files.shown.is_some().then_some("File"));
    header.push("Kernel");
    let cells = |row: &&'a KernelRow| {
        let next_step = row.next_step.as_ref().filter(|_| layout == Layout::Whole);
        let limit = next_step.or(row.limiter.as_ref());
        let mut cells = Vec::from_iter(shows_arch.then(|| row.arch.to_owned()));
        cells.extend([
            row.vgprs.to_string(),
            row.agprs.to_string(),
            row.sgprs.to_string(),
            format!("{}/{}", row.vgpr_spills, row.sgpr_spills),
            row.static_lds_bytes.to_string(),
            row.scratch_bytes.to_string(),
            table::pair(row.occupancy, row.max_occupancy),
            table::or_dash(limit.filter(|limit| *limit != "none")),
        ]);
        cells.extend(files.cell(&row.file));
        cells.push(row.short_name.to_string());
        cells
    };
    table::align(&header, &Vec::from_iter(rows.iter().map(cells)))
}

//! A profile from `kernel_stats.csv` files, which have only the totals of each name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use export::{Kernel, Stat};

use super::sheet::Sheet;
use super::sieve::{Flaw, Sieve};
use crate::Profile;
use crate::profile::KernelUse;

/// Whether the current row is one that a spreadsheet's user has added below the kernels. A kernel may be called `sum` too.
fn is_total(sheet: &Sheet, name: Option<usize>, time: Option<usize>, above: u64) -> Result<bool> {
    let name = sheet.text(name).to_lowercase();
    let is_named_so =
        ["total", "totals", "grand total", "sum"].contains(&name.trim_end_matches(':'));
    Ok(is_named_so && sheet.whole(time)?.is_none_or(|time| time == above))
}

/// Whether a file has the columns of statistics, and a name that does not say of what.
pub fn is_renamed(file: &Path) -> bool {
    let has_columns = |sheet: Sheet| {
        ["Name", "Calls", "TotalDurationNs"]
            .iter()
            .all(|name| sheet.need(name).is_ok())
    };
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_of_other_trace = ["api_stats", "memory_", "domain_stats"]
        .iter()
        .any(|kind| name.contains(kind));
    !is_of_other_trace && Sheet::open(file).is_ok_and(has_columns)
}

pub fn read(files: &[PathBuf]) -> Result<Profile> {
    let (mut profile, mut sieve) = (Profile::default(), Sieve::default());
    let mut kernels: HashMap<String, usize> = HashMap::new();
    for file in files {
        let mut sheet = Sheet::open(file)?;
        let [name, calls, total, min, max, deviation] = [
            "Name",
            "Calls",
            "TotalDurationNs",
            "MinNs",
            "MaxNs",
            "StdDev",
        ]
        .map(|it| sheet.need(it));
        let (name, deviation, figures) = (name?, deviation?, [calls?, total?, min?, max?]);
        let mut time_so_far = 0u64;
        while sheet.advance()? {
            if sheet.text(name).is_empty() || is_total(&sheet, name, figures[1], time_so_far)? {
                sieve.note(Flaw::Nameless, &sheet);
                continue;
            }
            if sieve.is_repeat(&sheet, None) {
                continue;
            }
            let [calls, sum, min, max] = figures.map(|column| sheet.whole(column));
            let [calls, sum, min, max] = [calls?, sum?, min?, max?].map(|it| it.unwrap_or(0));
            time_so_far = time_so_far.saturating_add(sum);
            let spread =
                sheet.real(deviation)?.unwrap_or(0.0).powi(2) * calls.saturating_sub(1) as f64;
            let squares = (u128::from(sum).pow(2) / u128::from(calls.max(1)))
                .saturating_add(spread.round() as u128);
            let index = *kernels
                .entry(sheet.text(name).into_owned())
                .or_insert_with_key(|name| {
                    let kernel = Kernel {
                        name: name.clone(),
                        ..Kernel::default()
                    };
                    profile.kernels.push(KernelUse {
                        kernel,
                        ..KernelUse::default()
                    });
                    profile.kernels.len() - 1
                });
            profile.kernels[index].stat.join(&Stat {
                calls,
                sum,
                squares,
                min,
                max,
            });
        }
    }
    profile.notes.extend(sieve.notes());
    profile.notes.push(
        "a kernel_stats.csv has only times by name; a kernel_trace.csv also gives registers, grids and idle time"
            .to_owned(),
    );
    Ok(profile)
}

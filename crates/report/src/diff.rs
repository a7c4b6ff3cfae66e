//! Two reports side by side.

use std::collections::BTreeMap;

use codeobj::NameStyle;
use serde::Serialize;

use crate::{KernelReport, Report};

const SCHEMA_VERSION: u32 = 1;
/// A change counts if it is this many standard errors, and at least this share.
const STANDARD_ERRORS: f64 = 3.0;
const LEAST_CHANGE: f64 = 0.01;
/// Fewer calls than this show no spread of their own, so this share of their mean is assumed.
const FEW_CALLS: (u64, f64) = (3, 0.1);
/// A kernel with less of the time than this cannot fail the gate alone.
const GATE_SHARE: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Slower,
    Faster,
    /// A call takes as long as it did.
    MoreCalls,
    FewerCalls,
    Noise,
    New,
    Vanished,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::MoreCalls => "more_calls",
            Self::FewerCalls => "fewer_calls",
            Self::Noise => "noise",
            Self::New => "new",
            Self::Vanished => "vanished",
        }
    }
}

#[derive(Serialize)]
pub struct Change<'a> {
    pub name: &'a str,
    pub verdict: Verdict,
    /// Of the mean time of a call.
    #[serde(rename = "change_percent")]
    pub percent: Option<f64>,
    pub before: Option<&'a KernelReport>,
    pub after: Option<&'a KernelReport>,
}

#[derive(Serialize)]
pub struct Diff<'a> {
    schema_version: u32,
    pub before_ns: u64,
    pub after_ns: u64,
    /// Of all kernel time.
    pub verdict: Verdict,
    #[serde(rename = "change_percent")]
    pub percent: Option<f64>,
    /// From the largest change of total time down.
    pub kernels: Vec<Change<'a>>,
}

/// The variance of one call's time.
fn variance(kernel: &KernelReport) -> f64 {
    let assumed = if kernel.stat.calls < FEW_CALLS.0 {
        FEW_CALLS.1 * kernel.mean_ns
    } else {
        0.0
    };
    kernel.stddev_ns.max(assumed).powi(2)
}

fn judge([before, after]: [f64; 2], variance: f64, calls: [u64; 2]) -> (Verdict, Option<f64>) {
    let noise = (STANDARD_ERRORS * variance.sqrt()).max(LEAST_CHANGE * before);
    let more_calls = calls[1] as f64 - calls[0] as f64;
    let verdict = match after - before {
        change if change > noise => Verdict::Slower,
        change if change < -noise => Verdict::Faster,
        _ if more_calls.abs() <= LEAST_CHANGE * calls[0] as f64 => Verdict::Noise,
        _ if more_calls > 0.0 => Verdict::MoreCalls,
        _ => Verdict::FewerCalls,
    };
    (
        verdict,
        (before > 0.0).then(|| 100.0 * (after - before) / before),
    )
}

/// The function and the line of an OpenMP region. Its name also has its file's device and inode, which a rebuild changes.
fn openmp_region(name: &str) -> Option<(&str, u32)> {
    let place = name
        .strip_prefix("__omp_offloading_")?
        .splitn(3, '_')
        .nth(2)?;
    let (function, line) = place.rsplit_once("_l")?;
    Some((function, line.split(['_', '.']).next()?.parse().ok()?))
}

fn line_of(kernel: &KernelReport) -> Option<u32> {
    Some(openmp_region(&kernel.name)?.1)
}

/// What stays of a kernel's name from one build to the next, whether or not it is mangled.
fn lasting_name(kernel: &KernelReport) -> String {
    match openmp_region(&kernel.name) {
        Some((function, _)) => format!("a region of {function}"),
        None => NameStyle::Demangled.apply(kernel.name.as_bytes()),
    }
}

type Pair<'a> = [Option<&'a KernelReport>; 2];

/// The variants of one name in two runs, as they are being paired.
struct Pairing<'a> {
    before: Vec<&'a KernelReport>,
    after: Vec<&'a KernelReport>,
    pairs: Vec<Pair<'a>>,
}

impl Pairing<'_> {
    /// A pair is made only where neither has a second candidate.
    fn by(&mut self, is_same: impl Fn(&KernelReport, &KernelReport) -> bool) {
        for index in (0..self.before.len()).rev() {
            let mut found =
                (0..self.after.len()).filter(|at| is_same(self.before[index], self.after[*at]));
            let (Some(other), None) = (found.next(), found.next()) else {
                continue;
            };
            if self
                .before
                .iter()
                .filter(|it| is_same(it, self.after[other]))
                .count()
                == 1
            {
                self.pairs.push([
                    Some(self.before.remove(index)),
                    Some(self.after.remove(other)),
                ]);
            }
        }
    }

    /// By their grids if one side has only grids of the other's, and then in the order of their lines if none has come or gone.
    fn by_region(&mut self) {
        let same_grid =
            |one: &KernelReport, other: &KernelReport| one.most_workgroups == other.most_workgroups;
        let has_all = |side: &[&KernelReport], others: &[&KernelReport]| {
            others
                .iter()
                .all(|other| side.iter().any(|one| same_grid(one, other)))
        };
        if has_all(&self.before, &self.after) || has_all(&self.after, &self.before) {
            self.by(same_grid);
        }
        let has_distinct_lines = |side: &mut Vec<&KernelReport>| {
            side.sort_by_key(|kernel| line_of(kernel));
            side.is_sorted_by(|one, next| line_of(one) < line_of(next))
        };
        if self.before.len() == self.after.len()
            && has_distinct_lines(&mut self.before)
            && has_distinct_lines(&mut self.after)
        {
            let in_order = self.before.drain(..).zip(self.after.drain(..));
            self.pairs
                .extend(in_order.map(|(one, other)| [Some(one), Some(other)]));
        }
        self.by(|one, other| line_of(one) == line_of(other));
    }
}

/// Pairs the variants of one name: those with the same code, then with the same shape, then the last of each side.
fn pair([before, after]: [Vec<&KernelReport>; 2]) -> Vec<Pair<'_>> {
    let are_regions = before
        .iter()
        .chain(&after)
        .all(|kernel| line_of(kernel).is_some());
    let mut pairing = Pairing {
        before,
        after,
        pairs: Vec::new(),
    };
    pairing.by(|one, other| one.code_hash.is_some() && one.code_hash == other.code_hash);
    if are_regions {
        pairing.by_region();
    }
    pairing.by(|one, other| {
        (one.workgroup_size, one.lds_bytes, one.vgprs, one.agprs)
            == (
                other.workgroup_size,
                other.lds_bytes,
                other.vgprs,
                other.agprs,
            )
    });
    pairing.by(|one, other| {
        (one.workgroup_size, one.lds_bytes) == (other.workgroup_size, other.lds_bytes)
    });
    pairing.by(|one, other| one.workgroup_size == other.workgroup_size);
    pairing.by(|_, _| true);
    let Pairing {
        before,
        after,
        mut pairs,
    } = pairing;
    pairs.extend(before.into_iter().map(|gone| [Some(gone), None]));
    pairs.extend(after.into_iter().map(|new| [None, Some(new)]));
    pairs
}

impl<'a> Diff<'a> {
    pub fn new(before: &'a Report, after: &'a Report) -> Self {
        let mut by_name: BTreeMap<String, [Vec<&KernelReport>; 2]> = BTreeMap::new();
        for (side, report) in [before, after].into_iter().enumerate() {
            report.kernels.iter().for_each(|kernel| {
                by_name.entry(lasting_name(kernel)).or_default()[side].push(kernel)
            });
        }
        let change = |[before, after]: [Option<&'a KernelReport>; 2]| {
            let of_mean =
                |kernel: &KernelReport| variance(kernel) / kernel.stat.calls.max(1) as f64;
            let (verdict, percent) = match (before, after) {
                (Some(one), Some(other)) => {
                    let variance = of_mean(one) + of_mean(other);
                    judge(
                        [one.mean_ns, other.mean_ns],
                        variance,
                        [one.calls, other.calls],
                    )
                }
                (None, _) => (Verdict::New, None),
                (_, None) => (Verdict::Vanished, None),
            };
            let name = after.or(before).map_or("", |kernel| &kernel.name);
            Change {
                name,
                verdict,
                percent,
                before,
                after,
            }
        };
        let mut kernels: Vec<Change> = by_name.into_values().flat_map(pair).map(change).collect();
        kernels.sort_by_key(|change| std::cmp::Reverse(change.total_change().unsigned_abs()));
        let of_sum = before
            .kernels
            .iter()
            .chain(&after.kernels)
            .map(|kernel| variance(kernel) * kernel.stat.calls as f64)
            .sum();
        let (verdict, percent) = judge(
            [before.kernel_time_ns as f64, after.kernel_time_ns as f64],
            of_sum,
            [before.dispatches, after.dispatches],
        );
        Self {
            schema_version: SCHEMA_VERSION,
            before_ns: before.kernel_time_ns,
            after_ns: after.kernel_time_ns,
            verdict,
            percent,
            kernels,
        }
    }

    /// What has become slower by more than `limit` percent, beyond the noise.
    pub fn regressions(&self, limit: f64) -> Vec<String> {
        let above = |verdict, percent: Option<f64>| {
            percent.filter(|percent| verdict == Verdict::Slower && *percent > limit)
        };
        let kernels = self.kernels.iter().filter_map(|change| {
            let after = change.after.filter(|after| after.percent >= GATE_SHARE)?;
            Some(format!(
                "{} is {:.1}% slower",
                after.short_name(60),
                above(change.verdict, change.percent)?
            ))
        });
        above(self.verdict, self.percent)
            .map(|percent| format!("kernel time is up {percent:.1}%"))
            .into_iter()
            .chain(kernels)
            .collect()
    }
}

impl Change<'_> {
    pub fn total_change(&self) -> i128 {
        let total =
            |side: Option<&KernelReport>| side.map_or(0, |kernel| i128::from(kernel.total_ns));
        total(self.after) - total(self.before)
    }
}

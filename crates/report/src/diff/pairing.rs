//! Which kernel of one run is which of the other.

use std::collections::BTreeMap;

use codeobj::NameStyle;

use super::renames;
use crate::metrics::KernelMetrics;

/// The function and the line of an OpenMP region. Its name also has its file's device and inode,
/// which a rebuild changes.
fn openmp_region(name: &str) -> Option<(&str, u32)> {
    let place = name
        .strip_prefix("__omp_offloading_")?
        .splitn(3, '_')
        .nth(2)?;
    let (function, line) = place.rsplit_once("_l")?;
    Some((function, line.split(['_', '.']).next()?.parse().ok()?))
}

fn line_of(kernel: &KernelMetrics) -> Option<u32> {
    Some(openmp_region(&kernel.name)?.1)
}

/// What stays of a kernel's name from one build to the next, whether or not it is mangled.
fn lasting_name(kernel: &KernelMetrics) -> String {
    match openmp_region(&kernel.name) {
        Some((function, _)) => format!("a region of {function}"),
        None => NameStyle::Demangled.apply(kernel.name.as_bytes()),
    }
}

/// A kernel before and after. Either may be missing.
pub type Pair<'a> = [Option<&'a KernelMetrics>; 2];

/// Some kernels of two runs, as they are being paired.
#[derive(Default)]
struct Pairing<'a> {
    before: Vec<&'a KernelMetrics>,
    after: Vec<&'a KernelMetrics>,
    pairs: Vec<Pair<'a>>,
}

impl Pairing<'_> {
    /// Pairs the kernels that `is_same` takes for one. A pair is made only where neither has a
    /// second candidate.
    fn by(&mut self, is_same: impl Fn(&KernelMetrics, &KernelMetrics) -> bool) {
        for index in (0..self.before.len()).rev() {
            let mut found =
                (0..self.after.len()).filter(|at| is_same(self.before[index], self.after[*at]));
            let (Some(other), None) = (found.next(), found.next()) else {
                continue;
            };
            if self
                .before
                .iter()
                .filter(|kernel| is_same(kernel, self.after[other]))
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

    /// Pairs OpenMP regions: by their grids if one side has only grids of the other's, and then in
    /// the order of their lines if none has come or gone.
    fn by_region(&mut self) {
        let same_grid = |one: &KernelMetrics, other: &KernelMetrics| {
            one.most_workgroups() == other.most_workgroups()
        };
        let has_all = |side: &[&KernelMetrics], others: &[&KernelMetrics]| {
            others
                .iter()
                .all(|other| side.iter().any(|one| same_grid(one, other)))
        };
        if has_all(&self.before, &self.after) || has_all(&self.after, &self.before) {
            self.by(same_grid);
        }
        let has_distinct_lines = |side: &mut Vec<&KernelMetrics>| {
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

/// Pairs the variants of one name: those with the same code, then with the same shape, then the
/// last of each side.
fn pair_variants([before, after]: [Vec<&KernelMetrics>; 2]) -> Pairing<'_> {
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
    pairing
}

/// Whether a pair's kernels differ in more of their names than a rebuild changes.
pub fn is_renamed(before: &KernelMetrics, after: &KernelMetrics) -> bool {
    lasting_name(before) != lasting_name(after)
}

pub fn pair<'a>(before: &'a [KernelMetrics], after: &'a [KernelMetrics]) -> Vec<Pair<'a>> {
    let mut by_name: BTreeMap<String, [Vec<&KernelMetrics>; 2]> = BTreeMap::new();
    for (side, kernels) in [before, after].into_iter().enumerate() {
        for kernel in kernels {
            by_name.entry(lasting_name(kernel)).or_default()[side].push(kernel);
        }
    }
    let mut all = Pairing::default();
    for of_name in by_name.into_values().map(pair_variants) {
        all.before.extend(of_name.before);
        all.after.extend(of_name.after);
        all.pairs.extend(of_name.pairs);
    }
    if renames::are_few_enough(&all.before) && renames::are_few_enough(&all.after) {
        renames::TESTS.into_iter().for_each(|test| all.by(test));
    }
    let gone = all.before.into_iter().map(|gone| [Some(gone), None]);
    let new = all.after.into_iter().map(|new| [None, Some(new)]);
    all.pairs.into_iter().chain(gone).chain(new).collect()
}

#[test]
fn an_openmp_region_is_its_function_and_line() {
    let region = openmp_region("__omp_offloading_fd02_1a2b3c_solve_step_l41_debug__");
    assert_eq!(region, Some(("solve_step", 41)));
    assert_eq!(openmp_region("solve_step_l41"), None);
}

//! Which kernel that has vanished is which that is new, as when a template's argument has changed,
//! or a library has chosen another tile.

use names::Family;

use crate::metrics::KernelMetrics;

/// The similarity of two names, from 0 to 1, from which one may be an edit of the other.
const SIMILAR: f64 = 0.5;
/// More kernels than this on a side are not compared each with each.
const MOST_CANDIDATES: usize = 500;

type Test = fn(&KernelMetrics, &KernelMetrics) -> bool;

/// From the surest down. Each pairs only kernels that have no second candidate.
pub const TESTS: [Test; 5] = [
    |one, other| one.code_hash.is_some() && one.code_hash == other.code_hash,
    |one, other| one.short_name == other.short_name,
    |one, other| are_related(one, other) && one.calls == other.calls && have_one_grid(one, other),
    |one, other| are_related(one, other) && one.calls == other.calls,
    |one, other| are_related(one, other) && have_one_grid(one, other),
];

pub fn are_few_enough(kernels: &[&KernelMetrics]) -> bool {
    kernels.len() <= MOST_CANDIDATES
}

fn have_one_grid(one: &KernelMetrics, other: &KernelMetrics) -> bool {
    let [one, other] = [one, other].map(|kernel| kernel.grids.first()?.shape);
    one.is_some() && one == other
}

/// Whether they do the same kind of work, as far as their names tell.
fn are_related(one: &KernelMetrics, other: &KernelMetrics) -> bool {
    match one.family {
        _ if one.family != other.family => false,
        Family::Gemm | Family::Attention | Family::Convolution => true,
        _ if one.name.starts_with("__omp_offloading") => false,
        Family::Other => {
            let [one, other] =
                [one, other].map(|it| it.short_name.split(['<', ' ']).next().unwrap_or_default());
            one.starts_with(other)
                || other.starts_with(one)
                || strsim::sorensen_dice(one, other) >= SIMILAR
        }
        _ => operation(one) == operation(other),
    }
}

/// A short name without the template's arguments, and without what tells it from its namesakes.
fn operation(kernel: &KernelMetrics) -> &str {
    let start = kernel.short_name.split(['<', '[']).next();
    start.unwrap_or_default().trim_end()
}

//! A kernel's mean counter values, when not every counted dispatch has every counter.
//!
//! A kernel's dispatches may differ greatly in size. So each shape has means of its own, which are
//! weighted by the shape's counted calls.

use std::collections::{BTreeMap, BTreeSet};

use crate::items::DispatchShape;

/// A kernel's further shapes are all taken for one.
pub(super) const MOST_SHAPES: usize = 1024;

/// A mean is withheld if the dispatches that it rests on misjudge the kernel's mean work-items by
/// more than this share.
const LARGEST_BIAS: f64 = 0.1;

pub const WITHHELD_MEANS: &str = "a counter has no mean where the launches that got it are \
    larger or smaller than the kernel's others; --replay-mode application counts every launch";

/// A counter is known here by its column.
#[derive(Clone, Debug, Default)]
pub struct CounterMeans {
    /// `None` stands for the shapes beyond [`MOST_SHAPES`].
    shapes: BTreeMap<Option<DispatchShape>, ShapeSums>,
}

#[derive(Clone, Debug, Default)]
struct ShapeSums {
    /// The dispatches that have any counter.
    calls: u64,
    work_items: f64,
    /// Each counter's sum, and the number of dispatches that have a value of it.
    values: BTreeMap<usize, (f64, u64)>,
}

impl ShapeSums {
    /// A file without dispatch ids does not tell its calls apart, but each value is of one call.
    fn weight(&self) -> u64 {
        self.values
            .values()
            .map(|(_, count)| *count)
            .fold(self.calls, u64::max)
    }
}

/// A figure that some shapes have, such as a counter's mean in that shape.
type Figure<'a> = &'a dyn Fn(&ShapeSums) -> Option<f64>;

impl CounterMeans {
    /// Adds one counted dispatch.
    pub(super) fn add(&mut self, shape: DispatchShape, values: impl Iterator<Item = (usize, f64)>) {
        let has_room = self.shapes.len() < MOST_SHAPES || self.shapes.contains_key(&Some(shape));
        let sums = self.shapes.entry(has_room.then_some(shape)).or_default();
        sums.calls += 1;
        sums.work_items = shape.workgroups as f64 * f64::from(shape.workgroup_size);
        for (column, value) in values {
            let (sum, count) = sums.values.entry(column).or_default();
            *sum += value;
            *count += 1;
        }
    }

    /// Whether no dispatch was counted.
    pub fn is_empty(&self) -> bool {
        self.shapes.is_empty()
    }

    fn columns(&self) -> BTreeSet<usize> {
        self.shapes
            .values()
            .flat_map(|shape| shape.values.keys().copied())
            .collect()
    }

    /// The counted calls of the shapes that lack a counter which other shapes have.
    pub fn calls_of_rare_shapes(&self) -> u64 {
        let all = self.columns().len();
        self.shapes
            .values()
            .filter(|shape| shape.values.len() < all)
            .map(ShapeSums::weight)
            .sum()
    }

    /// The mean of each counter that has a fair sample. Shapes that lack some counter stand in for
    /// one another.
    pub fn all(&self) -> BTreeMap<usize, f64> {
        let columns = self.columns();
        let weighted = self.shapes.values().map(|shape| (shape, shape.weight()));
        let (whole, rare): (Vec<_>, Vec<_>) =
            weighted.partition(|(shape, _)| shape.values.len() == columns.len());
        let rare_calls: u64 = rare.iter().map(|(_, calls)| calls).sum();
        let mean = |figure: Figure| {
            let (mut total, mut calls) = estimate(&whole, figure);
            if let (sum, some @ 1..) = estimate(&rare, figure) {
                total += sum * (rare_calls as f64 / some as f64);
                calls += rare_calls;
            }
            total / calls.max(1) as f64
        };
        let work_items = mean(&|shape| Some(shape.work_items));
        let is_fair = |column: &usize| {
            let seen = mean(&|shape| shape.values.get(column).map(|_| shape.work_items));
            (seen - work_items).abs() <= LARGEST_BIAS * work_items
        };
        let mean_of = |column: usize| {
            mean(&|shape| {
                shape
                    .values
                    .get(&column)
                    .map(|(sum, count)| sum / *count as f64)
            })
        };
        columns
            .iter()
            .copied()
            .filter(is_fair)
            .map(|column| (column, mean_of(column)))
            .collect()
    }

    /// Whether some counter has values, and yet no mean.
    pub fn withholds_any(&self) -> bool {
        self.calls_of_rare_shapes() > 0 && self.all().len() < self.columns().len()
    }
}

/// A figure's total over all calls of the shapes that have it, and the number of those calls.
fn estimate(shapes: &[(&ShapeSums, u64)], figure: Figure) -> (f64, u64) {
    let each = shapes
        .iter()
        .filter_map(|(shape, calls)| Some((figure(shape)? * *calls as f64, *calls)));
    each.fold((0.0, 0), |(total, calls), (sum, more)| {
        (total + sum, calls + more)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each dispatch is its workgroups and the one counter that it has, whose value is the
    /// workgroups.
    fn means(dispatches: impl IntoIterator<Item = (u64, usize)>) -> Vec<f64> {
        let mut means = CounterMeans::default();
        for (workgroups, counter) in dispatches {
            let shape = DispatchShape {
                workgroups,
                workgroup_size: 64,
                lds_bytes: 0,
            };
            means.add(shape, [(counter, workgroups as f64)].into_iter());
        }
        means.all().into_values().collect()
    }

    #[test]
    fn a_shape_weighs_as_its_calls_whichever_counter_had_them() {
        assert_eq!(
            means([(10, 0), (10, 0), (10, 1), (110, 0), (110, 1)]),
            [50.0, 50.0]
        );
    }

    #[test]
    fn shapes_that_come_once_weigh_as_all_of_them() {
        let common = [(1, 0), (1, 1), (1, 0), (1, 1)];
        let once = [(100, 0), (101, 1), (103, 1), (104, 0)];
        assert_eq!(means(common.into_iter().chain(once)), [412.0 / 8.0; 2]);
    }

    #[test]
    fn a_counter_that_missed_the_one_large_launch_has_no_mean() {
        assert_eq!(means([(1, 0), (1, 1), (1, 0), (1, 1), (996, 1)]), [200.0]);
    }

    #[test]
    fn shapes_past_the_limit_still_count() {
        assert_eq!(
            means((1..=3001).map(|workgroups| (workgroups, 0))),
            [1501.0]
        );
    }
}

//! A kernel's mean counter values, when not every counted dispatch has every counter.
//!
//! Its launches may differ greatly in size. So each shape has its own means, which are weighted by its counted calls.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};

/// A kernel's further shapes are taken for one.
const MOST_SHAPES: usize = 1024;

/// A mean is withheld if the launches that it rests on misjudge the kernel's mean work-items by more than this share.
const LARGEST_BIAS: f64 = 0.1;

/// A launch's workgroups, the work-items in each, and its LDS: what every kind of file has of it.
pub type LaunchShape = (u64, u32, u32);

pub const WITHHELD: &str = "a counter has no mean where the launches that got it are larger or smaller than the kernel's others; \
                            --replay-mode application counts every launch";

/// `K` names a counter.
#[derive(Clone, Debug, Default)]
pub struct Means<K> {
    shapes: BTreeMap<Option<LaunchShape>, Sums<K>>,
}

/// Those of one shape.
#[derive(Clone, Debug, Default)]
pub struct Sums<K> {
    /// The dispatches that have any counter.
    pub calls: u64,
    work_items: f64,
    /// Each counter's sum, and the dispatches that have a value of it.
    values: BTreeMap<K, (f64, u64)>,
}

impl<K: Ord> Sums<K> {
    /// A file without dispatch ids does not tell its calls apart, but each value is of one.
    fn weight(&self) -> u64 {
        self.values
            .values()
            .map(|(_, count)| *count)
            .fold(self.calls, u64::max)
    }

    pub fn add<Q: Ord + ToOwned<Owned = K> + ?Sized>(&mut self, counter: &Q, value: f64)
    where
        K: Borrow<Q>,
    {
        match self.values.get_mut(counter) {
            Some((sum, count)) => (*sum, *count) = (*sum + value, *count + 1),
            None => drop(self.values.insert(counter.to_owned(), (value, 1))),
        }
    }
}

impl<K: Ord + Default> Means<K> {
    pub fn of(&mut self, shape: LaunchShape) -> &mut Sums<K> {
        let has_room = self.shapes.len() < MOST_SHAPES || self.shapes.contains_key(&Some(shape));
        let sums = self.shapes.entry(has_room.then_some(shape)).or_default();
        sums.work_items = shape.0 as f64 * f64::from(shape.1);
        sums
    }

    pub fn is_empty(&self) -> bool {
        self.shapes.is_empty()
    }

    fn counters(&self) -> BTreeSet<&K> {
        self.shapes
            .values()
            .flat_map(|shape| shape.values.keys())
            .collect()
    }

    /// The counted calls of the shapes that lack a counter which others have.
    pub fn calls_of_rare_shapes(&self) -> u64 {
        let all = self.counters().len();
        self.shapes
            .values()
            .filter(|shape| shape.values.len() < all)
            .map(Sums::weight)
            .sum()
    }

    /// The mean of each counter that has a fair sample. Shapes that lack some counter stand in for one another.
    pub fn all(&self) -> BTreeMap<&K, f64> {
        let counters = self.counters();
        let (whole, rare): (Vec<_>, Vec<_>) =
            (self.shapes.values().map(|shape| (shape, shape.weight())))
                .partition(|(shape, _)| shape.values.len() == counters.len());
        let rare_calls: u64 = rare.iter().map(|(_, calls)| calls).sum();
        let mean = |of_shape: &dyn Fn(&Sums<K>) -> Option<f64>| {
            let (mut total, mut calls) = estimate(&whole, of_shape);
            if let (sum, some @ 1..) = estimate(&rare, of_shape) {
                total += sum * (rare_calls as f64 / some as f64);
                calls += rare_calls;
            }
            total / calls.max(1) as f64
        };
        let work_items = mean(&|shape| Some(shape.work_items));
        let is_fair = |counter: &&&K| {
            let seen = mean(&|shape| shape.values.get(**counter).map(|_| shape.work_items));
            (seen - work_items).abs() <= LARGEST_BIAS * work_items
        };
        let of_counter = |counter: &K| {
            mean(&|shape| {
                shape
                    .values
                    .get(counter)
                    .map(|(sum, count)| sum / *count as f64)
            })
        };
        counters
            .iter()
            .filter(is_fair)
            .map(|counter| (*counter, of_counter(counter)))
            .collect()
    }

    /// Whether some counter has values, and yet no mean.
    pub fn withholds_any(&self) -> bool {
        self.calls_of_rare_shapes() > 0 && self.all().len() < self.counters().len()
    }
}

/// A figure's total over all calls of those shapes that have it, and the number of those calls.
fn estimate<K>(shapes: &[(&Sums<K>, u64)], mean: &dyn Fn(&Sums<K>) -> Option<f64>) -> (f64, u64) {
    let each = shapes
        .iter()
        .filter_map(|(shape, calls)| Some((mean(shape)? * *calls as f64, *calls)));
    each.fold((0.0, 0), |(total, calls), (sum, more)| {
        (total + sum, calls + more)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each dispatch is its workgroups and the one counter that it has, whose value is the workgroups.
    fn means(dispatches: impl IntoIterator<Item = (u64, usize)>) -> Vec<f64> {
        let mut means = Means::<usize>::default();
        for (workgroups, counter) in dispatches {
            let sums = means.of((workgroups, 64, 0));
            sums.calls += 1;
            sums.add(&counter, workgroups as f64);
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

//! Sets of moments, as sorted stretches of time that do not touch.

/// A start and an end.
pub type Stretch = [u64; 2];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stretches(Vec<Stretch>);

impl FromIterator<Stretch> for Stretches {
    /// The union of stretches that come in any order.
    fn from_iter<I: IntoIterator<Item = Stretch>>(stretches: I) -> Self {
        let mut all = Vec::from_iter(stretches.into_iter().filter(|[start, end]| start < end));
        all.sort();
        all.dedup_by(|[start, end], [_, joined_end]| {
            let overlaps = start <= joined_end;
            if overlaps {
                *joined_end = (*joined_end).max(*end);
            }
            overlaps
        });
        Self(all)
    }
}

impl Stretches {
    pub fn all(&self) -> &[Stretch] {
        &self.0
    }

    pub fn nanoseconds(&self) -> u64 {
        self.0.iter().map(|[start, end]| end - start).sum()
    }

    /// From the first start to the last end.
    pub fn hull(&self) -> Option<Stretch> {
        Some([self.0.first()?[0], self.0.last()?[1]])
    }

    /// The parts that lie in a stretch.
    pub fn within(&self, [from, to]: Stretch) -> impl Iterator<Item = Stretch> {
        let later = &self.0[self.0.partition_point(|[_, end]| *end <= from)..];
        let touching = later
            .iter()
            .take_while(move |[start, _]| *start < to && from < to);
        touching.map(move |[start, end]| [from.max(*start), to.min(*end)])
    }

    pub fn nanoseconds_within(&self, stretch: Stretch) -> u64 {
        self.within(stretch).map(|[start, end]| end - start).sum()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        Self(self.0.iter().flat_map(|own| other.within(*own)).collect())
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut left = Vec::new();
        for &[mut from, to] in &self.0 {
            for [start, end] in other.within([from, to]).chain([[to, to]]) {
                if from < start {
                    left.push([from, start]);
                }
                from = end;
            }
        }
        Self(left)
    }
}

/// From the first start to the last end of any stretches.
pub fn hull(stretches: impl IntoIterator<Item = Stretch>) -> Option<Stretch> {
    let join = |one: Stretch, other: Stretch| [one[0].min(other[0]), one[1].max(other[1])];
    stretches.into_iter().reduce(join)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The truth is a bit for each of 64 moments.
    #[test]
    fn stretches_behave_as_sets_of_moments() {
        let mut random = fastrand::Rng::with_seed(1);
        let bits = |all: &[Stretch]| {
            let moments = all.iter().flat_map(|[start, end]| *start..*end);
            moments.fold(0u64, |bits, moment| bits | 1 << moment)
        };
        for _ in 0..500 {
            let mut draw = |_| {
                let start = random.u64(..56);
                [start, start + random.u64(..8)]
            };
            let raw = [(); 2].map(|()| [(); 6].map(&mut draw));
            let [one, other] = raw.map(Stretches::from_iter);
            let [ones, others] = raw.map(|raw| bits(&raw));
            for (set, truth) in [
                (
                    raw.concat().into_iter().collect::<Stretches>(),
                    ones | others,
                ),
                (one.intersection(&other), ones & others),
                (one.without(&other), ones & !others),
            ] {
                assert_eq!(bits(set.all()), truth);
                assert_eq!(set.nanoseconds(), u64::from(truth.count_ones()));
                assert!(set.all().is_sorted_by(|one, next| one[1] < next[0]));
            }
        }
    }
}

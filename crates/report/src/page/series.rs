//! The counters of whole GPUs over time, reduced to as many points as a page can hold.

use serde::Serialize;

use super::budget::{Budget, fair_share};
use crate::profile::{Point, Profile};

const MOST_SERIES: usize = 512;
const MOST_POINTS: usize = 40_000;

#[derive(Serialize)]
pub struct Charts {
    series: Vec<Series>,
    left_out: usize,
    /// Whether any point is the mean of several intervals.
    is_aggregated: bool,
}

#[derive(Serialize)]
struct Series {
    gpu: String,
    name: String,
    /// Each point's start, length and value.
    points: Vec<Point>,
}

impl Charts {
    pub fn new(profile: &Profile, budget: Budget) -> Self {
        let shown = || profile.timeline.series.iter().take(MOST_SERIES);
        let most = fair_share(
            shown().map(|(_, points)| points.len()),
            budget.of(MOST_POINTS),
        )
        .max(1);
        let mean = |some: &[Point]| {
            let start = some[0].0;
            let end = some[some.len() - 1].1;
            (
                start.saturating_sub(profile.origin),
                end.saturating_sub(start),
                some.iter().map(|(.., value)| value).sum::<f64>() / some.len() as f64,
            )
        };
        let series = shown().map(|((gpu, name), points)| Series {
            gpu: profile.timeline.gpus[*gpu].label.clone(),
            name: name.clone(),
            points: points
                .chunks(points.len().div_ceil(most))
                .map(mean)
                .collect(),
        });
        Self {
            series: series.collect(),
            left_out: profile.timeline.series.len().saturating_sub(MOST_SERIES),
            is_aggregated: shown().any(|(_, points)| points.len() > most),
        }
    }
}

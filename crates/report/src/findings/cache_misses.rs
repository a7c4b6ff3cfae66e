//! A kernel whose requests mostly miss the L2 cache.

use super::finding::{Finding, KernelFacts};
use crate::units::percent;

/// Fewer requests than this say nothing.
const FEWEST_REQUESTS: f64 = 10_000.0;
/// Data that is read once in whole lines already hits half the time.
const POOR_RATE: f64 = 0.4;

pub fn find(&KernelFacts { kernel, .. }: &KernelFacts) -> Option<Finding> {
    let rate = match kernel.counter("TCC_HIT").zip(kernel.counter("TCC_MISS")) {
        Some((hits, misses)) => (hits + misses >= FEWEST_REQUESTS).then(|| hits / (hits + misses)),
        None => kernel.counter("L2CacheHit").map(|percent| percent / 100.0),
    };
    let rate = rate.filter(|rate| *rate < POOR_RATE)?;
    let evidence = format!(
        "Only {} of its requests hit in the L2 cache.",
        percent(rate, 1.0)
    );
    let advice = "If it uses data more than once, tile it to fit the cache; let neighbouring lanes \
                  read neighbouring addresses.";
    let at_stake = kernel.total_ns as f64 * (1.0 - rate);
    Some(Finding::new(
        "cache_misses",
        "Poor cache hit rate",
        at_stake,
        evidence,
        advice,
    ))
}

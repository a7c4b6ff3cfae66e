//! Suggestions for a misspelt name.

/// Likeness runs from 0 to 1.
const LEAST_LIKENESS: f64 = 0.6;
/// A suggestion must be about as good as the best one.
const MARGIN: f64 = 0.15;

/// Up to three of the `known` names that `name` may be a misspelling of, the likeliest first.
pub fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let name = name.to_ascii_uppercase();
    let likeness =
        |known: &str| strsim::normalized_damerau_levenshtein(&name, &known.to_ascii_uppercase());
    let mut candidates: Vec<(f64, &str)> = known
        .map(|known| (likeness(known), known))
        .filter(|(likeness, known)| *likeness >= LEAST_LIKENESS || known.contains(&name))
        .collect();
    candidates.sort_by(|left, right| right.0.total_cmp(&left.0));
    let best = candidates.first().map_or(0.0, |(likeness, _)| *likeness);
    candidates
        .iter()
        .take(3)
        .filter(|(likeness, _)| *likeness > best - MARGIN)
        .map(|(_, name)| *name)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typo_or_a_part_of_a_name_gets_suggestions_and_nonsense_gets_none() {
        let suggest = |name| {
            nearest(
                name,
                ["SQ_WAVES", "SQ_CYCLES", "SQ_LDS_BANK_CONFLICT"].into_iter(),
            )
        };
        assert_eq!(suggest("sq_wvaes"), ["SQ_WAVES"]);
        assert_eq!(suggest("bank"), ["SQ_LDS_BANK_CONFLICT"]);
        assert!(suggest("temperature").is_empty());
    }
}

//! From the names that a user typed to counters that one pass can collect.

use std::collections::BTreeMap;

use crate::{Catalog, Counter};

/// Longer names are refused without looking for similar ones.
const LONGEST_NAME: usize = 256;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RequestError {
    #[error("{}", .0.join("\n"))]
    Unknown(Vec<String>),
    #[error("a counter name of {0} bytes is longer than the limit of {LONGEST_NAME}")]
    TooLong(usize),
    #[error(
        "{arch} counts at most {slots} {block} counters at once, and {count} were asked for ({list}); \
         collect them in separate runs",
        count = names.len(),
        list = names.join(", ")
    )]
    TooMany { arch: String, block: String, slots: usize, names: Vec<String> },
}

/// Splits words on spaces and commas.
pub fn parse_names<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let separates = |character: char| character == ',' || character.is_whitespace();
    words
        .into_iter()
        .flat_map(|word| word.split(separates))
        .filter(|name| !name.is_empty())
        .collect()
}

/// Looks each name up, once, and checks that every block has room for its counters.
pub fn resolve<'a>(catalog: &'a Catalog, names: &[&str]) -> Result<Vec<&'a Counter>, RequestError> {
    let (mut found, mut unknown) = (Vec::new(), Vec::new());
    for name in names {
        match catalog.find(name) {
            Some(counter) if found.contains(&counter) => {}
            Some(counter) => found.push(counter),
            None if name.len() > LONGEST_NAME => return Err(RequestError::TooLong(name.len())),
            None => unknown.push(describe_unknown(catalog, name)),
        }
    }
    if !unknown.is_empty() {
        return Err(RequestError::Unknown(unknown));
    }
    let mut by_block: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for counter in &found {
        by_block.entry(&counter.block).or_default().push(counter.name.clone());
    }
    for (block, names) in by_block {
        if let Some(slots) = catalog.slots(block).filter(|slots| names.len() > *slots) {
            return Err(RequestError::TooMany {
                arch: catalog.arch.clone(),
                block: block.into(),
                slots,
                names,
            });
        }
    }
    Ok(found)
}

fn describe_unknown(catalog: &Catalog, name: &str) -> String {
    let way_out =
        match crate::nearest(name, catalog.counters.iter().map(|it| it.name.as_str())).as_slice() {
            [] => "`rocprof-rs list-counters` shows the known ones".to_owned(),
            near => format!("did you mean {}?", near.join(" or ")),
        };
    format!("unknown counter {} on {}; {way_out}", name.escape_debug(), catalog.arch)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(arch: &str, request: &str) -> Result<Vec<String>, String> {
        let catalog = Catalog::built_in(arch).map_err(|error| error.to_string())?;
        let counters =
            resolve(&catalog, &parse_names([request])).map_err(|error| error.to_string())?;
        Ok(counters.iter().map(|counter| counter.name.clone()).collect())
    }

    #[test]
    fn separators_letter_case_and_repeats_do_not_matter() {
        let names = resolved("gfx942", " sq_waves,\tGRBM_COUNT ,, SQ_WAVES,").unwrap();
        assert_eq!(names, ["SQ_WAVES", "GRBM_COUNT"]);
    }

    #[test]
    fn every_unknown_name_is_reported_with_the_nearest() {
        let message = resolved("gfx942", "SQ_WAVE GRBM_COUNT TCC_EA_RDREQ xyzzy").unwrap_err();
        let lines: Vec<_> = message.lines().collect();
        assert_eq!(lines[0], "unknown counter SQ_WAVE on gfx942; did you mean SQ_WAVES?");
        assert!(lines[1].contains("did you mean TCC_EA0_RDREQ"), "{message}");
        assert!(lines[2].contains("xyzzy") && lines[2].contains("list-counters"), "{message}");
    }

    #[test]
    fn a_block_takes_no_more_counters_than_it_has_slots() {
        assert!(resolved("gfx90a", "TCC_HIT TCC_MISS TCC_READ TCC_WRITE SQ_WAVES").is_ok());
        let message =
            resolved("gfx90a", "TCC_HIT TCC_MISS TCC_READ TCC_WRITE TCC_REQ").unwrap_err();
        assert!(
            message.starts_with("gfx90a counts at most 4 TCC counters at once, and 5"),
            "{message}"
        );
    }

    #[test]
    fn an_unknown_architecture_and_an_endless_name_are_refused() {
        assert!(resolved("gfx1100", "SQ_WAVES").unwrap_err().contains("gfx90a, gfx942, gfx950"));
        assert!(resolved("gfx942", &"S".repeat(100_000)).unwrap_err().contains("limit of 256"));
    }
}

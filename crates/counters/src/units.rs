//! What each counter counts, for people: its unit, and its description.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::builtin::{DERIVED, HARDWARE, rows};

/// The units of AMD's counters that are not built in. They follow the formula where AMD's
/// description says otherwise, as it does of `RDATA1_SIZE`.
const OTHERS: &str = include_str!("other_units.tsv");
/// A reduction over instances keeps the unit.
const REDUCTIONS: [&str; 5] = ["_sum", "_avr", "_avg", "_min", "_max"];

static UNITS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let mut units = HashMap::new();
    for row in rows(HARDWARE).chain(rows(DERIVED)) {
        if let [name, .., unit, _] = row[..] {
            units.insert(name, unit);
        }
    }
    for row in rows(OTHERS) {
        if let [unit, names] = row[..] {
            units.extend(names.split(' ').map(|name| (name, unit)));
        }
    }
    units
});

static DESCRIPTIONS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let all = rows(HARDWARE).chain(rows(DERIVED));
    all.filter_map(|row| Some((*row.first()?, *row.last()?)))
        .collect()
});

/// The unit of a counter or metric on any GPU, as it is written after a value: `cycles`, `%`, or
/// `x 32 B` for one that counts in steps of 32 bytes.
///
/// The name may be that of a column, such as `TCC_HIT_sum`, `TCC_HIT[3]` or `TCC_HIT:xcc=2`.
pub fn unit_of(name: &str) -> Option<&'static str> {
    look_up(&UNITS, name)
}

/// What a built-in counter or metric counts. The name may be that of a column, as for [`unit_of`].
pub fn description_of(name: &str) -> Option<&'static str> {
    look_up(&DESCRIPTIONS, name)
}

fn look_up(table: &HashMap<&str, &'static str>, name: &str) -> Option<&'static str> {
    let name = name.split(['[', ':']).next()?;
    let reduced = REDUCTIONS.iter().filter_map(|end| name.strip_suffix(end));
    let mut spellings = [name].into_iter().chain(reduced);
    spellings.find_map(|spelling| table.get(spelling).copied())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::builtin::{ARCHITECTURES, definitions};

    /// The units are those of AMD's descriptions and formulas in `counter_defs.yaml`.
    #[test]
    fn a_counter_has_its_unit_however_its_column_is_spelt() {
        for (name, unit) in [
            ("GRBM_GUI_ACTIVE", "cycles"),
            ("SQ_WAVE_CYCLES", "quad-cycles"),
            ("SQ_WAVES_sum", "waves"),
            ("SQ_INSTS_VALU_MFMA_MOPS_BF16", "x 512 operations"),
            ("TA_BUSY_avr", "cycles"),
            ("TA_TA_BUSY_max", "cycles"),
            ("TCC_HIT[3]", "requests"),
            ("TCC_HIT:xcc=2", "requests"),
            ("GL2C_MISS_sum", "requests"),
            ("FETCH_SIZE", "KiB"),
            ("LDSBankConflict", "%"),
            ("LdsBankConflict", "ratio"),
        ] {
            assert_eq!(unit_of(name), Some(unit), "{name}");
        }
        assert_eq!(unit_of("MY_METRIC_sum"), None);
    }

    #[test]
    fn every_built_in_counter_has_a_unit() {
        for definition in ARCHITECTURES.iter().flat_map(|arch| definitions(arch)) {
            let unit = unit_of(&definition.name);
            assert!(
                unit.is_some_and(|unit| !unit.is_empty()),
                "{}",
                definition.name
            );
        }
    }
}

//! Sets of counters for common questions.

use crate::builtin::{includes, rows};

/// A preset has the counters of all its rows that include the architecture's table.
const PRESETS: &str = include_str!("presets.tsv");
/// Busy shares and rates are worked out from the cycles of the dispatches that have the counter.
const CYCLES: &str = "GRBM_GUI_ACTIVE";

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Preset {
    /// Enough to say what limits a kernel.
    Limits,
    /// [`Self::Limits`], and three more passes. No other preset needs more than one.
    Roofline,
    Waves,
    /// From gfx942 on, this counts write requests: FETCH_SIZE and WRITE_SIZE together would need
    /// five of the four TCC slots.
    Memory,
    Cache,
    Lds,
    Mfma,
}

impl Preset {
    /// The preset's counters, in sets that are each to be counted at the same time because their
    /// values are compared. Empty for an architecture without presets.
    pub fn sets(self, arch: &str) -> Vec<Vec<&'static str>> {
        let own = self.rows(arch);
        if own.is_empty() {
            return own;
        }
        let with_cycles = |set: Vec<&'static str>| [vec![CYCLES], set].concat();
        match self {
            Self::Limits => vec![with_cycles(own.concat())],
            Self::Roofline => {
                let mut sets = Self::Limits.sets(arch);
                sets.extend(own.into_iter().map(with_cycles));
                sets
            }
            // A metric's inputs stay together by themselves.
            _ => own.concat().into_iter().map(|name| vec![name]).collect(),
        }
    }

    fn rows(self, arch: &str) -> Vec<Vec<&'static str>> {
        let Some(table) = gpus::counter_table(arch) else {
            return Vec::new();
        };
        let name: &str = self.into();
        rows(PRESETS)
            .filter_map(|row| match row[..] {
                [preset, tables, counters] if preset == name && includes(tables, table) => {
                    Some(counters.split(' ').collect())
                }
                _ => None,
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use strum::VariantArray;

    use super::*;
    use crate::builtin::slots;
    use crate::library::Library;
    use crate::planner::pack;

    #[test]
    fn the_roofline_takes_four_passes_and_each_other_preset_one_on_each_architecture() {
        for arch in gpus::with_counter_table() {
            let catalog = Library::default().catalog(arch).unwrap();
            let events = |set: Vec<&str>| -> BTreeSet<_> {
                let each = set.iter().map(|name| catalog.resolve(name).unwrap().events);
                each.flatten().collect()
            };
            for preset in Preset::VARIANTS {
                let sets: Vec<_> = preset.sets(arch).into_iter().map(events).collect();
                assert_eq!(
                    pack(&Vec::from_iter(&sets), slots).len(),
                    if *preset == Preset::Roofline { 4 } else { 1 },
                    "{preset:?} on {arch}"
                );
            }
        }
    }

    #[test]
    fn an_architecture_without_built_in_counters_has_no_presets() {
        for preset in Preset::VARIANTS {
            assert!(preset.sets("gfx1100").is_empty(), "{preset:?}");
        }
    }
}

//! Sets of counters for common questions. Each fits one pass.

use crate::builtin::{includes, rows};

/// A preset has the counters of all its rows that include the architecture's table.
const PRESETS: &str = include_str!("presets.tsv");

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Preset {
    Waves,
    /// From gfx942 on, this counts write requests: FETCH_SIZE and WRITE_SIZE together would need
    /// five of the four TCC slots.
    Memory,
    Cache,
    Lds,
    Mfma,
}

impl Preset {
    /// The preset's counters, separated by spaces. Empty for an architecture without presets.
    pub fn counters(self, arch: &str) -> String {
        let Some(table) = gpus::counter_table(arch) else {
            return String::new();
        };
        let name: &str = self.into();
        let lists: Vec<&str> = rows(PRESETS)
            .filter_map(|row| match row[..] {
                [preset, tables, counters] if preset == name && includes(tables, table) => {
                    Some(counters)
                }
                _ => None,
            })
            .collect();
        lists.join(" ")
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::builtin::slots;
    use crate::library::Library;
    use crate::planner::pack;

    #[test]
    fn each_preset_resolves_and_fits_one_pass_on_each_architecture() {
        for arch in gpus::with_counter_table() {
            let catalog = Library::default().catalog(arch).unwrap();
            for preset in Preset::VARIANTS {
                let events: Vec<_> = preset
                    .counters(arch)
                    .split(' ')
                    .map(|name| catalog.resolve(name).unwrap().events)
                    .collect();
                assert_eq!(
                    pack(&Vec::from_iter(&events), slots).len(),
                    1,
                    "{preset:?} on {arch}"
                );
            }
        }
    }

    #[test]
    fn an_architecture_without_built_in_counters_has_no_presets() {
        assert_eq!(Preset::Waves.counters("gfx1100"), "");
    }
}

//! Formulas that AMD shipped and later corrected. Where an installed file still has a wrong
//! formula, the right one replaces it.

use crate::builtin;
use crate::definitions::{Definition, Definitions, Source};

struct Correction {
    name: &'static str,
    architectures: &'static [&'static str],
    /// Takes the file's expression, without spaces.
    is_wrong: fn(&str) -> bool,
    expression: &'static str,
    /// A counter that the right expression needs, and that files with the wrong one lack.
    missing: Option<MissingCounter>,
}

struct MissingCounter {
    name: &'static str,
    block: &'static str,
    event: u32,
    description: &'static str,
}

const CORRECTIONS: [Correction; 4] = [
    // TCC_BUBBLE counts 128-byte reads only on gfx94x, so gfx950's were taken for 64-byte ones.
    Correction {
        name: "FETCH_SIZE",
        architectures: &["gfx950"],
        is_wrong: |old| old.contains("TCC_BUBBLE"),
        expression: "(TCC_EA0_RDREQ_32B_sum*32+TCC_EA0_RDREQ_64B_sum*64\
                     +TCC_EA0_RDREQ_128B_sum*128)/1024",
        missing: None,
    },
    // The same mistake. As in AMD's formula, 32-byte reads are left out so that one pass is enough.
    Correction {
        name: "BANDWIDTH_EA",
        architectures: &["gfx950"],
        is_wrong: |old| old.contains("TCC_BUBBLE"),
        expression: "(WRITE_SIZE*1024+TCC_EA0_RDREQ_64B_sum*64\
                     +TCC_EA0_RDREQ_128B_sum*128)/reduce(GRBM_GUI_ACTIVE,max)",
        missing: None,
    },
    // The 64-byte reads were subtracted.
    Correction {
        name: "BANDWIDTH_EA",
        architectures: &["gfx940", "gfx941", "gfx942"],
        is_wrong: |old| old.contains("(TCC_BUBBLE_sum-TCC_EA0_RDREQ_sum)"),
        expression: "(WRITE_SIZE*1024+(TCC_EA0_RDREQ_sum-TCC_BUBBLE_sum)*64\
                     +TCC_BUBBLE_sum*128)/reduce(GRBM_GUI_ACTIVE,max)",
        missing: None,
    },
    // Nearly all reads of gfx12 have 256 bytes, and were left out.
    Correction {
        name: "FETCH_SIZE",
        architectures: &["gfx12", "gfx1200", "gfx1201"],
        is_wrong: |old| !old.contains("256B"),
        expression: "(GL2C_EA_RDREQ_32B_sum*32+GL2C_EA_RDREQ_64B_sum*64\
                     +GL2C_EA_RDREQ_128B_sum*128+reduce(GL2C_EA_RDREQ_256B,sum)*256)/1024",
        missing: Some(MissingCounter {
            name: "GL2C_EA_RDREQ_256B",
            block: "GL2C",
            event: 149,
            description: "256-byte reads from L2 to memory",
        }),
    },
];

pub fn apply(file: &mut Definitions) {
    for (arch, definitions) in file.iter_mut() {
        // ROCm 6.2's latencies do not say which level they add up. The built-in metrics of the same
        // names do, and take their place.
        let is_built_in = |name: &str| {
            builtin::definitions(arch)
                .iter()
                .any(|ours| ours.name == name)
        };
        definitions.retain(|definition| match &definition.source {
            Source::Derived(text) => {
                !(text.contains("SQ_ACCUM_PREV") && is_built_in(&definition.name))
            }
            _ => true,
        });
        for correction in &CORRECTIONS {
            if correction.architectures.contains(&arch.as_str()) {
                correction.apply(definitions);
            }
        }
    }
}

impl Correction {
    fn apply(&self, definitions: &mut Vec<Definition>) {
        let Some(wrong) = definitions
            .iter_mut()
            .find(|definition| self.applies_to(definition))
        else {
            return;
        };
        wrong.source = Source::Derived(self.expression.to_owned());
        // The first definition of a name counts, so a file that has the counter keeps its own.
        definitions.extend(self.missing.as_ref().map(|counter| Definition {
            name: counter.name.to_owned(),
            source: Source::Hardware {
                block: counter.block.to_owned(),
                event: counter.event,
            },
            description: counter.description.to_owned(),
        }));
    }

    fn applies_to(&self, definition: &Definition) -> bool {
        let Source::Derived(text) = &definition.source else {
            return false;
        };
        definition.name == self.name && (self.is_wrong)(&text.replace(char::is_whitespace, ""))
    }
}

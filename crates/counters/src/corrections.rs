//! Formulas that AMD shipped and later corrected. An installed file that still has one gets the right one.

use crate::definitions::Definitions;
use crate::{Definition, Source, builtin};

struct Correction {
    name: &'static str,
    architectures: &'static [&'static str],
    /// Is given the file's expression, without spaces.
    is_wrong: fn(&str) -> bool,
    expression: &'static str,
    /// A counter that it needs, which those files lack: its name, block, event and description.
    needs: Option<(&'static str, &'static str, u32, &'static str)>,
}

const CORRECTIONS: [Correction; 4] = [
    // TCC_BUBBLE counts 128-byte reads only on gfx94x, so gfx950's were taken for 64-byte ones.
    Correction {
        name: "FETCH_SIZE",
        architectures: &["gfx950"],
        is_wrong: |old| old.contains("TCC_BUBBLE"),
        expression: "(TCC_EA0_RDREQ_32B_sum*32+TCC_EA0_RDREQ_64B_sum*64+TCC_EA0_RDREQ_128B_sum*128)/1024",
        needs: None,
    },
    // As in AMD's, 32-byte reads are left out so that it fits one pass.
    Correction {
        name: "BANDWIDTH_EA",
        architectures: &["gfx950"],
        is_wrong: |old| old.contains("TCC_BUBBLE"),
        expression: "(WRITE_SIZE*1024+TCC_EA0_RDREQ_64B_sum*64+TCC_EA0_RDREQ_128B_sum*128)/reduce(GRBM_GUI_ACTIVE,max)",
        needs: None,
    },
    // The 64-byte reads were subtracted.
    Correction {
        name: "BANDWIDTH_EA",
        architectures: &["gfx940", "gfx941", "gfx942"],
        is_wrong: |old| old.contains("(TCC_BUBBLE_sum-TCC_EA0_RDREQ_sum)"),
        expression: "(WRITE_SIZE*1024+(TCC_EA0_RDREQ_sum-TCC_BUBBLE_sum)*64+TCC_BUBBLE_sum*128)/reduce(GRBM_GUI_ACTIVE,max)",
        needs: None,
    },
    // Nearly all reads of gfx12 have 256 bytes, and were left out.
    Correction {
        name: "FETCH_SIZE",
        architectures: &["gfx12", "gfx1200", "gfx1201"],
        is_wrong: |old| !old.contains("256B"),
        expression: "(GL2C_EA_RDREQ_32B_sum*32+GL2C_EA_RDREQ_64B_sum*64+GL2C_EA_RDREQ_128B_sum*128+reduce(GL2C_EA_RDREQ_256B,sum)*256)/1024",
        needs: Some((
            "GL2C_EA_RDREQ_256B",
            "GL2C",
            149,
            "256-byte reads from L2 to memory",
        )),
    },
];

pub fn apply(all: &mut Definitions) {
    // ROCm 6.2's latencies do not say which level they add up. The built-in metrics of the same names do.
    for (arch, definitions) in all.iter_mut() {
        definitions.retain(|it| {
            !matches!(&it.source, Source::Derived(text) if text.contains("SQ_ACCUM_PREV"))
                || !builtin::definitions(arch)
                    .iter()
                    .any(|ours| ours.name == it.name)
        });
    }
    for correction in &CORRECTIONS {
        let is_wrong = |it: &&mut Definition| {
            it.name == correction.name
                && matches!(&it.source, Source::Derived(text)
                    if (correction.is_wrong)(&text.split_whitespace().collect::<String>()))
        };
        for arch in correction.architectures {
            let Some(definitions) = all.get_mut(*arch) else {
                continue;
            };
            let Some(wrong) = definitions.iter_mut().find(is_wrong) else {
                continue;
            };
            wrong.source = Source::Derived(correction.expression.to_owned());
            // The first definition of a name counts, so the file's own would stay.
            definitions.extend(correction.needs.map(|(name, block, event, description)| {
                Definition {
                    name: name.to_owned(),
                    source: Source::Hardware {
                        block: block.to_owned(),
                        event,
                    },
                    description: description.to_owned(),
                }
            }));
        }
    }
}

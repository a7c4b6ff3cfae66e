//! How many waves would fit with more or fewer registers, and with more or less LDS.

use std::collections::HashMap;

use codeobj::Needs;
use serde::Serialize;

/// Kernels with the same needs share their curves. Those with further needs get none.
const MOST_NEEDS: usize = 1000;

#[derive(Serialize)]
pub struct Curve {
    resource: &'static str,
    /// What the kernel takes.
    own: u32,
    /// The most of the resource that gives each number of waves.
    steps: Vec<[u32; 2]>,
}

#[derive(Default)]
pub struct OccupancyCurves {
    pub all: Vec<Vec<Curve>>,
    indexes: HashMap<String, usize>,
}

impl OccupancyCurves {
    pub fn index_of(&mut self, needs: Needs) -> Option<usize> {
        let key = format!("{needs:?}");
        if !self.indexes.contains_key(&key) && self.all.len() < MOST_NEEDS {
            self.indexes.insert(key.clone(), self.all.len());
            self.all.push(curves(needs));
        }
        self.indexes.get(&key).copied()
    }
}

fn curves(needs: Needs) -> Vec<Curve> {
    let (registers, most) = match needs.arch.has_unified_registers() {
        true => ("VGPRs and AGPRs", 512),
        false => ("VGPRs", 256),
    };
    let as_vgprs = Needs {
        vgprs: needs.vector_registers(),
        agprs: 0,
        ..needs
    };
    let most_lds = needs.arch.facts().compute_unit.lds_bytes;
    let by_registers = curve(as_vgprs, registers, most, 4, |needs| &mut needs.vgprs);
    let by_lds = curve(needs, "bytes of LDS", most_lds, 512, |needs| {
        &mut needs.lds_bytes
    });
    by_registers.into_iter().chain(by_lds).collect()
}

fn curve(
    mut needs: Needs,
    resource: &'static str,
    most: u32,
    step: usize,
    need: fn(&mut Needs) -> &mut u32,
) -> Option<Curve> {
    let own = Some(*need(&mut needs)).filter(|own| *own <= most)?;
    let mut steps: Vec<[u32; 2]> = Vec::new();
    for amount in (0..=most).step_by(step) {
        *need(&mut needs) = amount;
        let waves = needs.occupancy()?.waves;
        steps.pop_if(|[_, before]| *before == waves);
        steps.push([amount, waves]);
    }
    Some(Curve {
        resource,
        own,
        steps,
    })
}

/// A SIMD of an MI300X has 512 vector registers for each lane, in granules of 8, and room for 8
/// waves.
#[test]
fn each_step_is_the_most_registers_that_its_waves_allow() {
    let arch = gpus::Arch::parse("gfx942").unwrap();
    let needs = Needs {
        workgroup: [256; 2],
        ..Needs::new(arch, None, Default::default())
    };
    let expected = [
        [64, 8],
        [72, 7],
        [80, 6],
        [96, 5],
        [128, 4],
        [168, 3],
        [256, 2],
        [512, 1],
    ];
    assert_eq!(curves(needs)[0].steps, expected);
}

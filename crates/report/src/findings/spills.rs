//! A kernel that spills vector registers to memory.

use super::finding::{Finding, KernelFacts};

/// Instructions can name no more, except on gfx1250.
const MOST_VGPRS: u32 = 256;

/// SGPRs spill into VGPRs, which costs little. VGPRs may spill into free AGPRs, and then need no
/// scratch memory.
pub fn find(&KernelFacts { kernel, .. }: &KernelFacts) -> Option<Finding> {
    let count = kernel.vgpr_spills.filter(|count| *count > 0)?;
    let bytes = kernel.scratch_bytes.filter(|bytes| *bytes > 0)?;
    let evidence = format!(
        "{count} VGPRs are spilled, and each work-item has {bytes} bytes of scratch memory."
    );
    let advice = if kernel.vgprs == Some(MOST_VGPRS) {
        "It has all the VGPRs that a wave can have, so keep fewer values live: less unrolling, \
         smaller tiles."
    } else {
        "Give it more registers with a smaller __launch_bounds__, or keep fewer values live: less \
         unrolling, smaller tiles."
    };
    Some(Finding::new(
        "spills",
        "Register spills",
        kernel.total_ns as f64,
        evidence,
        advice,
    ))
}

#[cfg(test)]
mod tests {
    use crate::made_up::{DISPATCH, MadeUpDispatch, findings};

    #[test]
    fn spills_count_only_where_they_reach_scratch_memory() {
        let into_agprs = MadeUpDispatch {
            vgpr_spills: 5,
            ..DISPATCH
        };
        assert_eq!(findings(&[into_agprs]), []);
        assert_eq!(
            findings(&[MadeUpDispatch {
                scratch_bytes: 20,
                ..DISPATCH
            }]),
            []
        );
        assert_eq!(
            findings(&[MadeUpDispatch {
                scratch_bytes: 20,
                ..into_agprs
            }]),
            [("spills", 1000)]
        );
    }
}

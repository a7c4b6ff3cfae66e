//! A kernel that spills vector registers to memory, or has scratch memory for an unknown reason.

use super::finding::{Finding, KernelFacts};
use crate::limits::Limit;
use crate::metrics::KernelMetrics;

/// Instructions can name no more, except on gfx1250.
const MOST_VGPRS: u32 = 256;

/// SGPRs spill into VGPRs, which costs little. VGPRs may spill into free AGPRs, and then need no
/// scratch memory.
pub fn find(&KernelFacts { kernel, .. }: &KernelFacts) -> Option<Finding> {
    let bytes = kernel.scratch_bytes.filter(|bytes| *bytes > 0)?;
    let Some(count @ 1..) = kernel.vgpr_spills else {
        return scratch(kernel, bytes);
    };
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

/// A kernel that is known not to spill may have a stack that it hardly touches, as for `printf`. So
/// its scratch memory counts only if memory is what it waits for.
fn scratch(kernel: &KernelMetrics, bytes: u32) -> Option<Finding> {
    let waits_for_memory = matches!(
        kernel.limits.main(),
        Some(Limit::Memory | Limit::VectorMemory | Limit::Latency)
    );
    let advice = match kernel.vgpr_spills {
        None => {
            "Look for spilled registers (`rocprof-rs kernels` counts them in the program), and for \
             local arrays that are indexed at run time."
        }
        Some(_) if waits_for_memory => {
            "Nothing is spilled, so look for local arrays that are indexed at run time, and for \
             calls that are not inlined."
        }
        Some(_) => return None,
    };
    let registers = kernel.vgprs.map(|count| format!(", beside {count} VGPRs"));
    let evidence = format!(
        "Each work-item has {bytes} bytes of scratch memory{}. That is as slow as any other memory.",
        registers.unwrap_or_default()
    );
    let at_stake = kernel.total_ns as f64;
    Some(Finding::new(
        "scratch",
        "Scratch memory",
        at_stake,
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

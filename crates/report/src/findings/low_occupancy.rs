//! A kernel of which at most a quarter of the possible waves fit, while its grid has more.

use super::finding::{Finding, KernelFacts};

pub fn find(&KernelFacts { kernel, total, .. }: &KernelFacts) -> Option<Finding> {
    // A verdict says whether more waves would help, and then names what keeps them out.
    if kernel.limits.limited_by.is_some() || kernel.is_matrix_kernel() {
        return None;
    }
    let (waves, most) = kernel
        .occupancy
        .zip(kernel.max_occupancy)
        .filter(|(waves, most)| 4 * waves <= *most)?;
    let time = total.shapes.get(&total.main_shape()?)?.crowded_nanoseconds as f64;
    let evidence = format!(
        "Only {waves} of {most} waves fit on a SIMD, limited by {}, and the grid has more.",
        kernel.limiter.as_ref()?
    );
    let step = kernel
        .next_step
        .as_deref()
        .unwrap_or("Another workgroup size may fit better");
    let advice = format!("{step}. That helps if it waits for memory, which --preset limits shows.");
    let at_stake = time * (1.0 - f64::from(waves) / f64::from(most));
    Some(Finding::new(
        "low_occupancy",
        "Low occupancy",
        at_stake,
        evidence,
        &advice,
    ))
}

#[cfg(test)]
mod tests {
    use crate::made_up::{DISPATCH, MadeUpDispatch, findings};

    /// A SIMD of an MI300X has 512 vector registers for each lane, and room for 8 waves.
    #[test]
    fn two_waves_of_eight_are_low_and_four_are_not() {
        assert_eq!(
            findings(&[MadeUpDispatch {
                vgprs: 256,
                ..DISPATCH
            }]),
            [("low_occupancy", 750)]
        );
        assert_eq!(
            findings(&[MadeUpDispatch {
                vgprs: 128,
                ..DISPATCH
            }]),
            []
        );
    }

    #[test]
    fn a_grid_that_fits_at_once_would_gain_nothing() {
        assert_eq!(
            findings(&[MadeUpDispatch {
                vgprs: 256,
                workgroups: 2 * 304,
                ..DISPATCH
            }]),
            []
        );
    }
}

//! Copies that no kernel hides.

use super::finding::Finding;
use crate::metrics::Metrics;
use crate::profile::{CallKind, Profile};
use crate::units::{amount, counted, duration, rate};

/// A copy of fewer bytes, or a shorter one, costs mostly its own start.
const SMALL_BYTES: u64 = 256 << 10;
const SHORT_COPY: u64 = 20_000;

pub fn find(_: &Profile, run: &Metrics) -> Option<Finding> {
    let exposed = run.of_gpus(|gpu| Some(gpu.exposed_copies_ns));
    let compute = run.of_gpus(|gpu| Some(gpu.compute_ns));
    let mut evidence = format!(
        "The GPU only copies for {}, and computes for {}.",
        duration(exposed as f64),
        duration(compute as f64)
    );
    let traced = run.copies.iter().max_by_key(|copy| copy.total_ns);
    // The runtime's own kernels make the rest.
    let main = traced.filter(|copy| copy.total_ns >= exposed / 4);
    if let Some(copy) = main {
        let count = counted(copy.calls, "copy", "copies");
        evidence += &format!(" Most of that is {count} ({})", copy.direction);
        if let Some(bytes) = copy.bytes {
            let speed = rate(bytes as f64 / copy.total_ns.max(1) as f64, "B");
            evidence += &format!(", {} at {speed}", amount(bytes as f64, "B"));
        }
        evidence += ".";
    }
    let are_small = main.is_some_and(|copy| match copy.bytes {
        Some(bytes) => bytes / copy.calls < SMALL_BYTES,
        None => copy.total_ns / copy.calls < SHORT_COPY,
    });
    let mut calls = run.calls.iter().filter(|call| call.name.contains("Memcpy"));
    let blocks = calls
        .next()
        .filter(|it| CallKind::of(&it.name) == CallKind::Wait);
    let advice = match blocks {
        _ if are_small => "Gather small copies into few large ones, or keep the data on the GPU.".to_owned(),
        _ if main.is_none() => "Work in place, or let the next kernel read the data where it is.".to_owned(),
        _ if compute < exposed => {
            "There is too little computing to hide them, so keep the data on the GPU for more work, \
             or copy less of it. Pinned memory (hipHostMalloc) copies fastest."
                .to_owned()
        }
        Some(call) => format!(
            "{} blocks. Use hipMemcpyAsync from pinned memory, on a stream of its own.",
            call.name
        ),
        None => "Copy the next data on a stream of its own while kernels work on the present.".to_owned(),
    };
    Some(Finding::new(
        "copies",
        "Copies are not hidden",
        exposed as f64,
        evidence,
        &advice,
    ))
}

#[cfg(test)]
mod tests {
    use crate::made_up::{DISPATCH, MadeUpDispatch, MadeUpRun};

    #[test]
    fn a_run_of_copies_hears_of_them_and_not_of_its_kernel_s_occupancy() {
        let mut run = MadeUpRun::default();
        run.copy(145_000, 1 << 30);
        run.dispatch(MadeUpDispatch {
            vgprs: 256,
            nanoseconds: 60_000,
            ..DISPATCH
        });
        assert_eq!(run.findings(), [("copies", 145_000)]);
        let evidence = &run.report().findings[0].evidence;
        assert!(
            evidence.ends_with("1 copy (host to device), 1.07 GB at 7.41 GB/s."),
            "{evidence}"
        );
    }
}

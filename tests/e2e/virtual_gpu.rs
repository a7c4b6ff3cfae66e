//! The virtual GPU punishes the mistakes that hardware would. The other tests rely on that.

use anyhow::Result;

use crate::rig::{Case, Run};
use crate::suite::tests;

tests! {
    on [Rocm7] {
        counting_done_right_gives_the_wave_count,
        a_malformed_packet_stops_the_queue,
        a_read_without_the_barrier_bit_misses_the_kernel,
        a_kernel_of_another_queue_spoils_the_count,
        buffers_from_the_wrong_pool_fault_or_stay_empty,
    }
}

/// `HSA_STATUS_ERROR_INVALID_PACKET_FORMAT` and `HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION`.
const BAD_PACKET: &str = "queue error 0x1009";
const BAD_ADDRESS: &str = "queue error 0x29";

fn assert_outcome(case: &Case, mistake: &str, printed: &str, logged: Option<&str>) -> Result<()> {
    let mut command = case.command("mi210", &case.app("mistakes.cpp")?)?;
    let finished = command
        .arg(case.module("gfx90a", "first", 1)?)
        .arg(mistake)
        .succeed()?;
    assert_eq!(
        (
            finished.stdout.trim(),
            case.truth()?.mistakes.first().map(String::as_str)
        ),
        (printed, logged)
    );
    Ok(())
}

fn counting_done_right_gives_the_wave_count(case: &Case) -> Result<()> {
    assert_outcome(case, "none", "40000000", None)
}

fn a_malformed_packet_stops_the_queue(case: &Case) -> Result<()> {
    assert_outcome(
        case,
        "malformed",
        BAD_PACKET,
        Some("packet of an unknown type"),
    )
}

fn a_read_without_the_barrier_bit_misses_the_kernel(case: &Case) -> Result<()> {
    assert_outcome(
        case,
        "no-barrier",
        "0",
        Some("counters used while a kernel was running"),
    )
}

fn a_kernel_of_another_queue_spoils_the_count(case: &Case) -> Result<()> {
    assert_outcome(
        case,
        "unserialised",
        "40000005",
        Some("kernel ran while another queue was counting"),
    )
}

fn buffers_from_the_wrong_pool_fault_or_stay_empty(case: &Case) -> Result<()> {
    assert_outcome(
        case,
        "malloc",
        BAD_ADDRESS,
        Some("command buffer that the GPU cannot reach"),
    )?;
    assert_outcome(
        case,
        "not-executable",
        BAD_ADDRESS,
        Some("command buffer that is not executable"),
    )?;
    assert_outcome(
        case,
        "no-access",
        BAD_ADDRESS,
        Some("result buffer that the GPU cannot reach"),
    )?;
    assert_outcome(
        case,
        "vram",
        "0",
        Some("result buffer that the host does not see"),
    )
}

//! What would make a GPU's counters wrong, on either backend. Each is put right, or else named.

use rocm::{drm, kfd, topology};
use shard::CounterEvent;
use shard::NoticeKind::{Detail, Warning};

use crate::recorder::Recorder;

/// The targets on which aqlprofile reads the SQ block of each workgroup processor by its physical number.
const GFX11: std::ops::Range<u64> = 110_000..120_000;

/// Has the Peak Tops Limiter off until this process ends. Some counters do not count while it is on.
pub fn lift_limiter(recorder: &Recorder, gpu: &topology::Agent) {
    // One that reads as off may be so only until another profiler ends.
    if gpu.limiter_is_on().is_none() {
        return;
    }
    let lifted = match kfd::Profiler::open() {
        Some(driver) => driver
            .lift_limiter(gpu.get("gpu_id") as u32)
            .map_err(|it| it.to_string()),
        None => Err("it has no request for profilers".to_owned()),
    };
    let address = gpu.pci_address().unwrap_or_default();
    match lifted {
        Ok(()) => recorder.notice(
            Detail,
            format!("the Peak Tops Limiter of GPU {address} is off while counting, so kernels may run faster than usual"),
        ),
        Err(cause) if gpu.limiter_is_on() == Some(true) => recorder.notice(
            Warning,
            format!(
                "some counters of GPU {address} may be wrong, since the driver would not turn its Peak Tops Limiter off: {cause}; \
                 `rocprof-rs doctor` shows how to do that by hand"
            ),
        ),
        Err(_) => {}
    }
}

/// Warns if `events` are misread on `gpu` by an aqlprofile that was not told which compute units it has.
pub fn warn_of_harvesting(recorder: &Recorder, gpu: &topology::Agent, events: &[CounterEvent]) {
    let has_gaps = || match drm::cu_bitmap(gpu.get("drm_render_minor")) {
        Some(bitmap) => !bitmap.is_regular(gpu.get("array_count")),
        None => gpu.get("cu_count") != gpu.get("array_count") * gpu.get("cu_per_simd_array"),
    };
    if GFX11.contains(&gpu.get("gfx_target_version"))
        && events.iter().any(|event| event.block == "SQ")
        && has_gaps()
    {
        let text = format!(
            "SQ counters on {} may be too low or too high, since some of its compute units are disabled and this \
             aqlprofile does not skip them; count dispatches with --backend sdk on ROCm 10 or later",
            gpu.name
        );
        recorder.notice(Warning, text);
    }
}

//! The packet after which a queue's kernels reach the counters.
//!
//! aqlprofile's first interface makes one, but aborts where its library has no unversioned name, and crashes after a second
//! `hsa_init`. Each start packet has the same command among its own, so ours runs just that part of it.

use super::Pass;
use crate::hsa::Packet;

/// PM4's `SET_SH_REG` of one value, `COMPUTE_PERFCOUNT_ENABLE` on gfx9 to gfx12, and 1.
const ENABLE: [u32; 3] = [0xc001_7600, 0x20b, 1];

impl Pass {
    pub fn enabling_packet(&self) -> Option<Packet> {
        let start = self.packets.start;
        // SAFETY: aqlprofile has filled that buffer, which is host memory that lasts until ROCr shuts down.
        let commands = unsafe { &*start.pm4_commands() };
        commands
            .windows(ENABLE.len())
            .find(|it| *it == ENABLE)
            .map(|it| start.with_pm4_commands(it))
    }
}

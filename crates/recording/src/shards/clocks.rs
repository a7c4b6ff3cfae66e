//! Bringing the clocks of different hosts to one time base.
//!
//! Each process noted its `CLOCK_BOOTTIME` and the wall clock together. All processes of one boot
//! get the same shift, so that times within a host stay exact.

use std::collections::HashMap;

use shard::Process;

/// Wall-clock boot times further apart than this are of different boots, or the clock was set.
const SAME_BOOT: u64 = 2_000_000_000;

#[derive(Default)]
pub struct Clocks {
    /// When the host of the first process booted, which is time 0 in the files.
    base: Option<i64>,
    boots: HashMap<String, Vec<i64>>,
}

impl Clocks {
    /// The nanoseconds to add to a process's times.
    pub fn shift(&mut self, process: &Process) -> i64 {
        let booted = process.started_unix.wrapping_sub(process.started.0) as i64;
        let boots = self.boots.entry(process.hostname.clone()).or_default();
        let boot = boots
            .iter()
            .copied()
            .find(|known| known.abs_diff(booted) < SAME_BOOT)
            .unwrap_or_else(|| {
                boots.push(booted);
                booted
            });
        boot.wrapping_sub(*self.base.get_or_insert(boot))
    }
}

#[cfg(test)]
mod tests {
    use shard::Timestamp;

    use super::*;

    const SECOND: u64 = 1_000_000_000;

    fn process(hostname: &str, uptime: u64, wall: u64) -> Process {
        Process {
            pid: 1,
            parent_pid: 0,
            hostname: hostname.into(),
            rank: None,
            program: String::new(),
            command: Vec::new(),
            backend: None,
            started: Timestamp(uptime),
            started_unix: wall,
        }
    }

    #[test]
    fn a_host_that_booted_later_is_shifted_and_its_processes_alike() {
        let mut clocks = Clocks::default();
        assert_eq!(clocks.shift(&process("a", 100 * SECOND, 1000 * SECOND)), 0);
        assert_eq!(
            clocks.shift(&process("b", 40 * SECOND, 1000 * SECOND)),
            60 * SECOND as i64
        );
        // The wall clock has been adjusted by 5 ns meanwhile.
        assert_eq!(
            clocks.shift(&process("b", 41 * SECOND, 1001 * SECOND + 5)),
            60 * SECOND as i64
        );
    }
}

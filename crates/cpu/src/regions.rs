//! Whether the program's own calls of ROCTx say to record.
//!
//! All processes are sampled while any is in a region, since workers such as a data loader's never
//! mark one.

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Regions {
    starts_paused: bool,
    /// By process, for those that have paused or resumed.
    are_open: FxHashMap<u32, bool>,
}

impl Regions {
    pub fn new(starts_paused: bool) -> Self {
        Self {
            starts_paused,
            ..Self::default()
        }
    }

    pub fn note(&mut self, pid: u32, is_open: bool) {
        self.are_open.insert(pid, is_open);
    }

    pub fn forget(&mut self, pid: u32) {
        self.are_open.remove(&pid);
    }

    pub fn is_open(&self) -> bool {
        self.are_open
            .values()
            .copied()
            .max()
            .unwrap_or(!self.starts_paused)
    }
}

#[test]
fn one_process_in_a_region_is_enough() {
    let mut regions = Regions::new(true);
    assert!(!regions.is_open());
    regions.note(1, true);
    regions.note(2, false);
    assert!(regions.is_open());
    regions.forget(1);
    assert!(!regions.is_open());
}

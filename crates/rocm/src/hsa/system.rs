//! What ROCr tells of the whole system: its clock and its extensions.

use crate::declare::constants;
use crate::hsa::functions::Functions;
use crate::hsa::query::query;
use crate::hsa::status::Status;

constants! {
    const TIMESTAMP_FREQUENCY: u32 = 3 => Hsa("HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY");
    const AQLPROFILE_EXTENSION: u16 = 0x202 => Hsa("HSA_EXTENSION_AMD_AQLPROFILE");
}

impl Functions {
    /// ROCr opens aqlprofile by the name that has no version, which runtime packages may lack.
    pub fn can_open_aqlprofile(&self) -> bool {
        // SAFETY: ROCr writes at most the given number of bytes of the extension's table.
        let first_entry = unsafe {
            query::<usize>(|table| {
                (self.extension_table)(AQLPROFILE_EXTENSION, 1, size_of::<usize>(), table)
            })
        };
        first_entry.is_ok()
    }

    /// Ticks per second of the system clock.
    pub fn timestamp_frequency(&self) -> Result<u64, Status> {
        // SAFETY: the attribute is a u64.
        unsafe { query(|value| (self.system_info)(TIMESTAMP_FREQUENCY, value)) }
    }
}

const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;

/// A time on a clock with this many ticks a second, in nanoseconds.
pub fn nanoseconds(ticks: u64, rate: u64) -> u64 {
    match rate {
        0 | NANOSECONDS_PER_SECOND => ticks,
        _ => (u128::from(ticks) * u128::from(NANOSECONDS_PER_SECOND) / u128::from(rate)) as u64,
    }
}

#[test]
fn a_year_of_100_mhz_ticks_is_converted_without_overflow() {
    let seconds = 365 * 24 * 3600;
    assert_eq!(
        nanoseconds(seconds * 100_000_000, 100_000_000),
        seconds * 1_000_000_000
    );
}

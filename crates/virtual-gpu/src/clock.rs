//! The GPU's 100 MHz clock, which runs in step with `CLOCK_BOOTTIME`.

const NANOSECONDS_PER_TICK: u64 = 10;
/// Keeps ticks from being mistaken for system time.
const FIRST_TICK: u64 = 1 << 44;

/// System time in nanoseconds, rounded to a whole tick so that ROCr's conversion is exact.
pub fn now() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
    let nanoseconds = time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64;
    nanoseconds - nanoseconds % NANOSECONDS_PER_TICK
}

pub fn ticks(nanoseconds: u64) -> u64 {
    FIRST_TICK + nanoseconds / NANOSECONDS_PER_TICK
}

/// What goes wrong with the timestamps of the kernels whose number of waves is a multiple of 5.
#[derive(Clone, Copy)]
pub enum TimeFault {
    None,
    Unwritten,
    Reversed,
    Future,
    Past,
}

impl TimeFault {
    /// The start and end that a kernel's signal gets, if any.
    pub fn apply(self, waves: u64, [start, end]: [u64; 2]) -> Option<[u64; 2]> {
        const SHIFT: u64 = 5_000_000_000;
        if !waves.is_multiple_of(5) {
            return Some([start, end]);
        }
        match self {
            Self::None => Some([start, end]),
            Self::Unwritten => None,
            Self::Reversed => Some([end, start]),
            Self::Future => Some([start + SHIFT, end + SHIFT]),
            Self::Past => Some([start, end].map(|time| time.saturating_sub(SHIFT))),
        }
    }
}

//! The errors that stop a queue.

/// Why a queue stops. The code is the one that firmware gives ROCr.
#[derive(Clone, Copy)]
pub struct Fault {
    pub code: u64,
    pub what: &'static str,
}

impl Fault {
    pub const fn malformed(what: &'static str) -> Self {
        Self { code: 32, what }
    }

    pub const fn memory(what: &'static str) -> Self {
        Self {
            code: 0x2000_0000,
            what,
        }
    }
}

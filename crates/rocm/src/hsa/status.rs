//! The result of a call into ROCr.

use std::fmt;

use crate::declare::constants;

constants! {
    const SUCCESS: u32 = 0 => Hsa("HSA_STATUS_SUCCESS");
    const ERROR: u32 = 0x1000 => Hsa("HSA_STATUS_ERROR");
    const INVALID_ARGUMENT: u32 = 0x1001 => Hsa("HSA_STATUS_ERROR_INVALID_ARGUMENT");
    const INVALID_QUEUE: u32 = 0x1007 => Hsa("HSA_STATUS_ERROR_INVALID_QUEUE");
    const OUT_OF_RESOURCES: u32 = 0x1008 => Hsa("HSA_STATUS_ERROR_OUT_OF_RESOURCES");
}

/// `hsa_status_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct Status(pub u32);

impl Status {
    pub const SUCCESS: Self = Self(SUCCESS);
    pub const ERROR: Self = Self(ERROR);
    pub const INVALID_ARGUMENT: Self = Self(INVALID_ARGUMENT);
    pub const INVALID_QUEUE: Self = Self(INVALID_QUEUE);
    pub const OUT_OF_RESOURCES: Self = Self(OUT_OF_RESOURCES);

    /// The status with which a hook answers, after work of ours that had this outcome.
    pub fn of(outcome: Result<(), Self>) -> Self {
        outcome.err().unwrap_or(Self::SUCCESS)
    }

    pub fn result(self) -> Result<(), Self> {
        if self == Self::SUCCESS {
            Ok(())
        } else {
            Err(self)
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "HSA status {:#x}", self.0)
    }
}

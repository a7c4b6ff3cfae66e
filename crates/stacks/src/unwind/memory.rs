//! What an unwinder needs of a thread: three registers, and a way to read its process's memory.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Registers {
    pub ip: u64,
    pub sp: u64,
    /// `None` where the source does not give it, as with `/proc/PID/syscall`.
    pub bp: Option<u64>,
}

pub trait Memory {
    /// The eight bytes at `address`, if they can be read.
    fn word(&mut self, address: u64) -> Option<u64>;
}

/// A thread's registers at one moment, and a copy of its stack from `sp` upwards.
#[derive(Debug, PartialEq)]
pub struct StackCopy {
    pub registers: Registers,
    pub bytes: Vec<u8>,
}

impl Memory for &StackCopy {
    fn word(&mut self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.registers.sp)?).ok()?;
        Some(u64::from_ne_bytes(
            *self.bytes.get(offset..)?.first_chunk()?,
        ))
    }
}

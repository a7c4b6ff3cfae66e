//! The memory that an interpreter is in.

pub trait Memory {
    /// Fills `bytes` from `address`, if that can be read.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Option<()>;

    /// Asked before each frame. It is false once the interpreter is freeing its threads' frames.
    fn is_intact(&self) -> bool {
        true
    }
}

#[inline]
pub fn field<const N: usize>(
    memory: &mut impl Memory,
    object: u64,
    offset: u64,
) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    (object != 0).then(|| memory.read(object.checked_add(offset)?, &mut bytes))??;
    Some(bytes)
}

#[inline]
pub fn word(memory: &mut impl Memory, object: u64, offset: u64) -> Option<u64> {
    field(memory, object, offset).map(u64::from_le_bytes)
}

#[inline]
pub fn int(memory: &mut impl Memory, object: u64, offset: u64) -> Option<i32> {
    field(memory, object, offset).map(i32::from_le_bytes)
}

//! The fields of an AQL packet.

use super::bus;
use super::signal::Signal;

pub const PACKET_BYTES: u64 = 64;
pub const VENDOR: u32 = 0;
pub const INVALID: u32 = 1;
pub const DISPATCH: u32 = 2;
pub const BARRIER_AND: u32 = 3;
pub const BARRIER_OR: u32 = 5;
pub const VENDOR_PM4: u32 = 1;
pub const VENDOR_BARRIER_VALUE: u32 = 2;
pub const BARRIER_BIT: u32 = 1 << 8;

#[derive(Clone, Copy)]
pub struct Packet(pub [u32; 16]);

impl Packet {
    pub fn kind(&self) -> u32 {
        self.0[0] & 0xff
    }

    /// The dimensions of a dispatch, or the format of a vendor packet.
    pub fn setup(&self) -> u32 {
        (self.0[0] >> 16) & 0xff
    }

    pub fn signal(&self, word: usize) -> Option<Signal> {
        Signal::at(bus::pair(&self.0, word))
    }

    pub fn workgroup(&self) -> [u32; 3] {
        [self.0[1] & 0xffff, self.0[1] >> 16, self.0[2] & 0xffff]
    }

    pub fn grid(&self) -> [u32; 3] {
        [self.0[3], self.0[4], self.0[5]]
    }

    pub fn scratch_bytes(&self) -> u32 {
        self.0[6]
    }

    pub fn lds_bytes(&self) -> u32 {
        self.0[7]
    }

    pub fn arguments(&self) -> u64 {
        bus::pair(&self.0, 10)
    }

    /// Whether what a barrier packet waits for has happened.
    pub fn is_satisfied(&self) -> bool {
        let mut dependencies = (1..=5)
            .filter_map(|index| self.signal(2 * index))
            .peekable();
        match self.kind() {
            BARRIER_AND => dependencies.all(|signal| signal.value() == 0),
            BARRIER_OR => {
                dependencies.peek().is_none() || dependencies.any(|signal| signal.value() == 0)
            }
            _ => self.signal(2).is_none_or(|signal| {
                let masked = signal.value() & bus::pair(&self.0, 6) as i64;
                let value = bus::pair(&self.0, 4) as i64;
                [
                    masked == value,
                    masked != value,
                    masked < value,
                    masked >= value,
                ][self.0[8] as usize & 3]
            }),
        }
    }
}

//! AQL packets: the 64-byte commands in a queue.

use std::sync::atomic::{AtomicPtr, Ordering};

use super::{Queue, Signal};

const VENDOR: u32 = 0;
const KERNEL_DISPATCH: u32 = 2;
const BARRIER_AND: u32 = 3;
const VENDOR_PM4: u32 = 1;
const VENDOR_BARRIER_VALUE: u32 = 2;
const VENDOR_EXTENDED_DISPATCH: u32 = 3;
/// ROCr takes these out before they reach the hardware.
const VENDOR_INTERCEPT_MARKER: u32 = 0xfe;

/// The packet does not launch until all before it have completed.
const BARRIER_BIT: u32 = 1 << 8;
/// Acquire and release fences of system scope.
const SYSTEM_FENCES: u32 = (2 << 9) | (2 << 11);
const COMPLETION: usize = 14;
/// A PM4 packet has the address of its commands here, and then their number of words among some flags.
const PM4_ADDRESS: usize = 2;
const PM4_CONTROL: usize = 4;
const PM4_WORDS: u32 = 0xf_ffff;
const MARKER_CALLBACK: usize = 2;
const MARKER_DATA: usize = 4;

/// Is given the marker, the hardware queue, and the index there of the packet that follows.
type MarkerCallback = unsafe extern "C" fn(*const Packet, *mut Queue, u64);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(8))]
pub struct Packet([u32; 16]);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PacketKind {
    Dispatch(Dispatch),
    /// Known not to run a kernel, and to end in a completion signal.
    Other,
    /// Commands for the GPU's command processor, which may launch kernels. It ends in a completion signal.
    Pm4,
    Marker,
    /// A vendor packet of this format, which may well run a kernel.
    Unknown(u8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dispatch {
    /// The address of the kernel's descriptor.
    pub kernel_object: u64,
    /// In work-items.
    pub grid: [u64; 3],
    pub workgroup: [u32; 3],
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
}

impl Packet {
    /// A barrier that completes once all packets before it have.
    pub fn after_all(completion: Signal) -> Self {
        let mut packet = Self::default();
        packet.0[0] = BARRIER_AND | BARRIER_BIT;
        packet.with_completion(completion)
    }

    /// A barrier that holds up its queue until `signal` is 0.
    pub fn waiting_for(signal: Signal) -> Self {
        let mut packet = Self::after_all(Signal::default());
        packet.set_pair(2, signal.0);
        packet
    }

    /// A barrier that completes once `signal` is 0, while other packets before it may still run.
    pub fn after(signal: Signal, completion: Signal) -> Self {
        let mut packet = Self::waiting_for(signal).with_completion(completion);
        packet.0[0] &= !BARRIER_BIT;
        packet
    }

    /// A marker that has ROCr put the queue under an intercept queue into `place`, as it passes.
    pub fn asking_for_hardware_queue(place: &AtomicPtr<Queue>) -> Self {
        unsafe extern "C" fn tell(marker: *const Packet, queue: *mut Queue, _: u64) {
            // SAFETY: whoever sends the marker keeps `place` alive until then.
            unsafe { &*((*marker).pair(MARKER_DATA) as *const AtomicPtr<Queue>) }
                .store(queue, Ordering::Relaxed);
        }
        let mut packet = Self::default();
        packet.0[0] = VENDOR | (VENDOR_INTERCEPT_MARKER << 16);
        packet.set_pair(MARKER_CALLBACK, tell as MarkerCallback as usize as u64);
        packet.set_pair(MARKER_DATA, std::ptr::from_ref(place) as u64);
        packet
    }

    /// Does for a marker what ROCr would, and returns whether this is one.
    ///
    /// # Safety
    /// The arguments are what the marker's callback expects.
    pub(super) unsafe fn call_if_marker(&self, queue: *mut Queue, index: u64) -> bool {
        let is_marker = self.kind() == PacketKind::Marker;
        if is_marker {
            // SAFETY: the caller's promise, and a marker holds its callback there.
            unsafe {
                std::mem::transmute::<usize, MarkerCallback>(self.pair(MARKER_CALLBACK) as usize)(
                    self, queue, index,
                )
            };
        }
        is_marker
    }

    pub(super) fn words(&self) -> [u32; 16] {
        self.0
    }

    pub fn has_barrier_bit(&self) -> bool {
        self.0[0] & BARRIER_BIT != 0
    }

    pub fn with_barrier_bit(mut self) -> Self {
        self.0[0] |= BARRIER_BIT;
        self
    }

    pub fn with_system_fences(mut self) -> Self {
        self.0[0] |= SYSTEM_FENCES;
        self
    }

    pub fn with_completion(mut self, signal: Signal) -> Self {
        self.set_pair(COMPLETION, signal.0);
        self
    }

    pub fn completion(&self) -> Option<Signal> {
        Some(Signal(self.pair(COMPLETION))).filter(|signal| signal.0 != 0)
    }

    pub(crate) fn pm4_commands(&self) -> *const [u32] {
        std::ptr::slice_from_raw_parts(
            self.pair(PM4_ADDRESS) as *const u32,
            (self.0[PM4_CONTROL] & PM4_WORDS) as usize,
        )
    }

    pub(crate) fn with_pm4_commands(mut self, commands: &[u32]) -> Self {
        self.set_pair(PM4_ADDRESS, commands.as_ptr() as u64);
        self.0[PM4_CONTROL] = self.0[PM4_CONTROL] & !PM4_WORDS | commands.len() as u32;
        self
    }

    pub fn kind(&self) -> PacketKind {
        let words = &self.0;
        let workgroup = [words[1] & 0xffff, words[1] >> 16, words[2] & 0xffff];
        let grid = match (words[0] & 0xff, (words[0] >> 16) & 0xff) {
            (KERNEL_DISPATCH, _) => [words[3], words[4], words[5]].map(u64::from),
            // It counts clusters of workgroups.
            (VENDOR, VENDOR_EXTENDED_DISPATCH) => {
                let clusters = [words[3], words[4] & 0xffff, words[4] >> 16];
                let per_cluster = words[5].to_le_bytes();
                [0, 1, 2].map(|axis| {
                    u64::from(clusters[axis])
                        * u64::from(per_cluster[axis])
                        * u64::from(workgroup[axis])
                })
            }
            (VENDOR, VENDOR_PM4) => return PacketKind::Pm4,
            (VENDOR, VENDOR_BARRIER_VALUE) => return PacketKind::Other,
            (VENDOR, VENDOR_INTERCEPT_MARKER) => return PacketKind::Marker,
            (VENDOR, format) => return PacketKind::Unknown(format as u8),
            _ => return PacketKind::Other,
        };
        PacketKind::Dispatch(Dispatch {
            kernel_object: self.pair(8),
            grid,
            workgroup,
            lds_bytes: words[7],
            scratch_bytes: words[6],
        })
    }

    fn pair(&self, index: usize) -> u64 {
        u64::from(self.0[index]) | (u64::from(self.0[index + 1]) << 32)
    }

    fn set_pair(&mut self, index: usize, value: u64) {
        [self.0[index], self.0[index + 1]] = [value as u32, (value >> 32) as u32];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packet(fields: &[(usize, &[u8])]) -> Packet {
        let mut bytes = [0; 64];
        for (offset, value) in fields {
            bytes[*offset..][..value.len()].copy_from_slice(value);
        }
        Packet(std::array::from_fn(|word| {
            u32::from_le_bytes(bytes[4 * word..][..4].try_into().unwrap())
        }))
    }

    #[test]
    fn an_extended_dispatch_gives_its_grid_in_work_items() {
        let kind = packet(&[
            (2, &[3, 2]),
            (4, &[64, 0, 2, 0, 1, 0]),
            (12, &[8, 0, 0, 0, 4, 0, 1, 0]),
            (20, &[2, 3, 1]),
            (24, &[16, 0, 0, 0, 0, 2, 0, 0]),
            (32, &[0, 0x20]),
        ])
        .kind();
        let expected = Dispatch {
            kernel_object: 0x2000,
            grid: [1024, 24, 1],
            workgroup: [64, 2, 1],
            lds_bytes: 512,
            scratch_bytes: 16,
        };
        assert_eq!(kind, PacketKind::Dispatch(expected));
    }

    #[test]
    fn a_vendor_packet_of_an_unknown_format_is_told_from_the_known_ones() {
        let kinds = [1, 2, 9].map(|format| packet(&[(2, &[format])]).kind());
        assert_eq!(
            kinds,
            [PacketKind::Pm4, PacketKind::Other, PacketKind::Unknown(9)]
        );
    }
}

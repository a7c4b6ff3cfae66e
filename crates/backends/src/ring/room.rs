//! How many packets fit a ring, and the backlog of those that did not.

use std::collections::VecDeque;

use rocm::hsa::Packet;

/// ROCr takes a batch only if a slot is left over.
const HEADROOM: u64 = 2;

pub struct Room {
    size: u64,
    /// At least this many slots are free.
    free: u64,
    backlog: VecDeque<Packet>,
}

impl Room {
    /// For a new ring of `size` packets. Half of it is taken to be free, since a tool may have
    /// written to it.
    pub fn new(size: u64) -> Self {
        Self {
            size,
            free: size / 2,
            backlog: VecDeque::new(),
        }
    }

    /// Whether `count` packets can go into the ring now, with none overtaken.
    pub fn fits(&self, count: u64) -> bool {
        self.backlog.is_empty() && self.free >= count
    }

    pub fn backlog(&self) -> u64 {
        self.backlog.len() as u64
    }

    pub fn drop_backlog(&mut self) {
        self.backlog.clear();
    }

    /// Returns the first packets, which the caller writes into the ring. The rest join the backlog.
    pub fn admit<'a>(&mut self, packets: &'a [Packet]) -> &'a [Packet] {
        let fitting = match self.backlog.is_empty() {
            true => self.free.min(packets.len() as u64),
            false => 0,
        };
        let (now, later) = packets.split_at(fitting as usize);
        self.free -= fitting;
        self.backlog.extend(later);
        now
    }

    /// Takes the ring's indexes, and returns as much of the backlog as now fits, which the caller
    /// writes.
    pub fn refresh(&mut self, read: u64, written: u64) -> impl Iterator<Item = Packet> {
        let free = self
            .size
            .saturating_sub(HEADROOM + written.saturating_sub(read));
        let count = free.min(self.backlog());
        self.free = free - count;
        self.backlog.drain(..count as usize)
    }
}

#[cfg(test)]
mod tests {
    use rocm::hsa::Signal;

    use super::*;

    fn numbered(numbers: std::ops::Range<u64>) -> Vec<Packet> {
        numbers
            .map(|number| Packet::after_all(Signal(number)))
            .collect()
    }

    #[test]
    fn what_does_not_fit_waits_and_nothing_overtakes_it() {
        let mut room = Room::new(16);
        assert_eq!(room.admit(&numbered(0..10)), numbered(0..8));
        assert!(room.admit(&numbered(10..30)).is_empty());
        // 3 of the 16 slots are taken, and 2 stay empty.
        assert_eq!(Vec::from_iter(room.refresh(5, 8)), numbered(8..19));
        assert!(!room.fits(1));
        assert_eq!(Vec::from_iter(room.refresh(19, 19)), numbered(19..30));
        assert!(room.fits(3) && !room.fits(4));
    }

    #[test]
    fn a_ring_is_never_filled_whatever_the_batches_and_the_gpu_s_pace() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut room = Room::new(64);
        let mut ring = Vec::new();
        let mut sent = 0;
        let mut read = 0;
        for _ in 0..2000 {
            let batch = numbered(sent..sent + random.u64(..40));
            sent += batch.len() as u64;
            ring.extend(room.admit(&batch));
            assert!(ring.len() as u64 - read < 64);
            read = random.u64(read..=ring.len() as u64);
            if random.bool() {
                ring.extend(room.refresh(read, ring.len() as u64));
            }
        }
        assert_eq!(ring, numbered(0..sent - room.backlog()));
    }
}

//! Lanes: a lane is one writer's chain of chunks, so that writers share nothing while they append.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::encoding::format::{
    self, ChunkHeader, EVENT_LANES, FrameHeader, PAGE, PC_LANES, SmallFrame,
};
use crate::records::Record;
use crate::threads::BlockedSignals;
use crate::write::chunk::Chunk;
use crate::write::writer::ShardWriter;

/// Chunks double from the first size to the last, so that short runs leave small files.
const FIRST_CHUNK: usize = 16 << 10;
const LARGEST_CHUNK: usize = 256 << 10;

pub struct Lane {
    supply: Arc<LaneSupply>,
    chunk: Option<Chunk>,
    small: SmallFrame,
    /// Room for the longest record so far.
    payload: Vec<u8>,
}

/// Lets another thread map a lane's next chunk, so that the lane's writer makes no system call.
pub struct LaneSupply {
    shard: Arc<ShardWriter>,
    lane: u32,
    wanted: AtomicBool,
    stock: Mutex<Stock>,
}

struct Stock {
    next: Option<Chunk>,
    /// A full chunk that waits to be released.
    full: Option<Chunk>,
    next_length: usize,
}

impl ShardWriter {
    /// Opens a lane for dispatches. Its records must come in ascending order of dispatch id.
    pub fn lane(self: &Arc<Self>) -> Lane {
        Lane::new(Arc::clone(self), self.lanes.fetch_add(1, Relaxed))
    }

    /// Opens a lane for batches of PC samples.
    pub fn pc_lane(self: &Arc<Self>) -> Lane {
        Lane::new(
            Arc::clone(self),
            PC_LANES | self.lanes.fetch_add(1, Relaxed),
        )
    }

    /// Opens a lane for events.
    pub fn event_lane(self: &Arc<Self>) -> Lane {
        Lane::new(
            Arc::clone(self),
            EVENT_LANES | self.lanes.fetch_add(1, Relaxed),
        )
    }
}

impl Lane {
    fn new(shard: Arc<ShardWriter>, lane: u32) -> Self {
        let stock = Mutex::new(Stock {
            next: None,
            full: None,
            next_length: FIRST_CHUNK,
        });
        let supply = Arc::new(LaneSupply {
            shard,
            lane,
            wanted: AtomicBool::new(false),
            stock,
        });
        let chunk = supply.grow(&mut supply.stock(), 0);
        Self {
            supply,
            chunk,
            small: [0; _],
            payload: vec![0; 256],
        }
    }

    pub fn supply(&self) -> Arc<LaneSupply> {
        Arc::clone(&self.supply)
    }

    /// Commits a record, or counts it as lost if the file cannot take it.
    pub fn append(&mut self, record: &Record<'_>) {
        match format::frame_small(record, &mut self.small) {
            Some(frame) if Self::commit(&mut self.chunk, &self.supply, frame, &[]) => {}
            _ => self.append_slowly(record),
        }
    }

    /// Appends a long record, or the first of a chunk.
    ///
    /// It allocates only with signals blocked, since a `fork` in a handler would wait for the
    /// allocator's lock.
    #[cold]
    fn append_slowly(&mut self, record: &Record<'_>) {
        let mut buffer = mem::take(&mut self.payload);
        let length = match postcard::to_slice(record, &mut buffer) {
            Ok(payload) => payload.len(),
            Err(_) => {
                let _blocked = BlockedSignals::new();
                // Serialising into memory that grows cannot fail.
                buffer = postcard::to_stdvec(record).unwrap_or_default();
                buffer.len()
            }
        };
        let payload = &buffer[..length];
        let head = FrameHeader::of(payload);
        if !Self::commit(&mut self.chunk, &self.supply, head.as_bytes(), payload) {
            self.turn_over(head.as_bytes().len() + length);
            if !Self::commit(&mut self.chunk, &self.supply, head.as_bytes(), payload) {
                self.supply.shard.count_lost_record();
            }
        }
        self.payload = buffer;
    }

    #[inline]
    fn commit(chunk: &mut Option<Chunk>, supply: &LaneSupply, head: &[u8], payload: &[u8]) -> bool {
        let Some(chunk) = chunk.as_mut().filter(|_| supply.shard.is_sound()) else {
            return false;
        };
        let half = chunk.length() / 2;
        let room_before = chunk.room();
        let committed = chunk.commit(head, payload);
        if room_before >= half && chunk.room() < half {
            supply.wanted.store(true, Relaxed);
        }
        committed
    }

    /// Moves on to a chunk with `needed` bytes of room: the one in stock, else a new one.
    fn turn_over(&mut self, needed: usize) {
        let _blocked = self.supply.shard.takes_records().then(BlockedSignals::new);
        let mut stock = self.supply.stock();
        self.supply.wanted.store(false, Relaxed);
        let next = stock.next.take().filter(|chunk| chunk.room() >= needed);
        if let Some(next) = next.or_else(|| self.supply.grow(&mut stock, needed)) {
            stock.full = self.chunk.replace(next);
        }
    }
}

impl LaneSupply {
    /// Prepares the lane's next chunk if the present one is half full. Cheap otherwise.
    pub fn restock(&self) {
        if !self.wanted.load(Relaxed) {
            return;
        }
        let mut stock = self.stock();
        if self.wanted.swap(false, Relaxed) && stock.next.is_none() {
            stock.full = None;
            stock.next = self.grow(&mut stock, 0);
        }
    }

    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.stock.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a chunk to the file. The stock's lock keeps the lane's chunks in file order.
    fn grow(&self, stock: &mut Stock, needed: usize) -> Option<Chunk> {
        let length = stock
            .next_length
            .max((ChunkHeader::SIZE + needed).next_multiple_of(PAGE));
        stock.next_length = (2 * stock.next_length).min(LARGEST_CHUNK);
        self.shard.grow(self.lane, length)
    }
}

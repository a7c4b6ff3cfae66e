//! For a file system without shared writable mappings: chunks are filled in memory, and a thread
//! copies them to the file.
//!
//! The memory is a [spool](crate::Spools) where the launcher offers one, so that it outlives the
//! process.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;

use crate::encoding::format::PAGE;
use crate::write::chunk::{Chunk, Pages};
use crate::write::{file, spool};

/// How far the file is behind. While nothing is recorded, the file server hears nothing.
pub const COPY_INTERVAL: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_micros(200);
/// The recording stops when this many bytes wait for a file system that does not keep up.
const MOST_WAITING: usize = 1 << 30;

pub(crate) struct Copier {
    spool: Option<file::ShardFile>,
    new_chunks: mpsc::Sender<PendingChunk>,
    pub waiting_bytes: AtomicUsize,
    pub thread: OnceLock<Thread>,
    pub rounds_asked: AtomicU64,
    pub rounds_done: AtomicU64,
    /// Whether the last round of copying left nothing behind.
    pub is_caught_up: AtomicBool,
    pub is_closed: AtomicBool,
}

/// A chunk that may have more to copy.
pub(crate) struct PendingChunk {
    pub pages: Arc<Pages>,
    pub lane: u32,
    pub offset: u64,
    pub copied: usize,
}

fn anonymous(length: usize) -> io::Result<MmapRaw> {
    Ok(MmapOptions::new().len(length).map_anon()?.into())
}

impl Copier {
    /// Also returns the page for the header, and where the copying thread hears of new chunks.
    pub fn new(shard: &Path) -> io::Result<(Self, MmapRaw, mpsc::Receiver<PendingChunk>)> {
        let (spool, page) = match spool::create(shard) {
            Some((spool, page)) => (Some(spool), page),
            None => (None, anonymous(PAGE)?),
        };
        let (new_chunks, receiver) = mpsc::channel();
        let copier = Self {
            spool,
            new_chunks,
            waiting_bytes: AtomicUsize::new(0),
            thread: OnceLock::new(),
            rounds_asked: AtomicU64::new(0),
            rounds_done: AtomicU64::new(0),
            is_caught_up: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
        };
        Ok((copier, page, receiver))
    }

    /// Memory for the chunk at `offset`.
    pub fn reserve(&self, offset: u64, length: usize) -> io::Result<Chunk> {
        file::check_size_limit(offset + length as u64)?;
        if self.waiting_bytes.load(SeqCst) > MOST_WAITING {
            return Err(Errno::ENOBUFS.into());
        }
        let spooled = self.spool.as_ref().and_then(|spool| {
            let mapped = spool.open().and_then(|opened| {
                file::allocate(&opened, offset, length)?;
                file::map(&opened, offset, length)
            });
            // A spool that lacks a chunk must not be taken for the whole.
            mapped.inspect_err(|_| spool.remove()).ok()
        });
        spooled
            .map_or_else(|| anonymous(length), Ok)
            .map(Chunk::whole)
    }

    /// Chunks must come in the file's order.
    pub fn follow(&self, chunk: &Chunk, lane: u32, offset: u64) {
        self.waiting_bytes.fetch_add(chunk.length(), SeqCst);
        let _ = self.new_chunks.send(PendingChunk {
            pages: chunk.pages(),
            lane,
            offset,
            copied: 0,
        });
    }

    /// Waits, for a bounded time, for a round that begins after this call. Safe in a signal
    /// handler.
    pub fn catch_up(&self) {
        let asked = self.rounds_asked.fetch_add(1, SeqCst) + 1;
        let began = Instant::now();
        self.thread.get().into_iter().for_each(Thread::unpark);
        while self.rounds_done.load(SeqCst) < asked && began.elapsed() < LONGEST_WAIT {
            thread::sleep(POLL);
        }
    }

    /// Lets the thread end once it has nothing left to copy. Safe in a signal handler.
    pub fn close(&self) {
        self.is_closed.store(true, SeqCst);
        // What has not reached the file stays for the launcher.
        if self.is_caught_up.load(SeqCst) {
            self.spool.iter().for_each(file::ShardFile::remove);
        }
    }
}

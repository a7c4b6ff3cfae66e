//! For a file system without shared writable mappings: chunks are filled in memory, and a thread copies them to the file.
//!
//! The memory is a [spool](crate::spool::Spools) where the launcher offers one, so that it outlives the process.

use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;
use nix::sys::signal::{SigSet, SigmaskHow};

use crate::chunk::{Chunk, Pages};
use crate::format::{self, DEFINITIONS_LANE, Field, HEADER_SIZE, PAGE};
use crate::writer::ShardWriter;
use crate::{file, spool, threads};

/// How far the file is behind. While nothing is recorded, the file server hears nothing.
pub const COPY_INTERVAL: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_micros(200);
/// The recording stops when this many bytes wait for a file system that does not keep up.
const MOST_WAITING: usize = 1 << 30;

pub(crate) struct Copier {
    spool: Option<file::ShardFile>,
    new_chunks: mpsc::Sender<Followed>,
    waiting_bytes: AtomicUsize,
    thread: OnceLock<Thread>,
    rounds_asked: AtomicU64,
    rounds_done: AtomicU64,
    /// Whether the last round left nothing behind.
    is_level: AtomicBool,
    is_closed: AtomicBool,
}

/// A chunk that may have more to copy.
struct Followed {
    pages: Arc<Pages>,
    lane: u32,
    offset: u64,
    copied: usize,
}

/// What the thread owns.
pub(crate) struct Task {
    new_chunks: mpsc::Receiver<Followed>,
    chunks: Vec<Followed>,
    /// The end of the last chunk that it has heard of.
    length: u64,
    /// As the file has it.
    header: [u8; HEADER_SIZE],
}

fn anonymous(length: usize) -> io::Result<MmapRaw> {
    Ok(MmapOptions::new().len(length).map_anon()?.into())
}

impl Copier {
    /// Also returns the page for the header.
    pub fn new(shard: &Path) -> io::Result<(Self, MmapRaw, Task)> {
        let (spool, page) = match spool::create(shard) {
            Some((spool, page)) => (Some(spool), page),
            None => (None, anonymous(PAGE)?),
        };
        let (new_chunks, heard) = mpsc::channel();
        let (waiting_bytes, thread, rounds_asked, rounds_done, is_level, is_closed) =
            Default::default();
        let copier = Self {
            spool,
            new_chunks,
            waiting_bytes,
            thread,
            rounds_asked,
            rounds_done,
            is_level,
            is_closed,
        };
        let (chunks, length, header) = (Vec::new(), PAGE as u64, format::new_header());
        Ok((
            copier,
            page,
            Task {
                new_chunks: heard,
                chunks,
                length,
                header,
            },
        ))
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
        let _ = self.new_chunks.send(Followed {
            pages: chunk.pages(),
            lane,
            offset,
            copied: 0,
        });
    }

    /// Waits, for a bounded time, for a round that begins after this call. Safe in a signal handler.
    pub fn catch_up(&self) {
        let (asked, began) = (self.rounds_asked.fetch_add(1, SeqCst) + 1, Instant::now());
        self.thread.get().into_iter().for_each(Thread::unpark);
        while self.rounds_done.load(SeqCst) < asked && began.elapsed() < LONGEST_WAIT {
            thread::sleep(POLL);
        }
    }

    /// Lets the thread end once it has nothing left to copy. Safe in a signal handler.
    pub fn close(&self) {
        self.is_closed.store(true, SeqCst);
        // What has not reached the file stays for the launcher.
        if self.is_level.load(SeqCst) {
            self.spool.iter().for_each(file::ShardFile::remove);
        }
    }
}

impl Task {
    pub fn start(self, shard: &Arc<ShardWriter>) -> io::Result<()> {
        let own = Arc::clone(shard);
        // Signals are the application's, and a thread inherits the mask.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        let spawned = thread::Builder::new()
            .name("rocprof-rs".into())
            .spawn(move || self.run(&own, mask));
        mask.thread_set_mask()?;
        let thread = spawned?.thread().clone();
        shard
            .copier
            .iter()
            .for_each(|copier| drop(copier.thread.set(thread.clone())));
        Ok(())
    }

    /// `mask` is the signal mask of an application's thread.
    fn run(mut self, shard: &ShardWriter, mask: SigSet) {
        let Some(copier) = &shard.copier else { return };
        loop {
            let (asked, is_closed) = (
                copier.rounds_asked.load(SeqCst),
                copier.is_closed.load(SeqCst),
            );
            let had_news = self.copy(shard, copier).unwrap_or_else(|error| {
                shard.fail_late(&error);
                // The header may still go through.
                self.copy(shard, copier).unwrap_or(false)
            });
            if !is_closed && threads::is_last_thread() {
                threads::exit_on_new_thread(mask);
            }
            if is_closed && !had_news {
                return copier.rounds_done.store(u64::MAX, SeqCst);
            }
            copier.rounds_done.store(asked, SeqCst);
            thread::park_timeout(COPY_INTERVAL);
        }
    }

    /// Takes in new chunks, puts all in the order for writing, and returns how much of each is to be in the file.
    ///
    /// A record must not reach the file before a definition that it uses, or an earlier record of its lane.
    /// So those are looked at later, and written earlier.
    fn find_ends(&mut self) -> Vec<usize> {
        loop {
            self.chunks
                .sort_by_key(|chunk| (chunk.lane != DEFINITIONS_LANE, chunk.offset));
            let mut ends: Vec<usize> = self
                .chunks
                .iter()
                .rev()
                .map(|chunk| chunk.pages.committed().len())
                .collect();
            ends.reverse();
            for chunk in self.new_chunks.try_iter() {
                self.length = chunk.offset + chunk.pages.length() as u64;
                self.chunks.push(chunk);
            }
            if self.chunks.len() == ends.len() {
                return ends;
            }
        }
    }

    /// Returns whether there was anything to copy.
    fn copy(&mut self, shard: &ShardWriter, copier: &Copier) -> io::Result<bool> {
        // The header is read first and written last, so that all is in the file by the time it says so.
        let mut header = shard.header.bytes();
        let ends = self.find_ends();
        if !shard.is_sound() {
            self.chunks.clear();
            self.length = format::field(&self.header, Field::Length);
        }
        header[Field::Length as usize..][..8].copy_from_slice(&self.length.to_le_bytes());
        let has_news = header != self.header
            || self
                .chunks
                .iter()
                .zip(&ends)
                .any(|(chunk, end)| chunk.copied < *end);
        if has_news {
            copier.is_level.store(false, SeqCst);
            let opened = match shard.file.open() {
                // The application may be out of descriptors for a moment.
                Err(error) if error.raw_os_error() == Some(Errno::EMFILE as i32) => {
                    return Ok(true);
                }
                opened => opened?,
            };
            if self.length > format::field(&self.header, Field::Length) {
                opened.write_all_at(&[0], self.length - 1)?;
            }
            for (chunk, end) in self.chunks.iter_mut().zip(ends) {
                let fresh = &chunk.pages.committed()[chunk.copied..end];
                opened.write_all_at(fresh, chunk.offset + chunk.copied as u64)?;
                chunk.copied = end;
            }
            opened.write_all_at(&header, 0)?;
            file::close(opened)?;
            self.header = header;
            copier.is_level.store(true, SeqCst);
        }
        let is_done = |chunk: &mut Followed| {
            Arc::get_mut(&mut chunk.pages).is_some_and(|it| it.committed().len() == chunk.copied)
        };
        for chunk in self.chunks.extract_if(.., is_done) {
            copier.waiting_bytes.fetch_sub(chunk.pages.length(), SeqCst);
            Arc::into_inner(chunk.pages)
                .into_iter()
                .for_each(Pages::erase);
        }
        Ok(has_news)
    }
}

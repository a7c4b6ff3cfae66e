//! The thread that copies a [`Copier`]'s chunks to the shard's file.

use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::{io, thread};

use nix::errno::Errno;
use nix::sys::signal::{SigSet, SigmaskHow};

use crate::encoding::format::{self, DEFINITIONS_LANE, Field, HEADER_SIZE, PAGE};
use crate::threads;
use crate::write::chunk::Pages;
use crate::write::copier::{COPY_INTERVAL, Copier, PendingChunk};
use crate::write::file;
use crate::write::writer::ShardWriter;

/// The copying thread's own state.
pub(crate) struct CopyThread {
    new_chunks: mpsc::Receiver<PendingChunk>,
    chunks: Vec<PendingChunk>,
    /// The end of the last chunk that the thread has heard of.
    length: u64,
    /// The header as the file has it.
    header: [u8; HEADER_SIZE],
}

impl CopyThread {
    pub fn new(new_chunks: mpsc::Receiver<PendingChunk>) -> Self {
        Self {
            new_chunks,
            chunks: Vec::new(),
            length: PAGE as u64,
            header: format::new_header(),
        }
    }

    pub fn start(self, shard: &Arc<ShardWriter>) -> io::Result<()> {
        let for_thread = Arc::clone(shard);
        // Signals are the application's, and a thread inherits the mask.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        let spawned = thread::Builder::new()
            .name("rocprof-rs".into())
            .spawn(move || self.run(&for_thread, mask));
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
            let asked = copier.rounds_asked.load(SeqCst);
            let is_closed = copier.is_closed.load(SeqCst);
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

    /// Takes in new chunks, puts all in the order for writing, and returns how much of each is to
    /// be in the file.
    ///
    /// A record must not reach the file before a definition that it uses, or an earlier record of
    /// its lane. So those are looked at later, and written earlier.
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
        // The header is read first and written last, so that all is in the file by the time it says
        // so.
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
            copier.is_caught_up.store(false, SeqCst);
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
            copier.is_caught_up.store(true, SeqCst);
        }
        let is_done = |chunk: &mut PendingChunk| {
            Arc::get_mut(&mut chunk.pages)
                .is_some_and(|pages| pages.committed().len() == chunk.copied)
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

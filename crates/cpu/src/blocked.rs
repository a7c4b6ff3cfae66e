//! Looking at a blocked thread's stack through /proc, which neither stops it nor needs privileges.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rustc_hash::FxHashMap;
use shard::clock;

use crate::unwind::{Memory, Registers};

/// Never more than a page, so that it is readable in whole or not at all.
const PIECE: usize = 4096;

pub struct Look {
    pub time: u64,
    pub registers: Registers,
    pub memory: Remote,
}

pub struct Remote {
    file: File,
    pieces: FxHashMap<u64, Option<Box<[u8; PIECE]>>>,
}

impl Remote {
    /// The bytes from an address to the end of its piece.
    fn bytes(&mut self, address: u64) -> Option<&[u8]> {
        let piece = self
            .pieces
            .entry(address - address % PIECE as u64)
            .or_insert_with_key(|start| {
                let mut bytes = Box::new([0; PIECE]);
                self.file
                    .read_exact_at(&mut *bytes, *start)
                    .ok()
                    .map(|()| bytes)
            });
        Some(&piece.as_ref()?[address as usize % PIECE..])
    }
}

impl Memory for Remote {
    fn word(&mut self, address: u64) -> Option<u64> {
        if let Some(word) = self.bytes(address)?.first_chunk() {
            return Some(u64::from_le_bytes(*word));
        }
        (0..8).rev().try_fold(0, |word, index| {
            Some(word << 8 | u64::from(self.bytes(address.checked_add(index)?)?[0]))
        })
    }
}

/// `None` if the thread is not blocked, or moved meanwhile.
pub fn look(pid: u32, tid: u32) -> io::Result<Option<Look>> {
    // The system call's number and arguments, then `rsp` and `rip`; or `running`.
    let state = File::open(format!("/proc/{pid}/task/{tid}/syscall"))?;
    let read = || {
        let mut line = [0; 256];
        state
            .read_at(&mut line, 0)
            .map(|length| String::from_utf8_lossy(&line[..length]).into_owned())
    };
    let (line, time) = (read()?, clock::now().0);
    let mut words = line
        .split_whitespace()
        .rev()
        .map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    let (Some(Some(ip @ 1..)), Some(Some(sp))) = (words.next(), words.next()) else {
        return Ok(None);
    };
    let mut memory = Remote {
        file: File::open(format!("/proc/{pid}/task/{tid}/mem"))?,
        pieces: FxHashMap::default(),
    };
    // The innermost frames change first. The outer ones can be read later.
    [0, PIECE as u64]
        .into_iter()
        .for_each(|offset| _ = memory.bytes(sp.wrapping_add(offset)));
    Ok((read()? == line).then_some(Look {
        time,
        registers: Registers { ip, sp, bp: None },
        memory,
    }))
}

//! Reading a blocked thread's registers and stack through /proc, which neither stops the thread nor
//! needs privileges.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rustc_hash::FxHashMap;
use shard::clock;
use stacks::{Memory, Registers};

/// Memory is read by the page, since a page is readable in whole or not at all.
const PAGE: usize = 4096;

pub struct BlockedThread {
    /// A moment at which the thread was blocked with these registers.
    pub time: u64,
    pub registers: Registers,
    pub memory: ProcessMemory,
}

/// Another process's memory. Each page is read once.
pub struct ProcessMemory {
    file: File,
    pages: FxHashMap<u64, Option<Box<[u8; PAGE]>>>,
}

impl ProcessMemory {
    pub fn open(pid: u32, tid: u32) -> io::Result<Self> {
        Ok(Self {
            file: File::open(format!("/proc/{pid}/task/{tid}/mem"))?,
            pages: FxHashMap::default(),
        })
    }

    /// The bytes from `address` to the end of its page.
    fn rest_of_page(&mut self, address: u64) -> Option<&[u8]> {
        let offset = address % PAGE as u64;
        let page = self
            .pages
            .entry(address - offset)
            .or_insert_with_key(|start| {
                let mut bytes = Box::new([0; PAGE]);
                self.file.read_exact_at(&mut *bytes, *start).ok()?;
                Some(bytes)
            });
        Some(&page.as_ref()?[offset as usize..])
    }
}

impl cpython::Memory for ProcessMemory {
    fn read(&mut self, mut address: u64, mut bytes: &mut [u8]) -> Option<()> {
        while !bytes.is_empty() {
            let page = self.rest_of_page(address)?;
            let part = bytes.split_off_mut(..bytes.len().min(page.len()))?;
            part.copy_from_slice(&page[..part.len()]);
            address = address.checked_add(part.len() as u64)?;
        }
        Some(())
    }
}

impl Memory for ProcessMemory {
    fn word(&mut self, address: u64) -> Option<u64> {
        let mut word = [0; 8];
        cpython::Memory::read(self, address, &mut word)?;
        Some(u64::from_le_bytes(word))
    }
}

/// Returns `None` if the thread is not blocked, or moved while it was being read.
pub fn inspect(pid: u32, tid: u32) -> io::Result<Option<BlockedThread>> {
    let syscall = File::open(format!("/proc/{pid}/task/{tid}/syscall"))?;
    let read_line = || -> io::Result<String> {
        let mut line = [0; 256];
        let length = syscall.read_at(&mut line, 0)?;
        Ok(String::from_utf8_lossy(&line[..length]).into_owned())
    };
    let line = read_line()?;
    let time = clock::now().0;
    let Some(registers) = parse_registers(&line) else {
        return Ok(None);
    };
    let mut memory = ProcessMemory::open(pid, tid)?;
    // The innermost frames change first, so they are read now. The outer ones can be read later.
    memory.rest_of_page(registers.sp);
    memory.rest_of_page(registers.sp.wrapping_add(PAGE as u64));
    let has_moved = read_line()? != line;
    Ok((!has_moved).then_some(BlockedThread {
        time,
        registers,
        memory,
    }))
}

/// The line of `/proc/PID/syscall` is `running`, or ends in `rsp` and `rip`.
fn parse_registers(line: &str) -> Option<Registers> {
    let number = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
    let mut words = line.split_whitespace().rev();
    let ip = number(words.next()?).filter(|ip| *ip != 0)?;
    let sp = number(words.next()?)?;
    Some(Registers { ip, sp, bp: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The forms are those of proc_pid_syscall(5).
    #[test]
    fn a_thread_has_registers_whether_it_is_blocked_in_a_system_call_or_a_page_fault() {
        let expected = Some(Registers {
            ip: 0x7f12,
            sp: 0x7ffc,
            bp: None,
        });
        assert_eq!(
            parse_registers("202 0x1 0x80 0x0 0x0 0x0 0x0 0x7ffc 0x7f12\n"),
            expected
        );
        assert_eq!(parse_registers("-1 0x7ffc 0x7f12\n"), expected);
        assert_eq!(parse_registers("running\n"), None);
        assert_eq!(parse_registers("-1 0x0 0x0\n"), None);
    }

    #[test]
    fn a_word_is_read_across_pages_and_unmapped_memory_is_not() {
        let bytes: Vec<u8> = (0..3 * PAGE).map(|index| index as u8).collect();
        let start = bytes.as_ptr() as usize;
        let offset = (start + 8).next_multiple_of(PAGE) - 3 - start;
        let mut memory = ProcessMemory {
            file: File::open("/proc/self/mem").unwrap(),
            pages: FxHashMap::default(),
        };
        let word = memory.word((start + offset) as u64).unwrap();
        assert_eq!(word.to_le_bytes(), bytes[offset..][..8]);
        assert_eq!(memory.word(8), None);
    }
}

//! `/tmp/perf-PID.map`, in which JIT compilers and Python name the code that they make.

use std::fs::OpenOptions;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::rc::Rc;

use nix::libc;
use rangemap::RangeMap;

const LONGEST_LINE: u64 = 64 << 10;
const LARGEST_FILE: u64 = 256 << 20;

#[derive(Default)]
pub struct PerfMap {
    /// The bytes that have been read.
    offset: u64,
    /// Later lines replace earlier ones.
    names: RangeMap<u64, Rc<str>>,
}

impl PerfMap {
    /// Reads the lines that are new. Anyone can make a file there, so it must be this user's.
    pub fn read_on(&mut self, pid: u32) {
        let open = |root: &str| {
            let file = OpenOptions::new()
                .read(true)
                .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
                .open(format!("{root}/tmp/perf-{pid}.map"));
            file.ok().filter(|file| {
                file.metadata()
                    .is_ok_and(|it| it.is_file() && it.uid() == nix::unistd::geteuid().as_raw())
            })
        };
        if let Some(mut file) = open(&format!("/proc/{pid}/root")).or_else(|| open(""))
            && file.seek(SeekFrom::Start(self.offset)).is_ok()
        {
            self.read(BufReader::new(file));
        }
    }

    fn read(&mut self, mut file: impl BufRead) {
        let mut line = Vec::new();
        while self.offset < LARGEST_FILE
            && let Ok(length) = file
                .by_ref()
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut line)
            && (line.ends_with(b"\n") || length as u64 == LONGEST_LINE)
        {
            self.offset += length as u64;
            self.add(&String::from_utf8_lossy(&line));
            line.clear();
        }
    }

    fn add(&mut self, line: &str) -> Option<()> {
        let number = |word: &str| u64::from_str_radix(word.trim_start_matches("0x"), 16).ok();
        let (start, rest) = line
            .trim_start_matches('\u{feff}')
            .trim()
            .split_once([' ', '\t'])?;
        let (length, name) = rest.trim_start().split_once([' ', '\t'])?;
        let (start, length) = (number(start)?, number(length).filter(|length| *length > 0)?);
        self.names
            .insert(start..start.checked_add(length)?, name.trim_start().into());
        Some(())
    }

    pub fn at(&self, address: u64) -> Option<&str> {
        self.names.get(&address).map(|name| &**name)
    }
}

#[test]
fn later_lines_win_and_bad_or_unfinished_ones_are_passed_over() {
    let mut map = PerfMap::default();
    map.read(&b"1000 20 old\r\nnonsense\n5 0 empty\n0x1010\t0x20  py::f:/a b.py\nffffffffffffffff 9 over\n2000 8 unfini"[..]);
    let names = [0x1000, 0x1010, 0x102f, 0x1030, 0x2000].map(|address| map.at(address));
    assert_eq!(
        names,
        [
            Some("old"),
            Some("py::f:/a b.py"),
            Some("py::f:/a b.py"),
            None,
            None
        ]
    );
}

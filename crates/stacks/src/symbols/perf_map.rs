//! `/tmp/perf-PID.map`, in which JIT compilers and Python name the code that they generate.

use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::rc::Rc;

use nix::libc;
use nix::unistd::geteuid;
use rangemap::RangeMap;

use crate::symbols::frame::{Frame, demangle};

const LONGEST_LINE: u64 = 64 << 10;
const LARGEST_FILE: u64 = 256 << 20;

/// The names of one process's JIT code. The process appends to its map for as long as it runs.
#[derive(Default)]
pub struct PerfMap {
    bytes_read: u64,
    /// Later lines replace earlier ones.
    names: RangeMap<u64, Rc<str>>,
}

impl PerfMap {
    /// Reads the lines that the process has added since the last call. There may be no map yet.
    pub fn refresh(&mut self, pid: u32) {
        let path = format!("/tmp/perf-{pid}.map");
        let in_container = format!("/proc/{pid}/root{path}");
        let file = open_if_ours(in_container.as_ref()).or_else(|| open_if_ours(path.as_ref()));
        if let Some(file) = file {
            self.read_new_lines(BufReader::new(file));
        }
    }

    pub fn frame_at(&self, address: u64) -> Option<Frame> {
        let name = self.names.get(&address)?;
        Some(Frame::named(demangle(name)))
    }

    /// A last line without its line break is still being written, and is left for the next call.
    fn read_new_lines(&mut self, mut file: impl BufRead + Seek) {
        if file.seek(SeekFrom::Start(self.bytes_read)).is_err() {
            return;
        }
        let mut line = Vec::new();
        while self.bytes_read < LARGEST_FILE
            && let Ok(length) = file
                .by_ref()
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut line)
            && (line.ends_with(b"\n") || length as u64 == LONGEST_LINE)
        {
            self.bytes_read += length as u64;
            if let Some((addresses, name)) = parse_line(&String::from_utf8_lossy(&line)) {
                self.names.insert(addresses, name.into());
            }
            line.clear();
        }
    }
}

/// Anyone can create a file in /tmp, so only a regular file of this user is trusted.
fn open_if_ours(path: &Path) -> Option<File> {
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(path)
        .ok()?;
    let metadata = file.metadata().ok()?;
    (metadata.is_file() && metadata.uid() == geteuid().as_raw()).then_some(file)
}

/// Parses `START LENGTH NAME`, with both numbers in hexadecimal.
fn parse_line(line: &str) -> Option<(std::ops::Range<u64>, &str)> {
    let number = |word: &str| u64::from_str_radix(word.trim_start_matches("0x"), 16).ok();
    let line = line.trim_start_matches('\u{feff}').trim();
    let (start, rest) = line.split_once([' ', '\t'])?;
    let (length, name) = rest.trim_start().split_once([' ', '\t'])?;
    let start = number(start)?;
    let length = number(length).filter(|length| *length > 0)?;
    Some((start..start.checked_add(length)?, name.trim_start()))
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    fn name_at(map: &PerfMap, address: u64) -> Option<String> {
        map.frame_at(address).map(|frame| frame.function)
    }

    #[test]
    fn later_lines_win_and_bad_ones_are_passed_over() {
        let mut map = PerfMap::default();
        map.read_new_lines(Cursor::new(
            "1000 20 old\r\nnonsense\n5 0 empty\n0x1010\t0x20  py::f:/a b.py\n\
             ffffffffffffffff 9 overflows\n",
        ));
        assert_eq!(name_at(&map, 0x1000).unwrap(), "old");
        assert_eq!(name_at(&map, 0x1010).unwrap(), "py::f:/a b.py");
        assert_eq!(name_at(&map, 0x102f).unwrap(), "py::f:/a b.py");
        for address in [5, 0x1030, u64::MAX] {
            assert_eq!(name_at(&map, address), None);
        }
    }

    #[test]
    fn an_unfinished_line_counts_once_it_is_finished() {
        let mut map = PerfMap::default();
        map.read_new_lines(Cursor::new("10 8 first\n20 8 _Z3sec"));
        assert_eq!(name_at(&map, 0x20), None);
        map.read_new_lines(Cursor::new("10 8 first\n20 8 _Z3secv\n"));
        assert_eq!(name_at(&map, 0x20).unwrap(), "sec()");
    }

    #[test]
    fn a_link_or_a_pipe_is_not_taken_for_a_map() {
        let folder = tempfile::tempdir().unwrap();
        let [file, link, pipe] = ["file", "link", "pipe"].map(|name| folder.path().join(name));
        std::fs::write(&file, "10 8 f\n").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
        assert!(open_if_ours(&file).is_some());
        assert!(open_if_ours(&link).is_none());
        assert!(open_if_ours(&pipe).is_none());
    }
}

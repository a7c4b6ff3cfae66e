//! The files that the application's code is mapped from.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use framehop::x86_64::UnwinderX86_64;
use framehop::{ExplicitModuleSectionInfo, Unwinder};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSegment, ReadCache};
use rangemap::RangeMap;
use rustc_hash::FxHashMap;

use crate::records::Mapping;

const VDSO: &str = "[vdso]";
/// `mov rax, 15; syscall`, to which signal handlers return.
const SIGNAL_RETURN: [u8; 9] = [0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];

pub type Elf<'a> = ElfFile64<'a, LittleEndian, &'a ReadCache<&'a File>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ModuleId(usize);

/// A process's executable memory.
pub type Space = RangeMap<u64, Code>;

#[derive(Clone, Copy, PartialEq)]
pub enum Code {
    /// With the address at which the file's first byte would be.
    File(ModuleId, u64),
    Compiled,
}

pub struct Module {
    pub path: PathBuf,
    inode: u64,
    seen: SystemTime,
    /// Read when it is first in a stack.
    tables: Option<Tables>,
    /// Open from then until `symbols` has taken it.
    pub file: Option<File>,
}

#[derive(Default)]
struct Tables {
    /// Each segment's place in the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    /// It has this one file, at the file's own addresses, and so serves every process.
    unwinder: UnwinderX86_64<Arc<[u8]>>,
    /// Its place in the C library's file. framehop cannot get past it.
    signal_return: Option<u64>,
    /// `.eh_frame_hdr`, and its address.
    index: Option<(Arc<[u8]>, u64)>,
}

#[derive(Default)]
pub struct Modules {
    all: Vec<Module>,
    ids: FxHashMap<(PathBuf, u64), ModuleId>,
}

impl Modules {
    pub fn map(&mut self, space: &mut Space, mapping: Mapping) {
        let Mapping {
            addresses,
            offset,
            inode,
            path,
        } = mapping;
        let name = path.as_os_str().as_encoded_bytes();
        let is_file = name.starts_with(b"/")
            && ![&b"//anon"[..], b"/memfd:", b"/dev/zero"]
                .iter()
                .any(|start| name.starts_with(start));
        let code = if is_file || name == VDSO.as_bytes() {
            let id = *self
                .ids
                .entry((path, inode))
                .or_insert_with_key(|(path, _)| {
                    self.all.push(Module {
                        path: path.clone(),
                        inode,
                        seen: SystemTime::now(),
                        tables: None,
                        file: None,
                    });
                    ModuleId(self.all.len() - 1)
                });
            Code::File(id, addresses.start.wrapping_sub(offset))
        } else {
            Code::Compiled
        };
        if !addresses.is_empty() {
            space.insert(addresses, code);
        }
    }

    pub fn get(&mut self, id: ModuleId) -> &mut Module {
        &mut self.all[id.0]
    }
}

/// Every process has the same one, so ours will do.
fn vdso() -> io::Result<File> {
    let maps = fs::read_to_string("/proc/self/maps")?;
    let range = maps
        .lines()
        .find(|line| line.ends_with(VDSO))
        .and_then(|line| line.split(' ').next()?.split_once('-'));
    let [start, end] = <[&str; 2]>::from(range.unwrap_or_default())
        .map(|address| u64::from_str_radix(address, 16).unwrap_or(0));
    let mut image = vec![0; (end - start) as usize];
    File::open("/proc/self/mem")?.read_exact_at(&mut image, start)?;
    let mut file = File::from(nix::sys::memfd::memfd_create(
        c"vdso",
        nix::sys::memfd::MFdFlags::MFD_CLOEXEC,
    )?);
    file.write_all(&image).map(|()| file)
}

impl Module {
    fn tables(&mut self, pid: u32) -> &Tables {
        if self.tables.is_none() {
            self.file = self.open(pid);
            self.tables = self.file.as_ref().and_then(|file| {
                Tables::read(
                    file,
                    self.is_called("libc.") || self.is_called("libpthread"),
                )
            });
        }
        self.tables.get_or_insert_default()
    }

    /// Whether its file's name starts so.
    pub fn is_called(&self, start: &str) -> bool {
        self.path
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
    }

    pub fn is_signal_return(&mut self, pid: u32, offset: u64) -> bool {
        self.tables(pid).signal_return == Some(offset)
    }

    /// The address that the file's tables have for an offset in it, and its unwinder. `None` if it cannot be read.
    pub fn locate(&mut self, pid: u32, offset: u64) -> Option<(u64, &UnwinderX86_64<Arc<[u8]>>)> {
        let tables = self.tables(pid);
        let (place, address) = tables
            .segments
            .iter()
            .find(|(place, _)| place.contains(&offset))?;
        Some((address.wrapping_add(offset - place.start), &tables.unwinder))
    }

    /// That of the function at an address, from the unwind tables' sorted index.
    pub fn function_start(&mut self, pid: u32, address: u64) -> Option<u64> {
        // Version 1, and the encodings that every linker uses: two 32-bit offsets for each function.
        const USUAL: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
        let (index, base) = self.tables(pid).index.as_ref()?;
        let entries = index.strip_prefix(&USUAL)?.get(8..)?.as_chunks::<8>().0;
        let start =
            |entry: &[u8; 8]| base.wrapping_add_signed((i64::from_le_bytes(*entry) as i32).into());
        entries[..entries.partition_point(|entry| start(entry) <= address)]
            .last()
            .map(start)
    }

    fn open(&self, pid: u32) -> Option<File> {
        if self.path == Path::new(VDSO) {
            return vdso().ok();
        }
        // The process may be in a container, or have ended. Overlays number their files anew, so age decides too.
        let inside =
            Path::new(&format!("/proc/{pid}/root")).join(self.path.strip_prefix("/").ok()?);
        let is_it = |about: fs::Metadata| {
            about.is_file()
                && (about.ino() == self.inode
                    || about.modified().is_ok_and(|time| time < self.seen))
        };
        [&inside, &self.path]
            .into_iter()
            .filter(|path| path.metadata().is_ok_and(is_it))
            .find_map(|path| File::open(path).ok())
    }
}

impl Tables {
    /// The file is read and not mapped, since overwriting a mapped one would kill the launcher.
    fn read(file: &File, is_c_library: bool) -> Option<Self> {
        let cache = ReadCache::new(file);
        let elf = Elf::parse(&cache).ok()?;
        let range = |name: &str| {
            elf.section_by_name(name)
                .map(|it| it.address()..it.address().saturating_add(it.size()))
        };
        let data = |name: &str| {
            Some(Arc::from(
                elf.section_by_name(name)?.uncompressed_data().ok()?,
            ))
        };
        let (eh_frame, eh_frame_hdr) = (data(".eh_frame"), data(".eh_frame_hdr"));
        let index = eh_frame_hdr
            .clone()
            .zip(range(".eh_frame_hdr").map(|range| range.start));
        let sections = ExplicitModuleSectionInfo {
            text_svma: range(".text"),
            got_svma: range(".got"),
            eh_frame_svma: range(".eh_frame"),
            eh_frame_hdr_svma: range(".eh_frame_hdr"),
            eh_frame_hdr,
            debug_frame: eh_frame.is_none().then(|| data(".debug_frame")).flatten(),
            eh_frame,
            ..Default::default()
        };
        let mut unwinder = UnwinderX86_64::new();
        unwinder.add_module(framehop::Module::new(
            String::new(),
            0..u32::MAX.into(),
            0,
            sections,
        ));
        let segments = elf.segments().map(|segment| {
            let (start, length) = segment.file_range();
            (start..start.saturating_add(length), segment.address())
        });
        let signal_return = elf
            .section_by_name(".text")
            .filter(|_| is_c_library)
            .and_then(|text| {
                let found = text
                    .data()
                    .ok()?
                    .windows(SIGNAL_RETURN.len())
                    .position(|code| code == SIGNAL_RETURN)?;
                Some(text.file_range()?.0 + found as u64)
            });
        Some(Self {
            segments: segments.collect(),
            unwinder,
            signal_return,
            index,
        })
    }
}

//! A file's symbols, and its debug information, which may be in a file of its own.

use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gimli::{EndianRcSlice, LittleEndian, SectionId};
use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};

use super::{Named, demangle};
use crate::modules::Elf;

/// The launcher shares the job's memory limit, so it reads no more debug information than this.
const MOST_IN_ONE: u64 = 256 << 20;
const MOST_IN_ALL: u64 = 512 << 20;
const DEBUG_ROOT: &str = "/usr/lib/debug";
/// Those that lines and inlined functions need.
const SECTIONS: [SectionId; 10] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];

#[derive(Default)]
pub struct Budget {
    used: u64,
    pub refused: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Symbols {
    /// By address, one for each.
    functions: Vec<(Range<u64>, Box<str>)>,
    lines: Option<addr2line::Context<EndianRcSlice<LittleEndian>>>,
}

/// Where debuggers look for a stripped file's other half: by its build id, and by the name that it gives.
fn debug_files(path: &Path, elf: &Elf) -> Vec<PathBuf> {
    let id: String = elf
        .build_id()
        .ok()
        .flatten()
        .unwrap_or_default()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let by_id = id
        .split_at_checked(2)
        .map(|(first, rest)| format!("{DEBUG_ROOT}/.build-id/{first}/{rest}.debug").into());
    let folder = path.with_file_name("");
    let folders = [
        folder.join(".debug"),
        Path::new(DEBUG_ROOT).join(folder.strip_prefix("/").unwrap_or(&folder)),
        folder,
    ];
    let name = elf
        .gnu_debuglink()
        .ok()
        .flatten()
        .map(|(name, _)| std::ffi::OsStr::from_bytes(name));
    by_id
        .into_iter()
        .chain(folders.iter().filter_map(|folder| Some(folder.join(name?))))
        .collect()
}

impl Symbols {
    pub fn read(path: &Path, file: &File, budget: &mut Budget) -> Option<Self> {
        let cache = ReadCache::new(file);
        let (elf, mut symbols) = (Elf::parse(&cache).ok()?, Self::default());
        symbols.add(path, &elf, budget);
        for other in debug_files(path, &elf)
            .iter()
            .filter(|path| path.is_file())
            .flat_map(File::open)
        {
            let cache = ReadCache::new(&other);
            if let Ok(debug) = Elf::parse(&cache)
                && symbols.lines.is_none()
                && debug.build_id() == elf.build_id()
            {
                symbols.add(path, &debug, budget);
            }
        }
        // Of one function's names, `write` is better known than `__libc_write`. Exported ones come first.
        let underscores = |name: &str| name.starts_with("__") as u8 + name.starts_with('_') as u8;
        symbols
            .functions
            .sort_by_key(|(addresses, name)| (addresses.start, underscores(name)));
        symbols
            .functions
            .dedup_by_key(|(addresses, _)| addresses.start);
        Some(symbols)
    }

    fn add(&mut self, path: &Path, elf: &Elf, budget: &mut Budget) {
        for (table, strings) in [
            (elf.dynamic_symbols(), ".dynstr"),
            (elf.symbols(), ".strtab"),
        ] {
            // Asking each symbol for its name would read the file once for each.
            let strings = elf
                .section_by_name(strings)
                .and_then(|section| section.data().ok())
                .unwrap_or_default();
            let functions = table
                .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition())
                .filter_map(|symbol| {
                    let name = strings
                        .get(symbol.elf_symbol().st_name.get(elf.endian()) as usize..)?
                        .split(|byte| matches!(byte, 0 | b'@'))
                        .next()?;
                    Some((
                        symbol.address()..symbol.address().saturating_add(symbol.size().max(1)),
                        String::from_utf8_lossy(name).into(),
                    ))
                });
            self.functions.extend(functions);
        }
        let section = |id: SectionId| {
            elf.section_by_name(id.name())
                .filter(|_| SECTIONS.contains(&id))?
                .compressed_file_range()
                .ok()
        };
        let bytes = SECTIONS
            .into_iter()
            .filter_map(section)
            .fold(0u64, |sum, range| {
                sum.saturating_add(range.uncompressed_size)
            });
        if bytes > MOST_IN_ONE.min(MOST_IN_ALL - budget.used) {
            budget.refused.push(path.to_owned());
        } else if bytes > 0 {
            budget.used += bytes;
            let load = |id: SectionId| {
                let data =
                    section(id).and_then(|range| range.data(elf.data()).ok()?.decompress().ok());
                Ok::<_, gimli::Error>(EndianRcSlice::new(
                    Rc::from(data.unwrap_or_default()),
                    LittleEndian,
                ))
            };
            self.lines = gimli::Dwarf::load(load)
                .and_then(addr2line::Context::from_dwarf)
                .ok();
        }
    }

    /// The function at an address, then those inlined there.
    pub fn at(&self, address: u64) -> Vec<Named> {
        let mut all: Vec<Named> = Vec::new();
        if let Some(Ok(mut frames)) = self
            .lines
            .as_ref()
            .map(|lines| lines.find_frames(address).skip_all_loads())
        {
            while let Ok(Some(frame)) = frames.next() {
                let name = frame
                    .function
                    .as_ref()
                    .and_then(|function| function.raw_name().ok());
                let source = frame
                    .location
                    .and_then(|it| Some((it.file?.to_owned(), it.line?)));
                all.insert(
                    0,
                    (name.map(|name| demangle(&name)).unwrap_or_default(), source),
                );
            }
        }
        // A symbol's name is the fuller one, and the same with and without debug information.
        let before = &self.functions[..self
            .functions
            .partition_point(|(addresses, _)| addresses.start <= address)];
        if let Some((_, name)) = before
            .last()
            .filter(|(addresses, _)| addresses.contains(&address))
        {
            all.resize(all.len().max(1), Named::default());
            all[0].0 = demangle(name);
        }
        all.retain(|(name, _)| !name.is_empty());
        all
    }
}

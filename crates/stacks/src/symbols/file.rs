//! An ELF file's symbols and debug information. The latter may be in a separate debug file.

use std::ffi::OsStr;
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gimli::{EndianRcSlice, LittleEndian, SectionId};
use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};

use crate::elf::Elf;
use crate::symbols::frame::{Frame, SourceLine, demangle};

const DEBUG_ROOT: &str = "/usr/lib/debug";
/// The DWARF sections that lines and inlined functions need.
const DWARF_SECTIONS: [SectionId; 10] = [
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

/// Limits the debug information that is held in memory, in bytes after decompression.
pub struct DebugInfoBudget {
    per_file: u64,
    remaining: u64,
    refused: Vec<PathBuf>,
}

impl DebugInfoBudget {
    pub fn new(per_file: u64, in_all: u64) -> Self {
        Self {
            per_file,
            remaining: in_all,
            refused: Vec::new(),
        }
    }

    /// The files whose debug information did not fit. Their frames have only symbols' names.
    pub fn refused(&self) -> &[PathBuf] {
        &self.refused
    }

    fn try_spend(&mut self, path: &Path, bytes: u64) -> bool {
        let fits = bytes <= self.per_file.min(self.remaining);
        if fits {
            self.remaining -= bytes;
        } else {
            self.refused.push(path.to_owned());
        }
        fits
    }
}

/// Names the addresses of one file. It holds all that it needs, so the file may change or vanish.
pub struct FileSymbols {
    /// Such as `[libname.so]`: the name of code that has no symbol.
    fallback: String,
    /// Sorted by address, with one name for each function.
    functions: Vec<(Range<u64>, Box<str>)>,
    debug_info: Option<addr2line::Context<EndianRcSlice<LittleEndian>>>,
}

impl FileSymbols {
    /// For a file that could not be opened. Every address is named after the file.
    pub fn none(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Self {
            fallback: format!("[{}]", name.trim_matches(['[', ']'])),
            functions: Vec::new(),
            debug_info: None,
        }
    }

    /// Reads `file`, which was opened at `path`. A file that is not 64-bit ELF has no symbols.
    pub fn read(path: &Path, file: &File, budget: &mut DebugInfoBudget) -> Self {
        let mut symbols = Self::none(path);
        let cache = ReadCache::new(file);
        let Ok(elf) = Elf::parse(&cache) else {
            return symbols;
        };
        symbols.add_functions(&elf);
        symbols.add_debug_info(path, &elf, budget);
        let candidates = debug_file_candidates(path, &elf);
        for debug_file in candidates
            .iter()
            .filter(|path| path.is_file())
            .flat_map(File::open)
        {
            let cache = ReadCache::new(&debug_file);
            if let Ok(debug_elf) = Elf::parse(&cache)
                && symbols.debug_info.is_none()
                && debug_elf.build_id() == elf.build_id()
            {
                symbols.add_functions(&debug_elf);
                symbols.add_debug_info(path, &debug_elf, budget);
            }
        }
        // Of one function's names, `write` is better known than `__libc_write`. The sort is stable,
        // so exported names win a tie.
        let underscores = |name: &str| name.starts_with("__") as u8 + name.starts_with('_') as u8;
        let functions = &mut symbols.functions;
        functions.sort_by_key(|(addresses, name)| (addresses.start, underscores(name)));
        functions.dedup_by_key(|(addresses, _)| addresses.start);
        symbols
    }

    /// The function at one of the file's own addresses, followed by the functions that are inlined
    /// there, the innermost last. There is always at least one frame.
    pub fn frames_at(&self, address: u64) -> Vec<Frame> {
        let mut frames = self.debug_frames_at(address);
        // A symbol's name is the fuller one, and the same with and without debug information.
        if let Some(symbol) = self.symbol_at(address) {
            frames.resize(frames.len().max(1), Frame::default());
            frames[0].function = demangle(symbol);
        }
        frames.retain(|frame| !frame.function.is_empty());
        if frames.is_empty() {
            frames.push(Frame::named(&self.fallback));
        }
        frames
    }

    fn symbol_at(&self, address: u64) -> Option<&str> {
        let after = self
            .functions
            .partition_point(|(addresses, _)| addresses.start <= address);
        let (addresses, name) = self.functions[..after].last()?;
        addresses.contains(&address).then_some(name)
    }

    fn debug_frames_at(&self, address: u64) -> Vec<Frame> {
        let mut frames = Vec::new();
        let Some(debug_info) = &self.debug_info else {
            return frames;
        };
        let Ok(mut innermost_first) = debug_info.find_frames(address).skip_all_loads() else {
            return frames;
        };
        while let Ok(Some(frame)) = innermost_first.next() {
            let name = frame
                .function
                .as_ref()
                .and_then(|function| function.raw_name().ok());
            let source = frame.location.and_then(|location| {
                Some(SourceLine {
                    file: location.file?.to_owned(),
                    line: location.line?,
                })
            });
            frames.push(Frame {
                function: name.map(|name| demangle(&name)).unwrap_or_default(),
                source,
            });
        }
        frames.reverse();
        frames
    }

    fn add_functions(&mut self, elf: &Elf) {
        for (table, strings) in [
            (elf.dynamic_symbols(), ".dynstr"),
            (elf.symbols(), ".strtab"),
        ] {
            // Asking each symbol for its name would take one read of the file for each symbol.
            let strings = elf
                .section_by_name(strings)
                .and_then(|section| section.data().ok())
                .unwrap_or_default();
            let functions = table
                .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition())
                .filter_map(|symbol| {
                    let start = symbol.elf_symbol().st_name.get(elf.endian()) as usize;
                    // `@` begins a symbol's version.
                    let name = strings
                        .get(start..)?
                        .split(|byte| matches!(byte, 0 | b'@'))
                        .next()?;
                    let end = symbol.address().saturating_add(symbol.size().max(1));
                    Some((symbol.address()..end, String::from_utf8_lossy(name).into()))
                });
            self.functions.extend(functions);
        }
    }

    fn add_debug_info(&mut self, path: &Path, elf: &Elf, budget: &mut DebugInfoBudget) {
        let section = |id: SectionId| {
            elf.section_by_name(id.name())
                .filter(|_| DWARF_SECTIONS.contains(&id))?
                .compressed_file_range()
                .ok()
        };
        let bytes = DWARF_SECTIONS
            .into_iter()
            .filter_map(section)
            .map(|range| range.uncompressed_size)
            .fold(0, u64::saturating_add);
        if bytes == 0 || !budget.try_spend(path, bytes) {
            return;
        }
        let load = |id: SectionId| {
            let data = section(id).and_then(|range| range.data(elf.data()).ok()?.decompress().ok());
            let data = Rc::from(data.unwrap_or_default());
            Ok::<_, gimli::Error>(EndianRcSlice::new(data, LittleEndian))
        };
        self.debug_info = gimli::Dwarf::load(load)
            .and_then(addr2line::Context::from_dwarf)
            .ok();
    }
}

/// Where debuggers look for a stripped file's debug file: by build id, then by `.gnu_debuglink`.
fn debug_file_candidates(path: &Path, elf: &Elf) -> Vec<PathBuf> {
    let mut candidates = Vec::new();
    if let Ok(Some([first, rest @ ..])) = elf.build_id() {
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        candidates.push(format!("{DEBUG_ROOT}/.build-id/{first:02x}/{rest}.debug").into());
    }
    if let Ok(Some((name, _checksum))) = elf.gnu_debuglink() {
        let folder = path.with_file_name("");
        let folders = [
            folder.join(".debug"),
            Path::new(DEBUG_ROOT).join(folder.strip_prefix("/").unwrap_or(&folder)),
            folder,
        ];
        candidates.extend(folders.map(|folder| folder.join(OsStr::from_bytes(name))));
    }
    candidates
}

/// These build a library with `cc` and `objcopy`, which come with the linker that Rust needs.
#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use tempfile::TempDir;

    use super::*;

    const SOURCE: &str = r#"static inline __attribute__((always_inline)) void inner(void) {
    __asm__ volatile(".globl mark; mark: nop");
}
void outer(void) {
    inner();
}
void __outer(void) __attribute__((alias("outer")));
"#;
    const INLINED: [(&str, Option<u32>); 2] = [("outer", Some(5)), ("inner", Some(2))];

    struct Library {
        folder: TempDir,
        /// The address of the `nop`.
        mark: u64,
    }

    impl Library {
        fn build() -> Self {
            let mut library = Self {
                folder: tempfile::tempdir().unwrap(),
                mark: 0,
            };
            fs::write(library.folder.path().join("a.c"), SOURCE).unwrap();
            library.run("cc -g -O2 -shared -nostdlib -Wl,--build-id a.c -o liba.so");
            let bytes = fs::read(library.path()).unwrap();
            let elf = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*bytes).unwrap();
            library.mark = elf.symbol_by_name("mark").unwrap().address();
            library
        }

        fn path(&self) -> PathBuf {
            self.folder.path().join("liba.so")
        }

        fn run(&self, line: &str) {
            let words: Vec<&str> = line.split(' ').collect();
            let status = Command::new(words[0])
                .args(&words[1..])
                .current_dir(&self.folder)
                .status();
            assert!(status.unwrap().success(), "{line}");
        }

        fn read_within(&self, budget: &mut DebugInfoBudget) -> FileSymbols {
            FileSymbols::read(&self.path(), &File::open(self.path()).unwrap(), budget)
        }

        fn read(&self) -> FileSymbols {
            self.read_within(&mut DebugInfoBudget::new(u64::MAX, u64::MAX))
        }
    }

    #[track_caller]
    fn assert_frames(symbols: &FileSymbols, address: u64, expected: &[(&str, Option<u32>)]) {
        let frames = symbols.frames_at(address);
        let line = |frame: &Frame| frame.source.as_ref().map(|source| source.line);
        let found: Vec<_> = frames
            .iter()
            .map(|frame| (&*frame.function, line(frame)))
            .collect();
        assert_eq!(found, expected);
    }

    #[test]
    fn inlined_functions_have_their_lines_even_after_the_file_is_overwritten() {
        let library = Library::build();
        let symbols = library.read();
        fs::write(library.path(), "").unwrap();
        assert_frames(&symbols, library.mark, &INLINED);
        assert_frames(&symbols, 1, &[("[liba.so]", None)]);
        assert_frames(&library.read(), library.mark, &[("[liba.so]", None)]);
    }

    #[test]
    fn a_compressed_debug_file_is_used_only_if_it_is_of_the_same_build() {
        let library = Library::build();
        library.run("objcopy --only-keep-debug --compress-debug-sections liba.so a.debug");
        library.run("objcopy --strip-all --add-gnu-debuglink=a.debug liba.so");
        assert_frames(&library.read(), library.mark, &INLINED);

        library.run("cc -g -O2 -shared -nostdlib -Wl,--build-id=0x1234 a.c -o a.debug");
        assert_frames(&library.read(), library.mark, &[("outer", None)]);
    }

    #[test]
    fn debug_information_beyond_the_budget_is_refused_by_name() {
        let library = Library::build();
        for (per_file, in_all) in [(10, u64::MAX), (u64::MAX, 10)] {
            let mut budget = DebugInfoBudget::new(per_file, in_all);
            let symbols = library.read_within(&mut budget);
            assert_frames(&symbols, library.mark, &[("outer", None)]);
            assert_eq!(budget.refused(), [library.path()]);
        }
    }
}

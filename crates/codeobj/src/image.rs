//! A code object as the loader lays it out in memory, where addresses are offsets.

use std::cell::LazyCell;
use std::collections::HashMap;

use object::LittleEndian as LE;
use object::elf::{self, Dyn64, FileHeader64, Sym64};
use object::read::ReadRef;
use object::read::elf::{Dyn, FileHeader, GnuHashTable, ProgramHeader, Sym};
use xxhash_rust::xxh3::Xxh3;

use crate::{Arch, Descriptor, Metadata, metadata};

pub struct LoadedImage<'a> {
    bytes: &'a [u8],
    symbols: &'a [Sym64<LE>],
    strings: u64,
    /// The ends of the segments that hold code.
    code_ends: Vec<u64>,
    notes: Vec<&'a [u8]>,
}

impl<'a> LoadedImage<'a> {
    /// Finds the dynamic symbols. Section headers are not loaded, so it goes by the segments.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let segments = FileHeader64::<LE>::parse(bytes)
            .ok()?
            .program_headers(LE, bytes)
            .ok()?;
        let dynamic = segments
            .iter()
            .find(|segment| segment.p_type(LE) == elf::PT_DYNAMIC)?;
        let count = dynamic.p_memsz(LE) as usize / size_of::<Dyn64<LE>>();
        let entries: &[Dyn64<LE>] = bytes.read_slice_at(dynamic.p_vaddr(LE), count).ok()?;
        let table = |tag| {
            entries
                .iter()
                .find(|entry| entry.d_tag(LE) == tag)
                .map(|entry| entry.d_val(LE))
        };
        let symbol_count = match table(elf::DT_HASH) {
            Some(hash) => bytes
                .read_at::<object::U32<LE>>(hash.checked_add(4)?)
                .ok()?
                .get(LE),
            None => {
                let hash = bytes.get(table(elf::DT_GNU_HASH)? as usize..)?;
                GnuHashTable::<FileHeader64<LE>>::parse(LE, hash)
                    .ok()?
                    .symbol_table_length(LE)?
            }
        };
        let code_ends = segments
            .iter()
            .filter(|segment| {
                segment.p_type(LE) == elf::PT_LOAD && segment.p_flags(LE).contains(elf::PF_X)
            })
            .map(|segment| segment.p_vaddr(LE).saturating_add(segment.p_memsz(LE)))
            .collect();
        let symbols = bytes
            .read_slice_at(table(elf::DT_SYMTAB)?, symbol_count as usize)
            .ok()?;
        let notes = segments
            .iter()
            .filter(|segment| segment.p_type(LE) == elf::PT_NOTE);
        let notes = notes
            .filter_map(|segment| {
                bytes
                    .read_bytes_at(segment.p_vaddr(LE), segment.p_filesz(LE))
                    .ok()
            })
            .collect();
        Some(Self {
            notes,
            bytes,
            symbols,
            strings: table(elf::DT_STRTAB)?,
            code_ends,
        })
    }

    /// Each kernel's symbol and metadata. This reads all of it, which may be megabytes.
    pub fn metadata(&self) -> Vec<(&'a [u8], Metadata)> {
        let addresses: LazyCell<HashMap<&[u8], u64>, _> = LazyCell::new(|| {
            self.symbols
                .iter()
                .filter_map(|it| Some((self.name(it)?, it.st_value(LE))))
                .collect()
        });
        let mut all = Vec::new();
        for note in self
            .notes
            .iter()
            .flat_map(|bytes| metadata::parse(bytes))
            .flatten()
        {
            let arch = metadata::target_in(note.target).and_then(Arch::parse);
            all.extend(note.kernels.iter().map(|entry| {
                let symbol = entry.symbol.as_bytes();
                let allocated = |arch| {
                    let bytes = self.bytes.get(*addresses.get(symbol)? as usize..)?;
                    Some(Descriptor::parse(bytes)?.registers(arch))
                };
                (symbol, entry.metadata(arch, allocated))
            }));
        }
        all
    }

    fn name(&self, symbol: &Sym64<LE>) -> Option<&'a [u8]> {
        let start = self.strings.checked_add(symbol.st_name(LE).into())?;
        self.bytes
            .read_bytes_at_until(start..self.bytes.len() as u64, 0)
            .ok()
    }

    /// The symbol of the descriptor at `address`, if it is exported. It ends in `.kd`.
    pub fn descriptor_symbol(&self, address: u64) -> Option<&'a [u8]> {
        let there = self
            .symbols
            .iter()
            .filter(|symbol| symbol.st_value(LE) == address);
        there
            .filter_map(|symbol| self.name(symbol))
            .find(|name| name.ends_with(b".kd"))
    }

    /// A hash of the kernel's instructions and settings, the same in every process that loads it.
    pub fn code_hash(&self, address: u64) -> Option<u64> {
        let descriptor = Descriptor::parse(self.bytes.get(address as usize..)?)?;
        let entry = descriptor.entry(address);
        let sized = self
            .symbols
            .iter()
            .find(|symbol| symbol.st_value(LE) == entry && symbol.st_size(LE) > 0);
        // Kernels written in assembly often have no size. They run up to whatever follows.
        let next = || {
            let starts = self.symbols.iter().map(|symbol| symbol.st_value(LE));
            starts
                .chain(self.code_ends.iter().copied())
                .filter(|start| *start > entry)
                .min()
        };
        let end = sized
            .map(|symbol| entry.saturating_add(symbol.st_size(LE)))
            .or_else(next)?;
        let mut hash = Xxh3::new();
        descriptor
            .settings()
            .iter()
            .for_each(|part| hash.update(part));
        hash.update(self.bytes.get(entry as usize..end as usize)?);
        Some(hash.digest())
    }
}

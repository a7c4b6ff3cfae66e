//! A code object as the loader lays it out in memory, where addresses are offsets.

use std::cell::LazyCell;
use std::collections::HashMap;

use gpus::Arch;
use object::LittleEndian as LE;
use object::elf::{self, Dyn64, FileHeader64, Sym64};
use object::read::ReadRef;
use object::read::elf::{Dyn, FileHeader, GnuHashTable, ProgramHeader, Sym};
use xxhash_rust::xxh3::Xxh3;

use crate::descriptor::Descriptor;
use crate::metadata::Metadata;
use crate::note;

pub struct LoadedImage<'a> {
    bytes: &'a [u8],
    symbols: &'a [Sym64<LE>],
    /// The address of the symbols' names.
    strings: u64,
    /// The ends of the segments that hold code.
    code_ends: Vec<u64>,
    notes: Vec<&'a [u8]>,
}

impl<'a> LoadedImage<'a> {
    /// Finds the dynamic symbols through the segments, since section headers are not loaded.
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
        let dynamic_value = |tag| {
            entries
                .iter()
                .find(|entry| entry.d_tag(LE) == tag)
                .map(|entry| entry.d_val(LE))
        };
        let symbol_count = match dynamic_value(elf::DT_HASH) {
            Some(hash) => bytes
                .read_at::<object::U32<LE>>(hash.checked_add(4)?)
                .ok()?
                .get(LE),
            None => {
                let hash = bytes.get(dynamic_value(elf::DT_GNU_HASH)? as usize..)?;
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
            .read_slice_at(dynamic_value(elf::DT_SYMTAB)?, symbol_count as usize)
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
            strings: dynamic_value(elf::DT_STRTAB)?,
            code_ends,
        })
    }

    /// Each kernel's symbol and metadata. This parses all notes, which may be megabytes. Kernels
    /// whose note is damaged are left out, and so are recorded without metadata.
    pub fn metadata(&self) -> Vec<(&'a [u8], Metadata)> {
        let addresses: LazyCell<HashMap<&[u8], u64>, _> = LazyCell::new(|| {
            self.symbols
                .iter()
                .filter_map(|symbol| Some((self.name(symbol)?, symbol.st_value(LE))))
                .collect()
        });
        let mut kernels = Vec::new();
        for note in self
            .notes
            .iter()
            .flat_map(|bytes| note::parse(bytes))
            .flatten()
        {
            let arch = note::target_in(note.target).and_then(Arch::parse);
            kernels.extend(note.kernels.iter().map(|entry| {
                let symbol = entry.symbol.as_bytes();
                let allocated = |arch| {
                    let bytes = self.bytes.get(*addresses.get(symbol)? as usize..)?;
                    Some(Descriptor::parse(bytes)?.registers(arch))
                };
                (symbol, entry.metadata(arch, allocated))
            }));
        }
        kernels
    }

    fn name(&self, symbol: &Sym64<LE>) -> Option<&'a [u8]> {
        let start = self.strings.checked_add(symbol.st_name(LE).into())?;
        self.bytes
            .read_bytes_at_until(start..self.bytes.len() as u64, 0)
            .ok()
    }

    /// The symbol of the descriptor at `address`, if it is exported. Such symbols end in `.kd`.
    pub fn descriptor_symbol(&self, address: u64) -> Option<&'a [u8]> {
        self.symbols
            .iter()
            .filter(|symbol| symbol.st_value(LE) == address)
            .filter_map(|symbol| self.name(symbol))
            .find(|name| name.ends_with(b".kd"))
    }

    /// A hash of the instructions and settings of the kernel whose descriptor is at `address`. It
    /// is the same in every process.
    pub fn code_hash(&self, address: u64) -> Option<u64> {
        let descriptor = Descriptor::parse(self.bytes.get(address as usize..)?)?;
        let entry = descriptor.entry(address);
        let sized_symbol = self
            .symbols
            .iter()
            .find(|symbol| symbol.st_value(LE) == entry && symbol.st_size(LE) > 0);
        // Kernels written in assembly often have no size. They run up to whatever follows.
        let next_start = || {
            let starts = self.symbols.iter().map(|symbol| symbol.st_value(LE));
            starts
                .chain(self.code_ends.iter().copied())
                .filter(|start| *start > entry)
                .min()
        };
        let end = sized_symbol
            .map(|symbol| entry.saturating_add(symbol.st_size(LE)))
            .or_else(next_start)?;
        let mut hash = Xxh3::new();
        for part in descriptor.settings() {
            hash.update(part);
        }
        hash.update(self.bytes.get(entry as usize..end as usize)?);
        Some(hash.digest())
    }
}

/// The addresses are those that `llvm-readelf` gives for the fixture.
#[cfg(test)]
mod tests {
    use super::*;

    const TILES: u64 = 0x800;
    const STACKED: u64 = 0x840;

    /// Copies the fixture's three segments to their addresses, as the loader does.
    fn loaded() -> Vec<u8> {
        let file = include_bytes!("../fixtures/gfx942.co");
        let mut image = vec![0; 0x3000];
        for (offset, address, size) in
            [(0, 0, 0x880), (0x900, 0x1900, 0x580), (0xe80, 0x2e80, 0x70)]
        {
            image[address..][..size].copy_from_slice(&file[offset..][..size]);
        }
        image
    }

    #[test]
    fn symbols_and_metadata_are_found_without_section_headers() {
        let bytes = loaded();
        let image = LoadedImage::parse(&bytes).unwrap();
        assert_eq!(image.descriptor_symbol(STACKED), Some(&b"stacked.kd"[..]));
        assert_eq!(image.descriptor_symbol(0x1900), None);
        let (symbol, metadata) = image.metadata()[0];
        assert_eq!(
            (symbol, metadata.agprs, metadata.sgprs),
            (&b"tiles.kd"[..], 16, 11)
        );
    }

    #[test]
    fn a_hash_follows_its_own_kernels_code_and_settings_only() {
        let hash = |bytes: &[u8]| LoadedImage::parse(bytes).unwrap().code_hash(TILES).unwrap();
        // `tiles` has 56 bytes of code at 0x1900.
        for (address, matters) in [
            (0x1937, true),
            (0x1938, false),
            (TILES, true),
            (STACKED, false),
        ] {
            let mut changed = loaded();
            changed[address as usize] ^= 1;
            assert_eq!(hash(&changed) != hash(&loaded()), matters, "{address:#x}");
        }
    }
}

//! What a file says of itself: its build, and where its exported variables are.

use std::fs::File;

use object::read::elf::ProgramHeader;
use object::{LittleEndian, Object, ObjectSymbol, ReadCache, elf};

use crate::elf::Elf;
use crate::unwind::address_space::Mapping;

pub fn build_id(file: &File) -> Option<Vec<u8>> {
    let cache = ReadCache::new(file);
    Some(Elf::parse(&cache).ok()?.build_id().ok()??.to_vec())
}

/// The addresses of some of a file's exported symbols, in a process that has its code at `mapping`.
pub fn exported<const N: usize>(
    file: &File,
    mapping: &Mapping,
    names: [&str; N],
) -> Option<[Option<u64>; N]> {
    let cache = ReadCache::new(file);
    let elf = Elf::parse(&cache).ok()?;
    let mut segments = elf.elf_program_headers().iter();
    let code = segments.find(|it| {
        it.p_type(LittleEndian) == elf::PT_LOAD && it.p_flags(LittleEndian).contains(elf::PF_X)
    })?;
    let bias = (mapping.addresses.start.wrapping_sub(mapping.file_offset))
        .wrapping_add(code.p_offset(LittleEndian))
        .wrapping_sub(code.p_vaddr(LittleEndian));
    let mut addresses = [None; N];
    for symbol in elf.dynamic_symbols().filter(ObjectSymbol::is_definition) {
        if let Some(index) = names.iter().position(|name| symbol.name() == Ok(name)) {
            addresses[index] = Some(symbol.address().wrapping_add(bias));
        }
    }
    Some(addresses)
}

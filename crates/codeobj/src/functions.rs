//! The machine code of each function in a code object.

use object::read::elf::ElfFile64;
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, SymbolKind};

pub struct Function<'a> {
    /// Mangled, and for a kernel without `.kd`.
    pub symbol: &'a str,
    pub address: u64,
    pub code: &'a [u8],
}

/// In the order of their addresses. One that states no size, as assembly may not, lasts until the
/// next. Bytes that are no code object have none.
pub fn functions_in(code_object: &[u8]) -> Vec<Function<'_>> {
    let Ok(file) = ElfFile64::<LE>::parse(code_object) else {
        return Vec::new();
    };
    let symbols = file.dynamic_symbols().chain(file.symbols());
    let mut symbols = Vec::from_iter(symbols.filter(|symbol| symbol.kind() == SymbolKind::Text));
    symbols.sort_by_key(|symbol| symbol.address());
    symbols.dedup_by_key(|symbol| symbol.address());
    let function = |index: usize| {
        let symbol = &symbols[index];
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let rest = section
            .data()
            .ok()?
            .get(symbol.address().checked_sub(section.address())? as usize..)?;
        let bytes = match symbol.size() {
            0 => symbols
                .get(index + 1)
                .map_or(u64::MAX, |next| next.address() - symbol.address()),
            size => size,
        };
        Some(Function {
            symbol: symbol.name().ok()?,
            address: symbol.address(),
            code: &rest[..rest.len().min(bytes as usize)],
        })
    };
    (0..symbols.len()).filter_map(function).collect()
}

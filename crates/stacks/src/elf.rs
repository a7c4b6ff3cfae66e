//! The one way in which this crate opens ELF files.

use std::fs::File;

use object::read::elf::ElfFile64;
use object::{LittleEndian, ReadCache};

/// An ELF file whose parts are read on demand, and not mapped.
pub type Elf<'a> = ElfFile64<'a, LittleEndian, &'a ReadCache<&'a File>>;

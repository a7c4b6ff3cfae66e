//! Finding out which kernel a dispatch runs, from the GPU's own copy of the code.

use std::collections::HashMap;
use std::sync::Arc;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, Sym64};
use object::read::ReadRef;
use object::read::elf::{Dyn, FileHeader, ProgramHeader, Sym};

use super::blit::Effect;
use super::bus;
use crate::config;
use crate::memory::Memory;
use crate::samples::Sample;

const PAGE: u64 = 4096;
const DESCRIPTOR_BYTES: u64 = 64;
const ENTRY_OFFSET: u64 = 16;

pub struct Kernel {
    /// The mangled name. ROCr's own copy kernels are bare code and have none.
    pub name: Option<String>,
    pub effect: Effect,
    pub sample: Option<&'static Sample>,
}

#[derive(Default)]
pub struct Kernels {
    known: HashMap<u64, Arc<Kernel>>,
}

impl Kernels {
    /// Forgets what addresses meant. ROCr flushes the instruction cache whenever it loads code.
    pub fn flush(&mut self) {
        self.known.clear();
    }

    pub fn at(&mut self, memory: &Memory, gpu: usize, descriptor: u64) -> Option<Arc<Kernel>> {
        if let Some(kernel) = self.known.get(&descriptor) {
            return Some(Arc::clone(kernel));
        }
        let allocation = memory.mapped_at(gpu, descriptor, DESCRIPTOR_BYTES)?;
        let pages = (allocation.address / PAGE..=descriptor / PAGE)
            .rev()
            .map(|page| page * PAGE);
        let name = pages
            .into_iter()
            .find(|page| bus::slice::<u8>(*page, 4) == elf::ELFMAG)
            .and_then(|base| name_in(bus::slice(base, allocation.end() - base), descriptor - base));
        let effect = match &name {
            Some(name) => Effect::of_named(name),
            None => {
                Effect::of_bare(descriptor.wrapping_add(bus::read64(descriptor + ENTRY_OFFSET)))
            }
        };
        let sample = name
            .as_ref()
            .and_then(|name| config::get().samples.get(name));
        Some(Arc::clone(self.known.entry(descriptor).or_insert(
            Arc::new(Kernel {
                name,
                effect,
                sample,
            }),
        )))
    }
}

/// The kernel whose descriptor lies at `offset` in a loaded code object.
fn name_in(image: &[u8], offset: u64) -> Option<String> {
    let headers = FileHeader64::<LE>::parse(image)
        .ok()?
        .program_headers(LE, image)
        .ok()?;
    let segment = headers
        .iter()
        .find(|header| header.p_type(LE) == elf::PT_DYNAMIC)?;
    let entries: &[elf::Dyn64<LE>] = image
        .read_slice_at(segment.p_vaddr(LE), segment.p_memsz(LE) as usize / 16)
        .ok()?;
    let table = |tag| {
        entries
            .iter()
            .find(|entry| entry.d_tag(LE) == tag)
            .map(|entry| entry.d_val(LE))
    };
    let count = image
        .read_at::<object::U32<LE>>(table(elf::DT_HASH)? + 4)
        .ok()?
        .get(LE);
    let symbols: &[Sym64<LE>] = image
        .read_slice_at(table(elf::DT_SYMTAB)?, count as usize)
        .ok()?;
    let strings = table(elf::DT_STRTAB)?;
    symbols
        .iter()
        .filter(|symbol| symbol.st_value(LE) == offset)
        .find_map(|symbol| {
            let start = strings + u64::from(symbol.st_name(LE));
            let name = image
                .read_bytes_at_until(start..image.len() as u64, 0)
                .ok()?;
            Some(String::from_utf8_lossy(name.strip_suffix(b".kd")?).into_owned())
        })
}

//! The kernels of a recording. A kernel is its name and its code, whichever processes ran it.

use std::collections::HashMap;

use codeobj::{Arch, Descriptor, Registers};
use shard::Resources;

use crate::NameStyle;

/// rocprofv3 rounds static LDS up to this.
const LDS_BLOCK: u32 = 512;

#[derive(Clone, Debug)]
pub struct Kernel {
    /// From 1, in the order that kernels first appear in the output.
    pub id: usize,
    pub name: String,
    pub symbol: Vec<u8>,
    pub descriptor: Option<Descriptor>,
    pub registers: Option<Registers>,
    pub static_lds_bytes: Option<u32>,
}

impl Kernel {
    pub fn lds_block_bytes(&self) -> Option<u32> {
        self.static_lds_bytes?.checked_next_multiple_of(LDS_BLOCK)
    }
}

pub struct Kernels {
    style: NameStyle,
    indexes: HashMap<(Vec<u8>, u64), usize>,
    list: Vec<Kernel>,
}

impl Kernels {
    pub fn new(style: NameStyle) -> Self {
        Self { style, indexes: HashMap::new(), list: Vec::new() }
    }

    /// The index of a process's kernel. `None` stands for one whose record was lost.
    pub fn index(&mut self, record: Option<&shard::Kernel>, arch: Option<Arch>) -> usize {
        let key = record
            .map_or((b"<unknown kernel>".to_vec(), 0), |it| (it.symbol.clone(), it.code_hash));
        *self.indexes.entry(key).or_insert_with_key(|(symbol, _)| {
            let resources = record.map(|record| &record.resources);
            let descriptor = if let Some(Resources::Descriptor(bytes)) = resources {
                Descriptor::parse(bytes)
            } else {
                None
            };
            let (registers, static_lds_bytes) = match resources {
                Some(&Resources::Reported { vgprs, agprs, sgprs, static_lds_bytes }) => {
                    (Some(Registers { vgprs, agprs, sgprs }), Some(static_lds_bytes))
                }
                _ => (
                    descriptor.zip(arch).map(|(it, arch)| it.registers(arch)),
                    descriptor.as_ref().map(Descriptor::static_lds_bytes),
                ),
            };
            let (id, name) = (self.list.len() + 1, self.style.apply(symbol));
            self.list.push(Kernel {
                id,
                name,
                symbol: symbol.clone(),
                descriptor,
                registers,
                static_lds_bytes,
            });
            self.list.len() - 1
        })
    }

    pub fn all(&self) -> &[Kernel] {
        &self.list
    }

    pub fn get(&self, index: usize) -> &Kernel {
        &self.list[index]
    }
}

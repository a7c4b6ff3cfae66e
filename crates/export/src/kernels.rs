//! The kernels of a recording. A kernel is its name and its code, whichever processes ran it.

use std::collections::HashMap;

use codeobj::{Arch, Descriptor, Metadata, Needs, Registers};
use shard::Resources;

use crate::NameStyle;

/// rocprofv3 rounds static LDS up to this.
const LDS_BLOCK: u32 = 512;

#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// From 1, in the order that kernels first appear in the output.
    pub id: usize,
    pub name: String,
    pub symbol: Vec<u8>,
    pub code_hash: u64,
    pub arch: Option<Arch>,
    pub metadata: Option<Metadata>,
    pub descriptor: Option<Descriptor>,
    pub registers: Option<Registers>,
    pub static_lds_bytes: Option<u32>,
}

impl Kernel {
    /// With its metadata held against what is allocated.
    pub fn corrected(self) -> Self {
        let metadata = self
            .metadata
            .map(|stated| match self.registers.zip(self.arch) {
                Some((allocated, arch)) => stated.corrected(allocated, arch),
                None => stated,
            });
        Self { metadata, ..self }
    }

    /// The compiler's figures, or else what is allocated.
    pub fn exact_registers(&self) -> Option<Registers> {
        let exact = self.metadata.zip(self.arch).map(|(it, arch)| Registers {
            vgprs: it.vgprs(arch),
            agprs: it.agprs,
            sgprs: it.sgprs,
        });
        exact.or(self.registers)
    }

    /// Those of a launch with this many work-items in a workgroup, and this much LDS in all.
    pub fn needs(&self, workgroup: u32, lds_bytes: u32) -> Option<Needs> {
        let (arch, registers) = (self.arch?, self.exact_registers()?);
        // rocprofiler-sdk 1.0 takes gfx950 for an older GPU, and gives half of its registers, all as VGPRs.
        if self.descriptor.is_none()
            && self.metadata.is_none()
            && (arch.major, arch.minor, registers.agprs) == (9, 5, 0)
        {
            return None;
        }
        Some(Needs {
            lds_bytes,
            workgroup: [workgroup; 2],
            is_cu_mode: self.descriptor.is_some_and(|it| it.is_cu_mode()),
            ..Needs::new(arch, self.metadata, self.registers.unwrap_or(registers))
        })
    }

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
        Self {
            style,
            indexes: HashMap::new(),
            list: Vec::new(),
        }
    }

    /// The index of a process's kernel. `None` stands for one whose record was lost.
    pub fn index(&mut self, record: Option<&shard::Kernel>, arch: Option<Arch>) -> usize {
        let key = record.map_or((b"<unknown kernel>".to_vec(), 0), |it| {
            (it.symbol.clone(), it.code_hash)
        });
        *self
            .indexes
            .entry(key)
            .or_insert_with_key(|(symbol, code_hash)| {
                let resources = record.map(|record| &record.resources);
                let descriptor = if let Some(Resources::Descriptor(bytes)) = resources {
                    Descriptor::parse(bytes)
                } else {
                    None
                };
                let (registers, static_lds_bytes) = match resources {
                    Some(&Resources::Reported {
                        vgprs,
                        agprs,
                        sgprs,
                        static_lds_bytes,
                    }) => (
                        Some(Registers {
                            vgprs,
                            agprs,
                            sgprs,
                        }),
                        Some(static_lds_bytes),
                    ),
                    _ => (
                        descriptor.zip(arch).map(|(it, arch)| it.registers(arch)),
                        descriptor.as_ref().map(Descriptor::static_lds_bytes),
                    ),
                };
                let (id, name) = (self.list.len() + 1, self.style.apply(symbol));
                let kernel = Kernel {
                    id,
                    name,
                    symbol: symbol.clone(),
                    code_hash: *code_hash,
                    arch,
                    metadata: record.and_then(|it| it.metadata).map(Metadata::from),
                    descriptor,
                    registers,
                    static_lds_bytes,
                };
                self.list.push(kernel.corrected());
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

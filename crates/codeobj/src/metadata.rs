//! What the compiler says of each kernel, in a code object's notes.

use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::NoteIterator;
use serde::{Deserialize, Serialize};

use crate::{Arch, Needs, Registers};

const OWNER: &[u8] = b"AMDGPU";
const MESSAGE_PACK: u32 = 32;
const DEEPEST: usize = 16;

/// Exact figures, where a descriptor has only what is allocated. rocpd files hold it as JSON, so its fields stay as they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    /// Where AGPRs share a file with VGPRs, both and the gap between them.
    pub vector_registers: u32,
    pub agprs: u32,
    pub sgprs: u32,
    pub vgpr_spills: u32,
    pub sgpr_spills: u32,
    pub wave_size: u32,
}

impl From<shard::KernelMetadata> for Metadata {
    fn from(metadata: shard::KernelMetadata) -> Self {
        Self {
            vector_registers: metadata.vector_registers,
            agprs: metadata.agprs,
            sgprs: metadata.sgprs,
            vgpr_spills: metadata.vgpr_spills,
            sgpr_spills: metadata.sgpr_spills,
            wave_size: metadata.wave_size,
        }
    }
}

impl From<Metadata> for shard::KernelMetadata {
    fn from(metadata: Metadata) -> Self {
        Self {
            vector_registers: metadata.vector_registers,
            agprs: metadata.agprs,
            sgprs: metadata.sgprs,
            vgpr_spills: metadata.vgpr_spills,
            sgpr_spills: metadata.sgpr_spills,
            wave_size: metadata.wave_size,
        }
    }
}

impl Metadata {
    /// Beside AGPRs, this is rounded up to 4.
    pub fn vgprs(&self, arch: Arch) -> u32 {
        if arch.has_unified_registers() {
            self.vector_registers.saturating_sub(self.agprs)
        } else {
            self.vector_registers
        }
    }

    /// Metadata that was written by hand may state fewer registers than the descriptor has, which is what the GPU goes by.
    ///
    /// The compiler also allocates more than a kernel uses, but only just enough to keep one more wave out.
    pub fn corrected(self, allocated: Registers, arch: Arch) -> Self {
        let is_padding = Needs::new(arch, Some(self), allocated).reserved_registers > 0;
        if is_padding {
            self
        } else {
            self.with_all_of(allocated, arch)
        }
    }

    fn with_all_of(self, allocated: Registers, arch: Arch) -> Self {
        let total = arch.vector_registers(allocated.vgprs, allocated.agprs);
        let is_understated = total.saturating_sub(self.vector_registers.max(1))
            >= arch.descriptor_granule(self.wave_size);
        let vector_registers = if is_understated {
            total
        } else {
            self.vector_registers
        };
        let agprs = match arch.has_unified_registers() && (is_understated || self.agprs == 0) {
            true => vector_registers.saturating_sub(allocated.vgprs),
            false => self.agprs,
        };
        Self {
            vector_registers,
            agprs,
            ..self
        }
    }
}

/// `Metadata` is not flattened into it, since that would make serde keep every argument list in memory.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Entry<'a> {
    #[serde(rename = ".symbol")]
    pub symbol: &'a str,
    #[serde(rename = ".group_segment_fixed_size")]
    pub static_lds_bytes: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    pub scratch_bytes: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub largest_workgroup: u32,
    #[serde(rename = ".reqd_workgroup_size")]
    pub required_workgroup: Option<[u32; 3]>,
    #[serde(rename = ".vgpr_count")]
    vector_registers: u32,
    /// The compiler always states it where a GPU has AGPRs. Tensile does not.
    #[serde(rename = ".agpr_count")]
    agprs: Option<u32>,
    #[serde(rename = ".sgpr_count")]
    sgprs: u32,
    #[serde(rename = ".vgpr_spill_count")]
    vgpr_spills: u32,
    #[serde(rename = ".sgpr_spill_count")]
    sgpr_spills: u32,
    #[serde(rename = ".wavefront_size")]
    wave_size: u32,
}

impl Entry<'_> {
    /// `allocated` gives the registers in its descriptor, and is called only if the entry leaves some out.
    pub fn metadata(
        &self,
        arch: Option<Arch>,
        allocated: impl FnOnce(Arch) -> Option<Registers>,
    ) -> Metadata {
        let &Self {
            vector_registers,
            sgprs,
            vgpr_spills,
            sgpr_spills,
            wave_size,
            ..
        } = self;
        let agprs = self.agprs.unwrap_or(0);
        let stated = Metadata {
            vector_registers,
            agprs,
            sgprs,
            vgpr_spills,
            sgpr_spills,
            wave_size,
        };
        arch.filter(|arch| arch.has_unified_registers() && self.agprs.is_none())
            .and_then(|arch| Some(stated.with_all_of(allocated(arch)?, arch)))
            .unwrap_or(stated)
    }
}

/// The target in a bundle's id or a note, such as `gfx942:xnack-`.
pub(crate) fn target_in(id: &str) -> Option<&str> {
    id.find("-gfx").map(|start| &id[start + 1..])
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Note<'a> {
    /// Such as `amdgcn-amd-amdhsa--gfx942:xnack-`.
    #[serde(rename = "amdhsa.target")]
    pub target: &'a str,
    #[serde(borrow, rename = "amdhsa.kernels")]
    pub kernels: Vec<Entry<'a>>,
}

/// The metadata among the notes of one section or segment.
pub(crate) fn parse(bytes: &[u8]) -> Result<Vec<Note<'_>>, String> {
    let damaged =
        |error: &dyn std::fmt::Display| format!("its kernels' metadata is damaged: {error}");
    let mut notes =
        NoteIterator::<FileHeader64<LE>>::new(LE, 4, bytes).map_err(|error| damaged(&error))?;
    let mut all = Vec::new();
    while let Some(note) = notes.next().map_err(|error| damaged(&error))? {
        if note.name() == OWNER && note.n_type(LE).0 == MESSAGE_PACK {
            let mut reader = rmp_serde::Deserializer::from_read_ref(note.desc());
            reader.set_max_depth(DEEPEST);
            all.push(Note::deserialize(&mut reader).map_err(|error| damaged(&error))?);
        }
    }
    Ok(all)
}

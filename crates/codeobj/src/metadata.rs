//! What the compiler says of each kernel, in a code object's notes.

use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::NoteIterator;
use serde::{Deserialize, Serialize};

const OWNER: &[u8] = b"AMDGPU";
const MESSAGE_PACK: u32 = 32;
const DEEPEST: usize = 16;

/// Exact figures, where a descriptor has only what is allocated. Shards hold it, so its fields stay as they are.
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

impl Metadata {
    /// Beside AGPRs, this is rounded up to 4.
    pub fn vgprs(&self, arch: crate::Arch) -> u32 {
        if arch.has_unified_registers() {
            self.vector_registers.saturating_sub(self.agprs)
        } else {
            self.vector_registers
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
    #[serde(rename = ".agpr_count")]
    agprs: u32,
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
    pub fn metadata(&self) -> Metadata {
        let &Self { vector_registers, agprs, sgprs, vgpr_spills, sgpr_spills, wave_size, .. } =
            self;
        Metadata { vector_registers, agprs, sgprs, vgpr_spills, sgpr_spills, wave_size }
    }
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

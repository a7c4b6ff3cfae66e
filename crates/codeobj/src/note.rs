//! The ELF notes in which the compiler describes a code object's kernels, in MessagePack.

use gpus::Arch;
use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::NoteIterator;
use serde::Deserialize;

use crate::descriptor::Registers;
use crate::error::FileError;
use crate::metadata::Metadata;

const NOTE_OWNER: &[u8] = b"AMDGPU";
const NT_AMDGPU_METADATA: u32 = 32;
const DEEPEST_NESTING: usize = 16;

/// One kernel of a note. [`Metadata`] is not flattened into this struct, since serde would then
/// keep every list of arguments in memory.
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
    /// The compiler always states the count for a GPU that has AGPRs. Tensile does not.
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
    /// `allocated` gives the registers in the kernel's descriptor. It is called only if the entry
    /// leaves out the AGPRs.
    pub fn metadata(
        &self,
        arch: Option<Arch>,
        allocated: impl FnOnce(Arch) -> Option<Registers>,
    ) -> Metadata {
        let stated = Metadata {
            vector_registers: self.vector_registers,
            agprs: self.agprs.unwrap_or(0),
            sgprs: self.sgprs,
            vgpr_spills: self.vgpr_spills,
            sgpr_spills: self.sgpr_spills,
            wave_size: self.wave_size,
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

/// Parses the metadata among the notes of one section or segment.
pub(crate) fn parse(bytes: &[u8]) -> Result<Vec<Note<'_>>, FileError> {
    fn damaged(error: impl ToString) -> FileError {
        FileError::DamagedMetadata {
            cause: error.to_string(),
        }
    }
    let mut notes = NoteIterator::<FileHeader64<LE>>::new(LE, 4, bytes).map_err(damaged)?;
    let mut parsed = Vec::new();
    while let Some(note) = notes.next().map_err(damaged)? {
        if note.name() == NOTE_OWNER && note.n_type(LE).0 == NT_AMDGPU_METADATA {
            let mut reader = rmp_serde::Deserializer::from_read_ref(note.desc());
            reader.set_max_depth(DEEPEST_NESTING);
            parsed.push(Note::deserialize(&mut reader).map_err(damaged)?);
        }
    }
    Ok(parsed)
}

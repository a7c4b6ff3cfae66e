//! Describing a GPU to aqlprofile.

use std::ffi::{CString, c_char};

use super::Aqlprofile;
use crate::drm::{self, CuBitmap};
use crate::hsa::Status;
use crate::topology;

/// `AQLPROFILE_AGENT_VERSION_V1` and `_V2`. A library that lacks the second refuses its number.
const WITH_PCI: u32 = 2;
const WITH_CU_BITMAP: u32 = 3;
/// aqlprofile has no use for the bitmap before gfx11.
const FIRST_TARGET_WITH_BITMAP: u64 = 110_000;

/// The first version ends before `domain`, and the second before `cu_bitmap`.
#[repr(C)]
pub(super) struct AgentInfo {
    arch: *const c_char,
    xccs: u32,
    engines: u32,
    compute_units: u32,
    arrays_per_engine: u32,
    domain: u32,
    location: u32,
    cu_bitmap: CuBitmap,
}

const _: () = assert!(std::mem::offset_of!(AgentInfo, cu_bitmap) == 32);
const _: () = assert!(size_of::<AgentInfo>() == 96);

impl Aqlprofile {
    /// Returns the agent's handle, and whether aqlprofile took its CU bitmap.
    pub(super) fn register(&self, node: &topology::Agent) -> Result<(u64, bool), String> {
        let unknown = |status: Status| format!("aqlprofile does not know {} ({status})", node.name);
        let arch = CString::new(node.name.as_str()).map_err(|_| unknown(Status::ERROR))?;
        let number = |property: &str| node.get(property) as u32;
        let bitmap = (node.get("gfx_target_version") >= FIRST_TARGET_WITH_BITMAP)
            .then(|| drm::cu_bitmap(node.get("drm_render_minor")))
            .flatten();
        let info = AgentInfo {
            // Leaked, in case aqlprofile keeps the pointer.
            arch: arch.into_raw(),
            xccs: number("num_xcc"),
            engines: number("num_shader_banks"),
            compute_units: number("cu_count"),
            arrays_per_engine: number("simd_arrays_per_engine"),
            domain: number("domain"),
            location: number("location_id"),
            cu_bitmap: bitmap.unwrap_or_default(),
        };
        let mut agent = 0;
        // SAFETY: both pointers are valid, and each earlier version of the struct is a prefix of ours.
        let status = unsafe {
            match self.register_agent_info {
                Some(register) => {
                    if bitmap.is_some()
                        && register(&mut agent, &info, WITH_CU_BITMAP) == Status::SUCCESS
                    {
                        return Ok((agent, true));
                    }
                    register(&mut agent, &info, WITH_PCI)
                }
                None => (self.register_agent)(&mut agent, &info),
            }
        };
        status.result().map(|()| (agent, false)).map_err(unknown)
    }
}

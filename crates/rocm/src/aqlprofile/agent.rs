//! Describing a GPU to aqlprofile.

use std::ffi::CString;

use crate::aqlprofile::abi::{AgentInfo, WITH_CU_BITMAP, WITH_PCI};
use crate::aqlprofile::error::Error;
use crate::aqlprofile::library::Aqlprofile;
use crate::hsa::status::Status;
use crate::{drm, topology};

/// aqlprofile has no use for the bitmap before gfx11.
const FIRST_TARGET_WITH_BITMAP: u64 = 110_000;

impl Aqlprofile {
    /// Returns the agent's handle, and whether aqlprofile took its CU bitmap.
    pub(super) fn register(&self, node: &topology::Agent) -> Result<(u64, bool), Error> {
        let unknown = |status: Status| Error::UnknownGpu {
            arch: node.name.clone(),
            status,
        };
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
        // SAFETY: both pointers are valid, and each earlier version of the struct is a prefix of
        // ours.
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

//! The types and numbers of aql_profile_v2.h.

use std::ffi::{c_char, c_int, c_void};

use crate::declare::{constants, structs};
use crate::drm::CuBitmap;
use crate::hsa::packet::Packet;
use crate::hsa::status::Status;

constants! {
    pub const INFO_BLOCK_COUNTERS: u32 = 4 => Aqlprofile("AQLPROFILE_INFO_BLOCK_COUNTERS");
    pub const INFO_BLOCK_ID: u32 = 5 => Aqlprofile("AQLPROFILE_INFO_BLOCK_ID");

    /// How an event is accumulated, as its flags and a counter's definition give it.
    pub const LOW_RESOLUTION: u32 = 1 => Aqlprofile("AQLPROFILE_ACCUMULATION_LO_RES");
    pub const HIGH_RESOLUTION: u32 = 2 => Aqlprofile("AQLPROFILE_ACCUMULATION_HI_RES");

    /// The versions of [`AgentInfo`]. A library that lacks the second refuses its number.
    pub const WITH_PCI: u32 = 2 => Aqlprofile("AQLPROFILE_AGENT_VERSION_V1");
    pub const WITH_CU_BITMAP: u32 = 3 => NewerAqlprofile("AQLPROFILE_AGENT_VERSION_V2");

    /// The bits of an allocation's flags that say what the memory is for.
    pub const HINT_BITS: u32 = 0x3f << 2 => Aqlprofile("flags_with_hint(~0u)");
    pub const HINT_UNCACHED: u32 = 2 << 2
        => Aqlprofile("flags_with_hint(AQLPROFILE_MEMORY_HINT_DEVICE_UNCACHED)");

    /// The header of PM4's `SET_SH_REG` with one value.
    pub const SET_ONE_REGISTER: u32 = 0xc001_7600
        => Unpublished("it must occur in aqlprofile's start packet, else a loss is stated");
    /// `COMPUTE_PERFCOUNT_ENABLE`, on gfx9 to gfx12.
    pub const PERFCOUNT_ENABLE: u32 = 0x20b
        => Unpublished("it must occur in aqlprofile's start packet, else a loss is stated");
}

structs! {
    #[derive(Clone, Copy, PartialEq)]
    pub struct Event: Aqlprofile("aqlprofile_pmc_event_t"), size Equal {
        pub instance: u32 = "block_index",
        pub event: u32 = "event_id",
        pub flags: u32 = "flags",
        pub block: u32 = "block_name",
    }

    #[derive(Clone, Copy)]
    pub struct Profile: Aqlprofile("aqlprofile_pmc_profile_t"), size Equal {
        pub agent: u64 = "agent",
        pub events: *const Event = "events",
        pub count: u32 = "event_count",
    }

    pub struct BlockQuery: Hsa("hsa_ven_amd_aqlprofile_id_query_t"), size Equal {
        pub name: *const c_char = "name",
        pub id: u32 = "id",
        pub instances: u32 = "instance_count",
    }

    /// The packets of a pass, with empty headers and no completion signals.
    #[derive(Clone, Copy, Default)]
    pub struct Packets: Aqlprofile("aqlprofile_pmc_aql_packets_t"), size Equal {
        pub start: Packet = "start_packet",
        pub stop: Packet = "stop_packet",
        pub read: Packet = "read_packet",
    }

    /// The first version ends before `domain`, and the second before `cu_bitmap`.
    pub struct AgentInfo: Aqlprofile("aqlprofile_agent_info_v1_t"), size AtLeast {
        pub arch: *const c_char where "in_both_agent_infos(agent_gfxip)",
        pub xccs: u32 where "in_both_agent_infos(xcc_num)",
        pub engines: u32 where "in_both_agent_infos(se_num)",
        pub compute_units: u32 where "in_both_agent_infos(cu_num)",
        pub arrays_per_engine: u32 where "in_both_agent_infos(shader_arrays_per_se)",
        pub domain: u32 = "domain",
        pub location: u32 = "location_id",
        pub cu_bitmap: CuBitmap
            => NewerAqlprofile("offsetof(aqlprofile_agent_info_v2_t, cu_bitmap)"),
    }
}

impl Profile {
    /// The result points to `events`, and is good as long as they are.
    pub fn of(agent: u64, events: &[Event]) -> Self {
        Self {
            agent,
            events: if events.is_empty() {
                std::ptr::null()
            } else {
                events.as_ptr()
            },
            count: events.len() as u32,
        }
    }
}

pub type Allocate = unsafe extern "C" fn(*mut *mut c_void, u64, u32, *mut c_void) -> Status;
pub type Free = extern "C" fn(*mut c_void, *mut c_void);
pub type CopyBytes = unsafe extern "C" fn(*mut u8, *const u8, usize, *mut c_void) -> Status;
pub type SampleVisitor = unsafe extern "C" fn(Event, u64, u64, *mut c_void) -> Status;
pub type AxisVisitor =
    unsafe extern "C" fn(c_int, c_int, c_int, c_int, *const c_char, *mut c_void) -> Status;
pub type IterateData = unsafe extern "C" fn(u64, SampleVisitor, *mut c_void) -> Status;

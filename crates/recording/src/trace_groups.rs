//! rocprofv3's names and numbers for what is traced.
//!
//! Each event has a [`Domain`], which is what a flag turns on. Each domain has a [`Rocprofv3Kind`],
//! and several may share a [`TraceGroup`], which is one CSV file.

use shard::Domain;
use strum::VariantArray;

use crate::files::FileKind;

/// Traced things that share a trace file and statistics. rocprofv3 calls a group a domain, and has
/// them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, VariantArray)]
pub enum TraceGroup {
    Hsa,
    Hip,
    Marker,
    Kernel,
    Copy,
    Scratch,
    Rccl,
    Allocation,
    RocDecode,
    RocJpeg,
}

/// A group's name, and the kinds of its CSV files.
pub struct GroupFacts {
    pub name: &'static str,
    pub trace: FileKind,
    pub stats: FileKind,
}

impl TraceGroup {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn facts(self) -> GroupFacts {
        let (name, trace, stats) = match self {
            Self::Hsa => ("HSA_API", FileKind::HsaTrace, FileKind::HsaStats),
            Self::Hip => ("HIP_API", FileKind::HipTrace, FileKind::HipStats),
            Self::Marker => ("MARKER_API", FileKind::MarkerTrace, FileKind::MarkerStats),
            Self::Kernel => (
                "KERNEL_DISPATCH",
                FileKind::KernelTrace,
                FileKind::KernelStats,
            ),
            Self::Copy => ("MEMORY_COPY", FileKind::CopyTrace, FileKind::CopyStats),
            Self::Scratch => (
                "SCRATCH_MEMORY",
                FileKind::ScratchTrace,
                FileKind::ScratchStats,
            ),
            Self::Rccl => ("RCCL_API", FileKind::RcclTrace, FileKind::RcclStats),
            Self::Allocation => (
                "MEMORY_ALLOCATION",
                FileKind::AllocationTrace,
                FileKind::AllocationStats,
            ),
            Self::RocDecode => (
                "ROCDECODE_API",
                FileKind::RocDecodeTrace,
                FileKind::RocDecodeStats,
            ),
            Self::RocJpeg => (
                "ROCJPEG_API",
                FileKind::RocJpegTrace,
                FileKind::RocJpegStats,
            ),
        };
        GroupFacts { name, trace, stats }
    }

    pub fn name(self) -> &'static str {
        self.facts().name
    }
}

/// A kind of record in rocprofv3's files.
#[derive(Clone, Copy)]
pub struct Rocprofv3Kind {
    pub group: TraceGroup,
    pub name: &'static str,
    pub number: u32,
}

pub const DISPATCH: Rocprofv3Kind = Rocprofv3Kind {
    group: TraceGroup::Kernel,
    name: "KERNEL_DISPATCH",
    number: 11,
};

pub fn record_kind(domain: Domain) -> Rocprofv3Kind {
    let (group, name, number) = match domain {
        Domain::HsaCore => (TraceGroup::Hsa, "HSA_CORE_API", 1),
        Domain::HsaAmd => (TraceGroup::Hsa, "HSA_AMD_EXT_API", 2),
        Domain::HsaImage => (TraceGroup::Hsa, "HSA_IMAGE_EXT_API", 3),
        Domain::HsaFinalizer => (TraceGroup::Hsa, "HSA_FINALIZE_EXT_API", 4),
        Domain::MarkerControl => (TraceGroup::Marker, "MARKER_CONTROL_API", 8),
        Domain::Copy => (TraceGroup::Copy, "MEMORY_COPY", 10),
        Domain::Scratch => (TraceGroup::Scratch, "SCRATCH_MEMORY", 12),
        Domain::Rccl => (TraceGroup::Rccl, "RCCL_API", 14),
        Domain::Allocation => (TraceGroup::Allocation, "MEMORY_ALLOCATION", 16),
        Domain::RocJpeg => (TraceGroup::RocJpeg, "ROCJPEG_API", 19),
        Domain::HipRuntime => (TraceGroup::Hip, "HIP_RUNTIME_API_EXT", 21),
        Domain::HipCompiler => (TraceGroup::Hip, "HIP_COMPILER_API_EXT", 22),
        Domain::RocDecode => (TraceGroup::RocDecode, "ROCDECODE_API_EXT", 23),
        Domain::Marker => (TraceGroup::Marker, "MARKER_CORE_RANGE_API", 32),
    };
    Rocprofv3Kind {
        group,
        name,
        number,
    }
}

/// The domain of calls that a kind's name stands for, with or without `_EXT`.
pub fn domain_named(name: &str) -> Option<Domain> {
    let mut of_calls = Domain::VARIANTS
        .iter()
        .copied()
        .filter(|domain| fixed_operations(*domain).is_empty());
    of_calls.find(|domain| {
        record_kind(*domain).name.trim_end_matches("_EXT") == name.trim_end_matches("_EXT")
    })
}

/// The names of a domain's operations, for the domains whose shards do not list them.
pub fn fixed_operations(domain: Domain) -> &'static [&'static str] {
    match domain {
        Domain::Marker => &["roctxMarkA", "roctxThreadRangeA", "roctxProcessRangeA"],
        Domain::Copy => &[
            "MEMORY_COPY_NONE",
            "MEMORY_COPY_HOST_TO_HOST",
            "MEMORY_COPY_HOST_TO_DEVICE",
            "MEMORY_COPY_DEVICE_TO_HOST",
            "MEMORY_COPY_DEVICE_TO_DEVICE",
        ],
        Domain::Allocation => &[
            "MEMORY_ALLOCATION_NONE",
            "MEMORY_ALLOCATION_ALLOCATE",
            "MEMORY_ALLOCATION_VMEM_ALLOCATE",
            "MEMORY_ALLOCATION_FREE",
            "MEMORY_ALLOCATION_VMEM_FREE",
        ],
        Domain::Scratch => &[
            "SCRATCH_MEMORY_NONE",
            "SCRATCH_MEMORY_ALLOC",
            "SCRATCH_MEMORY_FREE",
            "SCRATCH_MEMORY_ASYNC_RECLAIM",
        ],
        Domain::HsaCore
        | Domain::HsaAmd
        | Domain::HsaImage
        | Domain::HsaFinalizer
        | Domain::HipRuntime
        | Domain::HipCompiler
        | Domain::MarkerControl
        | Domain::Rccl
        | Domain::RocDecode
        | Domain::RocJpeg => &[],
    }
}

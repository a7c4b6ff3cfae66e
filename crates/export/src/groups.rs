//! rocprofv3's names and numbers for what is traced.

use shard::{Domain, EventKind, MarkerKind, ScratchOperation};

use crate::files::Kind;
use crate::row::Scope;

/// What has a trace file and statistics of its own. rocprofv3 calls it a domain, and has this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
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

pub(crate) struct About {
    pub name: &'static str,
    pub trace: Kind,
    pub stats: Kind,
}

impl Group {
    pub const ALL: [Self; 10] = [
        Self::Hsa,
        Self::Hip,
        Self::Marker,
        Self::Kernel,
        Self::Copy,
        Self::Scratch,
        Self::Rccl,
        Self::Allocation,
        Self::RocDecode,
        Self::RocJpeg,
    ];

    pub(crate) fn about(self) -> About {
        let (name, trace, stats) = match self {
            Self::Hsa => ("HSA_API", Kind::HsaTrace, Kind::HsaStats),
            Self::Hip => ("HIP_API", Kind::HipTrace, Kind::HipStats),
            Self::Marker => ("MARKER_API", Kind::MarkerTrace, Kind::MarkerStats),
            Self::Kernel => ("KERNEL_DISPATCH", Kind::KernelTrace, Kind::KernelStats),
            Self::Copy => ("MEMORY_COPY", Kind::CopyTrace, Kind::CopyStats),
            Self::Scratch => ("SCRATCH_MEMORY", Kind::ScratchTrace, Kind::ScratchStats),
            Self::Rccl => ("RCCL_API", Kind::RcclTrace, Kind::RcclStats),
            Self::Allocation => (
                "MEMORY_ALLOCATION",
                Kind::AllocationTrace,
                Kind::AllocationStats,
            ),
            Self::RocDecode => ("ROCDECODE_API", Kind::RocDecodeTrace, Kind::RocDecodeStats),
            Self::RocJpeg => ("ROCJPEG_API", Kind::RocJpegTrace, Kind::RocJpegStats),
        };
        About { name, trace, stats }
    }

    pub fn name(self) -> &'static str {
        self.about().name
    }
}

/// A kind of record in rocprofv3's files.
#[derive(Clone, Copy)]
pub struct RecordKind {
    pub group: Group,
    pub name: &'static str,
    pub number: u32,
}

pub const DISPATCH: RecordKind = RecordKind {
    group: Group::Kernel,
    name: "KERNEL_DISPATCH",
    number: 11,
};

pub fn record_kind(domain: Domain) -> RecordKind {
    let (group, name, number) = match domain {
        Domain::HsaCore => (Group::Hsa, "HSA_CORE_API", 1),
        Domain::HsaAmd => (Group::Hsa, "HSA_AMD_EXT_API", 2),
        Domain::HsaImage => (Group::Hsa, "HSA_IMAGE_EXT_API", 3),
        Domain::HsaFinalizer => (Group::Hsa, "HSA_FINALIZE_EXT_API", 4),
        Domain::MarkerControl => (Group::Marker, "MARKER_CONTROL_API", 8),
        Domain::Copy => (Group::Copy, "MEMORY_COPY", 10),
        Domain::Scratch => (Group::Scratch, "SCRATCH_MEMORY", 12),
        Domain::Rccl => (Group::Rccl, "RCCL_API", 14),
        Domain::Allocation => (Group::Allocation, "MEMORY_ALLOCATION", 16),
        Domain::RocJpeg => (Group::RocJpeg, "ROCJPEG_API", 19),
        Domain::HipRuntime => (Group::Hip, "HIP_RUNTIME_API_EXT", 21),
        Domain::HipCompiler => (Group::Hip, "HIP_COMPILER_API_EXT", 22),
        Domain::RocDecode => (Group::RocDecode, "ROCDECODE_API_EXT", 23),
        Domain::Marker => (Group::Marker, "MARKER_CORE_RANGE_API", 32),
    };
    RecordKind {
        group,
        name,
        number,
    }
}

/// The domain of calls that a kind's name stands for, with or without `_EXT`.
pub fn domain_named(name: &str) -> Option<Domain> {
    use Domain::*;
    let all = [
        HsaCore,
        HsaAmd,
        HsaImage,
        HsaFinalizer,
        HipRuntime,
        HipCompiler,
        MarkerControl,
        Rccl,
        RocDecode,
        RocJpeg,
    ];
    all.into_iter().find(|domain| {
        record_kind(*domain).name.trim_end_matches("_EXT") == name.trim_end_matches("_EXT")
    })
}

/// The operations of the domains whose shards do not name them.
pub fn own_operations(domain: Domain) -> &'static [&'static str] {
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
        _ => &[],
    }
}

/// An event's operation, by number and by name.
pub fn operation<'a>(what: &EventKind, scope: &Scope<'a>) -> (u32, &'a str) {
    let is_gpu = |place: &shard::Place| Some(u32::from(scope.agent(place.node)?.0.is_gpu));
    let number = match what {
        EventKind::Call { domain, operation } => {
            let name = scope
                .definitions
                .operations
                .get(domain)
                .and_then(|names| names.get(*operation as usize));
            return (*operation, name.map_or("<unknown call>", String::as_str));
        }
        EventKind::Marker {
            kind: MarkerKind::Mark,
            ..
        } => 0,
        EventKind::Marker {
            kind: MarkerKind::ThreadRange,
            ..
        } => 1,
        EventKind::Marker {
            kind: MarkerKind::ProcessRange,
            ..
        } => 2,
        EventKind::Copy {
            source,
            destination,
            ..
        } => is_gpu(source)
            .zip(is_gpu(destination))
            .map_or(0, |(from, to)| 1 + 2 * from + to),
        EventKind::Allocation {
            is_free,
            is_virtual,
            ..
        } => 1 + 2 * u32::from(*is_free) + u32::from(*is_virtual),
        EventKind::Scratch {
            operation: ScratchOperation::Allocate,
            ..
        } => 1,
        EventKind::Scratch {
            operation: ScratchOperation::Free,
            ..
        } => 2,
        EventKind::Scratch {
            operation: ScratchOperation::Reclaim,
            ..
        } => 3,
    };
    (number, own_operations(what.domain())[number as usize])
}

//! One wave at one moment.

use shard::{Snapshot, WavePlace};
use strum::VariantArray;

/// In the order of gfx9's numbers, as rocprofv3 names them.
#[rustfmt::skip]
const INSTRUCTION_TYPES: [&str; 14] = [
    "VALU", "MATRIX", "SCALAR", "TEX", "LDS", "FLAT", "EXPORT", "MESSAGE", "BARRIER",
    "BRANCH_NOT_TAKEN", "BRANCH_TAKEN", "JUMP", "OTHER", "NO_INST",
];

#[derive(Clone, Copy, Debug, Default)]
pub struct PcSample {
    pub time: u64,
    /// 0 if it is not known.
    pub exec_mask: u64,
    /// Both are 0 for a kernel of ROCr's own.
    pub dispatch_id: u64,
    pub correlation_id: u64,
    /// Indexes into the [tables](super::PcTables).
    pub kernel: Option<u32>,
    pub instruction: u32,
    pub place: WavePlace,
    /// Only a stochastic sample has one.
    pub state: Option<WaveState>,
}

#[derive(Clone, Copy, Debug)]
pub struct WaveState(pub Snapshot);

/// In the order of gfx9's numbers. strum's names are rocprofv3's.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::EnumString, VariantArray)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum StallReason {
    NoInstructionAvailable,
    AluDependency,
    Waitcnt,
    InternalInstruction,
    BarrierWait,
    ArbiterNotWin,
    ArbiterWinExStall,
    OtherWait,
}

impl StallReason {
    pub const ALL: &[Self] = Self::VARIANTS;
    /// rocprofv3's files have this before each name.
    pub const PREFIX: &str = "ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_";

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl WaveState {
    pub const TYPE_PREFIX: &str = "ROCPROFILER_PC_SAMPLING_INSTRUCTION_TYPE_";

    /// From another tool's file. A reason that is not known counts as another wait.
    pub fn named(has_issued: bool, reason: &str) -> Self {
        let reason = reason.trim_start_matches(StallReason::PREFIX).parse();
        Self(Snapshot {
            register: u32::from(has_issued) << 1
                | (reason.unwrap_or(StallReason::OtherWait) as u32) << 7,
            waves_on_unit: 0,
        })
    }

    pub fn has_issued(self) -> bool {
        self.0.register & 2 != 0
    }

    pub fn is_dual_issue(self) -> bool {
        self.0.register & 4 != 0
    }

    pub fn instruction_type(self) -> &'static str {
        INSTRUCTION_TYPES
            .get(self.0.register as usize >> 3 & 15)
            .unwrap_or(&"NONE")
    }

    /// It means nothing if the wave has issued.
    pub fn reason(self) -> StallReason {
        StallReason::ALL[self.0.register as usize >> 7 & 7]
    }

    /// A bit for each pipeline that issued, and one for each that was stalled. From the lowest:
    /// miscellaneous, export, flat, LDS, texture, scalar, matrix, vector.
    pub fn pipelines(self) -> [u8; 2] {
        [10, 18].map(|shift| (self.0.register >> shift) as u8)
    }
}

//! PC samples, and what tells their dispatches and instructions.

use serde::{Deserialize, Serialize};

use super::ids::{DispatchId, KernelId, NodeId, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PcMethod {
    /// The driver interrupts the waves. Its interval is in microseconds.
    HostTrap,
    /// The hardware looks at a wave of each compute unit. Its interval is in cycles.
    Stochastic,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum PcDefinition {
    Started {
        node: NodeId,
        method: PcMethod,
        interval: u64,
    },
    /// All of this GPU's samples have been written.
    Flushed(NodeId),
    /// The code object that a kernel is in. `hash` names its file in the launch's folder.
    Code {
        kernel: KernelId,
        hash: u64,
        base: u64,
        bytes: u64,
    },
}

/// A place in the ring of one of a GPU's hardware queues. A sample knows its dispatch only by that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RingSlot {
    pub doorbell: u16,
    pub index: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub dispatch: DispatchId,
    pub slot: RingSlot,
    /// Whether the dispatch passes the filters.
    pub is_sampled: bool,
}

/// Samples of one GPU, in the order that they came.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PcBatch {
    pub node: NodeId,
    /// Since the batch before: those that found the GPU's buffer full, and those that the hardware
    /// marked as invalid.
    pub lost: u64,
    pub invalid: u64,
    samples: Vec<Packed>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WaveSample {
    pub time: Timestamp,
    pub pc: u64,
    pub exec_mask: u64,
    pub slot: RingSlot,
    pub place: WavePlace,
    /// Only a stochastic sample has one.
    pub snapshot: Option<Snapshot>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WavePlace {
    pub workgroup: [u32; 3],
    pub wave_in_workgroup: u8,
    pub xcc: u8,
    /// The register HW_ID, whose fields differ between generations.
    #[serde(with = "postcard::fixint::le")]
    pub hardware_id: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// gfx9's register PERF_SNAPSHOT_DATA.
    pub register: u32,
    pub waves_on_unit: u8,
}

/// The time and the address are differences from the sample before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Packed(i64, i64, Lanes, RingSlot, WavePlace, Option<Snapshot>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Lanes {
    All,
    First(u8),
    Any([u8; 8]),
}

impl PcBatch {
    pub fn new(node: NodeId, samples: impl IntoIterator<Item = WaveSample>) -> Self {
        let (mut time, mut pc) = (0, 0);
        let step = |last: &mut u64, now: u64| now.wrapping_sub(std::mem::replace(last, now)) as i64;
        let pack = |sample: WaveSample| {
            let lanes = match sample.exec_mask {
                u64::MAX => Lanes::All,
                mask if (mask + 1).is_power_of_two() => Lanes::First(mask.count_ones() as u8),
                mask => Lanes::Any(mask.to_le_bytes()),
            };
            let [time, pc] = [step(&mut time, sample.time.0), step(&mut pc, sample.pc)];
            Packed(time, pc, lanes, sample.slot, sample.place, sample.snapshot)
        };
        Self {
            node,
            lost: 0,
            invalid: 0,
            samples: samples.into_iter().map(pack).collect(),
        }
    }

    pub fn samples(&self) -> impl ExactSizeIterator<Item = WaveSample> {
        let (mut time, mut pc) = (0u64, 0u64);
        self.samples.iter().map(move |packed| {
            let Packed(time_step, pc_step, ref lanes, slot, place, snapshot) = *packed;
            time = time.wrapping_add_signed(time_step);
            pc = pc.wrapping_add_signed(pc_step);
            WaveSample {
                time: Timestamp(time),
                pc,
                exec_mask: match *lanes {
                    Lanes::All => u64::MAX,
                    Lanes::First(count) => !u64::MAX.unbounded_shl(count.into()),
                    Lanes::Any(bytes) => u64::from_le_bytes(bytes),
                },
                slot,
                place,
                snapshot,
            }
        })
    }
}

#[test]
fn packing_keeps_any_mask_and_steps_backwards() {
    let sample = |(time, pc, exec_mask)| WaveSample {
        time: Timestamp(time),
        pc,
        exec_mask,
        slot: RingSlot {
            doorbell: 3,
            index: 9,
        },
        place: WavePlace::default(),
        snapshot: None,
    };
    let all = [
        (9, u64::MAX, 0),
        (2, 0, 0xffff),
        (5, 7, u64::MAX),
        (5, 3, 0xaa << 56),
    ]
    .map(sample);
    assert_eq!(Vec::from_iter(PcBatch::new(NodeId(1), all).samples()), all);
}

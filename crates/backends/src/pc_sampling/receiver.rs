//! Writing what ROCr tells of one GPU: where each dispatch goes, and the samples.

use std::sync::Mutex;

use rocm::hsa::{self, QUEUE_DOORBELL, RingListener};
use rocm::pc_sampling::{Method, Receiver, Sample};
use shard::{
    DispatchId, Lane, PcBatch, Placement, Record, RingSlot, Snapshot, Timestamp, WavePlace,
    WaveSample, clock,
};

use super::slots::WantedSlots;
use crate::process::panics::{contained, lock};
use crate::process::progress::ProgressWait;
use crate::runtime::gpu::Gpu;
use crate::runtime::rocr::Rocr;

/// Damage to a record costs this many samples.
const BATCH_SAMPLES: usize = 256;
const DOORBELL_MASK: u64 = 0x3ff;
const INDEX_MASK: u64 = (1 << 25) - 1;
/// Bits of a stochastic sample's first snapshot.
const VALID: u32 = 1;
const ERROR: u32 = 1 << 26;
/// In the second, on gfx950: the PC is in the second half of an instruction of 16 bytes.
const IN_SECOND_HALF: u32 = 1 << 31;

pub struct SampleWriter {
    pub rocr: &'static Rocr,
    pub gpu: &'static Gpu,
    pub wait: ProgressWait,
    method: Method,
    ticks_per_second: u64,
    has_long_instructions: bool,
    slots: Mutex<(WantedSlots, Lane)>,
    samples: Mutex<Lane>,
}

impl SampleWriter {
    pub fn new(rocr: &'static Rocr, gpu: &'static Gpu, method: Method) -> Self {
        Self {
            rocr,
            gpu,
            wait: ProgressWait::new(),
            method,
            ticks_per_second: rocr.hsa.timestamp_frequency().unwrap_or(0),
            has_long_instructions: gpu.node.name == "gfx950",
            slots: Mutex::new((WantedSlots::default(), rocr.recorder.take_event_lane())),
            samples: Mutex::new(rocr.recorder.new_pc_lane()),
        }
    }

    /// `None` for an invalid sample.
    fn convert(&self, raw: &Sample) -> Option<WaveSample> {
        let is_stochastic = self.method == Method::Stochastic;
        if is_stochastic && raw.snapshot & (VALID | ERROR) != VALID {
            return None;
        }
        let is_inside = is_stochastic
            && self.has_long_instructions
            && raw.second_snapshot & IN_SECOND_HALF != 0;
        Some(WaveSample {
            time: Timestamp(hsa::nanoseconds(raw.ticks, self.ticks_per_second)),
            pc: raw.pc.wrapping_sub(if is_inside { 8 } else { 0 }),
            exec_mask: raw.exec_mask,
            slot: RingSlot {
                doorbell: (raw.origin >> 32 & DOORBELL_MASK) as u16,
                index: (raw.origin & INDEX_MASK) as u32,
            },
            place: WavePlace {
                workgroup: raw.workgroup,
                wave_in_workgroup: (raw.wave_and_xcc & 0x3f) as u8,
                xcc: (raw.wave_and_xcc >> 8) as u8,
                hardware_id: raw.hardware_id,
            },
            snapshot: is_stochastic.then_some(Snapshot {
                register: raw.snapshot,
                waves_on_unit: (raw.second_snapshot & 0x3f) as u8,
            }),
        })
    }

    fn write(&self, raw: &[Sample], lost: u64) {
        let is_recording = self.rocr.policy.records_dispatches();
        let mut samples = Vec::from_iter(raw.iter().filter_map(|sample| self.convert(sample)));
        let invalid = (raw.len() - samples.len()) as u64;
        let slots = lock(&self.slots);
        samples.retain(|it| slots.0.wants(it.slot, it.time).unwrap_or(is_recording));
        drop(slots);
        if !samples.is_empty() || lost > 0 || (invalid > 0 && is_recording) {
            let mut batch = PcBatch::new(self.gpu.node_id(), samples);
            (batch.lost, batch.invalid) = (lost, invalid);
            lock(&self.samples).append(&Record::PcBatch(batch));
        }
    }
}

impl Receiver for SampleWriter {
    fn receive(&self, samples: &[Sample], lost: u64) {
        contained(|| {
            self.write(&[], lost);
            for batch in samples.chunks(BATCH_SAMPLES) {
                self.write(batch, 0);
                self.wait.note_progress();
            }
        });
    }
}

impl RingListener for SampleWriter {
    /// The note has the dispatch's id, or 0 if it is not recorded, and whether it is sampled.
    unsafe fn placed(&self, [dispatch, is_sampled]: [u64; 2], queue: *mut hsa::Queue, index: u64) {
        let mut doorbell = 0u64;
        // SAFETY: the caller's promise, and the attribute is a u64.
        let size = unsafe {
            let _ = (self.rocr.hsa.queue_info)(queue, QUEUE_DOORBELL, (&raw mut doorbell).cast());
            (*queue).size
        };
        contained(|| {
            let slot = RingSlot {
                doorbell: (doorbell >> 3 & DOORBELL_MASK) as u16,
                index: (index % u64::from(size)) as u32,
            };
            let (slots, lane) = &mut *lock(&self.slots);
            slots.place(slot, is_sampled != 0, clock::now);
            if dispatch != 0 {
                lane.append(&Record::Placement(Placement {
                    dispatch: DispatchId(dispatch),
                    slot,
                    is_sampled: is_sampled != 0,
                }));
            }
        });
    }
}

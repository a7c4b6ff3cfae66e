//! The records of PC samples, and a process's lists of the instructions that they refer to.

use std::io::{self, Write};

use recording::PcSamples;
use recording::pc_samples::{PcSample, StallReason, WaveState};
use rustc_hash::FxHashMap;

use crate::rocprofv3::instructions;

/// Each field of the register HW_ID, with its lowest bit and its width: on gfx9, and on gfx12.
const HARDWARE_FIELDS: [(&str, [[u32; 2]; 2]); 10] = [
    ("wave_id", [[0, 4], [0, 5]]),
    ("simd_id", [[4, 2], [8, 2]]),
    ("pipe_id", [[6, 2], [0, 0]]),
    ("cu_or_wgp_id", [[8, 4], [10, 4]]),
    ("shader_array_id", [[12, 1], [16, 1]]),
    ("shader_engine_id", [[13, 3], [18, 3]]),
    ("workgroup_id", [[16, 4], [0, 0]]),
    ("vm_id", [[20, 4], [0, 0]]),
    ("queue_id", [[24, 3], [0, 0]]),
    ("microengine_id", [[30, 2], [0, 0]]),
];
/// Each with its bit. gfx9 lacks those of bit 8.
#[rustfmt::skip]
const PIPELINES: [(&str, u32); 10] = [
    ("valu", 7), ("matrix", 6), ("lds", 3), ("lds_direct", 8), ("scalar", 5), ("vmem_tex", 4),
    ("flat", 2), ("exp", 1), ("misc", 0), ("brmsg", 8),
];

#[derive(Default)]
pub struct SampledInstructions {
    pub texts: Vec<String>,
    pub comments: Vec<String>,
    pub last_code_object: u64,
    /// By the index in the stream's tables.
    indexes: FxHashMap<u32, i64>,
}

impl SampledInstructions {
    pub fn write(
        &mut self,
        out: &mut Vec<u8>,
        batch: &PcSamples<'_>,
        sample: &PcSample,
    ) -> io::Result<()> {
        let instruction = &batch.tables.instructions[sample.instruction as usize];
        let index = *self.indexes.entry(sample.instruction).or_insert_with(|| {
            if instruction.code_object == 0 {
                return -1;
            }
            self.last_code_object = self.last_code_object.max(instruction.code_object);
            self.texts.push(instruction.text.clone());
            self.comments.push(instructions::comment(instruction));
            self.texts.len() as i64 - 1
        });
        let place = sample.place;
        let flags = if sample.state.is_some() {
            r#""flags":{"has_mem_cnt":0},"#
        } else {
            ""
        };
        write!(
            out,
            r#"{{"record":{{{flags}"hw_id":{{"chiplet":{}"#,
            place.xcc
        )?;
        let is_gfx12 = batch
            .gpu
            .is_some_and(|gpu| gpu.agent.name.starts_with("gfx12"));
        for (name, layouts) in HARDWARE_FIELDS {
            let [lowest, width] = layouts[usize::from(is_gfx12)];
            write!(
                out,
                r#","{name}":{}"#,
                place.hardware_id >> lowest & ((1 << width) - 1)
            )?;
        }
        let [x, y, z] = place.workgroup;
        let (code_object, offset) = (instruction.code_object, instruction.address.unwrap_or(0));
        let PcSample {
            exec_mask,
            time,
            dispatch_id,
            correlation_id,
            ..
        } = sample;
        write!(
            out,
            r#"}},"pc":{{"code_object_id":{code_object},"code_object_offset":{offset}}}"#
        )?;
        write!(
            out,
            r#","exec_mask":{exec_mask},"timestamp":{time},"dispatch_id":{dispatch_id}"#
        )?;
        write!(
            out,
            r#","corr_id":{{"internal":{correlation_id},"external":0}}"#
        )?;
        write!(
            out,
            r#","wrkgrp_id":{{"x":{x},"y":{y},"z":{z}}},"wave_in_grp":{}"#,
            place.wave_in_workgroup
        )?;
        sample
            .state
            .map_or(Ok(()), |state| write_state(out, state))?;
        write!(out, r#"}},"inst_index":{index}}}"#)
    }
}

fn write_state(out: &mut Vec<u8>, state: WaveState) -> io::Result<()> {
    write!(out, r#","wave_issued":{}"#, u8::from(state.has_issued()))?;
    write!(
        out,
        r#","inst_type":"{}{}""#,
        WaveState::TYPE_PREFIX,
        state.instruction_type()
    )?;
    write!(out, r#","wave_cnt":{}"#, state.0.waves_on_unit)?;
    write!(
        out,
        r#","snapshot":{{"stall_reason":"{}{}""#,
        StallReason::PREFIX,
        state.reason().name()
    )?;
    write!(
        out,
        r#","dual_issue_valu":{}"#,
        u8::from(state.is_dual_issue())
    )?;
    for (what, bits) in ["issue", "stall"].into_iter().zip(state.pipelines()) {
        for (name, bit) in PIPELINES {
            write!(
                out,
                r#","arb_state_{what}_{name}":{}"#,
                u32::from(bits) >> bit & 1
            )?;
        }
    }
    out.write_all(b"}")
}

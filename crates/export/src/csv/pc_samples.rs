//! `NAME_pc_sampling_host_trap.csv` and `NAME_pc_sampling_stochastic.csv`: a row for each sample.

use anyhow::Result;
use recording::PcSamples;
use recording::files::FileKind;
use recording::pc_samples::{StallReason, WaveState};
use rustc_hash::FxHashMap;

use super::table::{Cell, Lines, Table};
use crate::drafts::{Draft, Drafts};
use crate::rocprofv3::instructions;

const COLUMNS: [&str; 6] = [
    "Sample_Timestamp",
    "Exec_Mask",
    "Dispatch_Id",
    "Instruction",
    "Instruction_Comment",
    "Correlation_Id",
];
const STOCHASTIC_COLUMNS: [&str; 4] = [
    "Wave_Issued_Instruction",
    "Instruction_Type",
    "Stall_Reason",
    "Wave_Count",
];
const OUR_COLUMNS: [&str; 2] = ["Code_Object_Id", "Code_Object_Offset"];
/// The bits of a snapshot that say whether the wave issued, its type of instruction and its reason.
const NAMED_BITS: u32 = 0x3fa;

pub struct PcSampleFiles<'a> {
    drafts: &'a Drafts<'a>,
    /// Of host traps, and of stochastic samples. Each is made with its first row.
    tables: [Option<Table>; 2],
    /// Cells that many rows have: by instruction, and by the state's named bits.
    instructions: FxHashMap<u32, Lines>,
    states: FxHashMap<u32, Lines>,
}

fn cells<'a>(is_raw: bool, all: impl IntoIterator<Item = Cell<'a>>) -> Lines {
    let mut lines = Lines::new(is_raw);
    all.into_iter().for_each(|cell| lines.cell(cell));
    lines
}

impl<'a> PcSampleFiles<'a> {
    pub fn new(drafts: &'a Drafts) -> Self {
        Self {
            drafts,
            tables: [None, None],
            instructions: FxHashMap::default(),
            states: FxHashMap::default(),
        }
    }

    pub fn write(&mut self, batch: &PcSamples<'_>) -> Result<()> {
        let (kind, more) = match batch.are_stochastic() {
            true => (FileKind::PcStochastic, &STOCHASTIC_COLUMNS[..]),
            false => (FileKind::PcHostTrap, &[][..]),
        };
        let table = match &mut self.tables[usize::from(batch.are_stochastic())] {
            Some(table) => table,
            none => none.insert(Table::new(
                self.drafts.create(kind)?,
                [&COLUMNS, more, &OUR_COLUMNS].concat(),
            )?),
        };
        let is_raw = table.lines.is_raw;
        for sample in batch.samples {
            let row = &mut table.lines;
            let instruction = &batch.tables.instructions[sample.instruction as usize];
            for number in [sample.time, sample.exec_mask, sample.dispatch_id] {
                row.cell(number.into());
            }
            row.extend(
                self.instructions
                    .entry(sample.instruction)
                    .or_insert_with(|| {
                        cells(
                            is_raw,
                            [&instruction.text, &instructions::comment(instruction)]
                                .map(|it| Cell::Text(it)),
                        )
                    }),
            );
            row.cell(sample.correlation_id.into());
            if let Some(state) = sample.state {
                row.extend(
                    self.states
                        .entry(state.0.register & NAMED_BITS)
                        .or_insert_with(|| {
                            let kind = WaveState::TYPE_PREFIX.to_owned() + state.instruction_type();
                            let reason = StallReason::PREFIX.to_owned() + state.reason().name();
                            cells(
                                is_raw,
                                [
                                    u32::from(state.has_issued()).into(),
                                    Cell::Text(&kind),
                                    Cell::Text(&reason),
                                ],
                            )
                        }),
                );
                row.cell(u32::from(state.0.waves_on_unit).into());
            }
            row.cell(instruction.code_object.into());
            row.cell(instruction.address.into());
            row.end_row();
            table.flush_if_full()?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<Draft>> {
        self.tables
            .into_iter()
            .flatten()
            .map(Table::finish)
            .collect()
    }
}

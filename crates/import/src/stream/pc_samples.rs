//! The PC samples of another tool's files, which name their instructions and dispatches.

use std::collections::HashMap;

use recording::Kernel;
use recording::assembly::{Instruction, SourcePlace, read_source};
use recording::pc_samples::{PcSample, PcTables, WaveState};

pub struct PcSampleRow<'a> {
    /// The process's number, if the file says which it is.
    pub process: Option<usize>,
    pub dispatch_id: u64,
    pub exec_mask: u64,
    pub text: &'a str,
    /// `FILE:LINE`, then ` -> FILE:LINE` for each call that it was inlined into.
    pub comment: &'a str,
    /// The code object and the address in it.
    pub place: Option<[u64; 2]>,
    pub state: Option<WaveState>,
}

#[derive(Default)]
pub struct SampleTables {
    pub tables: PcTables,
    /// By dispatch id, the process's number and the kernel's index. It is filled only while it is
    /// `Some`.
    pub dispatches: Option<HashMap<u64, (usize, usize)>>,
    instructions: HashMap<(Option<[u64; 2]>, String, String), u32>,
}

impl SampleTables {
    /// The sample, and the number of its process if that is known.
    pub fn sample(&mut self, row: &PcSampleRow, kernels: &[Kernel]) -> (PcSample, Option<usize>) {
        let dispatch = self
            .dispatches
            .as_ref()
            .and_then(|all| all.get(&row.dispatch_id));
        let key = (row.place, row.text.to_owned(), row.comment.to_owned());
        let instruction = *self
            .instructions
            .entry(key)
            .or_insert_with(|| self.tables.add(instruction(row)));
        let sample = PcSample {
            exec_mask: row.exec_mask,
            dispatch_id: row.dispatch_id,
            kernel: dispatch.map(|(_, kernel)| self.tables.kernel_index(&kernels[*kernel], None)),
            instruction,
            state: row.state,
            ..PcSample::default()
        };
        (
            sample,
            row.process.or(dispatch.map(|(process, _)| *process)),
        )
    }

    /// With the source lines that are on this machine.
    pub fn finish(mut self) -> PcTables {
        for place in self.tables.instructions.iter().flat_map(|it| &it.own_line) {
            let sources = &mut self.tables.sources;
            sources
                .entry(place.file.to_string())
                .or_insert_with(|| read_source(&place.file));
        }
        self.tables
    }
}

fn source_place(text: &str) -> Option<SourcePlace> {
    let (file, line) = text.rsplit_once(':')?;
    Some(SourcePlace {
        file: file.into(),
        line: line.parse().ok().filter(|line| *line > 0)?,
    })
}

fn instruction(row: &PcSampleRow) -> Instruction {
    let comment = if row.text.is_empty() { "" } else { row.comment };
    let lines = Vec::from_iter(comment.rsplit(" -> ").filter_map(source_place));
    Instruction {
        code_object: row.place.map_or(0, |[code_object, _]| code_object),
        address: row.place.map(|[_, address]| address),
        text: row.text.to_owned(),
        line: lines.last().cloned(),
        own_line: Instruction::own_line_among(lines),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_of_inlined_calls_gives_the_user_s_innermost_line() {
        let read = instruction(&PcSampleRow {
            process: None,
            dispatch_id: 1,
            exec_mask: 1,
            text: "s_waitcnt vmcnt(0)",
            comment: "/opt/rocm/include/hip/hip_math.h:226 -> src/a.hip:7 -> src/a.hip:12",
            place: None,
            state: None,
        });
        assert_eq!(
            [read.line, read.own_line].map(|it| it.unwrap().to_string()),
            ["/opt/rocm/include/hip/hip_math.h:226", "src/a.hip:7"]
        );
    }
}

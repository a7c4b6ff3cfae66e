//! An instruction, and what gives its text and its lines.

use std::collections::HashSet;
use std::fmt;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stacks::{DebugInfoBudget, FileSymbols};

use crate::call_stacks::{file_name, is_library_source};

const MOST_DEBUG_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
pub struct MachineCode {
    /// Such as `gfx942`.
    pub arch: String,
    pub bytes: Vec<u8>,
}

/// The offset and the text of each instruction of a function.
pub type Text = Vec<(u64, String)>;

pub trait Disassembler: fmt::Debug + Sync {
    /// The result has an element for each function.
    fn disassemble(&self, functions: Vec<MachineCode>) -> anyhow::Result<Vec<Text>>;
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourcePlace {
    pub file: Arc<str>,
    pub line: u32,
}

impl SourcePlace {
    /// As in `gemm.hip:41`.
    pub fn short(&self) -> String {
        format!("{}:{}", file_name(&self.file), self.line)
    }
}

/// With the whole path.
impl fmt::Display for SourcePlace {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Instruction {
    /// From 1 within a recording, or 0 if it is not known.
    pub code_object: u64,
    /// In its code object, or on the GPU if that is not known. rocprofv3's CSV files have none.
    pub address: Option<u64>,
    /// Empty if it is not known.
    pub text: String,
    /// The innermost line, which is often in a header.
    pub line: Option<SourcePlace>,
    /// The innermost line in the user's own code, or else the outermost.
    pub own_line: Option<SourcePlace>,
}

impl Instruction {
    /// `lines` are those of the inlined calls that lead to an instruction, from the outermost.
    pub fn own_line_among(lines: Vec<SourcePlace>) -> Option<SourcePlace> {
        let own = lines.iter().rposition(|it| !is_library_source(&it.file));
        lines.into_iter().nth(own.unwrap_or(0))
    }
}

/// The debug information of one code object.
pub struct LineTable {
    symbols: FileSymbols,
    files: HashSet<Arc<str>>,
}

impl LineTable {
    pub fn read(code_object: &File) -> Self {
        let mut budget = DebugInfoBudget::new(MOST_DEBUG_BYTES, MOST_DEBUG_BYTES);
        Self {
            symbols: FileSymbols::read(Path::new(""), code_object, &mut budget),
            files: HashSet::new(),
        }
    }

    pub fn instruction(&mut self, address: u64, text: String) -> Instruction {
        let frames = self.symbols.frames_at(address);
        let mut place = |source: &stacks::SourceLine| {
            let file = self
                .files
                .get(&*source.file)
                .cloned()
                .unwrap_or_else(|| source.file.as_str().into());
            self.files.insert(Arc::clone(&file));
            SourcePlace {
                file,
                line: source.line,
            }
        };
        let lines = frames.iter().flat_map(|frame| &frame.source);
        let own_line = Instruction::own_line_among(lines.map(&mut place).collect());
        Instruction {
            code_object: 0,
            address: Some(address),
            text,
            line: frames
                .last()
                .and_then(|frame| frame.source.as_ref())
                .map(place),
            own_line,
        }
    }
}

//! The instructions of GPU code, with their source lines.

mod classes;
mod instruction;
mod sources;
mod waits;

pub use classes::InstructionClass;
pub use instruction::{Disassembler, Instruction, LineTable, MachineCode, SourcePlace, Text};
pub use sources::{SourceTexts, read_source};
pub use waits::{Awaited, awaited};

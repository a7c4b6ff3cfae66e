//! What rocprofv3 says of an instruction beside its text.

use recording::assembly::Instruction;

/// The innermost line. Readers know a sample that is in no code object by these words.
pub fn comment(instruction: &Instruction) -> String {
    match (
        &instruction.line,
        instruction.code_object,
        instruction.address,
    ) {
        (Some(line), ..) => line.to_string(),
        (None, 0, Some(address)) => {
            format!("Unrecognized code object id, physical virtual address of PC:{address}")
        }
        _ => String::new(),
    }
}

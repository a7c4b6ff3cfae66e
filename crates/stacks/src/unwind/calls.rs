//! Recognising x86-64 call instructions, to tell a return address from other words on a stack.

use crate::unwind::memory::Memory;

/// `call rel32`.
const CALL_RELATIVE: u8 = 0xe8;
/// `call [rip + rel32]`.
const CALL_THROUGH_SLOT: [u8; 2] = [0xff, 0x15];
/// `jmp [rip + rel32]`.
const JUMP_THROUGH_SLOT: [u8; 2] = [0xff, 0x25];
/// The lengths that a call through a register or memory can have.
const INDIRECT_CALL_LENGTHS: [usize; 5] = [2, 3, 4, 6, 7];
/// A PLT entry's jump comes first, or after `endbr64`, or after that and a `bnd` prefix.
const PLT_JUMP_OFFSETS: [usize; 3] = [0, 4, 5];

#[derive(Debug, PartialEq)]
pub struct Call {
    /// The function that is called, if the code says which.
    pub target: Option<u64>,
}

/// The call instruction that ends at `return_address`, if there is one.
pub fn call_before(memory: &mut impl Memory, return_address: u64) -> Option<Call> {
    let word = memory.word(return_address.wrapping_sub(8))?;
    let bytes = word.to_le_bytes();
    // Both calls with a 32-bit displacement end in it.
    let displaced = return_address.wrapping_add_signed(word as i64 >> 32);
    let target = if bytes[2..4] == CALL_THROUGH_SLOT {
        memory.word(displaced)
    } else if bytes[3] == CALL_RELATIVE {
        let first_bytes = memory.word(displaced)?.to_le_bytes();
        match plt_slot(memory, displaced, first_bytes) {
            Some(slot) => memory.word(slot),
            None => Some(displaced),
        }
    } else {
        // Opcode 0xff, with 2 in the `reg` field of the byte after it.
        let is_call = |length: usize| bytes[8 - length] == 0xff && bytes[9 - length] & 0x38 == 0x10;
        let is_indirect_call = INDIRECT_CALL_LENGTHS.into_iter().any(is_call);
        return is_indirect_call.then_some(Call { target: None });
    };
    Some(Call { target })
}

/// The slot that the code at `address` jumps through, if that code is a PLT entry.
fn plt_slot(memory: &mut impl Memory, address: u64, first_bytes: [u8; 8]) -> Option<u64> {
    let is_jump = |offset: &usize| first_bytes[*offset..].starts_with(&JUMP_THROUGH_SLOT);
    let jump = address.wrapping_add(PLT_JUMP_OFFSETS.into_iter().find(is_jump)? as u64);
    let displacement = memory.word(jump.wrapping_add(2))? as i32;
    Some(
        jump.wrapping_add(6)
            .wrapping_add_signed(displacement.into()),
    )
}

/// The encodings are those of Intel's manual.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::unwind::memory::{Registers, StackCopy};

    const RETURN_ADDRESS: usize = 0x10;
    const FUNCTION: u64 = 0x7f00_1234;

    /// Memory from address 0 holds `nop`s, and `instruction`, and these further pieces.
    fn decode(instruction: &[u8], pieces: &[(usize, &[u8])]) -> Option<Call> {
        let mut bytes = vec![0x90; 0x100];
        bytes[RETURN_ADDRESS - instruction.len()..RETURN_ADDRESS].copy_from_slice(instruction);
        for (address, piece) in pieces {
            bytes[*address..][..piece.len()].copy_from_slice(piece);
        }
        let registers = Registers {
            ip: 0,
            sp: 0,
            bp: None,
        };
        call_before(&mut &StackCopy { registers, bytes }, RETURN_ADDRESS as u64)
    }

    fn to(target: u64) -> Option<Call> {
        Some(Call {
            target: Some(target),
        })
    }

    #[test]
    fn a_direct_call_leads_to_its_target() {
        assert_eq!(decode(&[0xe8, 0x30, 0, 0, 0], &[]), to(0x40));
        assert_eq!(decode(&[0xe8, 0xf0, 0xff, 0xff, 0xff], &[]), to(0));
    }

    #[test]
    fn a_call_to_another_library_is_followed_through_its_slot() {
        let slot = (0x80, &FUNCTION.to_le_bytes()[..]);
        assert_eq!(decode(&[0xff, 0x15, 0x70, 0, 0, 0], &[slot]), to(FUNCTION));
        // endbr64; bnd jmp [rip + 0x35]
        let plt_entry = (
            0x40,
            &[0xf3, 0x0f, 0x1e, 0xfa, 0xf2, 0xff, 0x25, 0x35, 0, 0, 0][..],
        );
        assert_eq!(
            decode(&[0xe8, 0x30, 0, 0, 0], &[plt_entry, slot]),
            to(FUNCTION)
        );
    }

    #[test]
    fn a_call_through_a_register_has_no_known_target_and_a_jump_is_no_call() {
        // call rax; call [rax + 8]; call [rsp + 0x100]
        for call in [
            &[0xff, 0xd0][..],
            &[0xff, 0x50, 8],
            &[0xff, 0x94, 0x24, 0, 1, 0, 0],
        ] {
            assert_eq!(decode(call, &[]), Some(Call { target: None }));
        }
        // jmp rax
        assert_eq!(decode(&[0xff, 0xe0], &[]), None);
    }
}

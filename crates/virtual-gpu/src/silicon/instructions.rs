//! Where gfx9's instructions begin, so that a sample can be at one.

use super::bus;

const LITERAL: u32 = 255;
const WAIT_FOR_COUNT: u32 = 0xbf8c;
const BARRIER: u32 = 0xbf8a;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Wait,
    Barrier,
    Other,
}

/// The bytes of the instruction that begins with `word`.
fn length(word: u32) -> u64 {
    let is_literal = |shift: u32| word >> shift & 0xff == LITERAL;
    let has_second_word = match word >> 23 {
        // SOP1, SOPC, SOPP, SOPK (of which s_setreg_imm32_b32 is longer), and SOP2.
        0x17d => is_literal(0),
        0x17e => is_literal(0) || is_literal(8),
        0x17f => false,
        top @ 0x160..0x17d => top == 0x174,
        0x100..0x160 => is_literal(0) || is_literal(8),
        // VOP1, VOP2 and VOPC: with a literal, SDWA or DPP, or a multiply-add with a constant.
        ..0x100 => {
            matches!(word & 0x1ff, LITERAL | 249 | 250)
                || matches!(word >> 25, 0x17 | 0x18 | 0x24 | 0x25)
        }
        _ => true,
    };
    if has_second_word { 8 } else { 4 }
}

/// The instructions of a function. One that waits is listed several times, since waves stay there.
pub fn weighted(start: u64, bytes: u64) -> Vec<(u64, Kind)> {
    let (mut all, mut address) = (Vec::new(), start);
    while address < start + bytes.max(1) {
        let word = bus::read32(address);
        let (kind, weight) = match word >> 16 {
            WAIT_FOR_COUNT => (Kind::Wait, 16),
            BARRIER => (Kind::Barrier, 8),
            _ => (Kind::Other, 1),
        };
        all.extend([(address, kind)].repeat(weight));
        address += length(word);
    }
    all
}

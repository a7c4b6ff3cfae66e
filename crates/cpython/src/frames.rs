//! Walking a thread's frames.

use crate::layout::Interpreter;
use crate::memory::{Memory, field, int, word};

/// Python's own limit of recursion is 1,000 unless a program raises it.
const MOST_FRAMES: usize = 2048;
const OBJECT_TYPE: u64 = 8;
/// A frame with this owner or a higher one marks an entry from C, and lies on the C stack.
const OWNED_BY_C: u8 = 3;
/// 3.10's `cframe` in a thread's state, and `previous` in that.
const C_FRAME_OF_3_10: [u64; 2] = [48, 8];
/// 3.11's `current_frame` and `previous` in a `_PyCFrame`, and `is_entry` in a frame.
const C_FRAME_OF_3_11: [u64; 3] = [8, 16, 68];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    /// The frame's own address.
    pub address: u64,
    pub code: u64,
    /// Of its present instruction, in bytes.
    pub offset: i32,
    /// An address on the C stack, inside the native frame that runs this one. 3.9 has none.
    pub anchor: Option<u64>,
}

impl Interpreter {
    /// Puts the frames of a thread's state into `frames`, the innermost first. `None` if anything
    /// is not as this version has it.
    #[inline]
    pub fn walk(
        &self,
        memory: &mut impl Memory,
        thread: u64,
        frames: &mut Vec<Frame>,
    ) -> Option<()> {
        frames.clear();
        let innermost = word(memory, thread, self.innermost)?;
        let (mut address, mut anchor) = match self.minor {
            10 => (innermost, word(memory, thread, C_FRAME_OF_3_10[0])),
            11 => (
                word(memory, innermost, C_FRAME_OF_3_11[0])?,
                Some(innermost),
            ),
            12 => (word(memory, innermost, 0)?, None),
            _ => (innermost, None),
        };
        let mut anchored = 0;
        for _ in 0..MOST_FRAMES {
            if address == 0 {
                break;
            }
            memory.is_intact().then_some(())?;
            if self.minor >= 12 && field::<1>(memory, address, self.owner)?[0] >= OWNED_BY_C {
                for frame in &mut frames[anchored..] {
                    frame.anchor = Some(address);
                }
                anchored = frames.len();
            } else {
                frames.push(self.frame(memory, address, anchor)?);
            }
            anchor = match (self.minor, anchor) {
                (10, Some(inner)) => word(memory, inner, C_FRAME_OF_3_10[1]),
                (11, Some(inner)) if field(memory, address, C_FRAME_OF_3_11[2])? != [0] => {
                    word(memory, inner, C_FRAME_OF_3_11[1])
                }
                _ => anchor,
            };
            address = word(memory, address, self.previous)?;
        }
        Some(())
    }

    #[inline]
    fn frame(&self, memory: &mut impl Memory, address: u64, anchor: Option<u64>) -> Option<Frame> {
        // 3.14 keeps flags in the low bits.
        let code = word(memory, address, self.code)? & !3;
        (word(memory, code, OBJECT_TYPE)? == self.code_type).then_some(())?;
        let offset = match self.minor {
            9 => int(memory, address, self.instruction)?,
            10 => int(memory, address, self.instruction)?.wrapping_mul(2),
            _ => {
                let instruction = word(memory, address, self.instruction)?;
                instruction.wrapping_sub(code.wrapping_add(self.bytecode)) as i32
            }
        };
        Some(Frame {
            address,
            code,
            offset,
            anchor,
        })
    }
}

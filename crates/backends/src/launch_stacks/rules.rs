//! How to get from a frame to its caller, by the unwind tables that a loaded library has in memory.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, LittleEndian, RegisterRule, UnwindContext,
    UnwindSection, X86_64,
};

/// DWARF's `DW_OP_breg6` and `DW_OP_deref`.
const FROM_BP: u8 = 0x76;
const DEREFERENCE: u8 = 0x06;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Registers {
    pub ip: u64,
    pub sp: u64,
    pub bp: u64,
}

impl Registers {
    /// Those of the calling function, which stay good for a walk until that returns.
    #[inline(always)]
    pub fn here() -> Self {
        let (ip, sp, bp);
        // SAFETY: this only copies registers.
        unsafe {
            std::arch::asm!(
                "mov rax, rbp; mov rcx, rsp; lea rdx, [rip]",
                out("rax") bp, out("rcx") sp, out("rdx") ip,
                options(nomem, nostack, preserves_flags),
            );
        }
        Self { ip, sp, bp }
    }
}

/// A frame's top is the caller's `rsp`, and the return address is just below it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// The thread's first function.
    End,
    /// The top's distance from `rsp`, and the place of the caller's `rbp` from the top, if it has one.
    FromSp(i32, Option<i32>),
    FromBp(i32, Option<i32>),
    /// GCC's frame with a realigned stack, which keeps its top at this distance from `rbp`.
    Realigned(i8),
}

impl Rule {
    /// For code without tables. The caller that it leads to is believed only if that has them.
    pub const FRAME_POINTER: Self = Self::FromBp(16, Some(-16));

    /// `index` is a library's `.eh_frame_hdr`, and `rest_of_segment` gives its memory from an
    /// address on.
    pub fn at<'a>(
        address: u64,
        index: &'a [u8],
        rest_of_segment: impl Fn(u64) -> Option<&'a [u8]>,
        context: &mut UnwindContext<usize>,
    ) -> Option<Self> {
        let bases = BaseAddresses::default().set_eh_frame_hdr(index.as_ptr() as u64);
        let index = EhFrameHdr::new(index, LittleEndian).parse(&bases, 8).ok()?;
        let start = index.eh_frame_ptr().direct().ok()?;
        let bytes = rest_of_segment(start)?;
        let tables = EhFrame::new(bytes, LittleEndian);
        let bases = bases.set_eh_frame(start);
        let row = (index.table()?)
            .unwind_info_for_address(&tables, &bases, context, address, EhFrame::cie_from_offset)
            .ok()?;
        match row.register(X86_64::RA) {
            None | Some(RegisterRule::Undefined) => return Some(Self::End),
            Some(RegisterRule::Offset(-8)) => {}
            Some(_) => return None,
        }
        let saved_bp = match row.register(X86_64::RBP) {
            Some(RegisterRule::Offset(offset)) => offset.try_into().ok(),
            _ => None,
        };
        match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => match register {
                X86_64::RSP => Some(Self::FromSp(offset.try_into().ok()?, saved_bp)),
                X86_64::RBP => Some(Self::FromBp(offset.try_into().ok()?, saved_bp)),
                _ => None,
            },
            CfaRule::Expression(text) => match bytes.get(text.offset..)?.get(..text.length)? {
                // The distance has seven bits, with a sign.
                &[FROM_BP, distance, DEREFERENCE] => {
                    Some(Self::Realigned((distance << 1) as i8 >> 1))
                }
                _ => None,
            },
        }
    }

    /// The caller's registers. `word` reads the stack, and refuses any other address.
    #[inline]
    pub fn step(self, frame: Registers, word: impl Fn(u64) -> Option<u64>) -> Option<Registers> {
        let from = |base: u64, offset: i32| base.wrapping_add_signed(offset.into());
        let (top, saved_bp) = match self {
            Self::End => return None,
            Self::FromSp(offset, saved) => (from(frame.sp, offset), saved),
            Self::FromBp(offset, saved) => (from(frame.bp, offset), saved),
            Self::Realigned(offset) => (word(from(frame.bp, offset.into()))?, None),
        };
        (top > frame.sp).then_some(())?;
        Some(Registers {
            ip: word(from(top, -8))?,
            sp: top,
            bp: match (self, saved_bp) {
                (Self::Realigned(_), _) => word(frame.bp)?,
                (_, Some(offset)) => word(from(top, offset))?,
                (_, None) => frame.bp,
            },
        })
    }
}

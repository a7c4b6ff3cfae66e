//! Walking a stack with the unwind tables of its files.

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64};
use framehop::{FrameAddress, Unwinder};

use crate::modules::{Code, ModuleId, Modules, Space};
use crate::records::Snapshot;

const DEEPEST: usize = 1024;
/// Stands for an `rbp` that is not known, or is 0, which framehop would take for the stack's end. Nothing can be read there.
const NO_BP: u64 = 0xdead << 48;
/// How far up the stack an unknown `rbp` is looked for, how far beyond a doubtful one, and how many places are tried in full.
const GUESS_BYTES: u64 = 128 << 10;
const BETTER_GUESS_BYTES: u64 = 8 << 10;
const GUESSES: usize = 16;
/// Where the kernel has put `rip`, `rsp` and `rbp` when a signal handler returns.
const SAVED_REGISTERS: [u64; 3] = [168, 160, 120];

/// An address that means the same in every process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    File(ModuleId, u64),
    /// Code that this process made.
    Compiled(u32, u64),
    Marker(&'static str),
}

#[derive(Default)]
pub struct Stack {
    /// The innermost first.
    pub places: Vec<Place>,
    pub is_whole: bool,
}

#[derive(Clone, Copy)]
pub struct Registers {
    pub ip: u64,
    pub sp: u64,
    pub bp: Option<u64>,
}

pub trait Memory {
    fn word(&mut self, address: u64) -> Option<u64>;
}

impl Memory for &Snapshot {
    fn word(&mut self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.sp)?).ok()?;
        Some(u64::from_ne_bytes(
            *self.stack.get(offset..)?.first_chunk()?,
        ))
    }
}

#[derive(Default)]
pub struct Walker {
    pub modules: Modules,
    cache: CacheX86_64,
}

#[derive(Clone, Copy)]
struct Frame {
    ip: u64,
    sp: u64,
    bp: u64,
    /// Whether `ip` is after a call, and not where the thread was stopped.
    has_called: bool,
}

enum Step {
    Caller(Frame),
    End,
    Stuck,
}

/// One process's code and memory.
struct Walk<'a, M> {
    walker: &'a mut Walker,
    pid: u32,
    space: &'a Space,
    memory: M,
}

impl Walker {
    pub fn of_snapshot(&mut self, pid: u32, space: &Space, snapshot: &Snapshot) -> Stack {
        self.walk(
            pid,
            space,
            Registers {
                ip: snapshot.ip,
                sp: snapshot.sp,
                bp: Some(snapshot.bp),
            },
            snapshot,
        )
    }

    pub fn walk(
        &mut self,
        pid: u32,
        space: &Space,
        registers: Registers,
        memory: impl Memory,
    ) -> Stack {
        let frame = Frame {
            ip: registers.ip,
            sp: registers.sp,
            bp: registers.bp.unwrap_or(NO_BP),
            has_called: false,
        };
        let (mut walk, mut stack) = (
            Walk {
                walker: self,
                pid,
                space,
                memory,
            },
            Stack::default(),
        );
        if let Some(stuck) = walk
            .from(frame, &mut stack)
            .filter(|stuck| stuck.bp == NO_BP && registers.bp.is_none())
        {
            walk.guess_bp(stuck, &mut stack);
        }
        stack
    }
}

impl<M: Memory> Walk<'_, M> {
    /// Adds this frame and its callers. Returns the one that it could not get past.
    fn from(&mut self, mut frame: Frame, stack: &mut Stack) -> Option<Frame> {
        while stack.places.len() < DEEPEST {
            match self.step(frame, &mut stack.places) {
                Step::Caller(caller) if self.space.contains_key(&caller.ip) => frame = caller,
                Step::End => {
                    stack.is_whole = true;
                    return None;
                }
                _ => return Some(frame),
            }
        }
        None
    }

    fn step(&mut self, frame: Frame, places: &mut Vec<Place>) -> Step {
        let inside = frame.ip.wrapping_sub(frame.has_called.into());
        let (id, offset) = match self.space.get(&inside) {
            Some(Code::File(id, origin)) => (*id, inside.wrapping_sub(*origin)),
            Some(Code::Compiled) => {
                places.push(Place::Compiled(self.pid, inside));
                return self.without_tables(frame);
            }
            None => return Step::Stuck,
        };
        let module = self.walker.modules.get(id);
        if frame.has_called && module.is_signal_return(self.pid, offset + 1) {
            places.push(Place::Marker("[signal]"));
            let [ip, sp, bp] =
                SAVED_REGISTERS.map(|offset| self.memory.word(frame.sp.wrapping_add(offset)));
            return ip.zip(sp).zip(bp).map_or(Step::Stuck, |((ip, sp), bp)| {
                Step::Caller(Frame {
                    ip,
                    sp,
                    bp,
                    has_called: false,
                })
            });
        }
        let Some((address, unwinder)) = module.locate(self.pid, offset) else {
            places.push(Place::File(id, 0));
            return self.without_tables(frame);
        };
        places.push(Place::File(id, address));
        let mut registers = UnwindRegsX86_64::new(
            address,
            frame.sp,
            if frame.bp == 0 { NO_BP } else { frame.bp },
        );
        let address = FrameAddress::from_return_address(address.wrapping_add(1))
            .filter(|_| frame.has_called)
            .unwrap_or(FrameAddress::from_instruction_pointer(address));
        match unwinder.unwind_frame(address, &mut registers, &mut self.walker.cache, &mut |at| {
            self.memory.word(at).ok_or(())
        }) {
            Ok(Some(ip)) => Step::Caller(Frame {
                ip,
                sp: registers.sp(),
                bp: registers.bp(),
                has_called: true,
            }),
            Ok(None) => Step::End,
            // The loader's entry point has no table.
            Err(_)
                if module.is_called("ld-")
                    && frame.has_called
                    && [0, NO_BP].contains(&frame.bp) =>
            {
                Step::End
            }
            Err(_) => Step::Stuck,
        }
    }

    /// Python's trampolines put one word on the stack. Other compilers keep a frame pointer, but not in a leaf's first moments.
    fn without_tables(
        &mut self,
        Frame {
            sp, bp, has_called, ..
        }: Frame,
    ) -> Step {
        let mut caller = |place: u64, saved_bp: Option<u64>, only_files: bool| {
            let ip = self.memory.word(place)?;
            self.space
                .get(&ip)
                .filter(|code| !only_files || **code != Code::Compiled)?;
            let bp = saved_bp.map_or(Some(bp), |place| self.memory.word(place))?;
            Some(Frame {
                ip,
                sp: place.wrapping_add(8),
                bp,
                has_called: true,
            })
        };
        let found = (has_called && bp != sp)
            .then(|| caller(sp.wrapping_add(8), None, true))
            .flatten()
            .or_else(|| {
                (bp >= sp)
                    .then(|| caller(bp.wrapping_add(8), Some(bp), false))
                    .flatten()
            })
            .or_else(|| {
                [0, 8]
                    .into_iter()
                    .filter(|_| !has_called)
                    .find_map(|offset| caller(sp.wrapping_add(offset), None, false))
            });
        found.map_or(Step::Stuck, Step::Caller)
    }

    /// Looks for the frame's `rbp`, above which is its return address. The walk from there must reach the end.
    ///
    /// Stacks are full of stale addresses, so one after a call of this very function is preferred to the first.
    fn guess_bp(&mut self, stuck: Frame, stack: &mut Stack) {
        let known = stack.places[..stack.places.len().saturating_sub(1)].to_vec();
        let start = match stack.places.last() {
            Some(Place::File(id, address)) => self
                .walker
                .modules
                .get(*id)
                .function_start(self.pid, *address)
                .map(|start| {
                    stuck
                        .ip
                        .wrapping_sub(address.wrapping_sub(start) + u64::from(stuck.has_called))
                }),
            _ => None,
        };
        let (mut tries, mut end) = (0, stuck.sp.saturating_add(GUESS_BYTES));
        for bp in (stuck.sp..end).step_by(8) {
            let Some(returns_to) = self
                .memory
                .word(bp + 8)
                .filter(|_| tries < GUESSES && bp < end)
            else {
                return;
            };
            let Some(target) = self
                .space
                .contains_key(&returns_to)
                .then(|| self.call_before(returns_to))
                .flatten()
            else {
                continue;
            };
            let is_sure = start.is_some() && target == start;
            if is_sure || !stack.is_whole {
                let mut attempt = Stack {
                    places: known.clone(),
                    is_whole: false,
                };
                self.from(Frame { bp, ..stuck }, &mut attempt);
                tries += 1;
                if attempt.is_whole {
                    (*stack, end) = (
                        attempt,
                        if is_sure {
                            bp
                        } else {
                            bp.saturating_add(BETTER_GUESS_BYTES)
                        },
                    );
                }
            }
        }
    }

    /// `None` if the instruction before an address is no call. Else where it leads, if the code says so.
    fn call_before(&mut self, returns_to: u64) -> Option<Option<u64>> {
        let before = self.memory.word(returns_to.wrapping_sub(8))?;
        let (bytes, target) = (
            before.to_le_bytes(),
            returns_to.wrapping_add_signed(before as i64 >> 32),
        );
        if bytes[2..4] == [0xff, 0x15] {
            return Some(self.memory.word(target));
        }
        if bytes[3] != 0xe8 {
            return [1, 2, 4, 5, 6]
                .iter()
                .any(|at| bytes[*at] == 0xff && bytes[at + 1] & 0x38 == 0x10)
                .then_some(None);
        }
        // A call to another library leads to a jump through its slot, perhaps after `endbr64` and a prefix.
        let code = self.memory.word(target)?.to_le_bytes();
        let jump = [0, 4, 5]
            .into_iter()
            .find(|at| code[*at..][..2] == [0xff, 0x25])
            .map(|at| target.wrapping_add(at as u64));
        let slot = jump.and_then(|jump| {
            Some(
                jump.wrapping_add(6)
                    .wrapping_add_signed((self.memory.word(jump.wrapping_add(2))? as i32).into()),
            )
        });
        Some(slot.map_or(Some(target), |slot| self.memory.word(slot)))
    }
}

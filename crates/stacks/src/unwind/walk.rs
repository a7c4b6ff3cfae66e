//! Walking a stack by unwind tables, and by frame pointers where there are no tables.

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64};
use framehop::{FrameAddress, Unwinder as _};

use crate::unwind::address_space::{AddressSpace, Code, Mapping};
use crate::unwind::calls::call_before;
use crate::unwind::memory::{Memory, Registers};
use crate::unwind::modules::{Module, ModuleId, Modules};

const MOST_FRAMES: usize = 1024;
/// Stands for an `rbp` that is unknown, or is 0, which framehop would take for the stack's end.
/// Nothing can be read at this address.
const NO_BP: u64 = 0xdead << 48;
/// How far up the stack an unknown `rbp` is searched for.
const BP_SEARCH_BYTES: u64 = 128 << 10;
/// How far the search goes on beyond an `rbp` that works but is not certain.
const BP_SEARCH_BYTES_AFTER_MATCH: u64 = 8 << 10;
/// How many values of `rbp` are tried with a whole walk.
const MOST_BP_TRIES: usize = 16;
/// The offsets of `rip`, `rsp` and `rbp` in the `ucontext_t` that is at the top of the stack when a
/// signal handler returns.
const SIGNAL_CONTEXT_OFFSETS: [u64; 3] = [168, 160, 120];

/// Where one frame of a stack is. A caller's address is inside its call instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CodeLocation {
    /// The address is the file's own, or 0 if the file cannot be read.
    File { module: ModuleId, address: u64 },
    /// Code that the process generated.
    Jit { pid: u32, address: u64 },
    /// The kernel's frame between a signal handler and the code that it interrupted.
    Signal,
}

#[derive(Debug, Default, PartialEq)]
pub struct Stack {
    /// The innermost first.
    pub frames: Vec<CodeLocation>,
    /// Each frame's stack pointer.
    pub pointers: Vec<u64>,
    /// Whether the walk reached the thread's first function.
    pub is_complete: bool,
}

/// Unwinds the stacks of any number of processes, and keeps the tables of their files.
#[derive(Default)]
pub struct Unwinder {
    modules: Modules,
    cache: CacheX86_64,
}

impl Unwinder {
    /// Adds an executable mapping to a process's address space. No file is read yet.
    pub fn map(&mut self, space: &mut AddressSpace, mapping: Mapping) {
        space.map(mapping, &mut self.modules);
    }

    pub fn module(&mut self, id: ModuleId) -> &mut Module {
        self.modules.get(id)
    }

    /// If `registers` lacks `rbp`, `memory` should give the process's code as well as its stack.
    pub fn unwind(
        &mut self,
        pid: u32,
        space: &AddressSpace,
        registers: Registers,
        memory: impl Memory,
    ) -> Stack {
        let innermost = Cursor {
            ip: registers.ip,
            sp: registers.sp,
            bp: registers.bp.unwrap_or(NO_BP),
            is_caller: false,
        };
        let mut walk = Walk {
            unwinder: self,
            pid,
            space,
            memory,
        };
        let mut stack = Stack::default();
        if let Some(stuck) = walk.extend(&mut stack, innermost)
            && stuck.bp == NO_BP
            && registers.bp.is_none()
        {
            walk.search_for_bp(stuck, &mut stack);
        }
        stack
    }
}

/// The registers of one frame.
#[derive(Clone, Copy)]
struct Cursor {
    ip: u64,
    sp: u64,
    bp: u64,
    /// Whether `ip` is a return address, and not where the thread was stopped.
    is_caller: bool,
}

enum Step {
    Caller(Cursor),
    End,
    Stuck,
}

/// The walk of one stack.
struct Walk<'a, M> {
    unwinder: &'a mut Unwinder,
    pid: u32,
    space: &'a AddressSpace,
    memory: M,
}

impl<M: Memory> Walk<'_, M> {
    /// Adds the frame at `cursor` and its callers. Returns the frame at which the walk got stuck.
    fn extend(&mut self, stack: &mut Stack, mut cursor: Cursor) -> Option<Cursor> {
        while stack.frames.len() < MOST_FRAMES {
            let step = self.step(cursor, &mut stack.frames);
            stack.pointers.resize(stack.frames.len(), cursor.sp);
            match step {
                Step::Caller(caller) if self.space.code_at(caller.ip).is_some() => cursor = caller,
                Step::Caller(_) | Step::Stuck => return Some(cursor),
                Step::End => {
                    stack.is_complete = true;
                    return None;
                }
            }
        }
        None
    }

    /// Adds the frame at `cursor`, and finds its caller.
    fn step(&mut self, cursor: Cursor, frames: &mut Vec<CodeLocation>) -> Step {
        let address = cursor.ip.wrapping_sub(cursor.is_caller.into());
        match self.space.code_at(address) {
            Some(Code::File { module, origin }) => {
                self.step_in_file(cursor, module, address.wrapping_sub(origin), frames)
            }
            Some(Code::Jit) => {
                frames.push(CodeLocation::Jit {
                    pid: self.pid,
                    address,
                });
                self.step_without_tables(cursor)
            }
            None => Step::Stuck,
        }
    }

    fn step_in_file(
        &mut self,
        cursor: Cursor,
        module: ModuleId,
        file_offset: u64,
        frames: &mut Vec<CodeLocation>,
    ) -> Step {
        let tables = self.unwinder.modules.get(module).tables(self.pid);
        if cursor.is_caller && tables.signal_return == Some(file_offset.wrapping_add(1)) {
            frames.push(CodeLocation::Signal);
            return self
                .interrupted_frame(cursor.sp)
                .map_or(Step::Stuck, Step::Caller);
        }
        let Some(address) = tables.address_of(file_offset) else {
            frames.push(CodeLocation::File { module, address: 0 });
            return self.step_without_tables(cursor);
        };
        frames.push(CodeLocation::File { module, address });
        let bp = if cursor.bp == 0 { NO_BP } else { cursor.bp };
        let mut registers = UnwindRegsX86_64::new(address, cursor.sp, bp);
        let lookup = FrameAddress::from_return_address(address.wrapping_add(1))
            .filter(|_| cursor.is_caller)
            .unwrap_or(FrameAddress::from_instruction_pointer(address));
        let mut read = |address| self.memory.word(address).ok_or(());
        let cache = &mut self.unwinder.cache;
        match tables
            .unwinder
            .unwind_frame(lookup, &mut registers, cache, &mut read)
        {
            Ok(Some(ip)) => Step::Caller(Cursor {
                ip,
                sp: registers.sp(),
                bp: registers.bp(),
                is_caller: true,
            }),
            Ok(None) => Step::End,
            Err(_) => {
                // The dynamic loader's entry point has no table, and no frame pointer either.
                let is_loader = self.unwinder.modules.get(module).is_dynamic_loader();
                if is_loader && cursor.is_caller && bp == NO_BP {
                    Step::End
                } else {
                    Step::Stuck
                }
            }
        }
    }

    /// The frame that a signal interrupted, from the context that the kernel saved at `sp`.
    fn interrupted_frame(&mut self, sp: u64) -> Option<Cursor> {
        let [ip, sp, bp] =
            SIGNAL_CONTEXT_OFFSETS.map(|offset| self.memory.word(sp.wrapping_add(offset)));
        Some(Cursor {
            ip: ip?,
            sp: sp?,
            bp: bp?,
            is_caller: false,
        })
    }

    /// Tries the layouts that JIT compilers use, the likeliest first.
    fn step_without_tables(&mut self, cursor: Cursor) -> Step {
        let Cursor {
            sp, bp, is_caller, ..
        } = cursor;
        // Python's trampolines push one word, and are called from the interpreter's own file.
        if is_caller
            && bp != sp
            && let Some(caller) = self.caller_at(sp.wrapping_add(8), bp)
            && self.space.code_at(caller.ip) != Some(Code::Jit)
        {
            return Step::Caller(caller);
        }
        // Other compilers keep a frame pointer.
        if bp >= sp
            && let Some(caller) = self.caller_at(bp.wrapping_add(8), bp)
            && let Some(saved_bp) = self.memory.word(bp)
        {
            return Step::Caller(Cursor {
                bp: saved_bp,
                ..caller
            });
        }
        if is_caller {
            return Step::Stuck;
        }
        // The innermost function may have been stopped before it set its frame pointer.
        [0, 8]
            .into_iter()
            .find_map(|offset| self.caller_at(sp.wrapping_add(offset), bp))
            .map_or(Step::Stuck, Step::Caller)
    }

    /// The caller whose return address is in the stack's `slot`, if that word points into code.
    fn caller_at(&mut self, slot: u64, bp: u64) -> Option<Cursor> {
        let ip = self.memory.word(slot)?;
        self.space.code_at(ip)?;
        Some(Cursor {
            ip,
            sp: slot.wrapping_add(8),
            bp,
            is_caller: true,
        })
    }

    /// Searches the stack for the `rbp` of the frame that the walk is stuck at. A candidate must
    /// lie just below a return address, and the walk from there must reach the stack's end.
    ///
    /// Stacks are full of stale return addresses, so one that follows a call of the stuck function
    /// itself is preferred to the first that works.
    fn search_for_bp(&mut self, stuck: Cursor, stack: &mut Stack) {
        let inner_frames = stack.frames[..stack.frames.len().saturating_sub(1)].to_vec();
        let inner_pointers = stack.pointers[..inner_frames.len()].to_vec();
        let function = stack
            .frames
            .last()
            .and_then(|frame| self.function_start(stuck, *frame));
        let mut tries = 0;
        let mut end = stuck.sp.saturating_add(BP_SEARCH_BYTES);
        for bp in (stuck.sp..end).step_by(8) {
            if tries >= MOST_BP_TRIES || bp >= end {
                return;
            }
            let Some(return_address) = self.memory.word(bp.wrapping_add(8)) else {
                return;
            };
            if self.space.code_at(return_address).is_none() {
                continue;
            }
            let Some(call) = call_before(&mut self.memory, return_address) else {
                continue;
            };
            let is_certain = function.is_some() && call.target == function;
            if stack.is_complete && !is_certain {
                continue;
            }
            let mut attempt = Stack {
                frames: inner_frames.clone(),
                pointers: inner_pointers.clone(),
                is_complete: false,
            };
            self.extend(&mut attempt, Cursor { bp, ..stuck });
            tries += 1;
            if attempt.is_complete {
                *stack = attempt;
                if is_certain {
                    return;
                }
                end = bp.saturating_add(BP_SEARCH_BYTES_AFTER_MATCH);
            }
        }
    }

    /// Where the function of a frame starts, as an address in the process.
    fn function_start(&mut self, cursor: Cursor, frame: CodeLocation) -> Option<u64> {
        let CodeLocation::File { module, address } = frame else {
            return None;
        };
        let tables = self.unwinder.modules.get(module).tables(self.pid);
        let offset = address.wrapping_sub(tables.function_start(address)?);
        Some(
            cursor
                .ip
                .wrapping_sub(cursor.is_caller.into())
                .wrapping_sub(offset),
        )
    }
}

//! Unwinds this test program's own stack, and stacks that are laid out by hand.

use std::arch::asm;
use std::fs::{self, File};
use std::hint::black_box;
use std::os::unix::fs::FileExt;

use crate::symbols::file::{DebugInfoBudget, FileSymbols};
use crate::unwind::address_space::{AddressSpace, Mapping};
use crate::unwind::memory::{Memory, Registers, StackCopy};
use crate::unwind::walk::{CodeLocation, Stack, Unwinder};

struct OwnMemory(File);

impl Memory for OwnMemory {
    fn word(&mut self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.0.read_exact_at(&mut bytes, address).ok()?;
        Some(u64::from_ne_bytes(bytes))
    }
}

fn own_address_space(unwinder: &mut Unwinder) -> AddressSpace {
    let mut space = AddressSpace::default();
    let hex = |text| u64::from_str_radix(text, 16).unwrap();
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    for line in maps.lines() {
        let fields: Vec<&str> = line.splitn(6, ' ').collect();
        if fields[1].contains('x') {
            let (start, end) = fields[0].split_once('-').unwrap();
            let mapping = Mapping {
                addresses: hex(start)..hex(end),
                file_offset: hex(fields[2]),
                inode: fields[4].parse().unwrap(),
                path: fields[5].trim().into(),
            };
            unwinder.map(&mut space, mapping);
        }
    }
    space
}

/// The names of the calling thread's frames in this program, and whether the stack is complete.
#[inline(never)]
fn innermost(is_bp_known: bool) -> (Vec<String>, bool) {
    let mut registers = Registers {
        ip: 0,
        sp: 0,
        bp: None,
    };
    let bp: u64;
    // SAFETY: the instructions only copy registers.
    unsafe {
        asm!(
            "lea rax, [rip]",
            "mov rcx, rsp",
            "mov rdx, rbp",
            out("rax") registers.ip,
            out("rcx") registers.sp,
            out("rdx") bp,
        );
    }
    registers.bp = is_bp_known.then_some(bp);
    let mut unwinder = Unwinder::default();
    let space = own_address_space(&mut unwinder);
    let memory = OwnMemory(File::open("/proc/self/mem").unwrap());
    let stack = unwinder.unwind(std::process::id(), &space, registers, memory);

    let CodeLocation::File {
        module: program, ..
    } = stack.frames[0]
    else {
        panic!("{stack:?}");
    };
    let file = unwinder.module(program).take_file().unwrap();
    let mut no_debug_info = DebugInfoBudget::new(0, 0);
    let symbols = FileSymbols::read(unwinder.module(program).path(), &file, &mut no_debug_info);
    let names = stack.frames.iter().filter_map(|frame| match *frame {
        CodeLocation::File { module, address } if module == program => {
            let function = symbols.frames_at(address).remove(0).function;
            function.rsplit("::").next().map(str::to_owned)
        }
        _ => None,
    });
    (names.collect(), stack.is_complete)
}

/// An over-aligned local makes the compiler address this frame through `rbp`.
#[inline(never)]
fn realigned(is_bp_known: bool) -> (Vec<String>, bool) {
    #[repr(align(256))]
    struct Aligned(#[expect(dead_code)] u8);
    black_box(&Aligned(black_box(1)));
    black_box(innermost(is_bp_known))
}

#[inline(never)]
fn outer(is_bp_known: bool) -> (Vec<String>, bool) {
    black_box(realigned(is_bp_known))
}

#[test]
fn a_native_stack_is_followed_to_its_threads_start() {
    let (names, is_complete) = outer(true);
    assert_eq!(names[..3], ["innermost", "realigned", "outer"]);
    assert!(is_complete);
}

#[test]
fn an_unknown_frame_pointer_is_found_on_the_stack() {
    let (names, is_complete) = outer(false);
    assert_eq!(names[..3], ["innermost", "realigned", "outer"]);
    assert!(is_complete);
}

/// No process has this id: Linux's highest is 2^22.
const PID: u32 = 5_000_000;
const SP: u64 = 0x7000;

/// Unwinds `words`, which begin at [`SP`], in a process with JIT code at 0x1000 to 0x2000 and a
/// file that no longer exists at 0x2000 to 0x3000.
fn unwind_by_hand(bp: u64, words: &[u64]) -> Stack {
    let mut unwinder = Unwinder::default();
    let mut space = AddressSpace::default();
    for (start, path) in [(0x1000, "//anon"), (0x2000, "/nonexistent/python")] {
        let mapping = Mapping {
            addresses: start..start + 0x1000,
            file_offset: 0,
            inode: 0,
            path: path.into(),
        };
        unwinder.map(&mut space, mapping);
    }
    let copy = StackCopy {
        registers: Registers {
            ip: 0x1100,
            sp: SP,
            bp: Some(bp),
        },
        bytes: words.iter().flat_map(|word| word.to_ne_bytes()).collect(),
    };
    unwinder.unwind(PID, &space, copy.registers, &copy)
}

fn jit(address: u64) -> CodeLocation {
    CodeLocation::Jit { pid: PID, address }
}

#[test]
fn jit_code_is_followed_by_frame_pointers_until_the_copy_ends() {
    // Each frame is a local, the caller's rbp and the return address.
    let stack = unwind_by_hand(SP + 8, &[7, SP + 32, 0x1205, 7, SP + 800, 0x1305]);
    assert_eq!(stack.frames, [jit(0x1100), jit(0x1204), jit(0x1304)]);
    assert!(!stack.is_complete);
}

#[test]
fn a_jit_function_that_has_just_been_called_has_its_caller() {
    let stack = unwind_by_hand(0, &[0x1205]);
    assert_eq!(stack.frames, [jit(0x1100), jit(0x1204)]);
}

#[test]
fn a_python_trampoline_is_passed_without_a_frame_pointer() {
    // The trampoline at 0x1200 is `sub rsp, 8; call rcx`.
    let stack = unwind_by_hand(0, &[0x1206, 7, 0x2345]);
    assert_eq!(stack.frames[..2], [jit(0x1100), jit(0x1205)]);
    assert!(matches!(
        stack.frames[2..],
        [CodeLocation::File { address: 0, .. }]
    ));
}

#[test]
fn frame_pointers_that_form_a_loop_end_the_walk() {
    let stack = unwind_by_hand(SP, &[SP, 0x1205]);
    assert_eq!(stack.frames, [jit(0x1100), jit(0x1204)]);
    assert!(!stack.is_complete);
}

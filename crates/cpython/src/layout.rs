//! Where each version keeps what a stack needs.

use crate::memory::{Memory, field, word};

/// The versions that are read, for messages. Their free-threaded builds are not.
pub const VERSIONS: &str = "3.9 to 3.14";

/// From 3.13, `_PyRuntime` begins with this, the version, whether it is free-threaded, and offsets.
const TABLE_COOKIE: [u8; 8] = *b"xdebugpy";
const FREE_THREADED: u64 = 16;
/// More threads than this in a list mean that it was read while it changed.
const MOST_THREADS: usize = 4096;

/// All but `minor` and the two addresses are offsets.
#[derive(Clone, Copy, Debug, Default)]
pub struct Interpreter {
    pub(crate) minor: u8,
    /// The addresses of `PyCode_Type` and `_PyRuntime`.
    pub(crate) code_type: u64,
    runtime: u64,
    /// In a thread's state: its innermost frame, or in 3.11 and 3.12 its innermost `_PyCFrame`.
    pub(crate) innermost: u64,
    /// In a frame.
    pub(crate) previous: u64,
    pub(crate) code: u64,
    pub(crate) instruction: u64,
    pub(crate) owner: u64,
    /// In a code object. The name is the qualified one from 3.11.
    pub(crate) file: u64,
    pub(crate) name: u64,
    pub(crate) first_line: u64,
    pub(crate) line_table: u64,
    pub(crate) bytecode: u64,
    /// In a string: the text if it is ASCII, and if it is not.
    pub(crate) texts: [u64; 2],
    /// From the runtime to the first interpreter, from that to its first thread, and in a thread to
    /// the next and to Linux's id for it. Threads have that id from 3.11.
    threads: Option<[u64; 4]>,
}

impl Interpreter {
    /// `version` is major and minor. `None` for a version or a build whose layout is not known.
    pub fn new(
        version: [u8; 2],
        runtime: u64,
        code_type: u64,
        memory: &mut impl Memory,
    ) -> Option<Self> {
        let [3, minor] = version else { return None };
        let old = Self {
            minor,
            code_type,
            runtime,
            innermost: 24,
            previous: 24,
            code: 32,
            instruction: 104,
            file: 104,
            name: 112,
            first_line: 40,
            line_table: 120,
            texts: [48, 72],
            ..Self::default()
        };
        let of_3_11 = Self {
            innermost: 56,
            previous: 48,
            instruction: 56,
            owner: 69,
            file: 112,
            name: 128,
            first_line: 72,
            line_table: 136,
            bytecode: 184,
            threads: Some([40, 16, 8, 160]),
            ..old
        };
        let of_3_12 = Self {
            previous: 8,
            code: 0,
            owner: 70,
            first_line: 68,
            bytecode: 192,
            texts: [40, 56],
            threads: Some([40, 72, 8, 144]),
            ..of_3_11
        };
        match minor {
            9 => Some(old),
            10 => Some(Self {
                instruction: 96,
                ..old
            }),
            11 => Some(of_3_11),
            12 => Some(of_3_12),
            13 => of_3_12.with_own_table(memory, [168, 232, 280]),
            14 => of_3_12.with_own_table(memory, [192, 256, 320]),
            _ => None,
        }
    }

    /// Takes the offsets that the interpreter publishes for debuggers. The numbers are the places in
    /// that table of a thread's `next`, a frame's `previous` and a code object's `filename`.
    fn with_own_table(
        self,
        memory: &mut impl Memory,
        [thread, frame, code]: [u64; 3],
    ) -> Option<Self> {
        let has_table = field(memory, self.runtime, 0) == Some(TABLE_COOKIE);
        let mut at = |place| word(memory, self.runtime, place).filter(|_| has_table);
        at(FREE_THREADED).filter(|flag| *flag == 0)?;
        Some(Self {
            threads: Some([at(40)?, at(72)?, at(thread)?, at(thread + 32)?]),
            innermost: at(thread + 16)?,
            previous: at(frame)?,
            code: at(frame + 8)?,
            instruction: at(frame + 16)?,
            owner: at(frame + 32)?,
            file: at(code)?,
            name: at(code + 16)?,
            line_table: at(code + 24)?,
            first_line: at(code + 32)?,
            bytecode: at(code + 64)?,
            ..self
        })
    }

    /// The state of the thread that Linux calls `tid`, in the newest interpreter. It is not found
    /// before 3.11.
    pub fn thread(&self, memory: &mut impl Memory, tid: u32) -> Option<u64> {
        let [interpreters, first, next, id] = self.threads?;
        let interpreter = word(memory, self.runtime, interpreters)?;
        let mut thread = word(memory, interpreter, first)?;
        for _ in 0..MOST_THREADS {
            if word(memory, thread, id)? == u64::from(tid) {
                return Some(thread);
            }
            thread = word(memory, thread, next)?;
        }
        None
    }
}

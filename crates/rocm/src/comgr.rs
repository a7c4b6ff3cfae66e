//! The disassembler in comgr, ROCm's library of LLVM. It may abort on code that it dislikes.

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::Path;

use crate::libraries::load::{LoadError, function, load_for_good};

pub const FILE_NAMES: [&str; 3] = ["libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so"];

type Read = unsafe extern "C" fn(u64, *mut u8, u64, *mut c_void) -> u64;
type Print = unsafe extern "C" fn(*const c_char, *mut c_void);
type Annotate = unsafe extern "C" fn(u64, *mut c_void);
type Create = unsafe extern "C" fn(*const c_char, Read, Print, Annotate, *mut u64) -> u32;
type Decode = unsafe extern "C" fn(u64, u64, *mut c_void, *mut u64) -> u32;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("comgr cannot be loaded: {0}")]
    Library(#[from] LoadError),
    #[error("this comgr does not know {0}")]
    UnknownTarget(String),
}

/// It lasts as long as the process.
pub struct Disassembler {
    info: u64,
    decode: Decode,
}

/// What the callbacks share. Addresses are offsets into `code`.
struct Reading<'a> {
    code: &'a [u8],
    text: String,
}

unsafe extern "C" fn read(from: u64, to: *mut u8, room: u64, reading: *mut c_void) -> u64 {
    // SAFETY: `reading` is that of `instructions`, and `to` has that much room.
    unsafe {
        let code = (*reading.cast::<Reading>()).code;
        let rest = code.get(from as usize..).unwrap_or_default();
        let count = rest.len().min(room as usize);
        to.copy_from_nonoverlapping(rest.as_ptr(), count);
        count as u64
    }
}

unsafe extern "C" fn print(text: *const c_char, reading: *mut c_void) {
    // SAFETY: `reading` is that of `instructions`, and `text` is a C string.
    unsafe {
        (*reading.cast::<Reading>()).text = CStr::from_ptr(text).to_string_lossy().trim().to_owned()
    }
}

unsafe extern "C" fn ignore_branch_target(_: u64, _: *mut c_void) {}

impl Disassembler {
    /// `arch` is such as `gfx942`.
    pub fn new(library: &Path, arch: &str) -> Result<Self, Error> {
        let library = load_for_good(library, libc::RTLD_LAZY)?;
        let unknown = || Error::UnknownTarget(arch.to_owned());
        let name = CString::new(format!("amdgcn-amd-amdhsa--{arch}")).map_err(|_| unknown())?;
        let mut info = 0;
        // SAFETY: the types are those of amd_comgr.h, and the library is never unloaded.
        unsafe {
            let create: Create = function(&library, "amd_comgr_create_disassembly_info")?;
            let decode = function(&library, "amd_comgr_disassemble_instruction")?;
            match create(name.as_ptr(), read, print, ignore_branch_target, &mut info) {
                0 => Ok(Self { info, decode }),
                _ => Err(unknown()),
            }
        }
    }

    /// The offset and the text of each instruction. A word that is none is given as data.
    pub fn instructions(&self, code: &[u8]) -> Vec<(u64, String)> {
        let mut reading = Reading {
            code,
            text: String::new(),
        };
        let (mut all, mut offset) = (Vec::new(), 0);
        while let Some(word) = code.get(offset as usize..).and_then(<[u8]>::first_chunk) {
            let mut bytes = 0;
            // SAFETY: the callbacks use `reading` only during the call.
            let status =
                unsafe { (self.decode)(self.info, offset, (&raw mut reading).cast(), &mut bytes) };
            let text = match status {
                0 => std::mem::take(&mut reading.text),
                _ => format!(".long {:#010x}", u32::from_le_bytes(*word)),
            };
            all.push((offset, text));
            offset += if status == 0 { bytes.max(4) } else { 4 };
        }
        all
    }
}

//! Which code is at which addresses of a process.

use std::ops::Range;
use std::path::PathBuf;

use rangemap::RangeMap;

use crate::unwind::modules::{ModuleId, Modules, VDSO};

/// The kernel gives these paths to memory that has no file on a disk.
const ANONYMOUS_PREFIXES: [&[u8]; 3] = [b"//anon", b"/memfd:", b"/dev/zero"];

/// An executable mapping, with the fields of a line of `/proc/PID/maps`.
#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    pub addresses: Range<u64>,
    pub file_offset: u64,
    pub inode: u64,
    pub path: PathBuf,
}

impl Mapping {
    fn is_of_file(&self) -> bool {
        let path = self.path.as_os_str().as_encoded_bytes();
        let is_anonymous = ANONYMOUS_PREFIXES
            .iter()
            .any(|prefix| path.starts_with(prefix));
        (path.starts_with(b"/") && !is_anonymous) || path == VDSO.as_bytes()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Code {
    File {
        module: ModuleId,
        /// The address at which the file's first byte would be.
        origin: u64,
    },
    Jit,
}

/// The executable memory of one process. [`Unwinder::map`](crate::Unwinder::map) fills it.
#[derive(Clone, Default)]
pub struct AddressSpace(RangeMap<u64, Code>);

impl AddressSpace {
    /// A later mapping replaces what was at its addresses.
    pub(crate) fn map(&mut self, mapping: Mapping, modules: &mut Modules) {
        let code = if mapping.is_of_file() {
            Code::File {
                module: modules.id_of(mapping.path, mapping.inode),
                origin: mapping.addresses.start.wrapping_sub(mapping.file_offset),
            }
        } else {
            Code::Jit
        };
        if !mapping.addresses.is_empty() {
            self.0.insert(mapping.addresses, code);
        }
    }

    pub(crate) fn code_at(&self, address: u64) -> Option<Code> {
        self.0.get(&address).copied()
    }
}

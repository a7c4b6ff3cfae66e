//! The program and the libraries that the dynamic loader has loaded.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, slice};

use libc::{Elf64_Phdr, PT_GNU_EH_FRAME, PT_LOAD, PT_NOTE, dl_phdr_info};
use shard::Module;

/// The lengths of a note's name and its type, then that name.
const BUILD_ID_NOTE: ([u32; 2], &[u8]) = ([4, 3], b"GNU\0");

/// It cannot be unloaded while this lives.
pub struct LoadedObject<'a> {
    /// What is added to the file's own addresses.
    pub bias: u64,
    name: &'a CStr,
    segments: &'a [Elf64_Phdr],
}

/// Calls `work` with the object that holds `address`, under the loader's lock for its list.
pub fn with_object_at<T>(address: u64, work: impl FnOnce(&LoadedObject) -> T) -> Option<T> {
    type Visitor<'a> = &'a mut dyn FnMut(&LoadedObject) -> bool;
    unsafe extern "C" fn visit(info: *mut dl_phdr_info, _: usize, visitor: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded object, and `visitor` is the one below.
        unsafe {
            let info = &*info;
            let object = LoadedObject {
                bias: info.dlpi_addr,
                name: CStr::from_ptr(info.dlpi_name),
                segments: slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
            };
            let visitor = &mut *visitor.cast::<Visitor>();
            crate::process::panics::contained(|| visitor(&object))
                .unwrap_or(true)
                .into()
        }
    }
    let (mut work, mut result) = (Some(work), None);
    let mut visitor: Visitor = &mut |object| {
        if object.rest_of_segment(address).is_some() {
            result = work.take().map(|work| work(object));
        }
        work.is_none()
    };
    // SAFETY: the visitor outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut visitor).cast()) };
    result
}

impl<'a> LoadedObject<'a> {
    fn contents(&self, kind: u32) -> impl Iterator<Item = &'a [u8]> {
        let segments = self.segments.iter().filter(move |it| it.p_type == kind);
        segments.filter_map(|it| {
            let rest = self.rest_of_segment(self.bias.wrapping_add(it.p_vaddr))?;
            rest.get(..it.p_filesz as usize)
        })
    }

    /// The memory from `address` to the end of the readable segment that holds it.
    pub fn rest_of_segment(&self, address: u64) -> Option<&'a [u8]> {
        let is_readable = |it: &&Elf64_Phdr| it.p_type == PT_LOAD && it.p_flags & libc::PF_R != 0;
        let length = self.segments.iter().filter(is_readable).find_map(|it| {
            let before = address.checked_sub(self.bias.wrapping_add(it.p_vaddr))?;
            it.p_filesz.checked_sub(before).filter(|rest| *rest > 0)
        })?;
        // SAFETY: the loader has mapped the segment, and holds it while this object lives.
        Some(unsafe { slice::from_raw_parts(address as *const u8, length as usize) })
    }

    /// The section `.eh_frame_hdr`.
    pub fn unwind_index(&self) -> Option<&'a [u8]> {
        self.contents(PT_GNU_EH_FRAME).next()
    }

    /// What a merge needs to find the very same file.
    pub fn module(&self) -> Module {
        let path = match self.name.to_bytes() {
            b"" => Path::new("/proc/self/exe"),
            name => Path::new(OsStr::from_bytes(name)),
        };
        let file = fs::metadata(path).ok();
        let path = path
            .canonicalize()
            .or_else(|_| path.read_link())
            .unwrap_or(path.into());
        Module {
            path: path.into_os_string().into_vec(),
            build_id: self
                .contents(PT_NOTE)
                .find_map(build_id)
                .unwrap_or_default()
                .into(),
            bytes: file.as_ref().map_or(0, MetadataExt::size),
            modified: file.as_ref().map_or(0, MetadataExt::mtime),
        }
    }
}

fn build_id(mut notes: &[u8]) -> Option<&[u8]> {
    loop {
        let (header, rest) = notes.split_first_chunk::<12>()?;
        let [name, value, kind] = header.as_chunks().0.first_chunk()?.map(u32::from_le_bytes);
        let (padded_name, rest) = rest.split_at_checked((name as usize).next_multiple_of(4))?;
        if ([name, kind], padded_name) == BUILD_ID_NOTE {
            return rest.get(..value as usize);
        }
        notes = rest.get((value as usize).next_multiple_of(4)..)?;
    }
}

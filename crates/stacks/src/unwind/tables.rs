//! One file's unwind tables and segments.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use framehop::x86_64::UnwinderX86_64;
use framehop::{ExplicitModuleSectionInfo, Unwinder};
use object::{Object, ObjectSection, ObjectSegment, ReadCache};

use crate::elf::Elf;

/// `mov rax, 15; syscall`: the C library's code to which signal handlers return.
const SIGNAL_RETURN: [u8; 9] = [0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];
/// The start of `.eh_frame_hdr` as every linker writes it: version 1, and encodings that give each
/// function two 32-bit offsets.
const USUAL_INDEX_HEADER: [u8; 4] = [1, 0x1b, 0x03, 0x3b];

#[derive(Default)]
pub struct UnwindTables {
    /// Each segment's offsets in the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    /// Holds only this file, at the file's own addresses, and so serves every process.
    pub unwinder: UnwinderX86_64<Arc<[u8]>>,
    /// The file offset of [`SIGNAL_RETURN`], which framehop cannot unwind through.
    pub signal_return: Option<u64>,
    /// `.eh_frame_hdr`, and its address.
    function_index: Option<(Arc<[u8]>, u64)>,
}

impl UnwindTables {
    pub fn read(file: &File, is_libc: bool) -> Option<Self> {
        let cache = ReadCache::new(file);
        let elf = Elf::parse(&cache).ok()?;
        let addresses = |name: &str| {
            let section = elf.section_by_name(name)?;
            Some(section.address()..section.address().saturating_add(section.size()))
        };
        let data = |name: &str| {
            Some(Arc::from(
                elf.section_by_name(name)?.uncompressed_data().ok()?,
            ))
        };
        let eh_frame = data(".eh_frame");
        let eh_frame_hdr = data(".eh_frame_hdr");
        let index_address = addresses(".eh_frame_hdr").map(|range| range.start);
        let function_index = eh_frame_hdr.clone().zip(index_address);
        let sections = ExplicitModuleSectionInfo {
            text_svma: addresses(".text"),
            got_svma: addresses(".got"),
            eh_frame_svma: addresses(".eh_frame"),
            eh_frame_hdr_svma: addresses(".eh_frame_hdr"),
            eh_frame_hdr,
            debug_frame: eh_frame.is_none().then(|| data(".debug_frame")).flatten(),
            eh_frame,
            ..Default::default()
        };
        let mut unwinder = UnwinderX86_64::new();
        unwinder.add_module(framehop::Module::new(
            String::new(),
            0..u32::MAX.into(),
            0,
            sections,
        ));
        let segments = elf.segments().map(|segment| {
            let (start, length) = segment.file_range();
            (start..start.saturating_add(length), segment.address())
        });
        Some(Self {
            segments: segments.collect(),
            unwinder,
            signal_return: is_libc.then(|| find_signal_return(&elf)).flatten(),
            function_index,
        })
    }

    /// The address that the file's symbols and tables use for an offset in the file.
    pub fn address_of(&self, file_offset: u64) -> Option<u64> {
        let (offsets, address) = self
            .segments
            .iter()
            .find(|(offsets, _)| offsets.contains(&file_offset))?;
        Some(address.wrapping_add(file_offset - offsets.start))
    }

    /// The start of the function that contains `address`.
    pub fn function_start(&self, address: u64) -> Option<u64> {
        let (index, base) = self.function_index.as_ref()?;
        // The address of `.eh_frame` and the number of entries come before the sorted entries.
        let (entries, _) = index
            .strip_prefix(&USUAL_INDEX_HEADER)?
            .get(8..)?
            .as_chunks::<8>();
        let start =
            |entry: &[u8; 8]| base.wrapping_add_signed((i64::from_le_bytes(*entry) as i32).into());
        let after = entries.partition_point(|entry| start(entry) <= address);
        entries[..after].last().map(start)
    }
}

fn find_signal_return(elf: &Elf) -> Option<u64> {
    let text = elf.section_by_name(".text")?;
    let mut windows = text.data().ok()?.windows(SIGNAL_RETURN.len());
    let position = windows.position(|code| code == SIGNAL_RETURN)?;
    Some(text.file_range()?.0 + position as u64)
}

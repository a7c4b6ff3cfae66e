//! The kernels in a file: a program, a library, an object, a bundle or a code object.

use std::collections::{BTreeSet, HashMap};

use gpus::Arch;
use object::read::elf::{ElfFile64, ElfSymbol64, FileHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, SectionKind, elf};

use crate::descriptor::Descriptor;
use crate::error::FileError;
use crate::metadata::Metadata;
use crate::needs::Needs;
use crate::note::{self, target_in};
use crate::{bundle, offloading};

pub const LARGEST_FILE: u64 = 16 << 30;
const HIP_SECTION: &str = ".hip_fatbin";
const OPENMP_SECTION: &str = ".llvm.offloading";
/// An object compiled with `-fgpu-rdc` has its bitcode in sections whose names begin so.
const BITCODE_SECTION_PREFIX: &str = "__CLANG_OFFLOAD_BUNDLE__";

#[derive(Clone, Debug, PartialEq)]
pub struct FileKernel {
    /// Such as `gfx90a:xnack-`.
    pub target: String,
    pub symbol: String,
    pub metadata: Metadata,
    /// Per work-item.
    pub scratch_bytes: u32,
    pub needs: Needs,
}

/// Returns the kernels for the architecture `only`, or for all, and every target that the file has.
pub fn kernels_in(
    bytes: &[u8],
    only: Option<&str>,
) -> Result<(Vec<FileKernel>, BTreeSet<String>), FileError> {
    visit_code_objects(bytes, only, &mut |_, _| {})
}

/// Is given a code object, and its kernels.
type Visitor<'a> = &'a mut dyn FnMut(&[u8], &[FileKernel]);

/// Like [`kernels_in`], and shows `visit` each code object that has such kernels.
pub fn visit_code_objects(
    bytes: &[u8],
    only: Option<&str>,
    visit: Visitor,
) -> Result<(Vec<FileKernel>, BTreeSet<String>), FileError> {
    let mut search = Search {
        only,
        visit,
        kernels: Vec::new(),
        targets: BTreeSet::new(),
        has_bitcode: false,
    };
    if bundle::is_bundle(bytes) {
        search.add_bundles(bytes)?;
    } else {
        search.add_elf_file(bytes)?;
    }
    if search.has_bitcode && search.targets.is_empty() {
        return Err(FileError::Bitcode);
    }
    Ok((search.kernels, search.targets))
}

/// What has been found in a file so far.
struct Search<'a> {
    only: Option<&'a str>,
    visit: Visitor<'a>,
    kernels: Vec<FileKernel>,
    targets: BTreeSet<String>,
    has_bitcode: bool,
}

impl Search<'_> {
    fn add_elf_file(&mut self, bytes: &[u8]) -> Result<(), FileError> {
        let file = parse_elf(bytes)?;
        if is_code_object(&file) {
            self.add_code_object(bytes)?;
        }
        for section in file.sections() {
            let name = section.name().unwrap_or_default();
            let data = || {
                section
                    .data()
                    .map_err(|_| FileError::ShortSection { name: name.into() })
            };
            match name {
                HIP_SECTION => self.add_bundles(data()?)?,
                OPENMP_SECTION => {
                    for image in offloading::images(data()?)? {
                        self.add_openmp_image(image)?;
                    }
                }
                _ => self.has_bitcode |= name.starts_with(BITCODE_SECTION_PREFIX),
            }
        }
        Ok(())
    }

    fn add_openmp_image(&mut self, image: &[u8]) -> Result<(), FileError> {
        match parse_elf(image) {
            Ok(file) if is_code_object(&file) => self.add_code_object(image)?,
            Err(error @ FileError::DamagedElf(_)) => return Err(error),
            Err(FileError::Bitcode) => self.has_bitcode = true,
            Err(_) if bundle::is_bundle(image) => self.add_bundles(image)?,
            // The image is for another vendor's device.
            _ => {}
        }
        Ok(())
    }

    /// An entry's id names its target, so the code objects of other targets are not parsed.
    fn add_bundles(&mut self, bytes: &[u8]) -> Result<(), FileError> {
        bundle::visit_all(bytes, &mut |id, entry| {
            if id.is_empty() {
                self.add_code_object(entry)?;
            } else if let Some(target) = target_in(id).filter(|target| self.note_target(target)) {
                self.add_kernels(entry, kernels_of_code_object(entry, Some(target))?);
            }
            Ok(())
        })
    }

    fn add_code_object(&mut self, bytes: &[u8]) -> Result<(), FileError> {
        let mut kernels = kernels_of_code_object(bytes, None)?;
        kernels.retain(|kernel| self.note_target(&kernel.target));
        self.add_kernels(bytes, kernels);
        Ok(())
    }

    fn add_kernels(&mut self, code_object: &[u8], kernels: Vec<FileKernel>) {
        if !kernels.is_empty() {
            (self.visit)(code_object, &kernels);
        }
        self.kernels.extend(kernels);
    }

    /// Notes that the file has this target, and returns whether its kernels are wanted.
    fn note_target(&mut self, target: &str) -> bool {
        self.targets.insert(target.to_owned());
        self.only
            .is_none_or(|only| target == only || target.split(':').next() == Some(only))
    }
}

fn parse_elf(bytes: &[u8]) -> Result<ElfFile64<'_, LE>, FileError> {
    match bytes {
        [0x7f, b'E', b'L', b'F', ..] => ElfFile64::parse(bytes).map_err(FileError::DamagedElf),
        [b'B', b'C', 0xc0, 0xde, ..] => Err(FileError::Bitcode),
        _ if bytes.starts_with(b"!<arch>") => Err(FileError::Archive),
        _ => Err(FileError::UnknownFormat),
    }
}

fn is_code_object(file: &ElfFile64<LE>) -> bool {
    file.elf_header().e_machine(LE) == elf::EM_AMDGPU
}

/// `bundle_target` stands in where the code object does not name its own target.
fn kernels_of_code_object(
    bytes: &[u8],
    bundle_target: Option<&str>,
) -> Result<Vec<FileKernel>, FileError> {
    let file = parse_elf(bytes)?;
    let symbols = file.dynamic_symbols().chain(file.symbols());
    let code_object = CodeObject {
        file: &file,
        symbols: symbols
            .filter_map(|symbol| Some((symbol.name().ok()?, symbol)))
            .collect(),
    };
    let mut kernels = Vec::new();
    for section in file
        .sections()
        .filter(|section| section.kind() == SectionKind::Note)
    {
        let data = section.data().map_err(|_| FileError::ShortCodeObject)?;
        for note in note::parse(data)? {
            let target = target_in(note.target)
                .or(bundle_target)
                .ok_or(FileError::NoArchitecture)?;
            let arch = Arch::parse(target).ok_or_else(|| FileError::UnknownArchitecture {
                target: target.to_owned(),
            })?;
            kernels.extend(
                note.kernels
                    .iter()
                    .map(|entry| code_object.kernel(entry, target, arch)),
            );
        }
    }
    Ok(kernels)
}

struct CodeObject<'data, 'file> {
    file: &'file ElfFile64<'data, LE>,
    symbols: HashMap<&'data str, ElfSymbol64<'data, 'file, LE>>,
}

impl CodeObject<'_, '_> {
    fn kernel(&self, entry: &note::Entry, target: &str, arch: Arch) -> FileKernel {
        let descriptor = self.descriptor(entry.symbol);
        let allocated = descriptor.map(|descriptor| descriptor.registers(arch));
        let stated = entry.metadata(Some(arch), |_| allocated);
        let metadata = allocated.map_or(stated, |allocated| stated.corrected(allocated, arch));
        let vgprs = self
            .unrounded_vgprs(entry.symbol)
            .filter(|count| metadata.agprs > 0 && *count <= metadata.vgprs(arch))
            .unwrap_or(metadata.vgprs(arch));
        let workgroup = match entry.required_workgroup {
            Some(sides) => [sides.into_iter().fold(1, u32::saturating_mul); 2],
            None => [1, entry.largest_workgroup],
        };
        FileKernel {
            target: target.to_owned(),
            symbol: entry.symbol.to_owned(),
            metadata,
            scratch_bytes: entry.scratch_bytes,
            needs: Needs {
                vgprs,
                lds_bytes: entry.static_lds_bytes,
                workgroup,
                is_cu_mode: descriptor.is_some_and(|descriptor| descriptor.is_cu_mode()),
                ..Needs::new(arch, Some(metadata), allocated.unwrap_or_default())
            },
        }
    }

    fn descriptor(&self, name: &str) -> Option<Descriptor> {
        let symbol = self.symbols.get(name)?;
        let section = self.file.section_by_index(symbol.section_index()?).ok()?;
        Descriptor::parse(
            section
                .data_range(symbol.address(), Descriptor::SIZE as u64)
                .ok()??,
        )
    }

    /// From LLVM 20 on, a symbol has the count of VGPRs before it is rounded up for the AGPRs.
    fn unrounded_vgprs(&self, descriptor_name: &str) -> Option<u32> {
        let name = format!("{}.num_vgpr", descriptor_name.trim_end_matches(".kd"));
        Some(self.symbols.get(&*name)?.address() as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUNDLE: &[u8] = include_bytes!("../fixtures/compressed.bundle");
    const GFX942: &[u8] = include_bytes!("../fixtures/gfx942.co");

    #[test]
    fn kernels_have_the_figures_of_the_compilers_remarks() {
        let (kernels, _) = kernels_in(BUNDLE, None).unwrap();
        let found: Vec<_> = kernels
            .iter()
            .map(|kernel| {
                let Needs {
                    vgprs,
                    agprs,
                    sgprs,
                    lds_bytes,
                    ..
                } = kernel.needs;
                let waves = kernel.needs.occupancy().unwrap().waves;
                let figures = [vgprs, agprs, sgprs, lds_bytes, kernel.scratch_bytes, waves];
                (&*kernel.target, &*kernel.symbol, figures)
            })
            .collect();
        let expected = [
            ("gfx908", "tiles.kd", [41, 16, 10, 4096, 0, 5]),
            ("gfx908", "stacked.kd", [2, 0, 12, 0, 404, 10]),
            ("gfx942", "tiles.kd", [41, 16, 11, 4096, 0, 8]),
            ("gfx942", "stacked.kd", [2, 0, 9, 0, 404, 8]),
        ];
        assert_eq!(found, expected);
        assert_eq!(kernels[0].needs.workgroup, [256, 256]);
    }

    #[test]
    fn a_filter_leaves_out_kernels_but_no_targets() {
        let (kernels, targets) = kernels_in(BUNDLE, Some("gfx942")).unwrap();
        assert_eq!(kernels, kernels_in(GFX942, None).unwrap().0);
        assert_eq!(Vec::from_iter(targets), ["gfx908", "gfx942"]);
        let (kernels, targets) = kernels_in(GFX942, Some("gfx94")).unwrap();
        assert_eq!(kernels, []);
        assert_eq!(Vec::from_iter(targets), ["gfx942"]);
    }

    #[test]
    fn other_kinds_of_file_are_told_apart() {
        let error = |bytes: &[u8]| kernels_in(bytes, None).unwrap_err();
        assert_eq!(error(b"#!/bin/sh\n"), FileError::UnknownFormat);
        assert_eq!(error(b"!<arch>\n"), FileError::Archive);
        assert_eq!(error(b"BC\xc0\xde"), FileError::Bitcode);
        assert!(matches!(error(&GFX942[..1000]), FileError::DamagedElf(_)));
    }
}

//! The kernels in a file: a program, a library, an object, a bundle or a code object.

use std::collections::{BTreeSet, HashMap};

use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, SectionKind, elf};

use crate::metadata::{self, target_in};
use crate::{Arch, Descriptor, Metadata, Needs, bundle, offloading};

pub const LARGEST_FILE: u64 = 16 << 30;
const HIP_SECTION: &str = ".hip_fatbin";
const OPENMP_SECTION: &str = ".llvm.offloading";
const BITCODE: &str =
    "its device code is not compiled yet, as with -fgpu-rdc or -fopenmp; give the linked program";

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

/// The kernels for the architecture `only`, or for all. Also every target that the file has.
pub fn kernels_in(
    bytes: &[u8],
    only: Option<&str>,
) -> Result<(Vec<FileKernel>, BTreeSet<String>), String> {
    let (mut kernels, mut targets) = (Vec::new(), BTreeSet::new());
    let mut is_wanted = |target: &str| {
        targets.insert(target.to_owned());
        only.is_none_or(|only| [Some(target), target.split(':').next()].contains(&Some(only)))
    };
    let mut visit = |id: &str, bytes: &[u8]| match target_in(id) {
        Some(target) if is_wanted(target) => {
            code_object(bytes, Some(target)).map(|found| kernels.extend(found))
        }
        None if id.is_empty() => code_object(bytes, None)
            .map(|found| kernels.extend(found.into_iter().filter(|it| is_wanted(&it.target)))),
        _ => Ok(()),
    };
    if bundle::is_bundle(bytes) {
        bundle::visit_all(bytes, &mut visit)?;
        return Ok((kernels, targets));
    }
    let file = parse(bytes)?;
    if file.elf_header().e_machine(LE) == elf::EM_AMDGPU {
        visit("", bytes)?;
    }
    let mut has_bitcode = false;
    for section in file.sections() {
        let name = section.name().unwrap_or_default();
        let data = || {
            section
                .data()
                .map_err(|_| format!("its {name} section is cut short"))
        };
        match name {
            HIP_SECTION => bundle::visit_all(data()?, &mut visit)?,
            OPENMP_SECTION => {
                for image in offloading::images(data()?)? {
                    match parse(image).map(|file| file.elf_header().e_machine(LE)) {
                        Ok(elf::EM_AMDGPU) => visit("", image)?,
                        Ok(_) => {}
                        Err(cause) if image.starts_with(&elf::ELFMAG) => return Err(cause),
                        Err(_) if bundle::is_bundle(image) => bundle::visit_all(image, &mut visit)?,
                        Err(cause) => has_bitcode |= cause == BITCODE,
                    }
                }
            }
            _ => has_bitcode |= name.starts_with("__CLANG_OFFLOAD_BUNDLE__"),
        }
    }
    if has_bitcode && targets.is_empty() {
        Err(BITCODE.to_owned())
    } else {
        Ok((kernels, targets))
    }
}

fn parse(bytes: &[u8]) -> Result<ElfFile64<'_, LE>, String> {
    match bytes {
        [0x7f, b'E', b'L', b'F', ..] => {
            ElfFile64::parse(bytes).map_err(|error| format!("it is a damaged ELF file: {error}"))
        }
        [b'B', b'C', 0xc0, 0xde, ..] => Err(BITCODE.to_owned()),
        _ if bytes.starts_with(b"!<arch>") => {
            Err("it is an archive; give one of its objects, or the linked program".to_owned())
        }
        _ => Err("it is neither an ELF file nor an offload bundle".to_owned()),
    }
}

fn code_object(bytes: &[u8], target: Option<&str>) -> Result<Vec<FileKernel>, String> {
    let file = parse(bytes)?;
    let symbols: HashMap<&str, _> = file
        .dynamic_symbols()
        .chain(file.symbols())
        .filter_map(|symbol| Some((symbol.name().ok()?, symbol)))
        .collect();
    let descriptor = |name: &str| {
        let symbol = symbols.get(name)?;
        Descriptor::parse(
            file.section_by_index(symbol.section_index()?)
                .ok()?
                .data_range(symbol.address(), Descriptor::SIZE as u64)
                .ok()??,
        )
    };
    let mut kernels = Vec::new();
    for section in file
        .sections()
        .filter(|section| section.kind() == SectionKind::Note)
    {
        for note in metadata::parse(section.data().map_err(|_| "a code object is cut short")?)? {
            let target = target_in(note.target)
                .or(target)
                .ok_or("it does not name its architecture; code objects before version 4 do not")?;
            let arch = Arch::parse(target)
                .ok_or_else(|| format!("its architecture, {target:?}, is not known"))?;
            kernels.extend(note.kernels.iter().map(|entry| {
                let descriptor = descriptor(entry.symbol);
                let allocated = descriptor.map(|it| it.registers(arch));
                let stated = entry.metadata(Some(arch), |_| allocated);
                let metadata = allocated.map_or(stated, |it| stated.corrected(it, arch));
                // From LLVM 20 on, a symbol has the count before it is rounded for the AGPRs that follow.
                let unrounded = symbols
                    .get(&*format!(
                        "{}.num_vgpr",
                        entry.symbol.trim_end_matches(".kd")
                    ))
                    .map(|symbol| symbol.address() as u32);
                let required = entry
                    .required_workgroup
                    .map(|sides| sides.into_iter().fold(1, u32::saturating_mul));
                let vgprs = unrounded
                    .filter(|count| metadata.agprs > 0 && *count <= metadata.vgprs(arch))
                    .unwrap_or(metadata.vgprs(arch));
                FileKernel {
                    target: target.to_owned(),
                    symbol: entry.symbol.to_owned(),
                    metadata,
                    scratch_bytes: entry.scratch_bytes,
                    needs: Needs {
                        vgprs,
                        lds_bytes: entry.static_lds_bytes,
                        workgroup: required.map_or([1, entry.largest_workgroup], |size| [size; 2]),
                        is_cu_mode: descriptor.is_some_and(|it| it.is_cu_mode()),
                        ..Needs::new(arch, Some(metadata), allocated.unwrap_or_default())
                    },
                }
            }));
        }
    }
    Ok(kernels)
}

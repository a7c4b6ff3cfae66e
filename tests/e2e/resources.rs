//! Registers, LDS and names agree with the compiler's own tools.

use std::collections::HashMap;
use std::fs;

use anyhow::{Context, Result};
use codeobj::Descriptor;
use gpus::Arch;
use object::{Object, ObjectSection, ObjectSymbol};

use crate::rig::{Case, Run};
use crate::suite::tests;

tests! {
    on [Rocm7, Sdk] {
        a_profile_s_registers_and_lds_are_the_compiler_s,
    }
    on [Rocm7] {
        descriptors_of_every_architecture_decode_as_llvm_decodes_them,
    }
}

/// For each kernel, the figures that the compiler writes as comments in its assembly.
pub fn compiler_report(
    case: &Case,
    source: &str,
    arch: &str,
    flags: &[&str],
) -> Result<HashMap<String, HashMap<String, u32>>> {
    case.compile_device_code(
        source,
        &case.path("assembly"),
        arch,
        &[flags, &["-S"]].concat(),
    )?;
    let mut kernels: HashMap<String, HashMap<String, u32>> = HashMap::new();
    let mut kernel = "";
    let assembly = fs::read_to_string(case.path("assembly"))?;
    for line in assembly.lines().map(str::trim) {
        kernel = line.strip_prefix(".amdhsa_kernel ").unwrap_or(kernel);
        let figure = |comment: &str| {
            let (name, value) = comment.split_once(": ")?;
            Some((name.to_owned(), value.split(' ').next()?.parse().ok()?))
        };
        if let Some(figure) = line.strip_prefix("; ").and_then(figure) {
            kernels.entry(kernel.into()).or_default().extend([figure]);
        }
    }
    assert!(kernels.len() >= 7);
    Ok(kernels)
}

/// What a kernel's descriptor has the GPU allocate.
#[derive(Debug, PartialEq)]
struct Allocation {
    vgprs: u32,
    agprs: u32,
    sgprs: u32,
    lds_bytes: u32,
}

/// Compiles registers.hip into the file `code`, and has LLVM's disassembler decode each descriptor.
fn disassembled(case: &Case, arch: &str, flags: &[&str]) -> Result<HashMap<String, Allocation>> {
    case.compile_device_code("registers.hip", &case.path("code"), arch, flags)?;
    let compiler = &case.rocm().compiler;
    let mut objdump = compiler.command(&compiler.llvm.join("llvm-objdump"));
    objdump.args(["-D", "-j", ".rodata"]).arg(case.path("code"));
    let mut kernels = HashMap::new();
    for descriptor in objdump.succeed()?.stdout.split(".amdhsa_kernel ").skip(1) {
        let field = |name: &str| {
            let (_, rest) = descriptor.split_once(&format!(".amdhsa_{name} "))?;
            rest.lines().next()?.parse::<u32>().ok()
        };
        let vector = field("next_free_vgpr").context("no VGPRs")?;
        // LLVM's AMDGPU guide says how to read these fields. gfx908 has a file of AGPRs as large as
        // that of its VGPRs, while later GPUs split one file at `accum_offset`. gfx9 allocates
        // SGPRs in sixteens, and later GPUs always 128.
        let (vgprs, agprs) = match field("accum_offset") {
            Some(offset) => (offset, vector - offset),
            None if arch == "gfx908" => (vector, vector),
            None => (vector, 0),
        };
        let sgprs = match arch.starts_with("gfx9") {
            true => field("next_free_sgpr")
                .context("no SGPRs")?
                .next_multiple_of(16),
            false => 128,
        };
        let allocation = Allocation {
            vgprs,
            agprs,
            sgprs,
            lds_bytes: field("group_segment_fixed_size").context("no LDS")?,
        };
        let name = descriptor.lines().next().context("no name")?;
        kernels.insert(name.to_owned(), allocation);
    }
    assert_eq!(kernels.len(), 7, "{arch} {flags:?}");
    Ok(kernels)
}

fn a_profile_s_registers_and_lds_are_the_compiler_s(case: &Case) -> Result<()> {
    for (gpu, arch) in [("mi300x", "gfx942"), ("mi210", "gfx90a")] {
        let expected = disassembled(case, arch, &[])?;
        let trace = case
            .profile(gpu, "", &case.app("registers.hip")?, &[])?
            .trace;
        assert_eq!(trace.rows.len(), 7);
        for row in &trace.rows {
            let number = |column| row.number(column) as u32;
            let found = Allocation {
                vgprs: number("VGPR_Count"),
                agprs: number("Accum_VGPR_Count"),
                sgprs: number("SGPR_Count"),
                lds_bytes: number("Static_LDS_Bytes"),
            };
            let kernel = row.text("Kernel_Name").trim_end_matches(".kd");
            assert_eq!(found, expected[kernel], "{row:?}");
        }
    }
    Ok(())
}

/// The virtual GPU has two models, so the decoder itself is run on the others' code objects.
fn descriptors_of_every_architecture_decode_as_llvm_decodes_them(case: &Case) -> Result<()> {
    let [wave32, wave64] = ["-mno-wavefrontsize64", "-mwavefrontsize64"];
    let cdna = ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"].map(|arch| (arch, wave64));
    let rdna = ["gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1201"]
        .into_iter()
        .flat_map(|arch| [(arch, wave32), (arch, wave64)]);
    for (arch, flag) in cdna.into_iter().chain(rdna).chain([("gfx1250", wave32)]) {
        let kernels = disassembled(case, arch, &[flag])?;
        let bytes = fs::read(case.path("code"))?;
        let elf = object::read::elf::ElfFile64::<object::Endianness>::parse(&*bytes)?;
        for (kernel, expected) in kernels {
            let symbol = elf.symbol_by_name(&format!("{kernel}.kd")).unwrap();
            let section = elf.section_by_index(symbol.section_index().unwrap())?;
            let descriptor =
                Descriptor::parse(section.data_range(symbol.address(), 64)?.unwrap()).unwrap();
            let registers = descriptor.registers(Arch::parse(arch).unwrap());
            let found = Allocation {
                vgprs: registers.vgprs,
                agprs: registers.agprs,
                sgprs: registers.sgprs,
                lds_bytes: descriptor.static_lds_bytes(),
            };
            assert_eq!(found, expected, "{kernel} on {arch} {flag}");
        }
    }
    Ok(())
}

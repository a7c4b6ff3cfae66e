//! Registers, LDS and names agree with the compiler's own tools.

use std::collections::HashMap;
use std::fs;

use anyhow::Result;
use codeobj::{Arch, Descriptor, Registers};
use object::{Object, ObjectSection, ObjectSymbol};

use crate::rig::Case;
use crate::suite::tests;

tests! {
    on [Rocm7, Sdk] {
        a_profile_s_registers_and_lds_are_the_compiler_s,
    }
    on [Rocm7] {
        descriptors_of_every_architecture_decode_to_the_compiler_s_report,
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

/// The registers and LDS that the GPU allocates for a report, by the granules in LLVM's AMDGPU
/// guide.
///
/// Where LDS limits a kernel's occupancy anyway, the compiler asks for more registers than it uses.
fn allocation(arch: &str, wave64: bool, report: &HashMap<String, u32>) -> (Registers, u32) {
    let vector = report["NumVGPRsForWavesPerEU"];
    let sgprs = report["NumSGPRsForWavesPerEU"].next_multiple_of(16);
    let registers = match arch {
        "gfx906" => Registers {
            vgprs: vector.next_multiple_of(4),
            agprs: 0,
            sgprs,
        },
        "gfx908" => Registers {
            vgprs: vector.next_multiple_of(4),
            agprs: vector.next_multiple_of(4),
            sgprs,
        },
        "gfx90a" | "gfx942" | "gfx950" => {
            let vgprs = report["NumVgprs"].next_multiple_of(4);
            Registers {
                vgprs,
                agprs: vector.next_multiple_of(8) - vgprs,
                sgprs,
            }
        }
        "gfx1250" => Registers {
            vgprs: vector.next_multiple_of(16),
            agprs: 0,
            sgprs: 128,
        },
        _ => Registers {
            vgprs: vector.next_multiple_of(if wave64 { 4 } else { 8 }),
            agprs: 0,
            sgprs: 128,
        },
    };
    assert!(
        registers.vgprs >= report["NumVgprs"]
            && registers.agprs >= *report.get("NumAgprs").unwrap_or(&0)
    );
    (registers, report["LDSByteSize"])
}

fn a_profile_s_registers_and_lds_are_the_compiler_s(case: &Case) -> Result<()> {
    for (gpu, arch) in [("mi300x", "gfx942"), ("mi210", "gfx90a")] {
        let report = compiler_report(case, "registers.hip", arch, &[])?;
        let trace = case
            .profile(gpu, "", &case.app("registers.hip")?, &[])?
            .trace;
        assert_eq!(trace.rows.len(), 7);
        for row in &trace.rows {
            let used = &report[row.text("Kernel_Name").trim_end_matches(".kd")];
            let [vgprs, agprs, sgprs, lds] = [
                "VGPR_Count",
                "Accum_VGPR_Count",
                "SGPR_Count",
                "Static_LDS_Bytes",
            ]
            .map(|column| row.number(column) as u32);
            assert_eq!(
                (
                    Registers {
                        vgprs,
                        agprs,
                        sgprs
                    },
                    lds
                ),
                allocation(arch, true, used),
                "{row:?}"
            );
        }
    }
    Ok(())
}

/// The virtual GPU has two models, so the others are checked on their code objects.
fn descriptors_of_every_architecture_decode_to_the_compiler_s_report(case: &Case) -> Result<()> {
    let cdna = ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"].map(|arch| (arch, true));
    let rdna = ["gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1201"]
        .into_iter()
        .flat_map(|arch| [(arch, false), (arch, true)]);
    for (arch, wave64) in cdna.into_iter().chain(rdna).chain([("gfx1250", false)]) {
        let flag = if wave64 {
            "-mwavefrontsize64"
        } else {
            "-mno-wavefrontsize64"
        };
        let report = compiler_report(case, "registers.hip", arch, &[flag])?;
        case.compile_device_code("registers.hip", &case.path("code"), arch, &[flag])?;
        let bytes = fs::read(case.path("code"))?;
        let elf = object::read::elf::ElfFile64::<object::Endianness>::parse(&*bytes)?;
        for (kernel, used) in &report {
            let symbol = elf.symbol_by_name(&format!("{kernel}.kd")).unwrap();
            let section = elf.section_by_index(symbol.section_index().unwrap())?;
            let descriptor =
                Descriptor::parse(section.data_range(symbol.address(), 64)?.unwrap()).unwrap();
            let found = (
                descriptor.registers(Arch::parse(arch).unwrap()),
                descriptor.static_lds_bytes(),
            );
            assert_eq!(
                found,
                allocation(arch, wave64, used),
                "{kernel} on {arch} {flag}: {used:?}"
            );
        }
    }
    Ok(())
}

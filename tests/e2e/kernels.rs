//! `rocprof-rs kernels` and `NAME_kernels.csv`, against the compiler's own report.

use std::fmt::Write;
use std::fs::{self, File};

use anyhow::Result;
use serde_json::Value;

use crate::resources::compiler_report;
use crate::rig::{Case, Run, Table, assert_says};
use crate::suite::tests;

tests! {
    on [Rocm7, Sdk] {
        a_run_s_kernels_have_the_file_s_figures_and_their_real_shapes,
    }
    on [Rocm7] {
        occupancy_is_the_compiler_s_over_a_range_of_kernels,
        every_kind_of_file_gives_the_same_kernels,
        rocrand_s_library_is_read,
        targets_that_this_compiler_lacks_have_the_limits_of_their_kin,
        damaged_and_oversized_files_are_refused,
    }
}

/// Kernels with seeded amounts of each resource.
fn generate(arch: &str) -> Result<String> {
    let mut random = fastrand::Rng::with_seed(8);
    let mut source = String::new();
    for index in 0..300 {
        let size = [32, 64, 96, 128, 192, 256, 320, 512, 768, 1024][random.usize(..10)];
        let budget: u32 = if size > 512 {
            96
        } else if size > 256 {
            128
        } else {
            256
        };
        let mut uses = format!(
            "\"v{}\", \"s{}\"",
            random.u32(..budget >> (index % 3)),
            random.u32(40..100)
        );
        if arch.starts_with("gfx9") && size <= 256 && index % 4 == 0 {
            write!(uses, ", \"a{}\"", random.u32(..256))?;
        }
        let lds_words = match arch {
            "gfx950" => 40_960,
            "gfx1250" => 81_920,
            _ => 16_384,
        };
        let words = 1 + random.u32(..lds_words >> (index % 7));
        // gfx1250 has 1,024 VGPRs, and assembly can name only 256. Values that are loaded early
        // take up the rest.
        let (size, held) = if arch == "gfx1250" && index < 5 {
            (64, 260 + 80 * index)
        } else {
            (size, 0)
        };
        let loads: String = (0..held)
            .map(|number| format!("int x{number} = tile[0];"))
            .collect();
        let stores: String = (0..held)
            .map(|number| format!("tile[0] = x{number};"))
            .collect();
        writeln!(
            source,
            "extern \"C\" __attribute__((global, amdgpu_flat_work_group_size(1, \
             {size}))) void k{index}(int* out) {{
               __attribute__((shared)) volatile int tile[{words}]; \
               {loads} {stores} asm volatile(\"\" ::: {uses}); out[0] = tile[out[1]]; }}"
        )?;
    }
    Ok(source)
}

fn occupancy_is_the_compiler_s_over_a_range_of_kernels(case: &Case) -> Result<()> {
    let source = case.path("range.hip").display().to_string();
    let mut wrong = Vec::new();
    let mut steps = 0;
    for arch in [
        "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250",
    ] {
        fs::write(&source, generate(arch)?)?;
        let report = compiler_report(case, &source, arch, &[])?;
        case.compile_device_code(&source, &case.path("code"), arch, &[])?;
        let ours = listed(case, "", "code")?;
        assert_eq!((ours.as_array().unwrap().len(), report.len()), (300, 300));
        assert!(arch != "gfx1250" || report.values().any(|figures| figures["NumVgprs"] > 512));
        for kernel in ours.as_array().unwrap() {
            let theirs = &report[kernel["name"].as_str().unwrap()];
            for (key, figure) in [
                ("vgprs", "NumVgprs"),
                ("agprs", "NumAgprs"),
                ("sgprs", "TotalNumSgprs"),
                ("static_lds_bytes", "LDSByteSize"),
                ("occupancy", "Occupancy"),
            ] {
                wrong.extend(
                    (kernel[key] != *theirs.get(figure).unwrap_or(&0))
                        .then(|| format!("{figure} is {}: {kernel}", theirs[figure])),
                );
            }
            steps += usize::from(kernel["next_step"].is_string());
        }
    }
    assert!(
        wrong.is_empty() && steps > 500,
        "{} differ, {steps} steps: {:#?}",
        wrong.len(),
        &wrong[..wrong.len().min(8)]
    );

    // AMD's table for CDNA 3 has 4 waves for up to 128 VGPRs, and 5 for up to 96.
    fs::write(
        &source,
        "extern \"C\" __attribute__((global)) void k() { asm volatile(\"\" ::: \"v103\"); }",
    )?;
    case.compile_device_code(&source, &case.path("code"), "gfx942", &[])?;
    let kernel = &listed(case, "", "code")?[0];
    assert_eq!(
        [&kernel["limiter"], &kernel["next_step"]],
        ["VGPRs", "8 fewer VGPRs gives 5 waves"]
    );
    Ok(())
}

fn every_kind_of_file_gives_the_same_kernels(case: &Case) -> Result<()> {
    let source = xtask::workspace::root().join("tests/apps/registers.hip");
    let expected = listed(case, "--arch gfx942", case.app("registers.hip")?)?;
    assert_eq!(expected.as_array().unwrap().len(), 7);
    for flags in [
        "-c",
        "-shared -fPIC",
        "-c --offload-compress",
        "--genco",
        "--genco --offload-compress",
    ] {
        case.rocm().compiler.build(
            &source,
            &case.path("file"),
            &["gfx1100", "gfx942"],
            &Vec::from_iter(flags.split(' ').chain(["-DRUN"])),
        )?;
        assert_eq!(listed(case, "--arch GFX942", "file")?, expected, "{flags}");
        assert_eq!(
            fs::read(case.path("file"))?
                .windows(4)
                .any(|bytes| bytes == b"CCOB"),
            flags.contains("compress")
        );
    }
    let csv = Table::parse(
        case.offline("kernels file --format csv")
            .succeed()?
            .stdout
            .as_bytes(),
    )?;
    assert_eq!(csv.column("arch"), [["gfx1100"; 7], ["gfx942"; 7]].concat());
    assert_says(
        &case.refused_subcommand("kernels file --arch gfx90a")?,
        "no kernel for gfx90a; it has code for gfx1100, gfx942",
    );
    Ok(())
}

/// In AMD's table of ISAs, each has the registers and LDS of the target that it is made from here.
fn targets_that_this_compiler_lacks_have_the_limits_of_their_kin(case: &Case) -> Result<()> {
    for (kin, targets) in [
        ("gfx1250", &["gfx1250-strict", "gfx12-5-generic"][..]),
        ("gfx1150", &["gfx1170", "gfx1171", "gfx11-7-generic"]),
    ] {
        let report = compiler_report(case, "registers.hip", kin, &[])?;
        case.compile_device_code("registers.hip", &case.path("code"), kin, &[])?;
        let code = fs::read(case.path("code"))?;
        for target in targets {
            // The name in the metadata keeps its length, at the cost of the triple before it.
            let old = format!("amdgcn-amd-amdhsa--{kin}");
            let new = format!("--{target}");
            let new = format!("{new:x>0$}", old.len());
            let mut renamed = code.clone();
            let at = code
                .windows(old.len())
                .position(|bytes| bytes == old.as_bytes())
                .unwrap();
            renamed[at..][..old.len()].copy_from_slice(new.as_bytes());
            fs::write(case.path("renamed"), renamed)?;
            let kernels = listed(case, &format!("--arch {target}"), "renamed")?;
            assert_eq!(kernels.as_array().unwrap().len(), 7);
            for kernel in kernels.as_array().unwrap() {
                let theirs = &report[kernel["name"].as_str().unwrap()];
                assert_eq!(kernel["occupancy"], theirs["Occupancy"], "{kernel}");
            }
        }
    }
    Ok(())
}

fn rocrand_s_library_is_read(case: &Case) -> Result<()> {
    let kernels = case.json_of(
        "kernels --arch gfx90a",
        xtask::debian::rocrand_test()?.1.join("librocrand.so.1"),
    )?;
    let kernels = kernels["kernels"].as_array().unwrap();
    assert!(
        kernels.len() > 100
            && kernels
                .iter()
                .any(|kernel| kernel["name"].as_str().unwrap().contains("xorwow"))
    );
    assert!(
        kernels
            .iter()
            .all(|kernel| (1..=8).contains(&kernel["occupancy"].as_u64().unwrap()))
    );
    Ok(())
}

fn damaged_and_oversized_files_are_refused(case: &Case) -> Result<()> {
    let code = fs::read(case.module("gfx942", "late", 1)?)?;
    let bomb = [
        &b"CCOB\x03\0\x01\0"[..],
        &40u64.to_le_bytes(),
        &(1u64 << 40).to_le_bytes(),
        &[0; 16],
    ]
    .concat();
    for (bytes, cause) in [
        (&b""[..], "neither an ELF file"),
        (b"text", "neither an ELF file"),
        (&code[..code.len() / 2], "damaged"),
        (&bomb, "the limit is 4 GiB"),
        (&fs::read("/bin/sh")?, "no AMD GPU kernels"),
    ] {
        fs::write(case.path("file"), bytes)?;
        assert_says(&case.refused_subcommand("kernels file")?, cause);
    }
    File::create(case.path("file"))?.set_len(17 << 30)?;
    assert_says(&case.refused_subcommand("kernels file")?, "limit of 16 GiB");
    assert_says(
        &case.refused_subcommand("kernels /dev/zero")?,
        "not a regular file",
    );

    let mut random = fastrand::Rng::with_seed(8);
    let outcomes = (0..3000).map(|_| {
        let mut damaged = code.clone();
        (0..4).for_each(|_| damaged[random.usize(..code.len())] = random.u8(..));
        codeobj::kernels_in(&damaged, None).map(|(kernels, _)| {
            kernels
                .iter()
                .for_each(|kernel| drop(kernel.needs.occupancy()))
        })
    });
    assert!(outcomes.filter(Result::is_err).count() > 100);
    Ok(())
}

fn a_run_s_kernels_have_the_file_s_figures_and_their_real_shapes(case: &Case) -> Result<()> {
    let app = case.app("spilling.hip")?;
    let module = case.module("gfx942", "late", 100)?;
    case.profile("mi300x", "", &app, &[&module])?;
    let table = case.table("out/run_kernels.csv")?;
    let in_files = [
        listed(case, "--arch gfx942", app)?,
        listed(case, "", module)?,
    ];
    let in_files: Vec<&Value> = in_files
        .iter()
        .flat_map(|kernels| kernels.as_array().unwrap())
        .collect();
    for row in &table.rows {
        let kernel = in_files
            .iter()
            .find(|kernel| kernel["symbol"] == row.text("Kernel_Name").trim_end_matches(".kd"))
            .unwrap();
        for column in [
            "VGPRs",
            "AGPRs",
            "SGPRs",
            "VGPR_Spills",
            "SGPR_Spills",
            "Static_LDS_Bytes",
            "Scratch_Bytes",
        ] {
            assert_eq!(
                kernel[column.to_lowercase()],
                row.number(column),
                "{column} of {row:?}"
            );
        }
    }
    // Two workgroups of four waves have all 64 KiB of a compute unit's LDS.
    let shapes: Vec<_> = table
        .of_kernel("indexes")
        .iter()
        .map(|row| {
            [
                "Workgroup_Size",
                "Dynamic_LDS_Bytes",
                "Occupancy",
                "Limiter",
            ]
            .map(|column| row.text(column))
        })
        .collect();
    assert_eq!(
        shapes,
        [["256", "32768", "2", "LDS"], ["1024", "0", "8", "none"]]
    );
    assert!(table.rows.len() == 4 && table.of_kernel("spills")[0].number("VGPR_Spills") > 50);

    let report = case.json_of("report", "out")?;
    let spilling = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["kind"] == "spills");
    assert_eq!(
        Vec::from_iter(spilling.map(|finding| &finding["title"])),
        ["Register spills: spills"]
    );
    Ok(())
}

/// The kernels of a file, without the file's name.
fn listed(case: &Case, flags: &str, file: impl AsRef<std::ffi::OsStr>) -> Result<Value> {
    let mut kernels = case.json_of(&format!("kernels {flags}"), file)?["kernels"].take();
    for kernel in kernels.as_array_mut().unwrap() {
        kernel["file"].take();
    }
    Ok(kernels)
}

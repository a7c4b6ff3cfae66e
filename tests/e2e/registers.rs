//! Each table has the same, true registers for a kernel, and its advice gives what it promises.

use std::collections::HashMap;
use std::fs;

use anyhow::Result;
use serde_json::Value;
use xtask::process;

use crate::resources::compiler_report;
use crate::rig::{Case, Run, assert_says, source};
use crate::suite::tests;

tests! {
    on [Rocm7] {
        agprs_that_the_metadata_leaves_out_come_from_the_descriptor,
        spills_of_sgprs_are_shown,
        the_summary_and_the_report_show_the_lds_of_the_same_launches,
        following_the_next_step_gives_the_promised_waves,
    }
}

/// The cells under these headings, in the row of a table that ends with `kernel`. Cells end where
/// their headings do.
fn cells<const N: usize>(text: &str, kernel: &str, headings: [&str; N]) -> [String; N] {
    let line = |end: &str| {
        Vec::from_iter(
            text.lines()
                .skip_while(|line| !line.ends_with("Kernel"))
                .find(|line| line.ends_with(end))
                .expect(text)
                .chars(),
        )
    };
    let header = String::from_iter(line("Kernel"));
    let row = line(kernel);
    headings.map(|heading| {
        let cells = String::from_iter(&row[..header.find(heading).expect(text) + heading.len()]);
        cells.rsplit(' ').next().unwrap().to_owned()
    })
}

fn agprs_that_the_metadata_leaves_out_come_from_the_descriptor(case: &Case) -> Result<()> {
    let compiler = &case.rocm().compiler;
    let mut clang = compiler.command(&compiler.llvm.join("clang"));
    clang.args([
        "--target=amdgcn-amd-amdhsa",
        "-mcpu=gfx942",
        "-nogpulib",
        "-o",
    ]);
    process::output(clang.arg(case.path("code")).arg(source("by_hand.s")))?;
    let listed = case.json_of("kernels", "code")?;
    let figures =
        |kernel: &Value| ["vgprs", "agprs", "occupancy"].map(|key| kernel[key].as_u64().unwrap());
    assert_eq!(
        Vec::from_iter(listed["kernels"].as_array().unwrap().iter().map(figures)),
        [[256, 256, 1], [112, 64, 2], [64, 0, 8]]
    );

    let summary = case.profile_with("mi300x", "-f csv rocpd", "spilling.hip", &[&"code"])?;
    let table = case.table("out/run_kernels.csv")?;
    let columns = ["VGPRs", "AGPRs", "Occupancy"];
    assert_eq!(
        columns.map(|column| table.of_kernel("late")[0].number(column)),
        [256, 256, 1]
    );
    for path in ["out", "out/run_kernel_trace.csv", "out/run_results.db"] {
        let report = case.offline(&format!("report {path}")).succeed()?.stdout;
        let [ours, theirs] =
            [&summary, &report].map(|text| cells(text, "late", ["VGPR", "AGPR", "SGPR"]));
        assert!(
            ours == theirs && ours == ["256", "256", "40"],
            "{summary}{report}"
        );
    }
    Ok(())
}

fn spills_of_sgprs_are_shown(case: &Case) -> Result<()> {
    let (made, used): (String, String) = (0..150)
        .map(|index| {
            (
                format!("int x{index}; asm volatile(\"\" : \"=s\"(x{index}));"),
                format!("asm volatile(\"\" :: \"s\"(x{index}));"),
            )
        })
        .unzip();
    let source = case.path("scalar.hip").display().to_string();
    fs::write(
        &source,
        format!("extern \"C\" __attribute__((global)) void late() {{ {made} {used} }}"),
    )?;
    case.compile_device_code(&source, &case.path("assembly"), "gfx942", &["-S"])?;
    let assembly = fs::read_to_string(case.path("assembly"))?;
    let count = assembly
        .split(".sgpr_spill_count:")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap();
    assert!(count.parse::<u32>()? > 40);
    case.compile_device_code(&source, &case.path("code"), "gfx942", &[])?;
    case.profile_with("mi300x", "", "spilling.hip", &[&"code"])?;
    for command in ["kernels code", "report out"] {
        let text = case.offline(command).succeed()?.stdout;
        assert_eq!(cells(&text, "late", ["Spills V/S"]), [format!("0/{count}")]);
    }
    Ok(())
}

fn the_summary_and_the_report_show_the_lds_of_the_same_launches(case: &Case) -> Result<()> {
    let summary = case
        .script("mi300x", "", "lds=4096 1 lds=1024 50000 50000")?
        .stderr;
    let report = case.offline("report out").succeed()?.stdout;
    assert_eq!(cells(&summary, "work", ["LDS"]), ["1024"]);
    assert_eq!(cells(&report, "work", ["LDS"]), ["1024"]);
    Ok(())
}

#[derive(Clone, Copy, Debug)]
struct Kernel {
    vgprs: u32,
    agprs: u32,
    sgprs: u32,
    lds_bytes: u32,
    workgroup: u32,
    most_waves: Option<u32>,
}

impl Kernel {
    fn source(&self, name: &str) -> String {
        let Self {
            vgprs,
            agprs,
            sgprs,
            lds_bytes,
            workgroup,
            most_waves,
        } = *self;
        let uses = [("v", vgprs), ("a", agprs), ("s", sgprs)]
            .into_iter()
            .filter(|(_, count)| *count > 0);
        let uses =
            Vec::from_iter(uses.map(|(file, count)| format!("\"{file}{}\"", count - 1))).join(", ");
        let waves = most_waves
            .map(|most| format!(", amdgpu_waves_per_eu(1, {most})"))
            .unwrap_or_default();
        format!(
            "extern \"C\" __attribute__((global, amdgpu_flat_work_group_size(1, \
             {workgroup}){waves})) void {name}(int* out) {{
               __attribute__((shared)) volatile char tile[{lds_bytes}]; \
               asm volatile(\"\" ::: {uses}); out[0] = tile[out[1]]; }}\n"
        )
    }

    /// Does as a step says, and returns the waves that it promises.
    fn follow(&mut self, step: &str) -> Result<u32> {
        let (changes, promise) = step.split_once(" gives ").unwrap();
        for change in changes.split(" and ") {
            let amount: u32 = change
                .split(' ')
                .find_map(|word| word.parse().ok())
                .unwrap();
            let figure = match change.trim_end_matches('s').rsplit(' ').next().unwrap() {
                "VGPR" => &mut self.vgprs,
                "AGPR" => &mut self.agprs,
                "SGPR" => &mut self.sgprs,
                "LDS" => &mut self.lds_bytes,
                _ => {
                    self.most_waves = Some(amount);
                    continue;
                }
            };
            assert!(*figure > amount, "{step} leaves nothing of {figure}");
            *figure -= amount;
        }
        Ok(promise.trim_end_matches(" waves").parse()?)
    }
}

/// The judge is the compiler, given LDS as the hardware allocates it.
fn following_the_next_step_gives_the_promised_waves(case: &Case) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(14);
    let path = case.path("all.hip").display().to_string();
    let mut steps = String::new();
    for (arch, granule) in [("gfx942", 512), ("gfx950", 1280), ("gfx1100", 1024)] {
        let has_agprs = arch.starts_with("gfx9");
        let mut kernels: HashMap<String, Kernel> = HashMap::new();
        for index in 0..60 {
            let drawn = Kernel {
                vgprs: random.u32(8..=256),
                agprs: if has_agprs && index % 2 == 0 {
                    random.u32(2..=256)
                } else {
                    0
                },
                sgprs: random.u32(20..=100),
                lds_bytes: random.u32(16..=65_536 >> (index % 5)),
                workgroup: [64, 128, 256][index % 3],
                most_waves: (index % 7 == 3).then(|| random.u32(1..=4)),
            };
            let plain = Kernel {
                vgprs: 8,
                agprs: 0,
                sgprs: 20,
                lds_bytes: 16,
                workgroup: 256,
                most_waves: None,
            };
            let kernel = match index {
                0 if has_agprs => Kernel {
                    vgprs: 256,
                    agprs: 256,
                    ..plain
                },
                1 => Kernel {
                    lds_bytes: 16_384,
                    ..plain
                },
                _ => drawn,
            };
            kernels.insert(format!("k{index}"), kernel);
        }
        let write = |kernels: &HashMap<String, Kernel>| {
            fs::write(
                &path,
                String::from_iter(kernels.iter().map(|(name, kernel)| kernel.source(name))),
            )
        };
        write(&kernels)?;
        case.compile_device_code(&path, &case.path("code"), arch, &[])?;
        let listed = case.json_of("kernels", "code")?;
        let mut promises = Vec::new();
        for entry in listed["kernels"].as_array().unwrap() {
            let name = entry["name"].as_str().unwrap();
            let Some(step) = entry["next_step"].as_str() else {
                continue;
            };
            let kernel = kernels.get_mut(name).unwrap();
            // The code is the same with or without an attribute that asks for just what the kernel
            // has anyway.
            let is_hidden = kernel.most_waves.map(u64::from) == entry["occupancy"].as_u64()
                && !step.contains("amdgpu_waves_per_eu");
            kernel.most_waves = kernel.most_waves.filter(|_| !is_hidden);
            let before = *kernel;
            let waves = kernel.follow(step)?;
            assert!(
                u64::from(waves) > entry["occupancy"].as_u64().unwrap(),
                "{entry}"
            );
            kernel.lds_bytes = kernel.lds_bytes.next_multiple_of(granule);
            promises.push((name, waves, before, step));
            steps += &format!("{arch} {name}: {step}\n");
        }
        write(&kernels)?;
        let report = compiler_report(case, &path, arch, &[])?;
        assert!(promises.len() > 40);
        for (name, waves, before, step) in promises {
            assert_eq!(
                report[name]["Occupancy"], waves,
                "{arch}: {step}, for {before:?}"
            );
        }
    }
    assert_says(
        &steps,
        "gfx942 k0: 128 fewer VGPRs and 128 fewer AGPRs gives 2 waves",
    );
    assert_says(&steps, "gfx942 k1: 3584 fewer bytes of LDS gives 5 waves");
    assert_says(&steps, "amdgpu_waves_per_eu");
    Ok(())
}

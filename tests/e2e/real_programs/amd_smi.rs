//! AMD's own library as a second reader of the tables that `--power` reads.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use xtask::debian::{LIBRARIES, programs};

use super::program::source;
use super::runs::needs_debian_s_rocm;
use crate::power::serve_table;
use crate::rig::{Case, Run};
use crate::suite::tests;

tests! {
    on [Rocm7] {
        amd_s_library_reads_the_same_from_each_version_of_the_table,
    }
}

fn amd_s_library_reads_the_same_from_each_version_of_the_table(case: &Case) -> Result<()> {
    needs_debian_s_rocm(case)?;
    let tree = programs::amd_smi()?;
    Command::new("cc")
        .args(["-w", "-rdynamic", "-Wl,--allow-shlib-undefined", "-I"])
        .args([tree.join("usr/include"), source("smi_reader.c")])
        .arg(tree.join(LIBRARIES).join("libamd_smi.so"))
        .arg("-o")
        .arg(case.path("reader"))
        .succeed()?;
    let device = case.path("drm/renderD128/device");
    for folder in ["drm/card0", "drm/renderD128", "hwmon"] {
        fs::create_dir_all(device.join(folder))?;
    }
    symlink("renderD128", case.path("drm/card0"))?;
    let read_by_amd = |table: &str| -> Result<Vec<f64>> {
        fs::copy(case.path(table), device.join("gpu_metrics"))?;
        let folders = [tree.join(LIBRARIES)].into_iter();
        let folders = folders.chain(case.runtime().library_path.clone());
        let printed = case
            .command("mi300x", &case.path("reader"))?
            .arg("drm")
            .env("LD_LIBRARY_PATH", std::env::join_paths(folders)?)
            .env("RSMI_MUTEX_THREAD_ONLY", "1")
            .succeed()?
            .stdout;
        Ok(printed.split_whitespace().flat_map(str::parse).collect())
    };

    let heater = case.app("heater_marked.hip")?;
    for content in 3..=9 {
        let look = "cat /sys/class/drm/renderD128/device/gpu_metrics >";
        let began = Instant::now();
        case.command("mi300x", Path::new("sh"))?
            .args(["-c", &format!("{look} before; $0 2; {look} after")])
            .arg(&heater)
            .env("VIRTUAL_GPU_METRICS", format!("1.{content}"))
            .env("VIRTUAL_GPU_THROTTLE", "power")
            .succeed()?;
        let seconds = began.elapsed().as_secs_f64();
        let [before, after] = [read_by_amd("before")?, read_by_amd("after")?];

        // The launcher reads once before the program and once after it, about as far apart.
        case.profiler("mi300x", "--power 9000 -d out -o run -- sh -c")?
            .arg("cp after \"$0\"; sleep $1")
            .arg(serve_table(case, &case.path("before"))?)
            .arg(seconds.to_string())
            .succeed()?;
        let samples = case.table("out/run_power.csv")?;
        let [row] = &samples.rows[..] else {
            panic!("{} rows", samples.rows.len())
        };
        let change = |index: usize| after[index] - before[index];
        let columns = [
            "Power_W",
            "Core_Clock_MHz",
            "Memory_Clock_MHz",
            "Hotspot_C",
            "Memory_C",
            "Busy_Percent",
        ];
        assert_eq!(columns.map(|it| row.real(it)), after[1..7], "1.{content}");
        assert_eq!(row.real("Energy_J"), change(0) / 65536.0, "1.{content}");
        if content >= 6 {
            let share = 100.0 * change(8) / change(7);
            assert!(share > 0.0);
            assert_eq!(row.real("Power_Throttled_Percent"), share, "1.{content}");
        }
    }
    Ok(())
}

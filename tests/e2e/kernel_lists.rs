//! `rocprof-rs kernels` on a library's scale: folders, filters, orders and the summary.

use std::fs;
use std::os::unix::fs::symlink;

use anyhow::Result;

use crate::rig::{Case, Run, Table, assert_says};
use crate::suite::tests;

tests! {
    on [NoRocm] {
        a_folder_gives_each_file_once_and_states_what_it_could_not_read,
        named_files_must_be_readable,
        kernels_are_chosen_by_name_and_sorted,
        a_list_without_spills_is_empty_and_keeps_its_columns,
        a_long_table_is_a_summary_and_other_formats_stay_whole,
    }
    on [Rocm7] {
        only_kernels_that_spill_are_listed_and_by_their_short_names,
    }
}

/// `gfx942.co` has `tiles` (41 VGPRs and LDS), then `stacked` (2 VGPRs and scratch). A bundle has
/// both for gfx908 too.
fn put(case: &Case, fixture: &str, path: &str) -> Result<()> {
    let fixtures = xtask::workspace::root().join("crates/codeobj/fixtures");
    fs::create_dir_all(case.path(path).parent().unwrap())?;
    fs::copy(fixtures.join(fixture), case.path(path))?;
    Ok(())
}

fn csv(case: &Case, words: &str) -> Result<Table> {
    let words = format!("kernels {words} --format csv");
    Table::parse(case.offline(&words).succeed()?.stdout.as_bytes())
}

fn a_folder_gives_each_file_once_and_states_what_it_could_not_read(case: &Case) -> Result<()> {
    put(case, "gfx942.co", "lib/b.co")?;
    put(case, "compressed.bundle", "lib/inner/c.hsaco")?;
    put(case, "kernels.cl", "lib/notes.txt")?;
    fs::copy("/bin/sh", case.path("lib/host"))?;
    symlink("b.co", case.path("lib/a.co"))?;
    symlink("..", case.path("lib/inner/up"))?;
    let whole = fs::read(case.path("lib/b.co"))?;
    fs::write(case.path("lib/cut.co"), &whole[..1000])?;

    let (b, c) = ("lib/b.co", "lib/inner/c.hsaco");
    assert_eq!(csv(case, "lib")?.column("file"), [c, c, b, b, c, c]);
    assert_eq!(csv(case, "lib --arch gfx908")?.column("file"), [c, c]);
    let shown = case.offline("kernels lib").succeed()?;
    assert_says(&shown.stderr, "lib/cut.co is left out: it is a damaged ELF");
    assert_eq!(shown.stderr.lines().count(), 1);
    assert_says(&shown.stdout, "1  lib/inner/c.hsaco\n   2  lib/b.co\n");
    assert_says(
        &case.refused_subcommand("kernels lib --arch gfx90a")?,
        "no kernel for gfx90a; it has code for gfx908, gfx942",
    );
    fs::create_dir(case.path("empty"))?;
    assert_says(
        &case.refused_subcommand("kernels empty")?,
        "no file that could be read in empty has AMD GPU kernels",
    );
    Ok(())
}

fn named_files_must_be_readable(case: &Case) -> Result<()> {
    put(case, "gfx942.co", "=a.co")?;
    put(case, "kernels.cl", "notes.txt")?;
    fs::write(case.path("cut.co"), &fs::read(case.path("=a.co"))?[..1000])?;
    let shown = case.offline("kernels =a.co notes.txt").succeed()?;
    assert_says(&shown.stderr, "notes.txt is left out: it is neither");
    assert_eq!(csv(case, "=a.co =a.co")?.column("file"), ["'=a.co"; 2]);
    for (file, cause) in [("cut.co", "damaged"), ("absent.co", "No such file")] {
        let refusal = case.refused_subcommand(&format!("kernels =a.co {file}"))?;
        assert_says(&refusal, file);
        assert_says(&refusal, cause);
    }
    Ok(())
}

fn kernels_are_chosen_by_name_and_sorted(case: &Case) -> Result<()> {
    put(case, "gfx942.co", "a.co")?;
    for (flags, names) in [
        ("", &["tiles", "stacked"][..]),
        ("--sort name", &["stacked", "tiles"]),
        ("--sort scratch", &["stacked", "tiles"]),
        ("--sort vgprs", &["tiles", "stacked"]),
        ("--kernel ^st", &["stacked"]),
    ] {
        assert_eq!(csv(case, &format!("a.co {flags}"))?.column("name"), names);
    }
    assert_says(
        &case.refused_subcommand("kernels a.co --kernel gemm")?,
        "--kernel gemm matches no kernel",
    );
    assert_says(
        &case.refused_subcommand("kernels a.co --kernel (")?,
        "--kernel",
    );
    Ok(())
}

fn a_list_without_spills_is_empty_and_keeps_its_columns(case: &Case) -> Result<()> {
    put(case, "gfx942.co", "a.co")?;
    let printed = |flags: &str| {
        let words = format!("kernels a.co --spills {flags}");
        anyhow::Ok(case.offline(&words).succeed()?.stdout)
    };
    assert_says(&printed("")?, "No kernel spills registers");
    assert_eq!(
        printed("--format csv")?,
        "arch,name,symbol,vgprs,agprs,sgprs,vgpr_spills,sgpr_spills,static_lds_bytes,\
         scratch_bytes,max_workgroup_size,wave_size,occupancy,max_occupancy,limiter,next_step,\
         short_name,family,file\n"
    );
    let json = case.json_of("kernels --spills", "a.co")?;
    assert_eq!(json["kernels"], serde_json::json!([]));
    Ok(())
}

/// Of 60 bundles.
const SUMMARY: &str = "\
Arch    Kernels  Spill VGPRs  Spill SGPRs  Use scratch  Occupancy <= 25%
gfx908      120            0            0           60                 0
gfx942      120            0            0           60                 0

Most spilled VGPRs, then most scratch, then lowest occupancy (each kernel once, for its worst architecture)
Arch    VGPR  AGPR  SGPR  Spills V/S   LDS  Scratch  Waves  Limit  File  Kernel
gfx908     2     0    12         0/0     0      404  10/10  -         1  stacked
gfx908    41    16    10         0/0  4096        0   5/10  VGPRs     1  tiles

File  Path
   1  lib/00.hsaco

This is a summary of 240 kernels. --all or --format csv lists each; --arch, --kernel, --spills and --sort choose.
";

fn a_long_table_is_a_summary_and_other_formats_stay_whole(case: &Case) -> Result<()> {
    for index in 0..60 {
        put(case, "plain.bundle", &format!("lib/{index:02}.hsaco"))?;
    }
    assert_eq!(case.offline("kernels lib").succeed()?.stdout, SUMMARY);
    let all = case.offline("kernels lib --all").succeed()?.stdout;
    assert_eq!(all.matches("  tiles\n").count(), 120);
    assert_eq!(csv(case, "lib")?.rows.len(), 240);
    Ok(())
}

/// A workgroup of 1,024 has 128 VGPRs for each work-item, so 200 or 300 live values do not fit.
fn only_kernels_that_spill_are_listed_and_by_their_short_names(case: &Case) -> Result<()> {
    let source = case.path("live.hip").display().to_string();
    fs::write(
        &source,
        "template <int N> __attribute__((global, amdgpu_flat_work_group_size(1024, 1024)))
         void gemm(volatile _Float16* unused, volatile float* data) {
           float live[N];
           data += __builtin_amdgcn_workitem_id_x();
           _Pragma(\"unroll\") for (int i = 0; i < N; i++) live[i] = data[i];
           _Pragma(\"unroll\") for (int i = 0; i < N; i++) data[i] = live[N - 1 - i];
         }
         void* instances[] = {(void*)gemm<8>, (void*)gemm<200>, (void*)gemm<300>};",
    )?;
    case.compile_device_code(&source, &case.path("code"), "gfx942", &[])?;
    let spilling = csv(case, "code --spills --sort spills")?;
    assert_eq!(spilling.column("short_name"), ["gemm<300>", "gemm<200>"]);
    assert_eq!(spilling.column("family"), ["gemm"; 2]);
    for pattern in ["^gemm<8>$", "8>.*float"] {
        let chosen = csv(case, &format!("code --kernel {pattern}"))?;
        assert_eq!(chosen.column("short_name"), ["gemm<8>"]);
    }
    Ok(())
}

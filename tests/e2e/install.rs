//! The binary is all that a user needs.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use xtask::{process, workspace};

use crate::rig::{Case, Run, assert_says, skip};
use crate::suite::tests;

tests! {
    on [Rocm7] {
        cargo_install_gives_one_file_that_does_the_main_job,
        the_tarball_does_the_main_job_wherever_it_is_unpacked,
    }
}

fn cargo_install_gives_one_file_that_does_the_main_job(case: &Case) -> Result<()> {
    process::which("git").ok_or_else(|| skip("needs git"))?;
    // The paths are the same in each run, so that Cargo builds our dependencies only once.
    let scratch = workspace::target().join("install");
    let kept = workspace::target().join("install-cache");
    let [checkout, home, build] = ["checkout", "cargo", "target"].map(|name| scratch.join(name));
    if scratch.exists() {
        fs::remove_dir_all(&scratch)?;
    }
    fs::create_dir(&scratch)?;
    if kept.exists() {
        forget_our_packages(&kept)?;
        fs::rename(&kept, &build)?;
    }
    // A repository of the files as they are now, committed or not.
    process::output(Command::new("git").args(["init", "--quiet"]).arg(&checkout))?;
    for arguments in [
        "add --all",
        "-c user.name=test -c user.email=test -c commit.gpgsign=false commit --message test",
    ] {
        let mut git = Command::new("git");
        process::output(
            git.args(arguments.split(' '))
                .env("GIT_DIR", checkout.join(".git"))
                .env("GIT_WORK_TREE", ".")
                .current_dir(workspace::root()),
        )?;
    }
    // Cargo's own clone and its build go into the scratch folder too. Only the registry is shared.
    let real_home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")))
        .context("no home")?;
    fs::create_dir(&home)?;
    for name in ["registry", "config.toml"]
        .into_iter()
        .filter(|name| real_home.join(name).exists())
    {
        symlink(real_home.join(name), home.join(name))?;
    }
    let mut cargo = workspace::cargo();
    cargo
        .args([
            "install",
            "--locked",
            "--git",
            &format!("file://{}", checkout.display()),
            "rocprof-rs",
            "--root",
        ])
        .arg(case.path("installed"));
    // Optimising takes minutes, and the tarball's test has the optimised program.
    cargo.envs([
        ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"),
        ("CARGO_PROFILE_RELEASE_LTO", "off"),
        ("CARGO_PROFILE_TOOL_LTO", "off"),
    ]);
    process::output(
        cargo
            .env("CARGO_HOME", &home)
            .env("CARGO_TARGET_DIR", &build)
            .current_dir(&scratch),
    )?;
    // Nothing is left where the build had it.
    fs::rename(&build, &kept)?;
    fs::remove_dir_all(&scratch)?;

    assert_eq!(case.list("installed/bin")?, ["rocprof-rs"]);
    do_the_main_job(case, &case.path("installed/bin/rocprof-rs"))
}

/// Removes the builds of our own packages, which `cargo install --git` would take for fresh
/// whatever the commit.
fn forget_our_packages(build: &Path) -> Result<()> {
    let metadata =
        process::output(workspace::cargo().args(["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let mut clean = workspace::cargo();
    clean
        .args(["clean", "--locked", "--release"])
        .env("CARGO_TARGET_DIR", build);
    for package in metadata["packages"].as_array().context("no packages")? {
        clean
            .arg("--package")
            .arg(package["name"].as_str().context("no name")?);
    }
    process::output(&mut clean).map(drop)
}

fn the_tarball_does_the_main_job_wherever_it_is_unpacked(case: &Case) -> Result<()> {
    let root = case.unpacked_package()?;
    let read =
        |name: &str| fs::read_to_string(root.join("share").join(name)).context(name.to_owned());
    assert_says(&read("man/man1/rocprof-rs.1")?, "\\-\\-pmc");
    assert_says(&read("man/man1/rocprof-rs-diff.1")?, "fail\\-above");
    assert_says(&read("zsh/site-functions/_rocprof-rs")?, "list-counters");
    let complete = "source share/bash-completion/completions/rocprof-rs; \
        COMP_WORDS=(rocprof-rs list-c); COMP_CWORD=1
                    $(complete -p rocprof-rs | grep -o '_rocprof[a-z_-]*') rocprof-rs list-c \
                    rocprof-rs; echo $COMPREPLY";
    assert_eq!(
        Command::new("bash")
            .args(["-c", complete])
            .current_dir(&root)
            .succeed()?
            .stdout,
        "list-counters\n"
    );
    assert_says(
        &read(concat!(
            "modulefiles/rocprof-rs/",
            env!("CARGO_PKG_VERSION")
        ))?,
        "prepend-path PATH",
    );
    do_the_main_job(case, &root.join("bin/rocprof-rs"))
}

fn do_the_main_job(case: &Case, profiler: &Path) -> Result<()> {
    let mut command = case.command("mi300x", profiler)?;
    command
        .args("--pmc SQ_WAVES --kernel-trace -M -d out -o run --".split(' '))
        .arg(case.app("demo.hip")?);
    assert_eq!(
        case.check(command.succeed()?)?
            .counters
            .of_kernel("smooth")
            .len(),
        10
    );
    Ok(())
}

//! Two checks that CI makes: the dependencies' licences, and building with the oldest Rust.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xtask::{conda, process, workspace};

/// `rust-version` in the workspace's Cargo.toml.
const OLDEST_RUST: &str = env!("CARGO_PKG_RUST_VERSION");

/// Has cargo-deny hold the dependencies' licences against deny.toml.
pub fn licences() -> Result<()> {
    let cargo_deny = match process::which("cargo-deny") {
        Some(installed) => installed,
        None => conda::prefix("conda-cargo-deny", "cargo-deny", &["cargo-deny=0.19"])?
            .context("this needs micromamba, or else `cargo install --locked cargo-deny`")?
            .join("bin/cargo-deny"),
    };
    process::run(
        Command::new(cargo_deny)
            .args(["--locked", "--workspace", "check", "licenses"])
            .current_dir(workspace::root()),
    )
}

/// Runs `cargo check` with the oldest Rust, or says that no such toolchain can be had.
pub fn oldest_rust() -> Result<()> {
    let bin = match oldest_toolchain() {
        Ok(bin) => bin,
        Err(cause) => {
            println!(
                "SKIPPED the check with Rust {OLDEST_RUST}, which `rustup toolchain install \
                 {OLDEST_RUST}` would make possible: {cause:#}"
            );
            return Ok(());
        }
    };
    let version = process::output(Command::new(bin.join("rustc")).arg("--version"))?;
    ensure!(
        version.starts_with(&format!("rustc {OLDEST_RUST}")),
        "{} has {version}",
        bin.display()
    );
    process::run(
        Command::new(bin.join("cargo"))
            .args(["check", "--locked", "--workspace"])
            .current_dir(workspace::root())
            .env("CARGO", bin.join("cargo"))
            .env("RUSTC", bin.join("rustc"))
            .env("CARGO_TARGET_DIR", workspace::target().join("oldest-rust"))
            // The binary's build script builds the tool library in full, which here is never run.
            .env("CARGO_PROFILE_TOOL_OPT_LEVEL", "0")
            .env("CARGO_PROFILE_TOOL_LTO", "off")
            .env("CARGO_PROFILE_DEV_DEBUG", "false"),
    )?;
    println!("The workspace builds with {}", version.trim());
    Ok(())
}

/// The folder with the oldest Rust's `cargo` and `rustc`: rustup's if installed, else
/// conda-forge's.
fn oldest_toolchain() -> Result<PathBuf> {
    let mut rustup = Command::new("rustup");
    rustup
        .args(["which", "--toolchain", OLDEST_RUST, "rustc"])
        .env("RUSTUP_AUTO_INSTALL", "0");
    if let Ok(rustc) = process::output(&mut rustup) {
        return Ok(PathBuf::from(rustc.trim()).with_file_name(""));
    }
    // The dependencies are a C compiler and its libraries, and the machine has its own.
    let arguments = [
        "--no-deps",
        &format!("rust={OLDEST_RUST}"),
        &format!("rust-std-x86_64-unknown-linux-gnu={OLDEST_RUST}"),
    ];
    let prefix = conda::prefix("conda-rust", &format!("Rust {OLDEST_RUST}"), &arguments)?;
    Ok(prefix.context("there is no micromamba")?.join("bin"))
}

//! Builds the tool library, which the binary carries inside it.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let crates = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("..");
    // The outer build holds the lock on its own target folder.
    let target_folder = PathBuf::from(env::var("OUT_DIR")?).join("tool");
    let target = env::var("TARGET")?;
    let status = Command::new(env::var("CARGO")?)
        .args([
            "build",
            "--locked",
            "--profile",
            "tool",
            "--package",
            "rocprof-tool",
            "--target",
            &target,
        ])
        .arg("--target-dir")
        .arg(&target_folder)
        .current_dir(&crates)
        .env("CARGO_BUILD_BUILD_DIR", &target_folder)
        // Under clippy, this would lint the library a second time.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err("the tool library did not build".into());
    }
    let library = target_folder.join(target).join("tool/librocprof_tool.so");
    println!("cargo::rustc-env=TOOL_LIBRARY={}", library.display());
    // Cargo lists the library's sources beside it as a rule for make, with a backslash before a
    // space in a path.
    let rule = fs::read_to_string(library.with_extension("d"))?.replace("\\ ", "\0");
    let sources = rule
        .split_whitespace()
        .skip(1)
        .map(|path| path.replace('\0', " "));
    for file in sources.chain(["../Cargo.toml".into(), "../Cargo.lock".into()]) {
        println!("cargo::rerun-if-changed={}", crates.join(file).display());
    }
    Ok(())
}

//! The log of what the GPUs ran and what went wrong, for tests to compare with.

use std::fmt::Arguments;
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::sync::OnceLock;

use crate::config;

/// Appends one line, if `VIRTUAL_GPU_DIR/log` exists. Each is one write, so processes can share it.
pub fn line(text: Arguments<'_>) {
    static LOG: OnceLock<Option<File>> = OnceLock::new();
    let open = || {
        OpenOptions::new()
            .append(true)
            .open(config::get().folder.join("log"))
            .ok()
    };
    if let Some(mut file) = LOG.get_or_init(open).as_ref() {
        let _ = file.write_all(format!("pid={} {text}\n", std::process::id()).as_bytes());
    }
}

/// Notes a mistake that hardware would answer with a fault or with wrong numbers.
pub fn mistake(gpu: usize, what: &str) {
    line(format_args!("gpu={gpu} mistake={what}"));
}

/// Notes who has read a GPU's sensors, and when, in `VIRTUAL_GPU_DIR/readings`.
pub fn reading(gpu: usize) {
    let path = config::get().folder.join("readings");
    if let Ok(mut file) = OpenOptions::new().append(true).create(true).open(path) {
        let line = format!("{} {gpu} {}\n", std::process::id(), crate::clock::now());
        let _ = file.write_all(line.as_bytes());
    }
}

/// `VIRTUAL_GPU_DIR/pc_samples`, if that exists. It gets a line for each sample.
pub fn pc_samples() -> Option<&'static File> {
    static FILE: OnceLock<Option<File>> = OnceLock::new();
    let path = || config::get().folder.join("pc_samples");
    FILE.get_or_init(|| OpenOptions::new().append(true).open(path()).ok())
        .as_ref()
}

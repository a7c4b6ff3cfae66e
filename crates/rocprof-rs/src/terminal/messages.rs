//! What the launcher says. It speaks on stderr only, since stdout is the application's.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU8, Ordering};

/// Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, clap::ValueEnum)]
pub enum Level {
    /// Errors only
    #[value(alias = "fatal")]
    Error,
    /// Also warnings, such as lost data
    Warning,
    /// Also the summary and the progress bar
    Info,
    /// Also the application's environment and each process's shard
    #[value(aliases = ["env", "config", "debug"])]
    Trace,
}

static LEVEL: AtomicU8 = AtomicU8::new(Level::Info as u8);

pub fn set_level(level: Level) {
    LEVEL.store(level as u8, Ordering::Relaxed);
}

pub fn shows(level: Level) -> bool {
    level as u8 <= LEVEL.load(Ordering::Relaxed)
}

/// With control characters spelt out, since names and paths could otherwise drive the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() && !"\n\t".contains(character) {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

/// One write, so that the lines of several ranks do not mix. A closed stderr must not cost the run.
fn say(level: Level, text: &str) {
    if shows(level) {
        let _ = io::stderr().write_all(printable(text).as_bytes());
    }
}

pub fn error(message: impl Display) {
    say(Level::Error, &format!("rocprof-rs: error: {message}\n"));
}

pub fn warning(message: impl Display) {
    say(Level::Warning, &format!("rocprof-rs: warning: {message}\n"));
}

/// Prints whole lines as they are.
pub fn info(text: &str) {
    say(Level::Info, text);
}

/// Prints whole lines at any level.
pub fn asked_for(text: &str) {
    say(Level::Error, text);
}

pub fn trace(message: impl Display) {
    say(Level::Trace, &format!("rocprof-rs: {message}\n"));
}

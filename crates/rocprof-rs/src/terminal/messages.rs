//! Errors, warnings and progress. All go to stderr, since stdout belongs to the application.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU8, Ordering};

/// How much is printed. Each level includes the levels before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Error,
    Warning,
    Info,
    Trace,
}

/// The start of an error's line, by which a child rocprof-rs's errors are also recognised.
pub const ERROR_PREFIX: &str = "rocprof-rs: error: ";

static LEVEL: AtomicU8 = AtomicU8::new(Level::Info as u8);

pub fn set_level(level: Level) {
    LEVEL.store(level as u8, Ordering::Relaxed);
}

pub fn shows(level: Level) -> bool {
    level as u8 <= LEVEL.load(Ordering::Relaxed)
}

/// Escapes control characters, with which a kernel's name or a path could drive the terminal.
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

/// Prints with one write, so that the lines of several ranks do not mix.
fn say(level: Level, text: &str) {
    if shows(level) {
        // A closed stderr must not end the run, and there is nowhere else to report it.
        let _ = io::stderr().write_all(printable(text).as_bytes());
    }
}

pub fn error(message: impl Display) {
    say(Level::Error, &format!("{ERROR_PREFIX}{message}\n"));
}

pub fn warning(message: impl Display) {
    say(Level::Warning, &format!("rocprof-rs: warning: {message}\n"));
}

/// Prints whole lines as they are.
pub fn info(text: &str) {
    say(Level::Info, text);
}

/// Prints whole lines that the user asked for, whatever the level.
pub fn asked_for(text: &str) {
    say(Level::Error, text);
}

pub fn trace(message: impl Display) {
    say(Level::Trace, &format!("rocprof-rs: {message}\n"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped_but_for_newlines_and_tabs() {
        assert_eq!(printable("a\x1b[2J\r\tb\n"), "a\\u{1b}[2J\\r\tb\n");
    }
}

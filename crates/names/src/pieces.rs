//! A name as pieces, each in a place that means the same in similar names.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::kernel::{Kernel, is_cpp};
use crate::syntax::is_word_byte;
use crate::types;

/// How much a piece says of a kernel, from the most down.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rank {
    Hint(usize),
    Name,
    Parameter,
    Namespace,
    Suffix,
}

pub type Place = (Rank, u64);

/// Calls `visit` with each piece, in the order of reading. No two have the same place.
pub fn visit_all<'a>(text: &'a str, hints: &'a [String], mut visit: impl FnMut(Place, &'a str)) {
    for (index, hint) in hints.iter().enumerate() {
        visit((Rank::Hint(index), 0), hint);
    }
    if text.ends_with(".kd") || text.ends_with(".kd]") || text.ends_with(".kd)") {
        visit((Rank::Suffix, 0), ".kd");
    }
    if is_cpp(text) && text.contains(['<', '(']) {
        visit_cpp(text, visit);
    } else {
        visit_settings(Kernel::parse(text).text, visit);
    }
}

/// Generators write names such as `MT64x64_GSU2_WG16_4_1`. A setting's place is its letters.
fn visit_settings<'a>(mut text: &'a str, mut visit: impl FnMut(Place, &'a str)) {
    let mut seen = FxHashMap::<&str, u32>::default();
    while !text.is_empty() {
        let bytes = text.as_bytes();
        let is_end = |&at: &usize| match bytes[at] {
            b'_' => !bytes.get(at + 1).is_some_and(u8::is_ascii_digit),
            byte => !is_word_byte(byte),
        };
        let end = (0..bytes.len()).find(is_end).unwrap_or(bytes.len());
        let setting = &text[..end];
        text = text.get(end + 1..).unwrap_or("");
        let letters = setting.split(|digit: char| digit.is_ascii_digit()).next();
        let count = seen.entry(letters.unwrap_or("")).or_default();
        *count += 1;
        visit(
            (Rank::Name, FxBuildHasher.hash_one((letters, *count))),
            setting,
        );
    }
}

/// One open bracket.
#[derive(Clone, Copy, Default, Hash)]
struct Level {
    /// Stands for the levels around this one.
    outer: u64,
    item: u32,
    /// Words and brackets so far in this item.
    words: u32,
    is_parameter: bool,
}

/// A word's place is its position in each of the lists that it is in.
fn visit_cpp<'a>(text: &'a str, mut visit: impl FnMut(Place, &'a str)) {
    let text = text.strip_prefix("void ").unwrap_or(text);
    let bytes = text.as_bytes();
    let (mut level, mut outer_levels) = (Level::default(), Vec::new());
    let (mut at, mut namespaces) = (0, 0u32);
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'(' if text[at..].starts_with("anonymous namespace)::") => at += 22,
            b'[' if text[at..].starts_with("clone .kd]") => return,
            b'(' if text[at..].starts_with(".kd)") => return,
            b'<' | b'(' | b'{' | b'[' => {
                outer_levels.push(Level {
                    words: level.words + 1,
                    ..level
                });
                level = Level {
                    outer: FxBuildHasher.hash_one(level),
                    is_parameter: level.is_parameter || byte == b'(',
                    ..Level::default()
                };
            }
            b'>' | b')' | b'}' | b']' => level = outer_levels.pop().unwrap_or(level),
            b',' => (level.item, level.words, namespaces) = (level.item + 1, 0, 0),
            _ if is_word_byte(byte) || byte == b'*' || byte == b'-' => {
                at = end_of_word(text, start);
                if text[at..].starts_with("::") {
                    namespaces += 1;
                    let place = FxBuildHasher.hash_one((level, namespaces));
                    visit((Rank::Namespace, place), &text[start..at]);
                    continue;
                }
                let rank = match level.is_parameter {
                    true => Rank::Parameter,
                    false => Rank::Name,
                };
                visit((rank, FxBuildHasher.hash_one(level)), &text[start..at]);
                (level.words, namespaces) = (level.words + 1, 0);
            }
            _ => {}
        }
    }
}

/// A word takes in what makes one type with it, as in `unsigned int const*`.
fn end_of_word(text: &str, start: usize) -> usize {
    let bytes = text.as_bytes();
    let continues = |at: usize| match bytes[at] {
        b' ' => {
            let next = &text[at + 1..];
            next.starts_with("const")
                || text[start..at].ends_with("signed")
                || next.starts_with("long")
        }
        byte => is_word_byte(byte) || byte == b'*',
    };
    (start + 1..bytes.len())
        .find(|at| !continues(*at))
        .unwrap_or(bytes.len())
}

/// A piece as it is shown.
pub fn spell(piece: &str) -> String {
    match types::literal(piece).or(types::number_type(piece)) {
        Some(_) if piece.contains(" const") && !piece.starts_with("const") => {
            format!("const {}", types::shorten(piece))
        }
        Some(_) => types::shorten(piece),
        None => piece.to_owned(),
    }
}

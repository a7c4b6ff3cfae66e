//! A name as pieces, each in a place that means the same in similar names.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::kernel::{Kernel, is_cpp};
use crate::outline::{cut, width};
use crate::syntax::is_word_byte;
use crate::{types, words};

/// A longer identifier is taken for a list of settings.
const LONGEST_WORD: usize = 40;
const LONGEST_LABEL: usize = 24;
/// A label up to this long is not made shorter.
const SHORT_LABEL: usize = 12;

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
    if (text.contains('<') || text.contains('(')) && is_cpp(text) {
        visit_cpp(text, visit);
    } else {
        visit_settings(Kernel::parse(text).text, visit);
    }
}

/// Generators write names such as `MT64x64_GSU2_WG16_4_1`. A setting's place is its letters.
fn visit_settings<'a>(mut text: &'a str, mut visit: impl FnMut(Place, &'a str)) {
    let mut seen = FxHashMap::<&str, u32>::default();
    seen.reserve(text.len() / 4);
    while !text.is_empty() {
        let bytes = text.as_bytes();
        let is_end = |&at: &usize| match bytes[at] {
            b'_' => {
                let next = bytes[at + 1..].split(|byte| *byte == b'_').next();
                !next.is_some_and(|next| !next.is_empty() && next.iter().all(u8::is_ascii_digit))
            }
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

impl Level {
    fn place(self) -> Place {
        let rank = match self.is_parameter {
            true => Rank::Parameter,
            false => Rank::Name,
        };
        (rank, FxBuildHasher.hash_one(self))
    }
}

/// The length of a value such as `(ck::TailNumber)3` at the start of `text`.
fn enumerator_length(text: &str) -> Option<usize> {
    let is_of_type = |byte: &u8| is_word_byte(*byte) || b": ".contains(byte);
    let value = text[1 + text[1..].bytes().take_while(is_of_type).count()..].strip_prefix(')')?;
    let rest = value.trim_start_matches(|digit: char| digit.is_ascii_digit() || digit == '-');
    (rest.len() < value.len()).then_some(text.len() - rest.len())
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
            b'(' if enumerator_length(&text[start..]).is_some() => {
                at = start + enumerator_length(&text[start..]).unwrap_or(1);
                visit(level.place(), &text[start..at]);
                level.words += 1;
            }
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
            _ if is_word_byte(byte) || b"*-#".contains(&byte) => {
                at = end_of_word(text, start);
                if text[at..].starts_with("::") {
                    namespaces += 1;
                    let place = FxBuildHasher.hash_one((level, namespaces));
                    visit((Rank::Namespace, place), &text[start..at]);
                    continue;
                }
                let ((rank, place), word) = (level.place(), &text[start..at]);
                if word.len() > LONGEST_WORD && !word.contains([' ', '<', '*']) {
                    visit_settings(word, |(_, inner), setting| {
                        visit((rank, FxBuildHasher.hash_one((place, inner))), setting);
                    });
                } else {
                    visit((rank, place), word);
                }
                (level.words, namespaces) = (level.words + 1, 0);
            }
            _ => {}
        }
    }
}

/// A word takes in what makes one type with it, as in `unsigned int const*` or `complex<float>`.
fn end_of_word(text: &str, start: usize) -> usize {
    let mut end = start + 1;
    loop {
        let is_inside = |byte: &u8| is_word_byte(*byte) || *byte == b'*';
        end += text.as_bytes()[end..]
            .iter()
            .copied()
            .take_while(is_inside)
            .count();
        let (word, rest) = (&text[start..end], &text[end..]);
        let followers: &[&str] = match rest.bytes().next() {
            Some(b' ') if word.ends_with("signed") => &[" "],
            Some(b' ') => &[" const", " long"],
            Some(b'<') if word.contains("complex") => &["<float>", "<double>"],
            _ => return end,
        };
        match followers.iter().find(|next| rest.starts_with(**next)) {
            Some(next) => end += next.len(),
            None => return end,
        }
    }
}

/// How to show each of some pieces of one place in `room` characters, if they still differ then.
pub fn labels(pieces: &[&str], room: usize) -> Option<Vec<String>> {
    let differ = |labels: &[String]| labels.iter().any(|label| *label != labels[0]);
    let mut labels = Vec::from_iter(pieces.iter().map(|piece| spell(piece)));
    if !differ(&labels) {
        let is_const = |piece: &str| {
            piece
                .split('*')
                .next()
                .is_some_and(|to| to.ends_with(" const"))
        };
        let label = |piece: &&str| if is_const(piece) { "const" } else { "" }.to_owned();
        labels = pieces.iter().map(label).collect();
    }
    let room = room.min(LONGEST_LABEL);
    let longest = |labels: &[String]| labels.iter().map(|label| width(label)).max().unwrap_or(0);
    if longest(&labels) > room.min(SHORT_LABEL) {
        labels = without_shared_words(&labels);
    }
    let is_legible = room >= longest(&labels).min(SHORT_LABEL);
    let labels = Vec::from_iter(labels.iter().map(|label| cut(label, room)));
    (is_legible && differ(&labels)).then_some(labels)
}

fn spell(piece: &str) -> String {
    let value = types::literal(piece);
    // A bare number says little, so an enumerator keeps the end of its type's name.
    if let Some((cast, number)) = piece.split_once(')')
        && value == Some(number)
        && types::number_type(&cast[1..]).is_none()
    {
        let words = Vec::from_iter(words::split(cast.rsplit(':').next().unwrap_or(cast)));
        let name = match words.strip_suffix(&["Enum"]).unwrap_or(&words) {
            [.., one, last]
                if one.len() + last.len() < 10 && last.starts_with(char::is_uppercase) =>
            {
                format!("{one}{last}")
            }
            words => words.last().unwrap_or(&"").to_string(),
        };
        return format!("{name}={number}");
    }
    match value.or(types::number_type(piece)) {
        Some(_) => types::shorten(piece),
        None => piece.replace(" const", "").replace('#', "lambda"),
    }
}

/// Identifiers without the words that they all start with, and those that they all end with.
fn without_shared_words(texts: &[String]) -> Vec<String> {
    let split = Vec::from_iter(texts.iter().map(|text| Vec::from_iter(words::split(text))));
    let shortest = split.iter().map(Vec::len).min().unwrap_or(0);
    let agree = |word: &dyn for<'a> Fn(&[&'a str]) -> &'a str| {
        split.iter().all(|words| word(words) == word(&split[0]))
    };
    let start = (0..shortest)
        .take_while(|at| agree(&|words| words[*at]))
        .count();
    let end = (1..=shortest - start)
        .take_while(|back| agree(&|words| words[words.len() - back]))
        .count();
    let middle = |(text, words): (&String, &Vec<&str>)| {
        let offset = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
        // A number keeps the word before it.
        let is_number = |at: &usize| {
            words
                .get(*at)
                .is_some_and(|word| word.as_bytes()[0].is_ascii_digit())
        };
        let start = start - usize::from(start > 0 && is_number(&start));
        match &words[start..words.len() - end] {
            [] => String::new(),
            kept @ [.., last] => text[offset(kept[0])..offset(last) + last.len()].to_owned(),
        }
    };
    texts.iter().zip(&split).map(middle).collect()
}

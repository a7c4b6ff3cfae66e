//! What is said of a kernel before it is compared with others.

use crate::family::Family;

/// The length that short names aim for.
pub const AIM: usize = 48;
/// A name up to this long is not worth cutting.
pub const TOLERATED: usize = 56;
/// A name that is cut anyway is cut to this where it needs room for what tells it from others.
pub const CUT: usize = 44;

pub struct Outline {
    pub text: String,
    /// What best tells it from other kernels with that text, the best first. Each place has the
    /// same meaning in all kernels of a library.
    pub hints: Vec<String>,
    /// `None` leaves the family to the words of the function's name.
    pub family: Option<Family>,
}

impl Outline {
    /// Joins the parts that are not empty.
    pub fn new(parts: &[&str], family: impl Into<Option<Family>>) -> Self {
        let parts = parts.iter().copied().filter(|part| !part.is_empty());
        let text = Vec::from_iter(parts).join(" ");
        Self {
            text: cut(&text, TOLERATED),
            hints: Vec::new(),
            family: family.into(),
        }
    }

    pub fn with_hints(self, hints: &[&str]) -> Self {
        Self {
            hints: hints.iter().map(|hint| (*hint).to_owned()).collect(),
            ..self
        }
    }
}

pub fn width(text: &str) -> usize {
    text.chars().count()
}

/// At most `room` characters, with `…` for the rest.
pub fn cut(text: &str, room: usize) -> String {
    match width(text) <= room {
        true => text.to_owned(),
        false => (text.chars().take(room.saturating_sub(1)))
            .chain(['…'])
            .collect(),
    }
}

/// `add<float>`, or `add` where the type is not known.
pub fn typed(operation: &str, number_type: Option<&str>) -> String {
    match number_type {
        Some(name) => format!("{operation}<{name}>"),
        None => operation.to_owned(),
    }
}

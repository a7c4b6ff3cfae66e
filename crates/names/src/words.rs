//! The words of an identifier.

/// Splits at punctuation, at digits and where the case changes: `MIOpenConv1x1_fwd` has `MI`,
/// `Open`, `Conv`, `1`, `x`, `1` and `fwd`.
pub fn split(name: &str) -> impl Iterator<Item = &str> {
    let parts = name.split(|character: char| !character.is_ascii_alphanumeric());
    parts.flat_map(|mut part| {
        std::iter::from_fn(move || {
            let bytes = part.as_bytes();
            let starts_word = |&at: &usize| {
                let (before, here) = (bytes[at - 1], bytes[at]);
                let is_capitalised = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
                before.is_ascii_digit() != here.is_ascii_digit()
                    || here.is_ascii_uppercase() && (before.is_ascii_lowercase() || is_capitalised)
            };
            let word;
            (word, part) = part.split_at((1..bytes.len()).find(starts_word).unwrap_or(bytes.len()));
            Some(word).filter(|word| !word.is_empty())
        })
    })
}

/// The words of a name in lower case, with a `_` on each side of each.
pub struct Words(String);

impl Words {
    pub fn of(name: &str) -> Self {
        let mut text = "_".to_owned();
        text.extend(split(name).flat_map(|word| [word, "_"]));
        text.make_ascii_lowercase();
        Self(text)
    }

    /// Whether one of the `patterns`, which have spaces between them, is there. A pattern is whole
    /// words joined by `_`. A `*` at either end stands for the rest of a word.
    pub fn has_any(&self, patterns: &str) -> bool {
        let text = &self.0;
        patterns.split(' ').any(|pattern| {
            let core = pattern.trim_matches('*');
            let is_whole = |(at, _)| {
                (pattern.starts_with('*') || text[..at].ends_with('_'))
                    && (pattern.ends_with('*') || text[at + core.len()..].starts_with('_'))
            };
            text.contains(core) && text.match_indices(core).any(is_whole)
        })
    }
}

//! A kernel's name, taken apart.

use std::borrow::Cow;

use crate::mangled;
use crate::syntax::{self, Segment};

/// Only this much of a name is read. What a kernel does is said long before.
const READ_BYTES: usize = 16 << 10;
/// What profilers leave of the suffix of a kernel descriptor's symbol.
const SUFFIXES: [&str; 3] = [" [clone .kd]", " (.kd)", ".kd"];

/// The start of a name, demangled and without control characters.
pub fn readable(full_name: &str) -> Cow<'_, str> {
    let mut end = full_name.len().min(READ_BYTES);
    while !full_name.is_char_boundary(end) {
        end -= 1;
    }
    let name = &full_name[..end];
    let text = mangled::demangle(name, READ_BYTES).map_or(Cow::Borrowed(name), Cow::Owned);
    let is_plain = text.bytes().fold(true, |is_plain, byte| {
        is_plain & (b' '..=b'~').contains(&byte)
    });
    match is_plain {
        true => text,
        false => text.replace(char::is_control, "?").into(),
    }
}

pub struct Kernel<'a> {
    /// All of the name but its suffix.
    pub text: &'a str,
    /// The namespaces and classes around the function, from the outermost.
    pub scopes: Vec<Segment<'a>>,
    /// The function. In a name that is not C++, this is all of the text.
    pub own: Segment<'a>,
}

impl<'a> Kernel<'a> {
    pub fn parse(text: &'a str) -> Self {
        let text = text.trim();
        let bare = SUFFIXES.iter().find_map(|suffix| text.strip_suffix(suffix));
        let text = bare.unwrap_or(text);
        let mut scopes = match is_cpp(text) {
            true => syntax::path(text),
            false => Vec::new(),
        };
        scopes.truncate(syntax::owner(&scopes).map_or(0, |owner| owner + 1));
        let own = scopes.pop().unwrap_or(Segment {
            name: text,
            ..Segment::default()
        });
        Self { text, scopes, own }
    }

    pub fn is_in(&self, namespace: &str) -> bool {
        self.scopes.iter().any(|scope| scope.name == namespace)
    }

    pub fn namespaces(&self) -> String {
        Vec::from_iter(self.scopes.iter().map(|scope| scope.name)).join("::")
    }
}

/// `Memcpy HtoD (Host -> Device)` is not, nor is a range's label such as `Solver::step 2`.
pub fn is_cpp(text: &str) -> bool {
    let end = text.bytes().position(|byte| !syntax::is_word_byte(byte));
    let rest = &text[end.unwrap_or(text.len())..];
    let is_label = text.contains(' ') && !text.contains(['<', '(']);
    let is_after_word = rest.len() < text.len() && !is_label;
    is_after_word && (rest.starts_with(['<', '(']) || rest.starts_with("::"))
        || ["void ", "(anonymous namespace)::", "<unnamed>::"]
            .iter()
            .any(|start| text.starts_with(start))
}

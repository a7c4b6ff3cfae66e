//! The structure of demangled C++, read one level at a time. Any text is accepted, and a bracket
//! that is never closed ends with the text.

/// One part of a qualified name, such as `run<float>(int)` or `{lambda(int)#2}`.
#[derive(Clone, Copy, Default)]
pub struct Segment<'a> {
    pub name: &'a str,
    /// What is between its angle brackets.
    pub arguments: &'a str,
    /// What is between the parentheses of a function or a lambda.
    pub parameters: Option<&'a str>,
    /// Which lambda of its function this is, from 1.
    pub lambda: Option<u32>,
}

impl<'a> Segment<'a> {
    pub fn arguments(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        list(self.arguments)
    }

    fn is_call_operator(&self) -> bool {
        self.name.trim_end() == "operator"
    }
}

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// The first number in `text`.
pub fn number_in(text: &str) -> Option<u32> {
    let mut numbers = text.split(|character: char| !character.is_ascii_digit());
    numbers.find(|digits| !digits.is_empty())?.parse().ok()
}

/// What is inside the bracket with which `text` starts, and what follows it.
fn bracketed(text: &str) -> (&str, &str) {
    let bytes = text.as_bytes();
    // Within other brackets, `<` and `>` may be operators, so they are not counted there.
    let (mut angles, mut others) = (0usize, 0usize);
    for (at, byte) in bytes.iter().enumerate() {
        match byte {
            b'(' | b'[' | b'{' => others += 1,
            b')' | b']' | b'}' => others = others.saturating_sub(1),
            b'<' if others == 0 && (at == 0 || bytes[at - 1] != b')') => angles += 1,
            b'>' if others == 0 && bytes.get(at + 1) != Some(&b'=') && bytes[at - 1] != b'-' => {
                angles = angles.saturating_sub(1);
            }
            _ => continue,
        }
        if angles + others == 0 {
            return (&text[1..at], &text[at + 1..]);
        }
    }
    (&text[1..], "")
}

/// The items of a list of template arguments or parameters.
pub fn list(mut text: &str) -> impl Iterator<Item = &str> {
    let next = move || {
        let mut rest = text;
        while let Some(at) = rest.find([',', '<', '(', '[', '{']) {
            if rest.as_bytes()[at] == b',' {
                let item = &text[..text.len() - rest.len() + at];
                text = &rest[at + 1..];
                return Some(item.trim());
            }
            rest = bracketed(&rest[at..]).1;
        }
        Some(std::mem::take(&mut text).trim()).filter(|item| !item.is_empty())
    };
    std::iter::from_fn(next).filter(|item| !item.is_empty())
}

/// The segments of a function's or a type's name, without return type and anonymous namespaces.
pub fn path(text: &str) -> Vec<Segment<'_>> {
    let mut segments = Vec::new();
    let mut rest = text.trim_start_matches(['&', '(', ' ']);
    rest = rest.strip_prefix("anonymous namespace)::").unwrap_or(rest);
    loop {
        let segment;
        (segment, rest) = first_segment(rest);
        if !segment.name.is_empty() || segment.lambda.is_some() {
            segments.push(segment);
        }
        rest = without_qualifiers(rest);
        if let Some(inner) = rest.strip_prefix("::") {
            rest = inner;
        } else if let Some(function) = rest.strip_prefix(' ').filter(|text| starts_name(text)) {
            segments.clear();
            rest = function;
        } else {
            return segments;
        }
    }
}

fn starts_name(text: &str) -> bool {
    let is_word = text.starts_with(|first: char| first.is_alphabetic() || first == '_');
    is_word && !text.starts_with("__vector")
        || text.starts_with("(anonymous")
        || text.starts_with("<unnamed")
}

fn without_qualifiers(mut text: &str) -> &str {
    let one = |text| {
        let mut qualifiers = [" const", " volatile", "*", "&"].into_iter();
        qualifiers.find_map(|qualifier| {
            str::strip_prefix(text, qualifier).filter(|rest| {
                qualifier.len() == 1 || !rest.bytes().next().is_some_and(is_word_byte)
            })
        })
    };
    while let Some(rest) = one(text) {
        text = rest;
    }
    text
}

fn first_segment(text: &str) -> (Segment<'_>, &str) {
    if let Some(lambda) = first_lambda(text) {
        return lambda;
    }
    let end = text
        .bytes()
        .position(|byte| !is_word_byte(byte) && byte != b'.');
    let (name, mut rest) = text.split_at(end.unwrap_or(text.len()));
    let mut segment = Segment {
        name,
        ..Segment::default()
    };
    if segment.is_call_operator() {
        rest = rest.trim_start().strip_prefix("()").unwrap_or(rest);
    }
    // Clang numbers the lambdas of functions that are not inline from `$_0`.
    if let Some(index) = name.strip_prefix("$_").and_then(number_in) {
        segment.lambda = Some(index.saturating_add(1));
    }
    while rest.starts_with(['<', '(', '[', '{']) {
        let (inside, after) = bracketed(rest);
        match rest.as_bytes()[0] {
            b'<' => segment.arguments = inside,
            b'(' => segment.parameters = Some(inside),
            _ => {}
        }
        rest = after;
    }
    (segment, rest)
}

/// GNU writes the second lambda as `{lambda(int)#2}`, LLVM as `'lambda0'(int)`, and NVIDIA as
/// `[lambda(int) (instance 2)]`.
fn first_lambda(text: &str) -> Option<(Segment<'_>, &str)> {
    let parameters = |text| str::find(text, '(').map_or(("", ""), |at| bracketed(&text[at..]));
    let (parameters, number, rest) = if let Some(tail) = text.strip_prefix("'lambda") {
        let index = number_in(tail.split('\'').next()?);
        let (parameters, rest) = parameters(tail);
        (parameters, index.map(|index| index.saturating_add(2)), rest)
    } else if text.starts_with("{lambda") || text.starts_with("[lambda") {
        let (inside, rest) = bracketed(text);
        let (parameters, tail) = parameters(inside);
        (parameters, number_in(tail), rest)
    } else {
        return None;
    };
    let segment = Segment {
        parameters: Some(parameters),
        lambda: Some(number.unwrap_or(1)),
        ..Segment::default()
    };
    Some((segment, rest))
}

/// Where in `path` the function or class is that a person wrote: the one that holds the lambdas,
/// or else the last.
pub fn owner(path: &[Segment]) -> Option<usize> {
    let end = path.iter().position(|segment| segment.lambda.is_some());
    let outside = &path[..end.unwrap_or(path.len())];
    outside
        .iter()
        .rposition(|segment| !segment.is_call_operator())
}

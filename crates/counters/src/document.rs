//! Reading the text, YAML and JSON files that people write, with line numbers and within limits.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use saphyr_parser::{Event, Parser, ScalarStyle};

pub const LARGEST_FILE: u64 = 4 << 20;
pub const DEEPEST: usize = 16;
/// With aliases expanded.
pub const MOST_VALUES: usize = 500_000;

/// What is wrong with a file, and where.
#[derive(Debug)]
pub struct Fault {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub cause: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(out, "{}{line}: {}", self.file.display(), self.cause)
    }
}

impl std::error::Error for Fault {}

/// A fault in a file that is not named yet: its line and cause.
pub type LineFault = (usize, String);

impl Fault {
    pub fn at(file: &Path, (line, cause): LineFault) -> Self {
        Self {
            file: file.to_owned(),
            line: Some(line),
            cause,
        }
    }

    pub fn of(file: &Path, cause: impl ToString) -> Self {
        Self {
            file: file.to_owned(),
            line: None,
            cause: cause.to_string(),
        }
    }
}

/// A file's text, with `\n` between its lines. A byte-order mark chooses the encoding.
pub fn read_text(file: &Path) -> Result<String, Fault> {
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|opened| opened.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
        .map_err(|error| Fault::of(file, error))?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(Fault::of(
            file,
            format!("it is larger than the limit of {} MiB", LARGEST_FILE >> 20),
        ));
    }
    Ok(encoding_rs::UTF_8
        .decode(&bytes)
        .0
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{a0}', " "))
}

#[derive(Clone, Debug)]
pub struct Node {
    pub line: usize,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// Null is the empty text.
    Text(String),
    List(Vec<Node>),
    /// Keys and values in turn.
    Map(Vec<Node>),
}

impl Node {
    /// Parses YAML, and so JSON, with or without trailing commas. Tabs may indent, and `//` starts a comment line.
    pub fn parse(text: &str) -> Result<Self, LineFault> {
        let mend = |line: &str| {
            let rest = line.trim_start_matches([' ', '\t']);
            let indent = line[..line.len() - rest.len()].replace('\t', "  ");
            if rest.starts_with("//") {
                "\n".to_owned()
            } else {
                indent + &rest.replace('\t', " ") + "\n"
            }
        };
        let text: String = text.lines().map(mend).collect();
        // Each open collection, with its anchor and the count of values before it.
        let mut open: Vec<(Node, usize, usize)> = Vec::new();
        let mut anchored: HashMap<usize, (Node, usize)> = HashMap::new();
        let (mut count, mut root) = (0, None);
        for event in Parser::new_from_str(&text) {
            let (event, span) =
                event.map_err(|error| (error.marker().line(), error.info().to_owned()))?;
            let node = |value| Node {
                line: span.start.line(),
                value,
            };
            let (finished, anchor, before) = match event {
                Event::SequenceStart(anchor, ..) | Event::MappingStart(anchor, ..) => {
                    if open.len() == DEEPEST {
                        return Err((
                            span.start.line(),
                            format!("it nests deeper than the limit of {DEEPEST}"),
                        ));
                    }
                    let kind = if matches!(event, Event::SequenceStart(..)) {
                        Value::List
                    } else {
                        Value::Map
                    };
                    open.push((node(kind(Vec::new())), anchor, count));
                    continue;
                }
                Event::SequenceEnd | Event::MappingEnd => open
                    .pop()
                    .ok_or((span.start.line(), "a bracket too many".to_owned()))?,
                Event::Scalar(text, style, anchor, _) => {
                    let is_null = style == ScalarStyle::Plain
                        && ["~", "null", "Null", "NULL"].contains(&&*text);
                    // Long texts weigh more, since an alias copies them.
                    let before = count;
                    count += text.len() / 64;
                    (
                        node(Value::Text(if is_null {
                            String::new()
                        } else {
                            text.into_owned()
                        })),
                        anchor,
                        before,
                    )
                }
                Event::Alias(anchor) => {
                    let (target, size) = anchored.get(&anchor).ok_or((
                        span.start.line(),
                        "an alias is inside its own anchor".to_owned(),
                    ))?;
                    count += size;
                    (target.clone(), 0, count)
                }
                _ => continue,
            };
            count += 1;
            if count > MOST_VALUES {
                return Err((
                    finished.line,
                    format!("it has more than the limit of {MOST_VALUES} values"),
                ));
            }
            if anchor != 0 {
                anchored.insert(anchor, (finished.clone(), count - before));
            }
            match open.last_mut() {
                Some((
                    Node {
                        value: Value::List(items) | Value::Map(items),
                        ..
                    },
                    ..,
                )) => items.push(finished),
                _ if finished.is_empty() => {}
                _ if root.is_some() => {
                    return Err((finished.line, "a second document begins here".to_owned()));
                }
                _ => root = Some(finished),
            }
        }
        root.ok_or((1, "it is empty".to_owned()))
    }

    pub fn fault<T>(&self, cause: impl ToString) -> Result<T, LineFault> {
        Err((self.line, cause.to_string()))
    }

    pub fn is_empty(&self) -> bool {
        match &self.value {
            Value::Text(text) => text.trim().is_empty(),
            Value::List(items) | Value::Map(items) => items.is_empty(),
        }
    }

    pub fn text(&self) -> Result<&str, LineFault> {
        if let Value::Text(text) = &self.value {
            Ok(text.trim())
        } else {
            self.fault("a single value is needed here")
        }
    }

    /// A lone value stands for a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::List(items) => items,
            _ if self.is_empty() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// Its keys and values, with those of a `<<` key first.
    pub fn entries(&self) -> Result<Vec<(&str, &Self)>, LineFault> {
        let Value::Map(items) = &self.value else {
            return if self.is_empty() {
                Ok(Vec::new())
            } else {
                self.fault("keys with values are needed here")
            };
        };
        let (mut merged, mut own) = (Vec::new(), Vec::<(&str, &Self)>::new());
        let mut keys = std::collections::HashSet::new();
        for pair in items.chunks_exact(2) {
            match pair[0].text()? {
                "<<" => merged.extend(
                    pair[1]
                        .items()
                        .iter()
                        .map(Self::entries)
                        .collect::<Result<Vec<_>, _>>()?
                        .concat(),
                ),
                key if !keys.insert(key) => return pair[0].fault(format!("{key} is given twice")),
                key => own.push((key, &pair[1])),
            }
        }
        merged.retain(|(key, _)| keys.insert(key));
        Ok([merged, own].concat())
    }

    /// The value of a key, unless that is empty.
    pub fn get(&self, key: &str) -> Result<Option<&Self>, LineFault> {
        Ok(self
            .entries()?
            .into_iter()
            .find(|(name, value)| *name == key && !value.is_empty())
            .map(|(_, value)| value))
    }

    pub fn need(&self, key: &str) -> Result<&Self, LineFault> {
        self.get(key)?
            .map_or_else(|| self.fault(format!("{key} is missing")), Ok)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deep_nesting_and_an_explosion_of_aliases_are_refused() {
        assert!(
            Node::parse(&"[".repeat(100_000))
                .unwrap_err()
                .1
                .contains("limit")
        );
        let laughs: String = (1..12)
            .map(|level| {
                format!(
                    "a{level}: &a{level} [{}]\n",
                    format!("*a{},", level - 1).repeat(9)
                )
            })
            .collect();
        assert!(
            Node::parse(&format!("a0: &a0 ha\n{laughs}"))
                .unwrap_err()
                .1
                .contains("limit of 500000 values")
        );
    }

    #[test]
    fn json_may_have_tabs_comments_and_trailing_commas() {
        let root = Node::parse("{\n\t// note\n\t\"a\":\t[\"x\", null,],\n\t\"b\":1,\n}").unwrap();
        let list = root.need("a").unwrap();
        assert_eq!(
            (
                list.line,
                list.items()[0].text().unwrap(),
                list.items()[1].is_empty()
            ),
            (3, "x", true)
        );
        assert_eq!(root.need("b").unwrap().text().unwrap(), "1");
    }
}

//! Reading the text, YAML and JSON files that people write, with line numbers and within limits.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use saphyr_parser::{Event, Parser, ScalarStyle};

const LARGEST_FILE: u64 = 4 << 20;
const DEEPEST_NESTING: usize = 16;
/// With aliases expanded.
const MOST_VALUES: usize = 500_000;
/// A text counts as one more value for each this many bytes, since an alias copies it.
const BYTES_PER_VALUE: usize = 64;
/// The parser's id for a node that has no anchor.
const NO_ANCHOR: usize = 0;

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
pub enum DocumentError {
    #[error("{0}")]
    Unreadable(io::Error),
    #[error("it is larger than the limit of {} MiB", LARGEST_FILE >> 20)]
    TooLarge,
    #[error("it is empty")]
    Empty,
    #[error("{}", .0.info())]
    Yaml(saphyr_parser::ScanError),
    #[error("a bracket too many")]
    UnmatchedBracket,
    #[error("a second document begins here")]
    SecondDocument,
    #[error("an alias is inside its own anchor")]
    CircularAlias,
    #[error("it nests deeper than the limit of {DEEPEST_NESTING}")]
    TooDeep,
    #[error("it has more than the limit of {MOST_VALUES} values")]
    TooManyValues,
    #[error("a single value is needed here")]
    NotAText,
    #[error("keys with values are needed here")]
    NotAMap,
    #[error("{0} is given twice")]
    DuplicateKey(String),
    #[error("{0} is missing")]
    MissingKey(String),
    #[error("{0} is neither rocprofiler-sdk nor a counter with architectures")]
    NotACounter(String),
}

impl DocumentError {
    pub(crate) fn at(self, line: usize) -> LineFault {
        (line, self)
    }
}

/// A line, and what is wrong there.
pub type LineFault = (usize, DocumentError);

/// A file, and what is wrong with it.
#[derive(Debug)]
pub struct Fault {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub cause: DocumentError,
}

impl Fault {
    pub fn at(file: &Path, (line, cause): LineFault) -> Self {
        Self {
            file: file.to_owned(),
            line: Some(line),
            cause,
        }
    }

    fn of_whole(file: &Path, cause: DocumentError) -> Self {
        Self {
            file: file.to_owned(),
            line: None,
            cause,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(out, "{}{line}: {}", self.file.display(), self.cause)
    }
}

impl std::error::Error for Fault {}

/// A file's text, with `\n` between its lines and no non-breaking spaces. A byte-order mark chooses
/// the encoding.
pub fn read_text(file: &Path) -> Result<String, Fault> {
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|opened| opened.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
        .map_err(|error| Fault::of_whole(file, DocumentError::Unreadable(error)))?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(Fault::of_whole(file, DocumentError::TooLarge));
    }
    let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text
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
    /// Parses YAML, and so JSON, with or without trailing commas. Tabs may indent, and `//` starts
    /// a comment line.
    pub fn parse(text: &str) -> Result<Self, LineFault> {
        let text: String = text.lines().map(to_strict_yaml).collect();
        let mut builder = TreeBuilder::default();
        for event in Parser::new_from_str(&text) {
            let (event, span) = event.map_err(|error| {
                let line = error.marker().line();
                DocumentError::Yaml(error).at(line)
            })?;
            builder.handle(event, span.start.line())?;
        }
        builder.root.ok_or_else(|| DocumentError::Empty.at(1))
    }

    pub fn is_empty(&self) -> bool {
        match &self.value {
            Value::Text(text) => text.trim().is_empty(),
            Value::List(items) | Value::Map(items) => items.is_empty(),
        }
    }

    pub fn text(&self) -> Result<&str, LineFault> {
        match &self.value {
            Value::Text(text) => Ok(text.trim()),
            _ => Err(DocumentError::NotAText.at(self.line)),
        }
    }

    /// The items of a list. Any other value stands for a list of one, unless it is empty.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::List(items) => items,
            _ if self.is_empty() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// The keys and values of a map. Those that YAML's `<<` key merges into it come first.
    pub fn entries(&self) -> Result<Vec<(&str, &Self)>, LineFault> {
        let items = match &self.value {
            Value::Map(items) => items,
            _ if self.is_empty() => return Ok(Vec::new()),
            _ => return Err(DocumentError::NotAMap.at(self.line)),
        };
        let mut merged = Vec::new();
        let mut own = Vec::new();
        let mut keys = HashSet::new();
        for [key, value] in items.as_chunks().0 {
            match key.text()? {
                "<<" => {
                    for base in value.items() {
                        merged.extend(base.entries()?);
                    }
                }
                name if keys.insert(name) => own.push((name, value)),
                name => return Err(DocumentError::DuplicateKey(name.to_owned()).at(key.line)),
            }
        }
        merged.retain(|(name, _)| keys.insert(name));
        Ok([merged, own].concat())
    }

    /// The value of a key. An empty value counts as missing.
    pub fn get(&self, key: &str) -> Result<Option<&Self>, LineFault> {
        let mut entries = self.entries()?.into_iter();
        let entry = entries.find(|(name, value)| *name == key && !value.is_empty());
        Ok(entry.map(|(_, value)| value))
    }

    /// The value of a key that must be there.
    pub fn need(&self, key: &str) -> Result<&Self, LineFault> {
        self.get(key)?
            .ok_or_else(|| DocumentError::MissingKey(key.to_owned()).at(self.line))
    }
}

/// Replaces a line's tabs, or blanks a `//` comment. The result ends in a line break.
fn to_strict_yaml(line: &str) -> String {
    let rest = line.trim_start_matches([' ', '\t']);
    if rest.starts_with("//") {
        return "\n".to_owned();
    }
    let indent = line[..line.len() - rest.len()].replace('\t', "  ");
    indent + &rest.replace('\t', " ") + "\n"
}

/// Builds nodes from the YAML parser's events.
#[derive(Default)]
struct TreeBuilder {
    /// The lists and maps that have begun and not ended, the outermost first.
    open: Vec<PendingNode>,
    /// Each anchor's node, and how many values that counts for.
    anchored: HashMap<usize, (Node, usize)>,
    values: usize,
    root: Option<Node>,
}

struct PendingNode {
    node: Node,
    anchor: usize,
    /// The builder's count of values when the node began.
    values_before: usize,
}

impl TreeBuilder {
    fn handle(&mut self, event: Event, line: usize) -> Result<(), LineFault> {
        let values_before = self.values;
        let pending = |value, anchor| PendingNode {
            node: Node { line, value },
            anchor,
            values_before,
        };
        match event {
            Event::SequenceStart(anchor, ..) => {
                self.begin(pending(Value::List(Vec::new()), anchor))
            }
            Event::MappingStart(anchor, ..) => self.begin(pending(Value::Map(Vec::new()), anchor)),
            Event::SequenceEnd | Event::MappingEnd => match self.open.pop() {
                Some(collection) => self.finish(collection),
                None => Err(DocumentError::UnmatchedBracket.at(line)),
            },
            Event::Scalar(text, style, anchor, _) => {
                self.values += text.len() / BYTES_PER_VALUE;
                let is_null =
                    style == ScalarStyle::Plain && ["~", "null", "Null", "NULL"].contains(&&*text);
                let text = if is_null {
                    String::new()
                } else {
                    text.into_owned()
                };
                self.finish(pending(Value::Text(text), anchor))
            }
            Event::Alias(anchor) => {
                let Some((node, values)) = self.anchored.get(&anchor).cloned() else {
                    return Err(DocumentError::CircularAlias.at(line));
                };
                self.values += values;
                self.finish(PendingNode {
                    node,
                    anchor: NO_ANCHOR,
                    values_before,
                })
            }
            _ => Ok(()),
        }
    }

    fn begin(&mut self, collection: PendingNode) -> Result<(), LineFault> {
        if self.open.len() == DEEPEST_NESTING {
            return Err(DocumentError::TooDeep.at(collection.node.line));
        }
        self.open.push(collection);
        Ok(())
    }

    /// Adds a whole node to its parent, or makes it the root.
    fn finish(&mut self, pending: PendingNode) -> Result<(), LineFault> {
        let PendingNode {
            node,
            anchor,
            values_before,
        } = pending;
        self.values += 1;
        if self.values > MOST_VALUES {
            return Err(DocumentError::TooManyValues.at(node.line));
        }
        if anchor != NO_ANCHOR {
            self.anchored
                .insert(anchor, (node.clone(), self.values - values_before));
        }
        match self.open.last_mut().map(|parent| &mut parent.node.value) {
            Some(Value::List(items) | Value::Map(items)) => items.push(node),
            _ if node.is_empty() => {}
            _ if self.root.is_some() => return Err(DocumentError::SecondDocument.at(node.line)),
            _ => self.root = Some(node),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;

//! Names that are still mangled. One that is cut short, or too new for the demangler, is read as
//! far as its names, types and literals go.

use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, Symbol};

const BUILT_IN_TYPES: [(&str, &str); 21] = [
    ("DF16b", "__bf16"),
    ("DF16_", "_Float16"),
    ("Dh", "half"),
    ("DB8_", "_BitInt(8)"),
    ("DU8_", "unsigned _BitInt(8)"),
    ("a", "signed char"),
    ("b", "bool"),
    ("c", "char"),
    ("d", "double"),
    ("f", "float"),
    ("h", "unsigned char"),
    ("i", "int"),
    ("j", "unsigned int"),
    ("l", "long"),
    ("m", "unsigned long"),
    ("n", "__int128"),
    ("s", "short"),
    ("t", "unsigned short"),
    ("v", "void"),
    ("x", "long long"),
    ("y", "unsigned long long"),
];
const DEEPEST: usize = 40;

/// Text that stops growing at `limit`, since back-references let a short symbol expand enormously.
struct Bounded {
    text: String,
    limit: usize,
}

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.text.push_str(text);
        (self.text.len() < self.limit)
            .then_some(())
            .ok_or(fmt::Error)
    }
}

/// About the first `limit` bytes of a symbol's name, if it is mangled.
pub fn demangle(symbol: &str, limit: usize) -> Option<String> {
    let encoding = symbol.strip_prefix("_Z")?;
    let encoding = encoding.strip_prefix('L').unwrap_or(encoding);
    (encoding.starts_with(|first: char| first.is_ascii_digit() || "NSZ".contains(first)))
        .then_some(())?;
    let function = symbol.split(['.', ' ']).next()?;
    let mut name = Bounded {
        text: String::new(),
        limit,
    };
    let is_whole = Symbol::new(function).is_ok_and(|symbol| {
        let options = DemangleOptions::new();
        symbol.structured_demangle(&mut name, &options).is_ok()
    });
    if is_whole || name.text.len() >= limit {
        return Some(name.text);
    }
    let mut reader = Reader {
        rest: encoding,
        text: String::new(),
    };
    reader.item(0);
    (reader
        .text
        .starts_with(|first: char| first.is_alphabetic() || first == '_'))
    .then(|| format!("void {}", reader.text))
}

/// Writes what it reads, and returns `None` at the first thing that it does not know.
struct Reader<'a> {
    rest: &'a str,
    text: String,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        let rest = self.rest.strip_prefix(prefix);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn until(&mut self, end: char) -> Option<&'a str> {
        let before;
        (before, self.rest) = self.rest.split_once(end)?;
        Some(before)
    }

    /// Reads items up to an `E`, and writes `separator` between them.
    fn items(&mut self, separator: &str, depth: usize) -> Option<()> {
        let start = self.text.len();
        while !self.eat("E") {
            if self.text.len() > start {
                self.text += separator;
            }
            self.item(depth + 1)?;
        }
        Some(())
    }

    /// Reads the same, and writes nothing.
    fn skip_items(&mut self, depth: usize) -> Option<()> {
        let length = self.text.len();
        let outcome = self.items("", depth);
        self.text.truncate(length);
        outcome
    }

    /// Reads a name, a type or a literal, with its template arguments.
    fn item(&mut self, depth: usize) -> Option<()> {
        (depth < DEEPEST).then_some(())?;
        self.rest = self.rest.trim_start_matches(['P', 'K', 'R', 'O', 'V']);
        let built_in = BUILT_IN_TYPES.iter().find(|(code, _)| self.eat(code));
        if let Some((_, name)) = built_in {
            self.text += name;
        } else if self.rest.starts_with(|first: char| first.is_ascii_digit()) {
            self.source_name()?;
        } else if self.eat("N") {
            self.items("::", depth)?;
        } else if self.eat("J") {
            self.items(", ", depth)?;
        } else if self.eat("Tn") {
            // The declared type of a template's parameter comes before its argument.
            let length = self.text.len();
            let declared = (self.eat("Da").then_some(())).or_else(|| self.item(depth + 1));
            self.text.truncate(length);
            declared?;
            return self.item(depth + 1);
        } else if self.eat("F") {
            self.skip_items(depth)?;
        } else if self.eat("XadL_Z") {
            self.eat("L");
            self.item(depth + 1)?;
            self.skip_items(depth)?;
            self.eat("E");
        } else if self.eat("Z") {
            self.eat("L");
            self.item(depth + 1)?;
            self.skip_items(depth)?;
            self.text += "()::";
            self.item(depth + 1)?;
        } else if self.eat("Ul") {
            self.text += "{lambda(";
            self.items(", ", depth)?;
            let index = self.until('_')?.parse::<u16>();
            let number = index.map_or(1, |index| u32::from(index) + 2);
            write!(self.text, ")#{number}}}").ok()?;
        } else if self.eat("L") {
            self.literal(depth)?;
        } else if self.eat("St") {
            self.text += "std::";
            self.source_name()?;
        } else if self.rest.starts_with(['S', 'T']) {
            // What a back-reference stands for is not kept, but it may tell two names apart.
            let reference = self.until('_')?;
            self.text.extend([reference, "_"]);
        } else {
            return None;
        }
        if self.eat("I") {
            self.text += "<";
            self.items(", ", depth)?;
            self.text += ">";
        }
        Some(())
    }

    fn source_name(&mut self) -> Option<()> {
        let name = self
            .rest
            .trim_start_matches(|digit: char| digit.is_ascii_digit());
        let length = self.rest[..self.rest.len() - name.len()].parse().ok()?;
        let (name, rest) = name.split_at_checked(length).unwrap_or((name, ""));
        self.text += match name {
            "_GLOBAL__N_1" => "(anonymous namespace)",
            _ => name,
        };
        self.rest = rest;
        Some(())
    }

    fn literal(&mut self, depth: usize) -> Option<()> {
        for (code, value) in [("b0E", "false"), ("b1E", "true")] {
            if self.eat(code) {
                self.text += value;
                return Some(());
            }
        }
        // Inside a nested name, `L` only marks a static function.
        if self.text.ends_with("::") {
            return self.item(depth + 1);
        }
        self.text += "(";
        self.item(depth + 1)?;
        let value = self.until('E')?.replace('n', "-");
        write!(self.text, "){value}").ok()
    }
}

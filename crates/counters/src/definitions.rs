//! Files of counter definitions, in the three layouts that ROCm has had.

use std::collections::BTreeMap;
use std::path::Path;

use regex_lite::Regex;

use crate::document::{self, Fault, LineFault, Node};

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    pub source: Source,
    pub description: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Hardware {
        block: String,
        event: u32,
    },
    Derived(String),
    /// Why it cannot be used. One bad definition does not spoil the others.
    Faulty(String),
}

/// By architecture.
pub type Definitions = BTreeMap<String, Vec<Definition>>;

pub fn read(file: &Path) -> Result<Definitions, Fault> {
    let text = document::read_text(file)?;
    if file.extension().is_some_and(|extension| extension == "xml") {
        let derived =
            document::read_text(&file.with_file_name("derived_counters.xml")).unwrap_or_default();
        return Ok(from_xml(&[text, derived]));
    }
    Node::parse(&text)
        .and_then(|root| from_yaml(&root))
        .map_err(|fault| Fault::at(file, fault))
}

fn source(block: Option<&str>, event: Option<&str>, expression: Option<&str>) -> Source {
    let number = |text: &str| {
        text.strip_prefix("0x")
            .map_or_else(|| text.parse(), |hex| u32::from_str_radix(hex, 16))
    };
    let is_identifier = |text: &str| {
        text.chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    };
    match (expression, block, event.map(number)) {
        (Some(expression), ..) => Source::Derived(expression.to_owned()),
        (None, Some(block), Some(Ok(event))) if is_identifier(block) => Source::Hardware {
            block: block.to_ascii_uppercase(),
            event,
        },
        _ => Source::Faulty(
            "it has neither an expression nor a block with an event number".to_owned(),
        ),
    }
}

fn from_yaml(root: &Node) -> Result<Definitions, LineFault> {
    let mut all = Definitions::new();
    let mut add = |name: &str, counter: &Node, arch: &str, body: &Node| {
        let field = |node: &Node, key: &str| {
            Ok::<_, LineFault>(
                node.get(key)?
                    .map(Node::text)
                    .transpose()?
                    .map(str::to_owned),
            )
        };
        let description = field(body, "description")?
            .or(field(counter, "description")?)
            .unwrap_or_default();
        let source = source(
            field(body, "block")?.as_deref(),
            field(body, "event")?.as_deref(),
            field(body, "expression")?.as_deref(),
        );
        all.entry(arch.to_ascii_lowercase())
            .or_default()
            .push(Definition {
                name: name.to_owned(),
                source,
                description,
            });
        Ok::<_, LineFault>(())
    };
    if let Some(sdk) = root.get("rocprofiler-sdk")? {
        for counter in sdk.need("counters")?.items() {
            for body in counter.need("definitions")?.items() {
                for arch in body.need("architectures")?.items() {
                    add(counter.need("name")?.text()?, counter, arch.text()?, body)?;
                }
            }
        }
        return Ok(all);
    }
    // ROCm 6.3 and 6.4 have the names as keys, and a key such as `gfx90a/gfx942` for each definition.
    for (name, counter) in root
        .entries()?
        .into_iter()
        .filter(|(name, _)| *name != "schema-version")
    {
        let Ok(Some(architectures)) = counter.get("architectures") else {
            return counter.fault(format!(
                "{name} is neither rocprofiler-sdk nor a counter with architectures"
            ));
        };
        for (list, body) in architectures.entries()? {
            list.split('/')
                .try_for_each(|arch| add(name, counter, arch.trim(), body))?;
        }
    }
    Ok(all)
}

/// ROCm 6.2's files look like XML, but have bare attribute values. A section may extend another.
fn from_xml(files: &[String]) -> Definitions {
    let patterns = [
        r#"<(\w+)((?:"[^"]*"|[^>"])*)>"#,
        r#"(\w+)=(?:"([^"]*)"|([^\s>]+))"#,
    ]
    .map(Regex::new);
    let [Ok(tag), Ok(attribute)] = patterns else {
        return Definitions::new();
    };
    let mut all = Definitions::new();
    for text in files {
        let (mut sections, mut current) = (Definitions::new(), String::new());
        let text: String = text
            .split_inclusive('\n')
            .filter(|line| !line.trim_start().starts_with('#'))
            .collect();
        for found in tag.captures_iter(&text) {
            let pairs = attribute.captures_iter(found.get(2).map_or("", |it| it.as_str()));
            let values: BTreeMap<&str, &str> = pairs
                .filter_map(|it| Some((it.get(1)?.as_str(), it.get(2).or(it.get(3))?.as_str())))
                .collect();
            let value = |key: &str| values.get(key).copied();
            if &found[1] != "metric" {
                current = found[1].to_owned();
                let inherited = value("base").and_then(|base| sections.get(base).cloned());
                sections.insert(current.clone(), inherited.unwrap_or_default());
            } else if let Some(name) = value("name") {
                let source = source(value("block"), value("event"), value("expr"));
                let description = value("descr").unwrap_or_default().to_owned();
                // In front, since the first of a name counts and a section overrides its base.
                sections.entry(current.clone()).or_default().insert(
                    0,
                    Definition {
                        name: name.to_owned(),
                        source,
                        description,
                    },
                );
            }
        }
        for (arch, definitions) in sections
            .into_iter()
            .filter(|(arch, _)| arch.starts_with("gfx"))
        {
            all.entry(arch).or_default().extend(definitions);
        }
    }
    all
}

//! Files of counter definitions, in the three layouts that ROCm has had.

use std::collections::BTreeMap;
use std::path::Path;

use regex_lite::Regex;

use crate::document::{self, DocumentError, Fault, LineFault, Node};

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
    /// The text of an expression.
    Derived(String),
    /// A bad definition is kept, so that it does not spoil the others of its file.
    Faulty(DefinitionError),
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum DefinitionError {
    #[error("it has neither an expression nor a block with an event number")]
    NoSource,
}

/// A file's definitions, by architecture.
pub type Definitions = BTreeMap<String, Vec<Definition>>;

pub fn read(file: &Path) -> Result<Definitions, Fault> {
    let text = document::read_text(file)?;
    if file.extension().is_some_and(|extension| extension == "xml") {
        // The hardware counters are of use without the metrics, which are in a second file.
        let derived = document::read_text(&file.with_file_name("derived_counters.xml"));
        return Ok(from_xml(&[text, derived.unwrap_or_default()]));
    }
    from_yaml(&text).map_err(|fault| Fault::at(file, fault))
}

impl Source {
    fn from_fields(block: Option<&str>, event: Option<&str>, expression: Option<&str>) -> Self {
        let number = |text: &str| match text.strip_prefix("0x") {
            Some(hex) => u32::from_str_radix(hex, 16),
            None => text.parse(),
        };
        let is_identifier = |text: &str| {
            text.chars()
                .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        };
        match (expression, block, event.map(number)) {
            (Some(expression), ..) => Self::Derived(expression.to_owned()),
            (None, Some(block), Some(Ok(event))) if is_identifier(block) => Self::Hardware {
                block: block.to_ascii_uppercase(),
                event,
            },
            _ => Self::Faulty(DefinitionError::NoSource),
        }
    }
}

fn from_yaml(text: &str) -> Result<Definitions, LineFault> {
    let root = Node::parse(text)?;
    match root.get("rocprofiler-sdk")? {
        Some(sdk) => from_yaml_list(sdk),
        None => from_yaml_map(&root),
    }
}

/// From ROCm 7 on, the file has a list of counters, and each has a list of definitions.
fn from_yaml_list(sdk: &Node) -> Result<Definitions, LineFault> {
    let mut file = Definitions::new();
    for counter in sdk.need("counters")?.items() {
        for body in counter.need("definitions")?.items() {
            for arch in body.need("architectures")?.items() {
                add_yaml(
                    &mut file,
                    counter.need("name")?.text()?,
                    counter,
                    arch.text()?,
                    body,
                )?;
            }
        }
    }
    Ok(file)
}

/// ROCm 6.3 and 6.4 have the counters' names as keys, and a key such as `gfx90a/gfx942` for each
/// definition.
fn from_yaml_map(root: &Node) -> Result<Definitions, LineFault> {
    let mut file = Definitions::new();
    for (name, counter) in root.entries()? {
        if name == "schema-version" {
            continue;
        }
        let Ok(Some(architectures)) = counter.get("architectures") else {
            return Err(DocumentError::NotACounter(name.to_owned()).at(counter.line));
        };
        for (list, body) in architectures.entries()? {
            for arch in list.split('/') {
                add_yaml(&mut file, name, counter, arch.trim(), body)?;
            }
        }
    }
    Ok(file)
}

/// `body` is the part of `counter` that defines it on `arch`.
fn add_yaml(
    file: &mut Definitions,
    name: &str,
    counter: &Node,
    arch: &str,
    body: &Node,
) -> Result<(), LineFault> {
    fn field<'a>(node: &'a Node, key: &str) -> Result<Option<&'a str>, LineFault> {
        node.get(key)?.map(Node::text).transpose()
    }
    let description = field(body, "description")?.or(field(counter, "description")?);
    let source = Source::from_fields(
        field(body, "block")?,
        field(body, "event")?,
        field(body, "expression")?,
    );
    file.entry(arch.to_ascii_lowercase())
        .or_default()
        .push(Definition {
            name: name.to_owned(),
            source,
            description: description.unwrap_or_default().to_owned(),
        });
    Ok(())
}

/// ROCm 6.2's files look like XML, but have attribute values without quotes. Each has a section for
/// each architecture, which may extend a `base` section.
fn from_xml(texts: &[String]) -> Definitions {
    let patterns = [
        r#"<(\w+)((?:"[^"]*"|[^>"])*)>"#,
        r#"(\w+)=(?:"([^"]*)"|([^\s>]+))"#,
    ];
    let [tag_pattern, attribute_pattern] =
        patterns.map(|pattern| Regex::new(pattern).expect("a valid pattern"));
    let mut file = Definitions::new();
    for text in texts {
        let mut sections = Definitions::new();
        let mut section = String::new();
        let without_comments: String = text
            .split_inclusive('\n')
            .filter(|line| !line.trim_start().starts_with('#'))
            .collect();
        for tag in tag_pattern.captures_iter(&without_comments) {
            let attributes: BTreeMap<&str, &str> = attribute_pattern
                .captures_iter(&tag[2])
                .filter_map(|pair| {
                    Some((pair.get(1)?.as_str(), pair.get(2).or(pair.get(3))?.as_str()))
                })
                .collect();
            let attribute = |key: &str| attributes.get(key).copied();
            if &tag[1] != "metric" {
                section = tag[1].to_owned();
                let inherited = attribute("base").and_then(|base| sections.get(base).cloned());
                sections.insert(section.clone(), inherited.unwrap_or_default());
            } else if let Some(name) = attribute("name") {
                let definition = Definition {
                    name: name.to_owned(),
                    source: Source::from_fields(
                        attribute("block"),
                        attribute("event"),
                        attribute("expr"),
                    ),
                    description: attribute("descr").unwrap_or_default().to_owned(),
                };
                // The first definition of a name counts, and a section overrides its base.
                sections
                    .entry(section.clone())
                    .or_default()
                    .insert(0, definition);
            }
        }
        for (arch, definitions) in sections {
            if arch.starts_with("gfx") {
                file.entry(arch).or_default().extend(definitions);
            }
        }
    }
    file
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The same two counters are in the layout of each release.
    #[track_caller]
    fn assert_both_counters(file: &Definitions) {
        let find = |arch: &str, name: &str| {
            let definition = file[arch]
                .iter()
                .find(|definition| definition.name == name)?;
            Some((definition.source.clone(), definition.description.as_str()))
        };
        let hits = Some((
            Source::Hardware {
                block: "TCC".into(),
                event: 17,
            },
            "Hits > 0",
        ));
        assert_eq!(Vec::from_iter(file.keys()), ["gfx90a", "gfx942"]);
        assert_eq!(find("gfx90a", "HITS"), hits);
        assert_eq!(find("gfx942", "HITS"), hits);
        assert_eq!(find("gfx90a", "TWICE"), None);
        assert_eq!(
            find("gfx942", "TWICE"),
            Some((Source::Derived("2*HITS".into()), ""))
        );
    }

    #[test]
    fn rocm_7_has_lists() {
        let text = "
rocprofiler-sdk:
  counters:
    - name: HITS
      description: Hits > 0
      definitions:
        - {architectures: [gfx90a, GFX942], block: tcc, event: 0x11}
    - name: TWICE
      definitions:
        - {architectures: [gfx942], expression: 2*HITS}";
        assert_both_counters(&from_yaml(text).unwrap());
    }

    #[test]
    fn rocm_6_3_has_maps() {
        let text = "
schema-version: 1
HITS:
  description: Hits > 0
  architectures:
    gfx90a/gfx942: {block: TCC, event: 17}
TWICE:
  architectures:
    gfx942: {expression: 2*HITS}";
        assert_both_counters(&from_yaml(text).unwrap());
    }

    #[test]
    fn rocm_6_2_has_sections_that_extend_and_override_each_other() {
        let basic = r#"
<common><metric name="HITS" block=TCC event=1></metric></common>
<gfx90a base="common"><metric name="HITS" block=TCC event=17 descr="Hits > 0"></metric></gfx90a>
# <gfx000></gfx000>
<gfx942 base="gfx90a"></gfx942>"#;
        let derived = r#"<gfx942><metric name="TWICE" expr=2*HITS></metric></gfx942>"#;
        assert_both_counters(&from_xml(&[basic.into(), derived.into()]));
    }

    #[test]
    fn a_bad_definition_is_kept_as_faulty_and_a_bad_layout_is_refused_with_its_line() {
        let file = from_yaml("A: {architectures: {gfx942: {block: TCC, event: many}}}").unwrap();
        assert_eq!(
            file["gfx942"][0].source,
            Source::Faulty(DefinitionError::NoSource)
        );
        let fault = Fault::at("f.yaml".as_ref(), from_yaml("\njobs: [1]").unwrap_err());
        assert_eq!(
            fault.to_string(),
            "f.yaml:2: jobs is neither rocprofiler-sdk nor a counter with architectures"
        );
    }
}

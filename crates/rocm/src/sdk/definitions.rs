//! Giving the SDK counter definitions in place of its own.

use crate::aqlprofile::abi::{HIGH_RESOLUTION, LOW_RESOLUTION};
use crate::release::DefinitionSchema;
use crate::sdk::error::Error;
use crate::sdk::layout::REPLACE_DEFINITIONS;
use crate::sdk::library::{Sdk, Status};

/// A hardware event to be known by `name` on `arch`. All three are identifiers.
pub struct Definition<'a> {
    pub name: &'a str,
    pub arch: &'a str,
    pub block: &'a str,
    pub event: u32,
    /// 1 to accumulate it at low resolution, 2 at high, else 0.
    pub accumulate: u32,
}

impl Sdk {
    /// Has the SDK know these events and no others, which saves it reading thousands of
    /// definitions.
    ///
    /// This works only before any counter is asked about.
    pub fn replace_definitions(&self, definitions: &[Definition]) -> Result<(), Error> {
        let schema = self
            .release
            .sdk_definition_schema
            .ok_or(Error::TakesNoDefinitions)?;
        let yaml = to_yaml(definitions, schema);
        // SAFETY: the type is that of experimental/counters.h, and the text is copied.
        let status = unsafe {
            let load: unsafe extern "C" fn(*const u8, usize, u32) -> Status =
                self.function(&["rocprofiler_load_counter_definition"])?;
            load(yaml.as_ptr(), yaml.len(), REPLACE_DEFINITIONS)
        };
        self.check("take counter definitions", status)
    }
}

fn to_yaml(definitions: &[Definition], schema: DefinitionSchema) -> String {
    let entry = |name: &str, arch: &str, body: &str| match schema {
        DefinitionSchema::List => format!(
            "{{name: {name}, description: {name}, properties: [], \
             definitions: [{{architectures: [{arch}], {body}}}]}}"
        ),
        DefinitionSchema::Map => {
            format!("{name}: {{description: {name}, architectures: {{{arch}: {{{body}}}}}}}")
        }
    };
    let mut entries = Vec::new();
    for definition in definitions {
        let Definition { name, arch, .. } = definition;
        let hardware = format!("block: {}, event: {}", definition.block, definition.event);
        let resolution = match definition.accumulate {
            LOW_RESOLUTION => "LOW_RES",
            HIGH_RESOLUTION => "HIGH_RES",
            _ => {
                entries.push(entry(name, arch, &hardware));
                continue;
            }
        };
        let accumulated = format!("expression: 'accumulate({name}_LEVEL, {resolution})'");
        entries.push(entry(&format!("{name}_LEVEL"), arch, &hardware));
        entries.push(entry(name, arch, &accumulated));
    }
    let entries = entries.join(", ");
    match schema {
        DefinitionSchema::List => {
            format!("rocprofiler-sdk: {{counters-schema-version: 1, counters: [{entries}]}}")
        }
        DefinitionSchema::Map => format!("{{schema-version: 1, {entries}}}"),
    }
}

#[test]
fn an_accumulated_event_is_defined_through_a_plain_one() {
    let definition = Definition {
        name: "A",
        arch: "gfx942",
        block: "SQ",
        event: 7,
        accumulate: 2,
    };
    assert_eq!(
        to_yaml(&[definition], DefinitionSchema::Map),
        "{schema-version: 1, \
         A_LEVEL: {description: A_LEVEL, architectures: {gfx942: {block: SQ, event: 7}}}, \
         A: {description: A, architectures: {gfx942: \
         {expression: 'accumulate(A_LEVEL, HIGH_RES)'}}}}"
    );
}

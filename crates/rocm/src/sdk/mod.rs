//! rocprofiler-sdk, for a client that has none of its headers. Its versions' differences end here.

pub mod abi;
mod callbacks;
mod client;
mod counters;
mod definitions;
mod error;
mod files;
mod layout;
mod library;
#[cfg(test)]
mod tests;

pub use callbacks::Client;
pub use client::{Context, has_ended};
pub use counters::{Agent, Config, Counter, CounterId, Dimension};
pub use definitions::Definition;
pub use error::Error;
pub use files::{
    DEFINITION_FILES, DEFINITIONS_FOLDER, DEFINITIONS_VARIABLE, LIBRARY, find,
    installed_definitions, named_definitions,
};
pub use library::{INTERPOSITION_VARIABLE, Sdk, Tables, turn_interposition_off};

pub(crate) fn facts(abi: abi::Abi) -> Vec<crate::declare::Fact> {
    [
        layout::constant_facts(),
        layout::struct_facts(),
        abi.facts(),
    ]
    .concat()
}

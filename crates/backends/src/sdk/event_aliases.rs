//! Telling the SDK of the launch's events, in place of its own definitions, which it is slow to
//! read.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use launch::Request;
use rocm::sdk::{Definition, Sdk};
use rocm::topology;
use shard::CounterEvent;

use crate::sdk::in_use;

/// The name under which the SDK is told of an event. Users' names are never put into YAML.
pub fn alias(arch: &str, event: &CounterEvent) -> String {
    format!(
        "{arch}_{}_{}_{}",
        event.block, event.event, event.accumulate
    )
}

static ARE_DEFINED: OnceLock<bool> = OnceLock::new();

/// Whether the SDK knows events by their aliases, and by no other names.
pub fn are_defined() -> bool {
    ARE_DEFINED.get() == Some(&true)
}

/// Tells the SDK of the launch's events, if it can be told and is ours alone. Returns whether it
/// was.
///
/// The SDK reads its own definitions when a client asks to count, so this comes before joining it.
pub fn define(sdk: &Sdk, request: &Request) -> bool {
    *ARE_DEFINED.get_or_init(|| !in_use::has_other_clients() && replace_definitions(sdk, request))
}

/// After any failure here the SDK still has its own definitions, and those are used.
fn replace_definitions(sdk: &Sdk, request: &Request) -> bool {
    let agents = topology::read().unwrap_or_default();
    let targets = request
        .targets
        .iter()
        .filter(|target| agents.iter().any(|agent| agent.name == target.arch));
    let events: BTreeMap<String, (&str, &CounterEvent)> = targets
        .flat_map(|target| {
            target
                .groups
                .iter()
                .flatten()
                .map(|event| (alias(&target.arch, event), (&*target.arch, event)))
        })
        .collect();
    let definitions: Vec<Definition> = (events.iter())
        .map(|(name, (arch, event))| Definition {
            name,
            arch,
            block: &event.block,
            event: event.event,
            accumulate: event.accumulate,
        })
        .collect();
    !definitions.is_empty() && sdk.replace_definitions(&definitions).is_ok()
}

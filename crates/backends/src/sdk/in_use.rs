//! The one SDK that gets every runtime's tables in this process.

use std::sync::OnceLock;

use rocm::sdk::Sdk;

#[derive(Clone, Copy, PartialEq)]
pub enum Clients {
    OnlyUs,
    /// The application has a client of its own.
    Others,
}

static IN_USE: OnceLock<(&Sdk, Clients)> = OnceLock::new();

pub fn get() -> Option<&'static Sdk> {
    IN_USE.get().map(|(sdk, _)| *sdk)
}

pub fn has_other_clients() -> bool {
    IN_USE
        .get()
        .is_some_and(|(_, clients)| *clients == Clients::Others)
}

/// Returns the SDK in use, which is `sdk` unless there was one already.
pub(super) fn set(sdk: &'static Sdk, clients: Clients) -> &'static Sdk {
    IN_USE.get_or_init(|| (sdk, clients)).0
}

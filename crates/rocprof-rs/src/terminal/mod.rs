//! What the user sees: messages on stderr, tables on stdout, and exit statuses.

pub mod failure;
pub mod listing;
pub mod messages;

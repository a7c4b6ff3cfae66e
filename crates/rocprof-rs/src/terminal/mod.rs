//! The user's side of the program: messages on stderr, tables on stdout, Ctrl-C and exit statuses.

pub mod failure;
pub mod interrupts;
pub mod listing;
pub mod messages;
pub mod page_file;
pub mod table;

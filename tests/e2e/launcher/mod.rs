//! The launcher, which starts the application.

mod command_line;
mod preloading;

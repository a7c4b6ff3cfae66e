//! Which backend a process gets, and that both give the same files.

mod agreement;
mod choice;

//! Tests of the workspace's shape: its floors, its imports, its notices' codes, and the Rust that
//! its pages name.

mod circles;
mod floors;
mod imports;
mod members;
mod notices;
mod rust_version;

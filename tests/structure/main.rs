//! Tests of the workspace's shape: its floors, its imports, and the Rust that its pages name.

mod circles;
mod floors;
mod imports;
mod members;
mod rust_version;

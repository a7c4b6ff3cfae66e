//! The pages name the oldest Rust that `cargo xtask oldest-rust` checks.

use std::fs;

use anyhow::Result;
use xtask::workspace;

#[test]
fn the_pages_name_the_rust_version_of_cargo_toml() -> Result<()> {
    for page in ["README.md", "docs/installing.md"] {
        let text = fs::read_to_string(workspace::root().join(page))?;
        let mut named = Vec::from_iter(text.split("Rust 1.").skip(1).map(|rest| {
            let minor = rest.chars().take_while(char::is_ascii_digit);
            format!("1.{}", String::from_iter(minor))
        }));
        named.dedup();
        assert_eq!(named, [env!("CARGO_PKG_RUST_VERSION")], "{page}");
    }
    Ok(())
}

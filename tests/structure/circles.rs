//! No files of a crate import each other in a circle.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xtask::workspace;

use crate::imports::{self, Imports};
use crate::members::members;

/// The shortest chain of imports that leads from `start` back to it.
fn circle_through<'a>(imports: &'a Imports, start: &'a PathBuf) -> Option<Vec<&'a PathBuf>> {
    let mut seen = BTreeSet::new();
    let mut chains = VecDeque::from([vec![start]]);
    while let Some(chain) = chains.pop_front() {
        for next in &imports[*chain.last()?] {
            let longer = [&chain[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            chains.extend(seen.insert(next).then_some(longer));
        }
    }
    None
}

/// Circles that between them have every file that is in any, with paths relative to `base`.
fn circles(root: &Path, base: &Path) -> Result<Vec<String>> {
    let imports = imports::of_crate(root)?;
    let mut named = BTreeSet::new();
    let mut circles = Vec::new();
    for file in imports.keys() {
        if !named.contains(file)
            && let Some(circle) = circle_through(&imports, file)
        {
            let name = |file: &&PathBuf| file.strip_prefix(base).unwrap().display().to_string();
            circles.push(Vec::from_iter(circle.iter().map(name)).join(" -> "));
            named.extend(circle);
        }
    }
    Ok(circles)
}

#[test]
fn no_crate_has_an_import_circle() -> Result<()> {
    let mut found = Vec::new();
    for member in members()? {
        for root in &member.roots {
            found.extend(circles(root, workspace::root())?);
        }
    }
    assert!(
        found.is_empty(),
        "these files import each other: {found:#?}"
    );
    Ok(())
}

/// The circles of a crate in which a.rs imports b/c.rs, and b/c.rs has this `code`.
fn circles_with(code: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("b")).unwrap();
    for (name, text) in [
        ("lib.rs", "mod a; mod b; pub use a::A;"),
        ("a.rs", "use crate::b; fn f() { b::c::g() }"),
        ("b/mod.rs", "pub mod c;"),
        ("b/c.rs", code),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    circles(&folder.path().join("lib.rs"), folder.path()).unwrap()
}

#[test]
fn a_circle_is_found_however_its_import_is_written() {
    for code in [
        "use crate::a::A;",
        "use crate::{a::{self as other}};",
        "use super::super::a::*;",
        "fn g(_: Vec<crate::a::A>) {}",
        "fn g() { assert!(matches!(x, crate::a::A)) }",
        "mod inner { use super::super::super::a; }",
    ] {
        assert_eq!(circles_with(code), ["a.rs -> b/c.rs -> a.rs"], "{code}");
    }
}

#[test]
fn a_name_that_a_parent_re_exports_is_an_import_of_the_parent() {
    assert_eq!(
        circles_with("use crate::A;"),
        ["a.rs -> b/c.rs -> lib.rs -> a.rs"]
    );
}

#[test]
fn tests_comments_visibility_and_other_crates_make_no_circle() {
    for code in [
        "#[cfg(test)] mod tests { use crate::a::A; }",
        "/// [`crate::a::A`]\nfn g() { \"crate::a::A\"; }",
        "pub(crate) fn g() {} pub(in crate::a) fn h() {}",
        "use a::A; fn g() { ::a::f() }",
    ] {
        assert_eq!(circles_with(code), [""; 0], "{code}");
    }
}

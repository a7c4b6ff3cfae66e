//! Each crate depends only on crates of lower floors. docs/architecture.md has the floors.

use std::collections::HashMap;
use std::fs;

use anyhow::Result;
use xtask::workspace;

use crate::members::members;

/// Each crate's floor, from the table whose first columns are Floor and Crates.
fn floors(page: &str) -> HashMap<&str, u32> {
    let table = page
        .lines()
        .skip_while(|line| !line.starts_with("| Floor | Crates |"))
        .take_while(|line| line.starts_with('|'));
    let mut floors = HashMap::new();
    for row in table.skip(2) {
        let cells = Vec::from_iter(row.split('|'));
        let floor = cells[1].trim().parse().expect(row);
        let names = cells[2].split('`').skip(1).step_by(2);
        floors.extend(names.map(|name| (name, floor)));
    }
    floors
}

/// A crate that is on no floor stands apart: it uses no other, and no other uses it.
fn may_use(floors: &HashMap<&str, u32>, user: &str, used: &str) -> bool {
    matches!((floors.get(user), floors.get(used)), (Some(upper), Some(lower)) if upper > lower)
}

#[test]
fn each_crate_depends_only_on_crates_of_lower_floors() -> Result<()> {
    let page = fs::read_to_string(workspace::root().join("docs/architecture.md"))?;
    let floors = floors(&page);
    let mut breaches = Vec::new();
    for member in members()? {
        let user = member.name.as_str();
        for used in &member.dependencies {
            if !may_use(&floors, user, used) {
                breaches.push(format!("{user} depends on {used}"));
            }
        }
    }
    assert!(
        breaches.is_empty(),
        "the floors in docs/architecture.md do not allow this: {breaches:#?}"
    );
    Ok(())
}

#[test]
fn a_crate_may_use_neither_its_own_floor_nor_a_higher_one_nor_a_crate_on_none() {
    let floors =
        floors("| Floor | Crates |\n|---|---|\n| 1 | `a`, `b` |\n| 0 | `c` |\n\n| 2 | `d` |");
    assert!(may_use(&floors, "a", "c") && may_use(&floors, "b", "c"));
    for (user, used) in [("a", "b"), ("c", "a"), ("a", "d"), ("d", "c")] {
        assert!(!may_use(&floors, user, used), "{user} uses {used}");
    }
}

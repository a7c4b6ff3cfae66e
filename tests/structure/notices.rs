//! That docs/notices.md lists each notice's code once, and no other.

use std::fs;

use anyhow::Result;
use strum::VariantNames;
use xtask::workspace;

#[test]
fn each_code_is_documented_and_no_two_crates_share_one() -> Result<()> {
    let page = fs::read_to_string(workspace::root().join("docs/notices.md"))?;
    let (_, tables) = page.split_once("| Code |").unwrap();
    let first_cells = tables
        .lines()
        .filter_map(|row| row.strip_prefix("| `")?.split('`').next());
    let mut documented = Vec::from_iter(first_cells);
    let mut declared = [
        backends::NoticeCode::VARIANTS,
        cpu::NoticeCode::VARIANTS,
        export::NoticeCode::VARIANTS,
        import::NoticeCode::VARIANTS,
        power::NoticeCode::VARIANTS,
        recording::NoticeCode::VARIANTS,
    ]
    .concat();
    documented.sort();
    declared.sort();
    assert_eq!(documented, declared);
    assert!(declared.is_sorted_by(|one, next| one < next));
    Ok(())
}

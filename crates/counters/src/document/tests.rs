//! The leniencies and the limits of reading a document.

use crate::document::{Node, read_text};

/// What is wrong with a document that should be a map with a text under the key `a`.
fn mistake_in(text: &str) -> String {
    let read = Node::parse(text).and_then(|root| root.need("a")?.text().map(drop));
    let (line, cause) = read.unwrap_err();
    format!("line {line}: {cause}")
}

#[test]
fn json_may_have_tabs_comments_and_trailing_commas() {
    let root = Node::parse("{\n\t// note\n\t\"a\":\t[\"x\", null,],\n\t\"b\":1,\n}").unwrap();
    let list = root.need("a").unwrap();
    assert_eq!(list.line, 3);
    assert_eq!(list.items()[0].text().unwrap(), "x");
    assert!(list.items()[1].is_empty());
    assert_eq!(root.need("b").unwrap().text().unwrap(), "1");
}

#[test]
fn a_maps_own_keys_override_merged_ones() {
    let root = Node::parse("base: &base {x: 1, y: 2}\njob: {y: 3, <<: *base}").unwrap();
    let entries = root.need("job").unwrap().entries().unwrap();
    let texts: Vec<_> = entries
        .iter()
        .map(|(key, value)| (*key, value.text().unwrap()))
        .collect();
    assert_eq!(texts, [("x", "1"), ("y", "3")]);
}

#[test]
fn each_mistake_is_named_with_its_line() {
    let messages = [
        "# nothing",
        "- 1",
        "b: 1",
        "\na: [1]",
        "a: 1\na: 2",
        "a: 1\n---\na: 2",
        "a: &x [*x]",
    ];
    insta::assert_snapshot!(messages.map(mistake_in).join("\n"));
}

#[test]
fn deep_nesting_and_an_explosion_of_aliases_are_refused() {
    assert!(mistake_in(&"[".repeat(100_000)).contains("limit"));
    let mut text = "a0: &a0 ha\n".to_owned();
    for level in 1..12 {
        let aliases = format!("*a{},", level - 1).repeat(9);
        text += &format!("a{level}: &a{level} [{aliases}]\n");
    }
    assert!(mistake_in(&text).contains("limit of 500000 values"));
}

#[test]
fn a_file_from_windows_reads_like_any_other() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let utf16 = "\u{feff}a:\u{a0}1\r\nb: 2\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    std::fs::write(&file, Vec::from_iter(utf16)).unwrap();
    assert_eq!(read_text(file.path()).unwrap(), "a: 1\nb: 2\n");
}

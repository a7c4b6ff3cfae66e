//! Kernel names: from a descriptor's symbol to what people read.

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// Template libraries nest far deeper than the demangler's default allows.
const NESTING_LIMIT: u32 = 400;
/// Back-references let a short symbol expand enormously. A symbol whose name would be
/// longer than this stays mangled.
const LONGEST_NAME: usize = 1 << 20;
/// cpp_demangle writes literal template arguments with a cast. GNU's demangler, which rocprofv3
/// uses, writes them with a suffix.
const LITERALS: [(&str, &str); 5] = [
    ("(unsigned int)", "u"),
    ("(long)", "l"),
    ("(unsigned long)", "ul"),
    ("(long long)", "ll"),
    ("(unsigned long long)", "ull"),
];

/// The compiler adds one of these and a hash to a static kernel's symbol, to keep it apart from
/// the symbols of other files.
const UNIQUE_SUFFIXES: [&str; 4] = [".intern.", ".static.", ".__uniq.", ".llvm."];
/// cpp_demangle leaves the comma beside an empty pack of arguments. These replacements remove it.
const EMPTY_PACKS: [(&str, &str); 6] = [
    (", , ", ", "),
    (">, >", "> >"),
    (", >", ">"),
    (", )", ")"),
    ("<, ", "<"),
    ("(, ", "("),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum NameStyle {
    #[default]
    Demangled,
    /// The symbol as it is, with `.kd`.
    Mangled,
    /// Only the function's own name.
    Truncated,
}

impl NameStyle {
    pub fn apply(self, symbol: &[u8]) -> String {
        let symbol = String::from_utf8_lossy(symbol);
        let demangled = || {
            let function = symbol.strip_suffix(".kd").unwrap_or(&symbol);
            let suffix = UNIQUE_SUFFIXES
                .iter()
                .filter_map(|suffix| function.find(suffix))
                .min();
            let function = &function[..suffix.unwrap_or(function.len())];
            demangle(function).unwrap_or_else(|| function.to_owned())
        };
        match self {
            Self::Demangled => demangled(),
            Self::Mangled => symbol.to_string(),
            Self::Truncated => truncate(&demangled()).to_owned(),
        }
    }
}

/// A string that refuses to grow beyond [`LONGEST_NAME`].
struct BoundedString(String);

impl std::fmt::Write for BoundedString {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_NAME {
            Err(std::fmt::Error)
        } else {
            Ok(())
        }
    }
}

fn demangle(function: &str) -> Option<String> {
    // Anything else would be read as a type, and a C kernel called `f` would become `float`.
    function.strip_prefix("_Z")?;
    let symbol = Symbol::new_with_options(
        function,
        &ParseOptions::default().recursion_limit(NESTING_LIMIT),
    )
    .ok()?;
    let mut name = BoundedString(String::new());
    symbol
        .structured_demangle(
            &mut name,
            &DemangleOptions::new().recursion_limit(NESTING_LIMIT),
        )
        .ok()?;
    let mut name = name.0;
    while let Some((wrong, right)) = EMPTY_PACKS.iter().find(|(wrong, _)| name.contains(wrong)) {
        name = name.replace(wrong, right);
    }
    Some(LITERALS.iter().fold(name, |name, (cast, suffix)| {
        respell_literals(&name, cast, suffix)
    }))
}

/// Turns `(unsigned int)4` into `4u`.
fn respell_literals(name: &str, cast: &str, suffix: &str) -> String {
    let mut pieces = name.split(cast);
    let mut respelt = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let digits = piece.strip_prefix('-').unwrap_or(piece);
        let rest = digits.trim_start_matches(|character: char| character.is_ascii_digit());
        if rest.len() < digits.len() {
            respelt.extend([&piece[..piece.len() - rest.len()], suffix, rest]);
        } else {
            respelt.extend([cast, piece]);
        }
    }
    respelt
}

/// The last name before the parameters and template arguments.
fn truncate(name: &str) -> &str {
    let mut depth = 0usize;
    let head = name.trim_end_matches(|character: char| {
        let was_inside = depth > 0;
        match character {
            ')' | '>' | ']' => depth += 1,
            '(' | '<' | '[' => depth = depth.saturating_sub(1),
            _ => {}
        }
        was_inside || depth > 0 || character == ' '
    });
    head.rsplit([' ', ':'])
        .next()
        .filter(|own| !own.is_empty())
        .unwrap_or(name)
}

/// Turns `void f<int>(int)` into `f<…>(…)`.
fn without_brackets(name: &str) -> String {
    let name = name.strip_prefix("void ").unwrap_or(name);
    let mut outline = String::new();
    let mut depth = 0usize;
    for character in name.replace("(anonymous namespace)::", "").chars() {
        if matches!(character, ')' | '>') {
            depth = depth.saturating_sub(1);
        }
        if depth == 0 {
            outline.push(character);
        }
        if matches!(character, '(' | '<') {
            outline.extend((depth == 0).then_some('…'));
            depth += 1;
        }
    }
    outline
}

/// Shortens a name to `width` characters. What is in brackets goes first, then the namespaces from
/// the outermost, then the name's end.
pub fn abbreviate(name: &str, width: usize) -> String {
    let fits = |text: &str| text.chars().count() <= width;
    let name = name.replace(char::is_control, "?");
    if fits(&name) {
        return name;
    }
    let outline = without_brackets(&name);
    let mut rest = outline.as_str();
    while let Some((_, inner)) = rest.split_once("::").filter(|_| !fits(rest)) {
        rest = inner;
    }
    if fits(rest) {
        rest.to_owned()
    } else {
        rest.chars()
            .take(width.saturating_sub(1))
            .chain(['…'])
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TILES: &[u8] = b"_Z13reverse_tilesIfLi128EEvPT_.kd";

    #[test]
    fn each_style_spells_a_name_as_rocprofv3_does() {
        assert_eq!(
            NameStyle::Demangled.apply(TILES),
            "void reverse_tiles<float, 128>(float*)"
        );
        assert_eq!(NameStyle::Truncated.apply(TILES), "reverse_tiles");
        assert_eq!(NameStyle::Mangled.apply(TILES).as_bytes(), TILES);
        assert_eq!(
            NameStyle::Truncated.apply(b"_ZN2at6native4fillIJSt6vectorIiSaIiEEEEEvDpT_.kd"),
            "fill"
        );
    }

    #[test]
    fn half_precision_nested_templates_and_literals_are_spelt_as_gnu_does() {
        assert_eq!(
            NameStyle::Demangled.apply(b"_Z5scalePDF16_DF16b.kd"),
            "scale(_Float16*, std::bfloat16_t)"
        );
        assert_eq!(
            NameStyle::Demangled.apply(b"_Z1k1AIS_IS_IiEEE.kd"),
            "k(A<A<A<int> > >)"
        );
        assert_eq!(
            NameStyle::Demangled.apply(b"_Z1kILj4ELln5ELm6EEvj.kd"),
            "void k<4u, -5l, 6ul>(unsigned int)"
        );
    }

    #[test]
    fn an_empty_pack_leaves_no_comma() {
        for (symbol, name) in [
            ("_Z1kIfJEEvT_DpT0_", "void k<float>(float)"),
            ("_Z1kI1AIiEJEJEEvv", "void k<A<int> >()"),
            ("_Z1kIJEfEvDpT_T0_", "void k<float>(float)"),
            ("_Z1kIiJEfEvT_DpT0_T1_", "void k<int, float>(int, float)"),
        ] {
            assert_eq!(NameStyle::Demangled.apply(symbol.as_bytes()), name);
        }
    }

    #[test]
    fn a_static_kernel_loses_the_hash_of_its_file() {
        for suffix in [
            ".intern.3f9a0c1de4b7",
            ".static.00ab",
            ".__uniq.1234.llvm.56",
        ] {
            let symbol = format!("_ZL5scalePf{suffix}.kd");
            assert_eq!(
                NameStyle::Demangled.apply(symbol.as_bytes()),
                "scale(float*)"
            );
            assert_eq!(NameStyle::Truncated.apply(symbol.as_bytes()), "scale");
            assert_eq!(NameStyle::Mangled.apply(symbol.as_bytes()), symbol);
        }
    }

    #[test]
    fn names_that_are_not_mangled_stay_as_they_are() {
        for name in [
            "f",
            "triton_poi_fused_0",
            "_Znot_a_mangling!",
            "<unknown kernel at 0x10>",
        ] {
            assert_eq!(
                NameStyle::Demangled.apply(format!("{name}.kd").as_bytes()),
                name
            );
            assert_eq!(NameStyle::Truncated.apply(name.as_bytes()), name);
        }
    }

    #[test]
    fn a_symbol_nested_beyond_the_limit_stays_mangled() {
        let symbol = format!("_Z1k{}i{}", "1AI".repeat(20_000), "E".repeat(20_000));
        let worker = std::thread::Builder::new().stack_size(8 << 20);
        let same = worker.spawn(move || NameStyle::Demangled.apply(symbol.as_bytes()) == symbol);
        assert!(same.unwrap().join().unwrap());
    }

    #[test]
    fn a_long_name_loses_its_brackets_then_its_namespaces_then_its_end() {
        let name = "void at::native::reduce_kernel<512, at::Sum<float>>(at::Sum<float>, int)";
        assert_eq!(abbreviate(name, 80), name);
        assert_eq!(abbreviate(name, 40), "at::native::reduce_kernel<…>(…)");
        assert_eq!(abbreviate(name, 20), "reduce_kernel<…>(…)");
        assert_eq!(abbreviate(name, 8), "reduce_…");
        assert_eq!(abbreviate("a\x1b[2Jb\n", 20), "a?[2Jb?");
    }
}

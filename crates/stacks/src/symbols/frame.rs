//! A named frame of a stack.

use codeobj::NameStyle;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    /// Demangled.
    pub function: String,
    pub source: Option<SourceLine>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
}

impl Frame {
    /// A frame with no source line.
    pub fn named(function: impl Into<String>) -> Self {
        Self {
            function: function.into(),
            source: None,
        }
    }
}

/// Demangles a symbol of Rust or C++. Any other stays as it is.
pub(crate) fn demangle(symbol: &str) -> String {
    match rustc_demangle::try_demangle(symbol) {
        Ok(name) => format!("{name:#}"),
        Err(_) => NameStyle::Demangled.apply(symbol.as_bytes()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rust_and_cpp_are_demangled_and_c_is_left_alone() {
        let rust = "_ZN4core3fmt5write17h0123456789abcdefE";
        assert_eq!(demangle(rust), "core::fmt::write");
        assert_eq!(demangle("_ZN3app4stepEi"), "app::step(int)");
        assert_eq!(demangle("f"), "f");
    }
}

//! A process's messages to the user.

use serde::{Deserialize, Serialize};

/// A problem that the tool library met, for the launcher to report.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Notice {
    pub kind: NoticeKind,
    pub text: String,
    /// Names the problem for scripts, whatever the text says. It is empty in format 1.
    pub code: String,
}

impl Notice {
    /// Each crate has an enum of the codes of its own notices.
    pub fn new(kind: NoticeKind, code: impl Into<&'static str>, text: impl Into<String>) -> Self {
        Self {
            kind,
            text: text.into(),
            code: code.into().to_owned(),
        }
    }

    /// Whether this notice repeats an `earlier` one of the same process, but for the number after
    /// "at least".
    pub fn updates(&self, earlier: &Self) -> bool {
        fn around_number(text: &str) -> Option<(&str, &str)> {
            let (before, rest) = text.split_once("at least ")?;
            Some((
                before,
                rest.trim_start_matches(|character: char| character.is_ascii_digit()),
            ))
        }
        around_number(&self.text).is_some_and(|own| Some(own) == around_number(&earlier.text))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum NoticeKind {
    /// Nothing is missing.
    Warning,
    /// Something that was asked for was not recorded.
    Loss,
    /// A loss after which dispatches were traced without their counters.
    NoCounters,
    /// The reason for a choice that the tool library made. Only `--log-level trace` shows it.
    Detail,
}

//! Which earlier instruction a wait is for.
//!
//! A wait lets so many of a counter's latest operations stay outstanding. Its own line is that of the
//! value's use, so the line of the load says more.

use super::classes::InstructionClass;
use super::instruction::Instruction;

const FARTHEST: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
enum Counter {
    /// gfx9 counts loads and stores together.
    VectorMemory,
    VectorLoads,
    LdsAndScalar,
    Lds,
    Scalar,
}

/// The slowest first.
const COUNTERS: [(&str, Counter); 7] = [
    ("vmcnt(", Counter::VectorMemory),
    ("s_wait_loadcnt ", Counter::VectorLoads),
    ("s_wait_loadcnt_dscnt ", Counter::VectorLoads),
    ("lgkmcnt(", Counter::LdsAndScalar),
    ("s_wait_dscnt ", Counter::Lds),
    ("s_wait_kmcnt ", Counter::Scalar),
    ("s_wait_storecnt ", Counter::VectorMemory),
];

impl Counter {
    fn counts(self, text: &str) -> bool {
        let is_access = ["_load", "_store", "_atomic"]
            .iter()
            .any(|it| text.contains(it));
        match InstructionClass::of(text) {
            InstructionClass::VectorMemory | InstructionClass::Scratch => match self {
                Self::VectorMemory => is_access,
                Self::VectorLoads => is_access && !text.contains("_store"),
                _ => false,
            },
            InstructionClass::Lds => matches!(self, Self::LdsAndScalar | Self::Lds),
            InstructionClass::ScalarMemory => matches!(self, Self::LdsAndScalar | Self::Scalar),
            _ => false,
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::VectorMemory | Self::VectorLoads => "memory",
            Self::LdsAndScalar => "LDS or a scalar load",
            Self::Lds => "LDS",
            Self::Scalar => "a scalar load",
        }
    }
}

/// The counters that an instruction waits for, each with the operations that may stay outstanding.
fn limits(text: &str) -> impl Iterator<Item = (Counter, u32)> {
    COUNTERS.into_iter().filter_map(move |(start, counter)| {
        let number = text.split_once(start)?.1.trim_start();
        let number = number.split(')').next()?;
        let allowed = match number.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16).ok()?,
            None => number.parse().ok()?,
        };
        Some((
            counter,
            if start.contains("_loadcnt_") {
                allowed >> 8
            } else {
                allowed
            },
        ))
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Awaited {
    /// Such as `the load`, or `memory` if the instruction is not found.
    pub what: &'static str,
    /// Its index among the earlier instructions.
    pub index: Option<usize>,
}

fn noun_of(text: &str) -> &'static str {
    let is_store = text.contains("_store") || text.starts_with("ds_write");
    match InstructionClass::of(text) {
        InstructionClass::Lds if is_store => "the write to LDS",
        InstructionClass::Lds => "the LDS access",
        InstructionClass::ScalarMemory => "the scalar load",
        InstructionClass::Scratch => "the access to scratch memory",
        _ if text.contains("_atomic") => "the atomic operation",
        _ if is_store => "the store",
        _ => "the load",
    }
}

/// `None` unless `wait` waits for a counter. `before` has its function's earlier instructions, which
/// are walked backwards as if no branch were taken.
pub fn awaited(wait: &str, before: &[Instruction]) -> Option<Awaited> {
    let find = |(counter, allowed): (Counter, u32)| {
        let mut newer = 0;
        for (index, Instruction { text, .. }) in before.iter().enumerate().rev().take(FARTHEST) {
            let is_done =
                limits(text).any(|(other, left)| other == counter && newer + left <= allowed);
            if is_done
                || ["s_branch", "s_endpgm", "s_setpc", "s_swappc"]
                    .iter()
                    .any(|it| text.starts_with(it))
            {
                return None;
            }
            newer += u32::from(counter.counts(text));
            if newer > allowed {
                return Some(Awaited {
                    what: noun_of(text),
                    index: Some(index),
                });
            }
        }
        None
    };
    let (slowest, _) = limits(wait).next()?;
    Some(limits(wait).find_map(find).unwrap_or(Awaited {
        what: slowest.noun(),
        index: None,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The last instruction is the wait.
    fn found(code: &str) -> Option<(&'static str, Option<usize>)> {
        let instruction = |text: &str| Instruction {
            text: text.to_owned(),
            ..Instruction::default()
        };
        let all = Vec::from_iter(code.split("; ").map(instruction));
        let (wait, before) = all.split_last()?;
        awaited(&wait.text, before).map(|it| (it.what, it.index))
    }

    #[test]
    fn a_wait_is_for_the_newest_operation_that_must_have_ended() {
        let loads = "global_load_dword v1; ds_read_b32 v2; global_store_dword v3; v_mov_b32 v4";
        let after = |wait: &str| found(&format!("{loads}; {wait}"));
        assert_eq!(after("s_waitcnt vmcnt(0)"), Some(("the store", Some(2))));
        assert_eq!(
            after("s_waitcnt vmcnt(1) lgkmcnt(0)"),
            Some(("the load", Some(0)))
        );
        assert_eq!(
            after("s_waitcnt lgkmcnt(0)"),
            Some(("the LDS access", Some(1)))
        );
        assert_eq!(after("s_wait_loadcnt 0x0"), Some(("the load", Some(0))));
        assert_eq!(after("s_nop 0"), None);
    }

    #[test]
    fn nothing_is_named_beyond_an_earlier_wait_or_a_jump() {
        let across = |between: &str| {
            found(&format!(
                "global_load_dword v1; {between}; s_waitcnt vmcnt(0)"
            ))
        };
        assert_eq!(across("s_waitcnt vmcnt(0)"), Some(("memory", None)));
        assert_eq!(across("s_branch 4"), Some(("memory", None)));
        assert_eq!(across("s_waitcnt vmcnt(1)"), Some(("the load", Some(0))));
    }
}

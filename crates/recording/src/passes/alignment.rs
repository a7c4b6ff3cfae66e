//! Which of a kernel's recorded dispatches in two passes are the same, when recording may have been
//! paused.
//!
//! Dispatches are numbered from the start of the process, with those in its pauses. But a program
//! that runs a kernel more often in one pass than in the other, as when it tunes itself only once,
//! has shifted those numbers. Its own pauses then say better what is the same, and the dispatches
//! in them are left out of the numbering.

use std::collections::VecDeque;
use std::ops::Range;

use shard::Skipped;

/// The dispatches of one kernel name on one GPU in one pass.
#[derive(Default)]
pub struct Sequence {
    stretches: Vec<Stretch>,
    pub recorded: u64,
    skipped: Skipped,
}

/// Recorded dispatches with no other between them.
struct Stretch {
    /// The dispatches' indexes among the recorded ones.
    indexes: Range<u64>,
    /// All dispatches that were skipped before the stretch.
    skipped: Skipped,
}

/// Tells of each of a pass's recorded dispatches in turn whether the other pass has recorded it
/// too.
#[derive(Default)]
pub struct Side {
    next: u64,
    shared: VecDeque<Range<u64>>,
    /// Dispatches with a lower index ran in the other pass, recorded or not.
    pub ran_until: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InOtherPass {
    Recorded,
    Paused,
    NotRun,
}

#[derive(Default)]
pub struct Alignment {
    pub first: Side,
    pub later: Side,
    /// Whether leaving out the program's pauses has paired dispatches whose numbers from the start
    /// differ.
    pub is_shifted: bool,
}

impl Sequence {
    /// Adds a recorded dispatch, and those that were skipped just before it.
    pub fn add(&mut self, skipped: Skipped) {
        self.skipped.by_program = self.skipped.by_program.saturating_add(skipped.by_program);
        self.skipped.by_switch = self.skipped.by_switch.saturating_add(skipped.by_switch);
        let indexes = self.recorded..self.recorded + 1;
        self.recorded = indexes.end;
        match self
            .stretches
            .last_mut()
            .filter(|last| last.skipped == self.skipped)
        {
            Some(last) => last.indexes.end = indexes.end,
            None => self.stretches.push(Stretch {
                indexes,
                skipped: self.skipped,
            }),
        }
    }

    /// Takes the total of skipped dispatches, which has those after the last recorded one too.
    pub fn conclude(&mut self, in_all: Skipped) {
        self.skipped.by_program = self.skipped.by_program.max(in_all.by_program);
        self.skipped.by_switch = self.skipped.by_switch.max(in_all.by_switch);
    }
}

impl Side {
    /// Before the first step: how many of these dispatches the other pass ran in its pauses.
    pub fn paused(&self) -> u64 {
        self.ran_until
            - self
                .shared
                .iter()
                .map(|shared| shared.end - shared.start)
                .sum::<u64>()
    }

    /// Before the first step: whether the other pass has recorded none of them.
    pub fn shares_none(&self) -> bool {
        self.shared.is_empty()
    }

    pub fn step(&mut self) -> InOtherPass {
        let index = self.next;
        self.next += 1;
        while self
            .shared
            .front()
            .is_some_and(|shared| shared.end <= index)
        {
            self.shared.pop_front();
        }
        match self.shared.front() {
            Some(shared) if shared.contains(&index) => InOtherPass::Recorded,
            _ if index < self.ran_until => InOtherPass::Paused,
            _ => InOtherPass::NotRun,
        }
    }
}

impl Alignment {
    pub fn of(first: &Sequence, later: &Sequence) -> Self {
        let number = |index: u64, skipped: Skipped, from_start: bool| {
            let by_program = if from_start { skipped.by_program } else { 0 };
            index
                .saturating_add(skipped.by_switch)
                .saturating_add(by_program)
        };
        let total = |all: &Sequence, from_start| number(all.recorded, all.skipped, from_start);
        let from_start = total(first, true) == total(later, true);
        let numbers = |stretch: &Stretch| {
            let Range { start, end } = stretch.indexes;
            number(start, stretch.skipped, from_start)..number(end, stretch.skipped, from_start)
        };
        let ran_until = |own: &Sequence, other: &Sequence| {
            let end = total(other, from_start);
            own.stretches
                .iter()
                .map(numbers)
                .map(|numbers| numbers.end.min(end).saturating_sub(numbers.start))
                .sum()
        };
        let mut alignment = Self::default();
        alignment.first.ran_until = ran_until(first, later);
        alignment.later.ran_until = ran_until(later, first);

        let mut ones = &first.stretches[..];
        let mut others = &later.stretches[..];
        while let ([one, ..], [other, ..]) = (ones, others) {
            let own = numbers(one);
            let theirs = numbers(other);
            let both = own.start.max(theirs.start)..own.end.min(theirs.end);
            if !both.is_empty() {
                let indexes = |stretch: &Stretch| {
                    let start = stretch.indexes.start + (both.start - numbers(stretch).start);
                    start..start + (both.end - both.start)
                };
                alignment.first.shared.push_back(indexes(one));
                alignment.later.shared.push_back(indexes(other));
                alignment.is_shifted |=
                    !from_start && one.skipped.by_program != other.skipped.by_program;
            }
            if own.end <= theirs.end {
                ones = &ones[1..]
            } else {
                others = &others[1..]
            }
        }
        alignment
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each character is a dispatch: `r` recorded, `p` in a pause of the program's, `s` switched
    /// off.
    fn dispatches(text: &str) -> Sequence {
        let count = |text: &str| {
            let [by_program, by_switch] = ['p', 's'].map(|it| text.matches(it).count() as u64);
            Skipped {
                by_program,
                by_switch,
            }
        };
        let mut all = Sequence::default();
        text.split_inclusive('r')
            .filter(|it| it.ends_with('r'))
            .for_each(|it| all.add(count(it)));
        all.conclude(count(text));
        all
    }

    /// For each pass's recorded dispatches, `=` if the other has it, `?` if that was paused and `!`
    /// if it did not run it.
    fn align(first: &str, later: &str) -> (String, bool) {
        let mut alignment = Alignment::of(&dispatches(first), &dispatches(later));
        let spell = |text: &str, side: &mut Side| {
            String::from_iter(
                text.matches('r')
                    .map(|_| ['=', '?', '!'][side.step() as usize]),
            )
        };
        let both = [
            spell(first, &mut alignment.first),
            spell(later, &mut alignment.later),
        ];
        (both.join(" "), alignment.is_shifted)
    }

    #[test]
    fn dispatches_are_numbered_through_pauses() {
        for (first, later, expected) in [
            ("rrr", "rr", "==! =="),
            ("srrrss", "sssrrr", "??= =??"),
            ("rrssrrss", "srrrrsrs", "?==? =??=?"),
            ("prrrpp", "pprrrp", "?== ==?"),
            ("rrss", "ssrrr", "?? ??!"),
            ("rr", "ss", "?? "),
        ] {
            assert_eq!(
                align(first, later),
                (expected.to_owned(), false),
                "{first} {later}"
            );
        }
    }

    #[test]
    fn a_longer_warm_up_in_the_program_s_own_pause_shifts_nothing() {
        assert_eq!(align("ppppprr", "prr"), ("== ==".to_owned(), true));
        assert_eq!(align("pppsrr", "prrr"), ("== ?==".to_owned(), true));
        assert_eq!(align("prrppp", "prr"), ("== ==".to_owned(), false));
    }
}

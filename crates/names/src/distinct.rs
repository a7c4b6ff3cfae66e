//! Short names that differ wherever the full names do.

use std::borrow::Cow;
use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::kernel::{self, Kernel};
use crate::outline::{CUT, Outline, cut, width};
use crate::pieces::{self, Place};
use crate::{libraries, types};

/// No short name has more characters.
pub const LONGEST_SHORT_NAME: usize = 72;

/// How often kernels that look alike are divided, before the rest are numbered.
const MOST_DIVISIONS: usize = 10;

/// A short name for each of the full names, in their order.
///
/// Equal names get equal short names, and different names never do. A short name depends on which
/// other names are there, but not on their order.
pub fn short_names(full_names: &[&str]) -> Vec<String> {
    let mut order = Vec::from_iter(0..full_names.len());
    order.sort_unstable_by_key(|index| full_names[*index]);
    let equals = Vec::from_iter(order.chunk_by(|one, next| full_names[*one] == full_names[*next]));
    let entries = Vec::from_iter(equals.iter().map(|same| Entry::new(full_names[same[0]])));

    let mut alike = FxHashMap::<&str, Vec<usize>>::default();
    for (index, entry) in entries.iter().enumerate() {
        alike.entry(&entry.outline.text).or_default().push(index);
    }
    let mut names = vec![String::new(); entries.len()];
    for (text, group) in alike {
        let members = Vec::from_iter(group.iter().map(|index| &entries[*index]));
        let text = match group.len() > 1 && text.ends_with('…') {
            true => cut(text, CUT),
            false => text.to_owned(),
        };
        let room = LONGEST_SHORT_NAME - width(&text) - " []".len();
        for (index, pieces) in group.iter().zip(telling_pieces(&members, room)) {
            names[*index] = match pieces.is_empty() {
                true => text.clone(),
                false => format!("{text} [{pieces}]"),
            };
        }
    }
    number_repeats(&mut names);

    let mut in_order = vec![String::new(); full_names.len()];
    for (same, name) in equals.iter().zip(names) {
        same.iter()
            .for_each(|index| in_order[*index] = name.clone());
    }
    in_order
}

struct Entry<'a> {
    text: Cow<'a, str>,
    outline: Outline,
}

impl<'a> Entry<'a> {
    fn new(full_name: &'a str) -> Self {
        let text = kernel::readable(full_name);
        let outline = libraries::outline(&Kernel::parse(&text));
        Self { text, outline }
    }
}

/// For each of some kernels with one outline, the pieces that tell it from the others.
fn telling_pieces(members: &[&Entry], room: usize) -> Vec<String> {
    let mut told = vec![String::new(); members.len()];
    if members.len() > 1 {
        let everyone = Vec::from_iter(0..members.len());
        Differences::new(members).divide(&everyone, room, MOST_DIVISIONS, &mut told);
    }
    told
}

/// The pieces of some kernels, kept as the first one's and how each differs from those. A piece
/// that a kernel lacks is empty.
struct Differences<'a> {
    /// With its position in the name.
    first: FxHashMap<Place, (usize, &'a str)>,
    of_each: Vec<Vec<(Place, &'a str)>>,
}

impl<'a> Differences<'a> {
    fn new(members: &[&'a Entry]) -> Self {
        let mut in_order = Vec::new();
        pieces::visit_all(
            &members[0].text,
            &members[0].outline.hints,
            |place, piece| {
                in_order.push((place, piece));
            },
        );
        let numbered = in_order.iter().enumerate();
        let first =
            FxHashMap::from_iter(numbered.map(|(index, (place, piece))| (*place, (index, *piece))));
        let differences = |member: &&'a Entry| {
            let mut found = Vec::new();
            let mut is_there = vec![false; in_order.len()];
            pieces::visit_all(&member.text, &member.outline.hints, |place, piece| {
                let theirs = first.get(&place);
                theirs.inspect(|(index, _)| is_there[*index] = true);
                if piece != theirs.map_or("", |(_, piece)| piece) {
                    found.push((place, piece));
                }
            });
            let lacking = (in_order.iter().zip(is_there))
                .filter(|((_, piece), is_there)| !is_there && !piece.is_empty());
            found.extend(lacking.map(|((place, _), _)| (*place, "")));
            found
        };
        let of_each = members.iter().map(differences).collect();
        Self { first, of_each }
    }

    fn piece(&self, member: usize, place: Place) -> &'a str {
        let own = self.of_each[member].iter().find(|(at, _)| *at == place);
        own.map_or_else(|| self.first_piece(place), |(_, piece)| piece)
    }

    fn first_piece(&self, place: Place) -> &'a str {
        self.first.get(&place).map_or("", |(_, piece)| piece)
    }

    /// The places at which the `group` differs, the most telling first, each with its pieces.
    fn places(&self, group: &[usize]) -> Vec<(Place, Vec<&'a str>)> {
        let mut found = FxHashMap::<Place, (usize, FxHashSet<&str>)>::default();
        for (place, piece) in group.iter().flat_map(|member| &self.of_each[*member]) {
            let (count, pieces) = found.entry(*place).or_default();
            *count += 1;
            pieces.insert(piece);
        }
        let mut places = Vec::new();
        for (place, (count, mut pieces)) in found {
            pieces.extend((count < group.len()).then(|| self.first_piece(place)));
            if pieces.len() > 1 {
                places.push((place, Vec::from_iter(pieces)));
            }
        }
        places.sort_by_cached_key(|(place, pieces)| {
            let position = self
                .first
                .get(place)
                .map_or(usize::MAX, |(index, _)| *index);
            let is_type = pieces
                .iter()
                .all(|piece| types::number_type(piece).is_some());
            (place.0, Reverse(pieces.len()), !is_type, position, place.1)
        });
        places
    }

    /// Adds a piece to what is `told` of each in the `group`, and goes on with those still alike.
    fn divide(&self, group: &[usize], room: usize, divisions: usize, told: &mut [String]) {
        if group.len() < 2 || divisions == 0 {
            return;
        }
        let mut places = self.places(group).into_iter();
        let Some((place, labels)) = places.find_map(|(place, pieces)| {
            let labels = pieces::labels(&pieces, room)?;
            Some((place, FxHashMap::from_iter(pieces.into_iter().zip(labels))))
        }) else {
            return;
        };
        let mut parts = FxHashMap::<&str, Vec<usize>>::default();
        for member in group {
            let label = &labels[self.piece(*member, place)];
            parts.entry(label).or_default().push(*member);
        }
        for (label, part) in parts {
            for member in part.iter().filter(|_| !label.is_empty()) {
                let space = if told[*member].is_empty() { "" } else { " " };
                told[*member].extend([space, label]);
            }
            let used = width(label) + usize::from(!label.is_empty());
            self.divide(&part, room.saturating_sub(used), divisions - 1, told);
        }
    }
}

/// Numbers the names that are there more than once, passing over numbers that give another name.
fn number_repeats(names: &mut [String]) {
    let mut counts = FxHashMap::<String, usize>::default();
    for name in names.iter() {
        *counts.entry(name.clone()).or_default() += 1;
    }
    let digits = (2 * names.len()).to_string().len();
    let mut last_numbers = FxHashMap::<String, usize>::default();
    for name in names.iter_mut().filter(|name| counts[*name] > 1) {
        // Names that are cut to the same stem are numbered together, so they stay apart.
        let stem = with_room_for_number(name, digits);
        let number = last_numbers.entry(stem.clone()).or_default();
        *name = loop {
            *number += 1;
            let numbered = format!("{stem} #{number}");
            if !counts.contains_key(&numbered) {
                break numbered;
            }
        };
    }
}

/// Whole pieces go before the rest is cut.
fn with_room_for_number(name: &str, digits: usize) -> String {
    let room = LONGEST_SHORT_NAME - " #".len() - digits;
    let mut name = name.to_owned();
    while width(&name) > room && name.ends_with(']') {
        name = match name.rsplit_once(' ') {
            Some((before, last)) if last.starts_with('[') => before.to_owned(),
            Some((before, _)) => format!("{before}]"),
            None => break,
        };
    }
    cut(&name, room)
}

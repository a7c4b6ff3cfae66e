//! `--dry-run`: the passes as tables.

use super::Schedule;
use super::packing::{Packed, by_block};
use crate::input::Job;
use crate::terminal::listing;

pub fn describe(job: &Job, schedule: &Schedule) -> String {
    let mut text = job
        .folder
        .as_ref()
        .map(|folder| format!("{folder}/\n"))
        .unwrap_or_default();
    let likely: Vec<&Packed> = schedule
        .likely()
        .into_iter()
        .filter(|packed| !packed.groups.is_empty())
        .collect();
    if likely.is_empty() {
        text += "1 pass, with no counters\n";
    }
    likely
        .iter()
        .for_each(|packed| text += &table(packed, schedule.takes_turns));
    text + &schedule
        .check(job)
        .err()
        .map(|cause| format!("As it stands, it would be refused: {cause}\n"))
        .unwrap_or_default()
}

fn table(packed: &Packed, takes_turns: bool) -> String {
    let mut rows = Vec::new();
    for (number, group) in (1..).zip(&packed.groups) {
        for (block, events) in by_block(group) {
            let names: Vec<&str> = events.iter().map(|event| event.name.as_str()).collect();
            rows.push(vec![
                format!("{number}"),
                block.to_owned(),
                format!(
                    "{}/{}",
                    counters::slots_taken(group)[block],
                    packed.slots(block)
                ),
                names.join(" "),
            ]);
        }
    }
    let gpus: Vec<String> = packed
        .kind
        .local
        .iter()
        .map(|gpu| gpu.type_index)
        .chain(packed.kind.device.filter(|_| packed.kind.local.is_empty()))
        .map(|index| index.to_string())
        .collect();
    let gpus = if gpus.is_empty() {
        String::new()
    } else {
        format!(" (GPU {})", gpus.join(", "))
    };
    let (how, unit) = match packed.groups.len() {
        1 => ("1 pass".to_owned(), "Pass"),
        count if takes_turns => (
            format!("1 pass, in which {count} groups take turns"),
            "Group",
        ),
        count => (format!("{count} passes"), "Pass"),
    };
    format!(
        "{}{gpus}: {how}\n{}",
        packed.kind.arch,
        listing::align(&[unit, "Block", "Slots", "Hardware counters"], &rows)
    )
}

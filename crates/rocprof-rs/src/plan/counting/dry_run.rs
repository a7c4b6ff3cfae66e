//! `--dry-run`: the passes as tables.

use super::packing::{PackedKind, by_block};
use super::schedule::ScheduledJob;
use crate::terminal::table;

pub fn describe(jobs: &[ScheduledJob]) -> String {
    Vec::from_iter(jobs.iter().map(describe_job)).join("\n")
}

fn describe_job(scheduled: &ScheduledJob) -> String {
    let mut text = String::new();
    if let Some(folder) = &scheduled.job.folder {
        text += &format!("{folder}/\n");
    }
    let kinds = scheduled.counting_kinds();
    if kinds.is_empty() {
        text += "1 pass, with no counters\n";
    }
    for packed in kinds {
        text += &describe_kind(packed, scheduled.takes_turns);
    }
    if let Err(refusal) = scheduled.check() {
        text += &format!("As it stands, it would be refused: {refusal}\n");
    }
    text
}

fn describe_kind(packed: &PackedKind, takes_turns: bool) -> String {
    let mut rows = Vec::new();
    for (number, group) in (1..).zip(&packed.groups) {
        let taken = counters::slots_taken(group);
        for (block, events) in by_block(group) {
            let names: Vec<&str> = events.iter().map(|event| event.name.as_str()).collect();
            let slots = format!("{}/{}", taken[block], packed.slots(block));
            rows.push(vec![
                format!("{number}"),
                block.to_owned(),
                slots,
                names.join(" "),
            ]);
        }
    }
    let kind = &packed.kind;
    let gpus = match (&kind.local[..], kind.device) {
        ([], None) => String::new(),
        ([], Some(device)) => format!(" (GPU {device})"),
        (local, _) => {
            let indexes = local.iter().map(|gpu| gpu.type_index.to_string());
            format!(" (GPU {})", Vec::from_iter(indexes).join(", "))
        }
    };
    let (passes, first_column) = match packed.groups.len() {
        1 => ("1 pass".to_owned(), "Pass"),
        count if takes_turns => (
            format!("1 pass, in which {count} groups take turns"),
            "Group",
        ),
        count => (format!("{count} passes"), "Pass"),
    };
    let table = table::align(
        &[first_column, "Block", "Slots", "Hardware counters"],
        &rows,
    );
    format!("{}{gpus}: {passes}\n{table}", kind.arch)
}

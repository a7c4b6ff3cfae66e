//! What the waves at an instruction do, in plain words.

use recording::PcTally;
use recording::assembly::{InstructionClass, awaited};
use recording::pc_samples::{PcTables, StallReason};

const AT_BARRIER: &str = "waits at a barrier for the rest of its workgroup";

/// `None` unless the instruction waits for a counter.
fn wait(tables: &PcTables, index: usize) -> Option<String> {
    let own = &tables.instructions[index];
    let before = &tables.instructions[tables.function_of(index).start..index];
    let found = awaited(&own.text, before)?;
    let place = found
        .index
        .and_then(|index| before[index].own_line.as_ref());
    Some(match (place, &own.own_line) {
        (Some(place), Some(own)) if place.file == own.file => {
            format!("waits for {} on line {}", found.what, place.line)
        }
        (Some(place), _) => format!("waits for {} at {}", found.what, place.short()),
        (None, _) => match found.index.and_then(|index| before[index].address) {
            Some(address) => format!("waits for {} at {address:#x}", found.what),
            None => format!("waits for {}", found.what),
        },
    })
}

fn words(reason: StallReason) -> &'static str {
    match reason {
        StallReason::NoInstructionAvailable => "waits for its next instruction to be fetched",
        StallReason::AluDependency => "waits for an earlier instruction's result",
        StallReason::Waitcnt => "waits for memory",
        StallReason::InternalInstruction => "spends cycles on a no-op or a sleep",
        StallReason::BarrierWait => AT_BARRIER,
        StallReason::ArbiterNotWin => "is ready, but another wave has the pipeline",
        StallReason::ArbiterWinExStall => "is ready, but the pipeline is full",
        StallReason::OtherWait => "waits for another reason",
    }
}

/// Each thing that an instruction's waves do, with its samples. A host trap tells only where a wave
/// is, so it has one only at an instruction that does nothing but wait.
pub fn activities(tables: &PcTables, index: usize, tally: &PcTally) -> Vec<(String, u64)> {
    let wait = wait(tables, index);
    let is_barrier =
        InstructionClass::of(&tables.instructions[index].text) == InstructionClass::Barrier;
    let trapped = wait.clone().or(is_barrier.then(|| AT_BARRIER.to_owned()));
    let stalled = StallReason::ALL
        .iter()
        .zip(tally.stalls)
        .map(|(reason, samples)| {
            let exact = wait.clone().filter(|_| *reason == StallReason::Waitcnt);
            (exact.unwrap_or_else(|| words(*reason).to_owned()), samples)
        });
    let all = stalled
        .chain([("runs".to_owned(), tally.issued)])
        .chain(trapped.map(|words| (words, tally.samples - tally.with_state())));
    all.filter(|(_, samples)| *samples > 0).collect()
}

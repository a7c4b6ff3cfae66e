//! The ends of copies.

use anyhow::Result;

use crate::rig::{Case, Run};
use crate::suite::tests;

tests! {
    on [Rocm7, Rocm63, Sdk] {
        a_copy_between_gpus_names_both,
        a_copy_s_ends_are_the_owners_of_its_memory,
    }
}

/// Each copy's bytes, and the agents of its source and destination: 0 is the host. Its direction
/// must follow from them.
pub fn recorded(case: &Case) -> Result<Vec<[u64; 3]>> {
    let mut rows = case.table("out/run_memory_copy_trace.csv")?.rows;
    rows.sort_by_key(|row| row.number("Start_Timestamp"));
    let mut copies = Vec::new();
    for row in rows {
        let agent = |column| row.text(column).trim_start_matches("Agent ").parse::<u64>();
        let from = agent("Source_Agent_Id")?;
        let to = agent("Destination_Agent_Id")?;
        let [source, destination] =
            [from, to].map(|agent| if agent == 0 { "HOST" } else { "DEVICE" });
        assert_eq!(
            row.text("Direction"),
            format!("MEMORY_COPY_{source}_TO_{destination}")
        );
        copies.push([row.number("Bytes"), from, to]);
    }
    Ok(copies)
}

fn a_copy_between_gpus_names_both(case: &Case) -> Result<()> {
    case.profile_with("mi300x,mi300x", "--memory-copy-trace", "peers.hip", &[])?;
    let copies = recorded(case)?;
    for [bytes, from, to] in &copies {
        let mib = bytes >> 20;
        assert_eq!(
            [*from, *to],
            [2 - mib % 2, 1 + mib % 2],
            "the copy of {mib} MiB"
        );
    }
    assert!(
        [1, 2]
            .iter()
            .all(|gpu| copies.iter().any(|[_, from, _]| from == gpu))
    );
    // HIP makes the others with a kernel.
    let kernels = case.truth()?.kernels;
    let by_kernel = kernels
        .iter()
        .filter(|(ran, ..)| ran.kernel.contains("copyBuffer"))
        .count();
    assert_eq!(copies.len() + by_kernel, 12);
    Ok(())
}

fn a_copy_s_ends_are_the_owners_of_its_memory(case: &Case) -> Result<()> {
    let app = case.app("owners.cpp")?;
    let printed = case
        .profiling("mi300x,mi300x", "--memory-copy-trace", &app, &[])?
        .succeed()?
        .stdout;
    let lines = recorded(case)?
        .into_iter()
        .map(|[bytes, from, to]| format!("{bytes} {from} {to}"));
    assert_eq!(
        lines.collect::<Vec<_>>(),
        printed.lines().collect::<Vec<_>>()
    );
    assert_eq!(printed.lines().count(), 22);
    Ok(())
}

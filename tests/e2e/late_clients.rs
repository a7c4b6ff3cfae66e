//! A client that joins rocprofiler-sdk 1.3.2 or later makes it reset ROCr's tables. Recording must
//! go on.

use anyhow::Result;

use crate::rig::Case;
use crate::rig::rocm10::Sdk;
use crate::rocm10::Program;
use crate::suite::tests;

tests! {
    on [Rocm10] {
        hsa_records_on_when_the_sdk_was_there_from_the_start,
        hsa_records_on_when_the_sdk_is_loaded_later,
        sdk_records_on_when_the_application_had_loaded_it,
        sdk_records_on_when_the_profiler_had_loaded_it,
    }
}

const TRACES: &str = "--hip-runtime-trace --hsa-trace --memory-copy-trace \
    --memory-allocation-trace --scratch-memory-trace";

/// Each of the program's three rounds has one row in each trace, and each client sees the rounds
/// after it joined.
fn check(case: &Case, backend: &str, loading: &str) -> Result<()> {
    let program = Program::app(case, "late_clients.hip", &[loading])?;
    let flags = format!("--backend {backend} {TRACES}");
    for sdk in [Sdk::Inline, Sdk::Intercepting] {
        let profile = program.profile((Some(sdk), &flags))?;
        assert_eq!(profile.run["backend"], backend);
        assert_eq!(
            profile.finished.stdout,
            "client 1 saw 2 calls and 2 kernels\nclient 2 saw 1 calls and 1 kernels\n",
            "{sdk:?}"
        );
        let table = |kind: &str| case.table(&format!("out/run_{kind}_trace.csv"));
        let sizes = [5 << 20, 6 << 20, 7 << 20];
        assert_eq!(table("memory_copy")?.numbers("Bytes"), sizes, "{sdk:?}");

        let mut on_gpu = table("memory_allocation")?;
        on_gpu.rows.retain(|row| {
            row.text("Agent_Id") == "Agent 1" && sizes.contains(&row.number("Allocation_Size"))
        });
        assert_eq!(on_gpu.numbers("Allocation_Size"), sizes, "{sdk:?}");

        let mut scratch = table("scratch_memory")?;
        scratch
            .rows
            .retain(|row| row.text("Operation") == "SCRATCH_MEMORY_ALLOC");
        assert_eq!(
            (scratch.rows.len(), profile.trace.rows.len()),
            (3, 3),
            "{sdk:?}"
        );

        for (kind, function) in [
            ("hsa_api", "hsa_status_string"),
            ("hip_api", "hipLaunchKernel"),
        ] {
            let calls = table(kind)?;
            let count = calls
                .column("Function")
                .iter()
                .filter(|name| **name == function)
                .count();
            assert_eq!(count, 3, "{sdk:?}: {function}");
        }
    }
    Ok(())
}

fn hsa_records_on_when_the_sdk_was_there_from_the_start(case: &Case) -> Result<()> {
    check(case, "hsa", "early")
}

fn hsa_records_on_when_the_sdk_is_loaded_later(case: &Case) -> Result<()> {
    check(case, "hsa", "late")
}

fn sdk_records_on_when_the_application_had_loaded_it(case: &Case) -> Result<()> {
    check(case, "sdk", "early")
}

fn sdk_records_on_when_the_profiler_had_loaded_it(case: &Case) -> Result<()> {
    check(case, "sdk", "late")
}

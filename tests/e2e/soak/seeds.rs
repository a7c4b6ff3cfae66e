//! The seeds that run as ordinary tests.

use anyhow::{Result, bail};

use super::kit::Kit;
use super::trial::{Outcome, Trial};
use crate::rig::Case;
use crate::suite::tests;

tests! {
    on [Rocm7, Rocm63, Sdk] {
        generated_programs_agree_with_the_log,
    }
}

/// The seeds that are tests, each with the pieces of its script or flags that it was chosen for.
const SEEDS: &[(u64, &[&str])] = &[
    // Batches of over 256 packets cross the ring's end, traced and counted.
    (320, &["size=1024", "packets=1021", "json"]),
    (1769, &["size=1024", "packets=700", "--pmc SQ_WAVES"]),
    // Graphs are destroyed just after the wait.
    (
        375,
        &["rounds=173 nodes=1 chains=0", "--pmc-interval", "how=_exit"],
    ),
    (
        1058,
        &["rounds=189 nodes=1 chains=0", "--strict", "how=abort"],
    ),
    // Several processes.
    (
        1781,
        &["how=exec", "--selected-regions", "--kernel-include-regex"],
    ),
    (2583, &["worker", "--hip-trace"]),
];

fn generated_programs_agree_with_the_log(case: &Case) -> Result<()> {
    let kit = Kit::new(case.stack)?;
    for (seed, pieces) in SEEDS {
        let trial = Trial::new(&kit, *seed);
        let text = trial.script() + &trial.flags();
        for piece in *pieces {
            assert!(
                text.contains(piece),
                "seed {seed} no longer has {piece:?}; choose another"
            );
        }
        match trial.run()? {
            Outcome::Passed { dispatches } => assert!(dispatches > 0),
            Outcome::FailedUnprofiled(report) => bail!("seed {seed} failed unprofiled: {report}"),
            Outcome::Failed(report) => bail!("seed {seed} failed: {report}"),
        }
    }
    Ok(())
}

//! How the parts of elapsed time have changed. Each is measured once in a run, so its noise is not
//! known, and it gets no verdict.

use serde::Serialize;

use crate::metrics::Metrics;

#[derive(Serialize)]
pub struct TimeChange {
    /// For scripts.
    pub name: &'static str,
    #[serde(skip)]
    pub label: &'static str,
    pub before_ns: u64,
    pub after_ns: u64,
    #[serde(rename = "change_percent")]
    pub percent: Option<f64>,
}

/// A part's name, its label, and its time in a run that has recorded it.
type Part = (&'static str, &'static str, fn(&Metrics) -> Option<u64>);

const PARTS: [Part; 7] = [
    ("elapsed", "Elapsed", |run| {
        of_each_gpu(run, run.elapsed_ns()?)
    }),
    ("startup", "Start-up", |run| {
        of_each_gpu(run, run.of_gpus(|gpu| gpu.startup_ns))
    }),
    ("idle", "Idle after start-up", |run| {
        of_each_gpu(run, run.of_gpus(|gpu| gpu.idle_after_startup_ns))
    }),
    ("communication", "Exposed communication", |run| {
        of_each_gpu(run, run.of_gpus(|gpu| Some(gpu.exposed_communication_ns)))
    }),
    ("step", "A step of the main loop", |run| {
        run.gpus
            .iter()
            .filter_map(|gpu| Some(gpu.main_loop()?.step_ns))
            .max()
    }),
    ("copies", "Copies", |run| {
        run.copies
            .iter()
            .map(|it| it.total_ns)
            .reduce(u64::saturating_add)
    }),
    ("calls", "API calls", |run| {
        run.calls
            .iter()
            .map(|it| it.total_ns)
            .reduce(u64::saturating_add)
    }),
];

/// The mean over the GPUs, where gaps are judged.
fn of_each_gpu(run: &Metrics, of_all: u64) -> Option<u64> {
    run.elapsed_ns().map(|_| of_all / run.gpus.len() as u64)
}

/// The parts that both runs have recorded, and that take any time.
pub fn compare(before: &Metrics, after: &Metrics) -> Vec<TimeChange> {
    let change = |(name, label, time): Part| {
        let [before_ns, after_ns] = [time(before)?, time(after)?];
        let change = after_ns as f64 - before_ns as f64;
        (before_ns > 0 || after_ns > 0).then(|| TimeChange {
            name,
            label,
            before_ns,
            after_ns,
            percent: (before_ns > 0).then(|| 100.0 * change / before_ns as f64),
        })
    };
    PARTS.into_iter().filter_map(change).collect()
}

/// Says so if the runs were not traced alike, since their times then differ for that reason too.
pub fn caveats(before: &Metrics, after: &Metrics) -> Vec<&'static str> {
    let differ = |has: fn(&Metrics) -> bool| has(before) != has(after);
    let all = [
        (
            differ(|run| run.elapsed_ns().is_some()),
            "gaps are judged in only one run, so elapsed and idle time are not compared",
        ),
        (
            differ(|run| run.calls.is_empty()),
            "only one run has API calls, which add the time before the first kernel and after the \
             last to its elapsed time",
        ),
        (
            differ(|run| run.copies.is_empty()),
            "only one run has traced copies",
        ),
    ];
    all.into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, text)| text)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::made_up::{MadeUpRun, US};

    #[test]
    fn a_run_with_the_same_kernels_differs_in_its_gaps_copies_and_calls() {
        let [before, after] = [300, 100].map(|time| {
            let mut run = MadeUpRun::default();
            run.kernel("work", 100)
                .call("hipMalloc", time)
                .copy(2 * time, 1)
                .kernel("work", 100);
            run.report().metrics
        });
        let times = compare(&before, &after).into_iter();
        let times = Vec::from_iter(times.map(|it| (it.name, it.before_ns / US, it.after_ns / US)));
        let expected = [
            ("elapsed", 1100, 500),
            ("idle", 300, 100),
            ("copies", 600, 200),
            ("calls", 300, 100),
        ];
        assert_eq!(times, expected);
    }
}

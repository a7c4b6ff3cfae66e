//! rocprofv3's flags that have no effect here, and those of features that we lack.

use clap::{Arg, ArgAction, ArgMatches};

/// Those that only tune a missing feature are among them, since input files keep them when it is off.
#[rustfmt::skip]
const NO_EFFECT: &[&str] = &[
    "perfetto-backend", "perfetto-buffer-size", "perfetto-buffer-fill-policy", "perfetto-shmem-size-hint",
    "sdk-soversion", "sdk-version", "disable-signal-handlers", "minimum-output-data", "process-sync", "output-config",
    "readlink", "realpath", "suppress-marker-preload",
    "pc-sampling-beta-enabled", "spm-beta-enabled", "spm-sample-interval", "spm-sample-interval-unit",
    "kernel-replay-beta-enabled", "attach-duration-msec", "attach-children", "attach-sync-output",
    "att-library-path", "att-target-cu", "att-simd-select", "att-buffer-size", "att-shader-engine-mask", "att-gpu-index",
    "att-perfcounters", "att-perfcounter-ctrl", "att-activity", "att-serialize-all", "att-no-intercept",
    "att-consecutive-kernels", "att-resource-mode", "att-perfcounter-target-only", "att-no-detail",
];

#[rustfmt::skip]
const LACKING: &[(&str, &[&str])] = &[
    ("thread trace", &["att", "advanced-thread-trace"]),
    ("PC sampling", &["pc-sampling-unit", "pc-sampling-method", "pc-sampling-interval"]),
    ("streaming performance monitors (SPM)", &["spm"]),
    ("attaching to a running process", &["pid", "attach"]),
    ("OpenMP tracing", &["ompt-trace"]),
    ("rocSHMEM tracing", &["rocshmem-trace"]),
    ("hipFile tracing", &["hipfile-trace"]),
    ("tracing of HIP graphs and events as such", &["hip-graph-trace", "hip-event-trace"]),
    ("KFD event tracing", &[
        "kfd-trace", "kfd-page-migration-trace", "kfd-page-mapping-trace", "kfd-queue-trace", "kfd-dropped-events-trace",
    ]),
    ("naming the variables that hold the rank", &["mpi-world-rank-variable", "mpi-world-size-variable"]),
    ("rocprofv3's benchmark of itself", &["benchmark-mode"]),
];

const OFF: [&str; 7] = ["", "n", "no", "f", "false", "off", "0"];

pub fn arguments() -> impl Iterator<Item = Arg> {
    let names = NO_EFFECT
        .iter()
        .chain(LACKING.iter().flat_map(|(_, flags)| *flags));
    names.map(|name| {
        Arg::new(name)
            .long(name)
            .short((*name == "pid").then_some('p'))
            .num_args(0..)
            .action(ArgAction::Set)
            .hide(true)
    })
}

/// The first flag that turns on something that we lack.
pub fn refusal(matches: &ArgMatches) -> Option<String> {
    let is_on = |flag: &&&str| {
        matches.get_many::<String>(flag).is_some_and(|mut values| {
            values.len() == 0 || values.any(|value| !OFF.contains(&&*value.to_lowercase()))
        })
    };
    LACKING.iter().find_map(|(feature, flags)| {
        Some(format!(
            "--{}: rocprof-rs does not support {feature}",
            flags.iter().find(is_on)?
        ))
    })
}

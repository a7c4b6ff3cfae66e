//! The plan of a run: its flags, checked as far as they can be before the application starts.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use launch::{DeviceSampling, Name, Output, Part, Pass, Request, Settings};
use shard::Backend;

use crate::plan::counting::{self, Schedule};
use crate::plan::job::Job;
use crate::plan::naming::{self, Naming};
use crate::terminal::failure::Failure;
use crate::{cli, input};

/// Programs that start ranks of their own, and the modules of Python that do.
const LAUNCHERS: [&str; 8] = [
    "torchrun",
    "torch.distributed.run",
    "torch.distributed.launch",
    "deepspeed",
    "accelerate",
    "mpirun",
    "mpiexec",
    "srun",
];

/// One launch.
pub struct Plan {
    /// Never empty.
    pub command: Vec<OsString>,
    pub preload: Vec<PathBuf>,
    pub rocm_root: Option<PathBuf>,
    pub tool_dir: Option<PathBuf>,
    pub settings: Settings,
    /// One for each run of the application. The first is also in the settings.
    pub passes: Vec<Request>,
    pub job: Job,
    pub name: Name,
    /// The name that the user gave, before a spelt-out pass's folder went into it.
    pub naming: Naming,

    pub options: export::Options,
    pub summary_file: String,
    /// For a hint to merge later.
    pub merge_flags: Vec<String>,
    pub traces_kokkos: bool,
    /// False if CPU samples are all that was asked for in so many words.
    pub needs_gpu: bool,
    pub merges: bool,
    pub keeps_shards: bool,
    pub strict: bool,
    /// Where each rank writes its own files, only one prints a summary.
    pub summarises: bool,
}

/// Whether `--profile-mpi-ranks` leaves this launcher out. If its application starts ranks, they decide themselves.
pub fn is_left_out(flags: &cli::Run, job: &Job) -> bool {
    let is_launcher = |word: &OsString| {
        Path::new(word)
            .file_name()
            .is_some_and(|name| LAUNCHERS.iter().any(|it| name == *it))
    };
    let is_unwanted = flags
        .profile_mpi_ranks
        .as_ref()
        .zip(job.rank)
        .is_some_and(|(ranks, rank)| !ranks.contains(rank.index));
    is_unwanted && !flags.command.is_empty() && !flags.command.iter().any(is_launcher)
}

/// A plan for each spelt-out pass, or else one.
pub fn plans(jobs: Vec<(input::Job, Schedule)>, job: &Job) -> Result<Vec<Plan>, Failure> {
    for (asked, schedule) in &jobs {
        let place = asked
            .folder
            .as_ref()
            .map(|folder| format!("{folder}: "))
            .unwrap_or_default();
        schedule
            .check(asked)
            .map_err(|cause| Failure::usage(place + &cause))?;
    }
    let started = jiff::Timestamp::now().as_nanosecond() as u64;
    let (mut plans, mut first_pass): (Vec<Plan>, _) = (Vec::new(), 0);
    for (asked, schedule) in jobs {
        let passes = requests(&asked, &schedule, first_pass);
        first_pass += passes.len();
        // Names with the time in them must not drift apart.
        let earlier = plans
            .iter()
            .find(|plan| plan.naming.is_of(&asked.flags.files))
            .map(|plan| plan.naming.clone());
        let naming = earlier.map_or_else(
            || naming::of_run(&asked.flags.files, &asked.flags.command, job),
            Ok,
        )?;
        plans.push(Plan::new(asked, passes, naming, job, started)?);
    }
    relate_passes(&mut plans);
    let names: Vec<Name> = plans.iter().map(|plan| plan.naming.name.clone()).collect();
    for plan in &mut plans {
        plan.settings.part.iter_mut().for_each(|part| {
            part.count = names
                .iter()
                .filter(|name| **name == plan.naming.name)
                .count()
        });
    }
    Ok(plans)
}

/// Tells each pass what follows from the invocation's others.
fn relate_passes(plans: &mut [Plan]) {
    let all: Vec<&Request> = plans.iter().flat_map(|plan| &plan.passes).collect();
    let counted = all.iter().filter(|request| !request.counters.is_empty());
    let (has_others, in_use) = (
        all.len() > 1,
        Vec::from_iter(counted.map(|it| it.selection.clone())),
    );
    for plan in plans {
        for request in plan.passes.iter_mut().chain([&mut plan.settings.request]) {
            request.pass.has_others = has_others;
            if request.counters.is_empty() {
                in_use
                    .iter()
                    .for_each(|it| counting::drop_shared_filters(&mut request.selection, it));
            }
        }
    }
}

impl Plan {
    fn new(
        asked: input::Job,
        passes: Vec<Request>,
        naming: Naming,
        job: &Job,
        started: u64,
    ) -> Result<Self, Failure> {
        let flags = asked.flags;
        let preload = flags
            .preload
            .iter()
            .filter(|library| *library != Path::new(""))
            .map(|library| preload(library));
        let part = asked.folder.map(|folder| Part {
            folder,
            depth: naming.depth,
            count: 1,
        });
        let name = part
            .as_ref()
            .map_or(naming.name.clone(), |part| naming.name.inside(part));
        let first_rank = flags
            .profile_mpi_ranks
            .as_ref()
            .map_or(0, |ranks| ranks.lowest());
        let first = &passes[0];
        let needs_gpu = first.cpu.is_none()
            || flags.tracing.kernels()
            || !first.domains.is_empty()
            || !first.counters.is_empty()
            || first.device.is_some();
        Ok(Self {
            needs_gpu,
            settings: Settings {
                profiler_version: env!("CARGO_PKG_VERSION").to_owned(),
                command: first.as_recorded(
                    flags
                        .command
                        .iter()
                        .map(|word| word.to_string_lossy().into_owned())
                        .collect(),
                ),
                started,
                pass_started: started,
                job: job.shared.as_ref().map(|shared| shared.id.clone()),
                name_is_partial: naming.is_partial,
                name_by_rank: name.ranked_end(),
                part,
                request: passes[0].clone(),
            },
            passes,
            summarises: !name.is_by_rank()
                || job
                    .shared
                    .as_ref()
                    .and(job.rank)
                    .is_none_or(|rank| rank.index == first_rank),
            options: flags.files.options(),
            merge_flags: flags.files.for_merge(),
            preload: preload.collect::<Result<_, _>>()?,
            rocm_root: flags.rocm_root.as_deref().map(rocm_root).transpose()?,
            command: flags.command,
            tool_dir: flags.tool_dir,
            job: job.clone(),
            name,
            naming,
            summary_file: flags.files.summary_output_file,
            traces_kokkos: flags.tracing.kokkos(),
            merges: !flags.no_merge,
            keeps_shards: flags.keep_shards,
            strict: flags.files.strict,
        })
    }

    /// The name that the shards are kept under. A launcher that has no rank may start many.
    pub fn recorded_under(&self) -> Output {
        self.job
            .rank
            .map_or_else(|| self.name.with("all"), |rank| self.name.with(rank.index))
    }
}

fn requests(asked: &input::Job, schedule: &Schedule, first_pass: usize) -> Vec<Request> {
    let (flags, counters, passes) = (&asked.flags, schedule.counters(), schedule.passes(asked));
    let count = passes.len();
    let request = |(index, targets)| {
        let (counters, targets, device) = match flags.counting.pmc_interval {
            Some(interval) => (
                Vec::new(),
                Vec::new(),
                Some(DeviceSampling {
                    interval,
                    counters: counters.clone(),
                    targets,
                }),
            ),
            None => (counters.clone(), targets, None),
        };
        Request {
            kernel_trace: flags.tracing.kernels()
                || counters.is_empty() && flags.tracing.domains().is_empty(),
            domains: flags.tracing.domains(),
            renames_kernels: flags.tracing.renames_kernels(),
            window: flags.tracing.window(),
            counters,
            targets,
            device,
            turn: schedule
                .takes_turns
                .then_some(flags.counting.pmc_group_interval),
            selection: counting::selection(asked),
            pass: Pass {
                index: first_pass + index,
                later: count - 1 - index,
                has_others: false,
            },
            backend: match flags.backend {
                cli::Backend::Auto => None,
                cli::Backend::Sdk => Some(Backend::Sdk),
                cli::Backend::Hsa => Some(Backend::Hsa),
            },
            ranks: flags.profile_mpi_ranks.clone(),
            max_size: flags.max_size,
            hides_arguments: flags.files.hide_arguments,
            cpu: flags.sampling.request().filter(|_| index == 0),
        }
    };
    passes.into_iter().enumerate().map(request).collect()
}

fn rocm_root(root: &Path) -> Result<PathBuf, Failure> {
    let absolute = root.read_dir().and_then(|_| path::absolute(root));
    absolute.map_err(|error| Failure::usage(format!("--rocm-root {}: {error}", root.display())))
}

/// A bare name is left to the loader's search. A path becomes absolute, since children change folder.
fn preload(library: &Path) -> Result<PathBuf, Failure> {
    let refuse = |cause: &dyn std::fmt::Display| {
        Failure::usage(format!("--preload {}: {cause}", library.display()))
    };
    let resolved = if library.as_os_str().as_bytes().contains(&b'/') {
        library
            .metadata()
            .and_then(|_| path::absolute(library))
            .map_err(|error| refuse(&error))?
    } else {
        library.to_owned()
    };
    if crate::run::can_be_preloaded(&resolved) {
        Ok(resolved)
    } else {
        Err(refuse(
            &"LD_PRELOAD cannot hold a path with a space or a colon",
        ))
    }
}

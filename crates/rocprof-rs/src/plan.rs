//! The plan of a run: its flags, checked as far as they can be before the application starts.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use counters::Catalog;
use export::{Name, Output};
use rocm::topology;
use shard::{Backend, CounterEvent, Request, Settings};

use crate::failure::Failure;
use crate::job::Job;
use crate::{cli, messages, naming};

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

pub struct Plan {
    /// Never empty.
    pub command: Vec<OsString>,
    pub preload: Vec<PathBuf>,
    pub rocm_root: Option<PathBuf>,
    pub tool_dir: Option<PathBuf>,
    pub settings: Settings,
    pub job: Job,
    pub name: Name,
    pub time_marker: Option<PathBuf>,
    pub options: export::Options,
    pub merges: bool,
    pub keeps_shards: bool,
    pub strict: bool,
    /// Where each rank writes its own files, only one prints a summary.
    pub summarises: bool,
}

/// Whether `--profile-mpi-ranks` leaves this launcher out. If its application starts ranks, they decide themselves.
pub fn is_left_out(flags: &cli::Run, job: &Job) -> bool {
    let is_launcher = |word: &OsString| {
        Path::new(word).file_name().is_some_and(|name| LAUNCHERS.iter().any(|it| name == *it))
    };
    let is_unwanted = flags
        .profile_mpi_ranks
        .as_ref()
        .zip(job.rank)
        .is_some_and(|(ranks, rank)| !ranks.contains(rank.index));
    is_unwanted && !flags.command.is_empty() && !flags.command.iter().any(is_launcher)
}

impl Plan {
    pub fn new(flags: cli::Run, job: Job) -> Result<Self, Failure> {
        if flags.command.is_empty() {
            return Err(Failure::usage(
                "no application to run; put it after `--`, as in `rocprof-rs --pmc SQ_WAVES -- ./app`",
            ));
        }
        let request = request(&flags)?;
        let rocm_root = flags.rocm_root.as_deref().map(rocm_root).transpose()?;
        let preload = flags
            .preload
            .iter()
            .filter(|library| *library != Path::new(""))
            .map(|library| preload(library));
        let preload = preload.collect::<Result<_, _>>()?;
        let naming = naming::of_run(&flags.files, &flags.command, &job)?;
        let first_rank = request.ranks.as_ref().map_or(0, |ranks| ranks.lowest());
        Ok(Self {
            settings: Settings {
                profiler_version: env!("CARGO_PKG_VERSION").to_owned(),
                command: flags
                    .command
                    .iter()
                    .map(|word| word.to_string_lossy().into_owned())
                    .collect(),
                started: jiff::Timestamp::now().as_nanosecond() as u64,
                job: job.shared.as_ref().map(|shared| shared.id.clone()),
                name_is_partial: naming.is_partial,
                name_by_rank: naming.name.ranked_end(),
                request,
            },
            summarises: !naming.name.is_by_rank()
                || job.shared.as_ref().and(job.rank).is_none_or(|rank| rank.index == first_rank),
            options: flags.files.options(),
            command: flags.command,
            preload,
            rocm_root,
            tool_dir: flags.tool_dir,
            job,
            name: naming.name,
            time_marker: naming.time_marker,
            merges: !flags.no_merge,
            keeps_shards: flags.keep_shards,
            strict: flags.files.strict,
        })
    }

    /// The name that the shards are kept under. A launcher that has no rank may start many.
    pub fn recorded_under(&self) -> Output {
        self.job.rank.map_or_else(|| self.name.with("all"), |rank| self.name.with(rank.index))
    }
}

fn request(flags: &cli::Run) -> Result<Request, Failure> {
    let names =
        flags.pmc.as_ref().map(|words| counters::parse_names(words.iter().map(String::as_str)));
    let events = names.as_deref().map(events).transpose()?.unwrap_or_default();
    Ok(Request {
        kernel_trace: flags.kernel_trace || flags.pmc.is_none(),
        counters: events.values().take(1).flatten().map(|event| event.name.clone()).collect(),
        events,
        backend: match flags.backend {
            cli::Backend::Auto => None,
            cli::Backend::Sdk => Some(Backend::Sdk),
            cli::Backend::Hsa => Some(Backend::Hsa),
        },
        ranks: flags.profile_mpi_ranks.clone(),
        max_size: flags.max_size,
    })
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
        library.metadata().and_then(|_| path::absolute(library)).map_err(|error| refuse(&error))?
    } else {
        library.to_owned()
    };
    if crate::run::can_be_preloaded(&resolved) {
        Ok(resolved)
    } else {
        Err(refuse(&"LD_PRELOAD cannot hold a path with a space or a colon"))
    }
}

/// The counters as events of each architecture that can collect them.
///
/// This machine's GPUs must be able to. Other architectures are included where they can, because
/// the application may be `srun` or `mpirun`, and its GPUs elsewhere.
fn events(names: &[&str]) -> Result<BTreeMap<String, Vec<CounterEvent>>, Failure> {
    if names.is_empty() {
        return Err(Failure::usage(
            "--pmc names no counter; `rocprof-rs list-counters` shows the known ones",
        ));
    }
    let agents = topology::read().unwrap_or_default();
    let local: BTreeSet<&str> =
        agents.iter().filter(|agent| agent.is_gpu).map(|gpu| gpu.name.as_str()).collect();
    let unknown: Vec<_> = local.iter().filter_map(|arch| Catalog::built_in(arch).err()).collect();
    if let Some(error) = unknown.first().filter(|_| unknown.len() == local.len()) {
        return Err(Failure::usage(format!("{error}. --kernel-trace works on any GPU")));
    }
    unknown.iter().for_each(|error| {
        messages::warning(format!("{error}; kernels on that GPU are only traced"))
    });

    let mut events = BTreeMap::new();
    let mut refusal = None;
    for catalog in Catalog::architectures().into_iter().flat_map(Catalog::built_in) {
        match counters::resolve(&catalog, names) {
            Ok(counters) => {
                let event = |it: &counters::Counter| CounterEvent {
                    name: it.name.clone(),
                    block: it.block.clone(),
                    event: it.event,
                };
                events.insert(catalog.arch.clone(), counters.into_iter().map(event).collect());
            }
            Err(error) if local.contains(catalog.arch.as_str()) => {
                return Err(Failure::usage(error));
            }
            Err(error) => refusal = Some(error),
        }
    }
    match refusal {
        Some(error) if events.is_empty() => Err(Failure::usage(error)),
        _ => Ok(events),
    }
}

//! The plan of a run: its flags, checked as far as they can be before the application starts.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use counters::Catalog;
use export::{AgentIndex, NameStyle, Output};
use rocm::topology;
use shard::{Backend, CounterEvent, Settings};

use crate::failure::Failure;
use crate::placeholders::Placeholders;
use crate::{cli, messages};

const DEFAULT_NAME: &str = "%hostname%/%pid%";
/// A file name has at most 255 bytes, and the longest suffix must still fit.
const LONGEST_NAME: usize = 224;

pub struct Plan {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub preload: Vec<PathBuf>,
    pub settings: Settings,
    pub merge: export::Options,
}

impl Plan {
    pub fn new(flags: cli::Run) -> Result<Self, Failure> {
        let Some((program, arguments)) = flags.command.split_first() else {
            return Err(Failure::usage(
                "no application to run; put it after `--`, as in `rocprof-rs --pmc SQ_WAVES -- ./app`",
            ));
        };
        let mut settings = Settings {
            profiler_version: env!("CARGO_PKG_VERSION").to_owned(),
            command: flags.command.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
            kernel_trace: flags.kernel_trace || flags.pmc.is_none(),
            rocm_root: flags.rocm_root.as_deref().map(rocm_root).transpose()?,
            backend: match flags.backend {
                cli::Backend::Auto => None,
                cli::Backend::Sdk => Some(Backend::Sdk),
                cli::Backend::Hsa => Some(Backend::Hsa),
            },
            ..Settings::default()
        };
        if let Some(words) = &flags.pmc {
            settings.events = events(&counters::parse_names(words.iter().map(String::as_str)))?;
            settings.counters = settings
                .events
                .values()
                .take(1)
                .flatten()
                .map(|event| event.name.clone())
                .collect();
        }
        let names = match (flags.truncate_kernels, flags.mangled_kernels) {
            (true, _) => NameStyle::Truncated,
            (false, true) => NameStyle::Mangled,
            (false, false) => NameStyle::Demangled,
        };
        let agent_index = match flags.agent_index {
            cli::AgentIndex::Absolute => AgentIndex::Absolute,
            cli::AgentIndex::Relative => AgentIndex::Relative,
            cli::AgentIndex::TypeRelative => AgentIndex::TypeRelative,
        };
        Ok(Self {
            program: program.clone(),
            arguments: arguments.to_vec(),
            preload: flags
                .preload
                .iter()
                .filter(|library| *library != Path::new(""))
                .map(|library| preload(library))
                .collect::<Result<_, _>>()?,
            settings,
            merge: export::Options { output: output(&flags)?, names, agent_index },
        })
    }
}

fn output(flags: &cli::Run) -> Result<Output, Failure> {
    let placeholders = Placeholders::new(&flags.command);
    let expand = |template: Option<&OsStr>, default: &str| {
        placeholders.expand(template.unwrap_or(default.as_ref())).map_err(Failure::Usage)
    };
    let folder = expand(flags.output_directory.as_deref(), "")?;
    let name = expand(flags.output_file.as_deref(), DEFAULT_NAME)?;
    match name.as_bytes().rsplit(|byte| *byte == b'/').next().unwrap_or_default() {
        b"" | b"." | b".." => Err(Failure::usage(format!(
            "-o {name:?} names no file; give a folder with -d, and a name with -o"
        ))),
        last if last.len() > LONGEST_NAME => Err(Failure::usage(format!(
            "the name from -o has {} bytes, and the limit is {LONGEST_NAME}",
            last.len()
        ))),
        _ => Ok(Output(Path::new(&folder).join(name))),
    }
}

fn rocm_root(root: &Path) -> Result<String, Failure> {
    let refuse = |cause: &dyn std::fmt::Display| {
        Failure::usage(format!("--rocm-root {}: {cause}", root.display()))
    };
    root.read_dir().map_err(|error| refuse(&error))?;
    let absolute = path::absolute(root).map_err(|error| refuse(&error))?;
    absolute.into_os_string().into_string().map_err(|_| refuse(&"the path is not UTF-8"))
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

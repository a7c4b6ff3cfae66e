//! From the names that were written to the metrics of each kind of GPU.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use counters::{Catalog, Library, Metric, Wanted};
use rocm::topology::Agent;

use crate::input::{Job, LAST_GPU, Named};
use crate::terminal::failure::Failure;
use crate::terminal::messages;

pub struct Column {
    pub name: String,
    pub metric: Metric,
    /// Which of the job's groups it was named in.
    pub group: usize,
}

/// GPUs that get the same counters.
pub struct Kind {
    pub arch: String,
    pub device: Option<u32>,
    /// Those of this machine. The others are there because the application may be `srun`, and its GPUs elsewhere.
    pub local: Vec<Agent>,
    pub columns: Vec<Column>,
}

struct Item<'a> {
    wanted: Wanted,
    group: usize,
    named: &'a Named,
}

/// What is wrong with the names of all jobs, so that it can be said at once.
#[derive(Default)]
pub struct Complaints {
    pub unknown: Vec<String>,
    pub warnings: BTreeSet<String>,
    /// Where names were looked for, if one was not found.
    origin: Option<String>,
    /// What each of `SQ_ACCUM_PREV` and `SQ_ACCUM_PREV_HIRES` adds up in the first job that has it.
    levels: BTreeMap<String, String>,
}

pub struct Catalogs<'a> {
    gpus: &'a [Agent],
    all: Vec<Catalog>,
    origin: String,
}

fn place(file: Option<&Path>, named: &Named) -> String {
    file.zip(named.line)
        .map(|(file, line)| format!("{}:{line}: ", file.display()))
        .unwrap_or_default()
}

impl<'a> Catalogs<'a> {
    pub fn new(
        library: &Library,
        gpus: &'a [Agent],
        complaints: &mut Complaints,
    ) -> Result<Self, Failure> {
        let local: BTreeSet<&str> = gpus.iter().map(|gpu| gpu.name.as_str()).collect();
        let unknown: Vec<String> = local
            .iter()
            .filter(|arch| !library.architectures().contains(*arch))
            .filter_map(|arch| Some(library.catalog(arch).err()?.to_string()))
            .collect();
        if let Some(error) = unknown.first().filter(|_| unknown.len() == local.len()) {
            return Err(Failure::usage(format!(
                "{error}. --kernel-trace works on any GPU"
            )));
        }
        complaints.warnings.extend(
            unknown
                .iter()
                .map(|error| format!("{error}; kernels on that GPU are only traced")),
        );
        let is_likely = |arch: &&str| {
            gpus.is_empty() || local.contains(arch) || counters::ARCHITECTURES.contains(arch)
        };
        Ok(Self {
            gpus,
            origin: library.origin(),
            all: library
                .architectures()
                .into_iter()
                .filter(is_likely)
                .flat_map(|arch| library.catalog(arch))
                .collect(),
        })
    }

    /// Those in which a counter for this device, or for all, should be.
    fn of_device(&self, device: Option<u32>) -> impl Iterator<Item = &Catalog> {
        let has = move |catalog: &Catalog, gpu: &Agent| {
            gpu.name == catalog.arch && device.is_none_or(|only| only == gpu.type_index)
        };
        self.all.iter().filter(move |catalog| {
            self.gpus.is_empty() || self.gpus.iter().any(|gpu| has(catalog, gpu))
        })
    }

    fn check_device(&self, device: u32) -> Result<(), String> {
        match self.gpus.len() {
            count @ 1.. if device as usize >= count => Err(format!(
                "device {device} is out of range; this machine has 0 to {}",
                count - 1
            )),
            _ => Ok(()),
        }
    }

    /// The error says why no GPU has it. Otherwise, the architectures that lack it.
    fn check(&self, wanted: &Wanted) -> Result<Vec<&str>, String> {
        let outcomes: Vec<_> = self
            .of_device(wanted.device)
            .map(|catalog| (catalog.arch.as_str(), wanted.resolve(catalog)))
            .collect();
        let lacking: Vec<&str> = outcomes
            .iter()
            .filter(|(_, it)| !matches!(it, Some((_, Ok(_)))))
            .map(|(arch, _)| *arch)
            .collect();
        if lacking.len() < outcomes.len() {
            return Ok(lacking);
        }
        if let Some((arch, Some((name, Err(cause))))) =
            outcomes.iter().find(|(_, outcome)| outcome.is_some())
        {
            return Err(format!("{name} cannot be counted on {arch}: {cause}"));
        }
        let names: BTreeSet<&str> = self
            .of_device(wanted.device)
            .flat_map(Catalog::names)
            .collect();
        let near = counters::nearest(&wanted.name, names.into_iter()).join(" or ");
        let hint = if near.is_empty() {
            "`rocprof-rs list-counters` shows the known ones".to_owned()
        } else {
            format!("did you mean {near}?")
        };
        let on = if self.gpus.is_empty() || lacking.is_empty() {
            String::new()
        } else {
            format!(" on {}", lacking.join(" or "))
        };
        let having = self
            .all
            .iter()
            .filter(|catalog| catalog.spelling(&wanted.name).is_some());
        let having: Vec<&str> = having.map(|catalog| catalog.arch.as_str()).collect();
        let elsewhere = if having.is_empty() {
            String::new()
        } else {
            format!(" (known on {})", having.join(", "))
        };
        Err(format!(
            "unknown counter {}{on}{elsewhere}; {hint}",
            wanted.name.escape_debug()
        ))
    }

    /// The GPUs of a `gpu:` line. One that this machine lacks is no fault, since files are handed from machine to machine.
    fn devices(&self, job: &Job, complaints: &mut Complaints) -> Result<BTreeSet<u32>, Failure> {
        let last = self
            .gpus
            .len()
            .checked_sub(1)
            .map_or(LAST_GPU, |last| last as u32);
        let devices: BTreeSet<u32> = (job.asked.devices.iter())
            .flat_map(|(first, end)| *first..=end.unwrap_or(last.max(*first)))
            .collect();
        let absent: Vec<String> = devices
            .iter()
            .filter_map(|device| self.check_device(*device).err())
            .collect();
        if let Some(cause) = absent.first() {
            let file = job
                .flags
                .input
                .as_deref()
                .unwrap_or(Path::new(""))
                .display();
            if absent.len() == devices.len() {
                return Err(Failure::usage(format!("{file}: gpu: {cause}")));
            }
            complaints.warnings.insert(format!(
                "{file}: gpu: {cause}, so only those of them that it names are counted"
            ));
        }
        Ok(devices)
    }

    fn items<'j>(
        &self,
        job: &'j Job,
        complaints: &mut Complaints,
    ) -> Result<Vec<Item<'j>>, Failure> {
        let file = job.flags.input.as_deref();
        let (mut items, mut levels) = (Vec::<Item>::new(), BTreeMap::new());
        for (group, named) in job
            .asked
            .groups
            .iter()
            .enumerate()
            .flat_map(|(group, names)| names.iter().map(move |named| (group, named)))
        {
            let refuse = |cause: String| Failure::usage(place(file, named) + &cause);
            let earlier = items
                .iter()
                .filter(|item| item.group == group)
                .map(|item| &item.wanted);
            let wanted = Wanted::parse(&named.text)
                .map_err(|error| refuse(error.to_string()))?
                .after(earlier);
            if let Some(level) = &wanted.level {
                let name = wanted.name.to_ascii_uppercase();
                let first = levels.entry(name.clone()).or_insert_with(|| level.clone());
                if first != level {
                    return Err(refuse(format!(
                        "{name} follows both {first} and {level}, and one column cannot hold both; \
                         use metrics such as SQ_LEVEL_WAVES_ACCUM, or a pmc: line for each"
                    )));
                }
                let first = complaints
                    .levels
                    .entry(name.clone())
                    .or_insert_with(|| level.clone());
                complaints.warnings.extend((first != level).then(|| {
                    format!("{name} adds up another counter in each pass's folder; the joined files have that of {first}")
                }));
            }
            wanted
                .device
                .map(|device| self.check_device(device))
                .transpose()
                .map_err(|cause| refuse(format!("{}: {cause}", named.text)))?;
            items.push(Item {
                wanted,
                group,
                named,
            });
        }
        items.retain(|item| match self.check(&item.wanted) {
            Ok(lacking) if lacking.is_empty() || self.gpus.is_empty() => true,
            Ok(lacking) => {
                complaints.warnings.insert(format!(
                    "{} is not known on {}, so its cells stay empty there",
                    item.wanted.name,
                    lacking.join(" or ")
                ));
                true
            }
            Err(cause) => {
                complaints.unknown.push(place(file, item.named) + &cause);
                if self
                    .of_device(item.wanted.device)
                    .all(|it| item.wanted.resolve(it).is_none())
                {
                    complaints.origin = Some(self.origin.clone());
                }
                false
            }
        });
        Ok(items)
    }

    /// A job's counters on each kind of GPU. One for a single device comes before that of its architecture.
    pub fn kinds(&self, job: &Job, complaints: &mut Complaints) -> Result<Vec<Kind>, Failure> {
        let (named, items) = (self.devices(job, complaints)?, self.items(job, complaints)?);
        let devices: BTreeSet<u32> = items
            .iter()
            .filter_map(|item| item.wanted.device)
            .chain(named.iter().copied())
            .collect();
        let mut kinds = Vec::new();
        for catalog in &self.all {
            let presets: Vec<String> = job
                .flags
                .counting
                .preset
                .iter()
                .map(|preset| counters::Preset::from(*preset).counters(&catalog.arch))
                .collect();
            let is_here = self.gpus.iter().any(|gpu| gpu.name == catalog.arch);
            if is_here && presets.iter().any(String::is_empty) {
                complaints.unknown.push(format!(
                    "there are no presets for {}, only for {}",
                    catalog.arch,
                    counters::ARCHITECTURES.join(", ")
                ));
            }
            let presets: Vec<Wanted> = presets
                .iter()
                .flat_map(|names| counters::split_names(names))
                .flat_map(Wanted::parse)
                .collect();
            for device in devices.iter().copied().map(Some).chain([None]) {
                let is_counted =
                    named.is_empty() || device.is_some_and(|device| named.contains(&device));
                let all = items
                    .iter()
                    .map(|item| (&item.wanted, item.group))
                    .chain(presets.iter().map(|wanted| (wanted, 0)));
                let wanted = all.filter(|(wanted, _)| {
                    is_counted && (wanted.device.is_none() || wanted.device == device)
                });
                let (columns, is_whole) = columns(catalog, wanted);
                let is_of_kind = |gpu: &&Agent| {
                    gpu.name == catalog.arch
                        && device.map_or(!devices.contains(&gpu.type_index), |only| {
                            only == gpu.type_index
                        })
                };
                let local: Vec<Agent> = self.gpus.iter().filter(is_of_kind).cloned().collect();
                if !local.is_empty()
                    || is_whole && (presets.is_empty() == job.flags.counting.preset.is_empty())
                {
                    kinds.push(Kind {
                        arch: catalog.arch.clone(),
                        device,
                        local,
                        columns,
                    });
                }
            }
        }
        if self.gpus.is_empty()
            && !items.is_empty()
            && kinds.iter().all(|kind| kind.columns.is_empty())
        {
            return Err(Failure::usage(
                "no one architecture has all of these counters, and no GPU is visible here to choose by",
            ));
        }
        Ok(kinds)
    }
}

/// Also whether the catalog has all of them.
fn columns<'a>(
    catalog: &Catalog,
    wanted: impl Iterator<Item = (&'a Wanted, usize)>,
) -> (Vec<Column>, bool) {
    let (mut columns, mut seen, mut is_whole) = (Vec::new(), BTreeSet::new(), true);
    for (wanted, group) in wanted {
        match wanted.resolve(catalog) {
            Some((name, Ok(metric))) => {
                columns.extend(seen.insert((name.clone(), group)).then_some(Column {
                    name,
                    metric,
                    group,
                }))
            }
            _ => is_whole = false,
        }
    }
    (columns, is_whole)
}

impl Complaints {
    /// Unknown counters are an error, unless they are to be skipped.
    pub fn settle(mut self, skips: bool, is_quiet: bool) -> Result<(), Failure> {
        let mut seen = BTreeSet::new();
        self.unknown
            .retain(|complaint| seen.insert(complaint.clone()));
        let origin = self
            .origin
            .map(|origin| origin + "; -E FILE adds your own definitions");
        if !skips && !self.unknown.is_empty() {
            let way_out = "--skip-unknown-counters goes on without what is unknown".to_owned();
            let lines = Vec::from_iter(self.unknown.into_iter().chain(origin).chain([way_out]));
            return Err(Failure::usage(lines.join("\n")));
        }
        let skipped = self
            .unknown
            .iter()
            .map(|complaint| format!("skipped: {complaint}"));
        skipped
            .chain(origin)
            .chain(self.warnings)
            .filter(|_| !is_quiet)
            .for_each(messages::warning);
        Ok(())
    }
}

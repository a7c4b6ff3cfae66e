//! The counters of each architecture, and what each comes down to in hardware.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::definitions::{self, Definitions};
use crate::document::Fault;
use crate::{CONSTANTS, Definition, Expr, Resolution, Source, builtin, corrections};

/// Limits on a metric that is made of other metrics.
const DEEPEST: usize = 16;
const MOST_NAMES: usize = 4096;

/// Files of definitions, over the built-in table.
#[derive(Default)]
pub struct Library {
    /// The one that counts most comes first.
    files: Vec<Definitions>,
    /// AMD's among them.
    installed: Option<PathBuf>,
}

impl Library {
    /// Adds a file, whose definitions replace those of the same names so far.
    pub fn add(&mut self, file: &Path) -> Result<(), Fault> {
        self.files.insert(0, definitions::read(file)?);
        Ok(())
    }

    /// Adds one of AMD's files, with the formulas put right that AMD has corrected since.
    pub fn add_installed(&mut self, file: &Path) -> Result<(), Fault> {
        self.add(file)?;
        corrections::apply(&mut self.files[0]);
        self.installed = Some(file.to_owned());
        Ok(())
    }

    /// Where the known counters come from and how to have more, for a message about an unknown one.
    pub fn origin(&self) -> String {
        match &self.installed {
            Some(file) => format!(
                "the known counters are the built-in ones and those of the definitions file {}",
                file.display()
            ),
            None => "no definitions file of AMD's was read, so the known counters are the built-in ones; \
                     ROCPROFILER_METRICS_PATH can name a folder with its counter_defs.yaml or config.yaml"
                .to_owned(),
        }
    }

    pub fn architectures(&self) -> BTreeSet<&str> {
        self.files
            .iter()
            .flat_map(|file| file.keys().map(String::as_str))
            .chain(builtin::ARCHITECTURES.iter().copied())
            .collect()
    }

    pub fn catalog(&self, arch: &str) -> Result<Catalog, String> {
        let mut catalog = Catalog {
            arch: arch.to_owned(),
            definitions: Vec::new(),
            by_name: HashMap::new(),
        };
        let from_files = self
            .files
            .iter()
            .filter_map(|file| file.get(arch))
            .flatten()
            .cloned();
        for definition in from_files.chain(builtin::definitions(arch)) {
            catalog
                .by_name
                .entry(definition.name.clone())
                .or_insert_with(|| {
                    catalog.definitions.push(definition);
                    catalog.definitions.len() - 1
                });
        }
        if catalog.definitions.is_empty() {
            let known = Vec::from_iter(self.architectures()).join(", ");
            return Err(format!(
                "no counters are known for {arch}, only for {known}; ROCPROFILER_METRICS_PATH can name a folder with AMD's definitions"
            ));
        }
        Ok(catalog)
    }
}

/// What takes a slot in a block of counters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Event {
    pub block: String,
    pub number: u32,
    pub accumulate: Option<Resolution>,
    /// As it stands in a [`Metric`]'s expression.
    pub name: String,
}

impl Event {
    /// One that every GPU has, for when something must be counted.
    pub fn always_there() -> Self {
        Self {
            block: "GRBM".to_owned(),
            number: 0,
            accumulate: None,
            name: "GRBM_COUNT".to_owned(),
        }
    }

    /// Whether both count the same thing, accumulated or not.
    pub fn has_source_of(&self, other: &Self) -> bool {
        self.number == other.number && self.block == other.block
    }
}

impl From<&Event> for shard::CounterEvent {
    fn from(event: &Event) -> Self {
        let accumulate = event.accumulate.map_or(0, |resolution| resolution as u32);
        Self {
            name: event.name.clone(),
            block: event.block.clone(),
            event: event.number,
            accumulate,
        }
    }
}

/// A counter or a derived metric, in terms of events and constants alone.
#[derive(Clone, Debug)]
pub struct Metric {
    pub expression: Expr,
    pub events: BTreeSet<Event>,
}

pub struct Catalog {
    pub arch: String,
    pub definitions: Vec<Definition>,
    by_name: HashMap<String, usize>,
}

impl Catalog {
    fn exactly(&self, name: &str) -> Option<&Definition> {
        self.by_name
            .get(name)
            .map(|index| &self.definitions[*index])
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.definitions
            .iter()
            .map(|definition| definition.name.as_str())
            .chain(CONSTANTS)
    }

    /// A name as the catalog spells it. Letter case counts only where two names differ in nothing else.
    pub fn spelling(&self, name: &str) -> Option<&str> {
        let alike: Vec<&str> = self
            .names()
            .filter(|known| known.eq_ignore_ascii_case(name))
            .collect();
        alike
            .iter()
            .copied()
            .find(|known| *known == name || alike.len() == 1)
    }

    /// The error says why the definition is faulty.
    pub fn resolve(&self, name: &str) -> Result<Metric, String> {
        self.resolve_leaf(&Expr::Name(name.to_owned()))
    }

    /// A name, or an `accumulate` of one.
    pub(crate) fn resolve_leaf(&self, leaf: &Expr) -> Result<Metric, String> {
        let (path, events) = Default::default();
        let mut resolver = Resolver {
            catalog: self,
            path,
            events,
            names: 0,
            last_of_sq: None,
        };
        let expression = resolver.leaf(leaf)?;
        // The merge reads it from text.
        Expr::parse(&expression.to_string())?;
        Ok(Metric {
            expression,
            events: resolver.events,
        })
    }
}

struct Resolver<'a> {
    catalog: &'a Catalog,
    /// The metrics that are being expanded.
    path: Vec<&'a str>,
    events: BTreeSet<Event>,
    names: usize,
    last_of_sq: Option<&'a str>,
}

/// The resolution of a counter that adds up whichever is in the slot before its own.
///
/// Slots do not follow the order of a request, so these stand for `accumulate` of the SQ counter that is named before them.
pub(crate) fn accumulator(name: &str) -> Option<Resolution> {
    [
        ("SQ_ACCUM_PREV", Resolution::Low),
        ("SQ_ACCUM_PREV_HIRES", Resolution::High),
    ]
    .into_iter()
    .find_map(|(known, resolution)| known.eq_ignore_ascii_case(name).then_some(resolution))
}

impl Resolver<'_> {
    fn leaf(&mut self, leaf: &Expr) -> Result<Expr, String> {
        let (name, accumulate) = match leaf {
            Expr::Accumulate(name, resolution) => (name, Some(*resolution)),
            Expr::Name(name) => (name, None),
            _ => return Ok(leaf.clone()),
        };
        self.names += 1;
        if self.names > MOST_NAMES || self.path.len() > DEEPEST {
            return Err(format!(
                "it is made of more than {MOST_NAMES} names, or {DEEPEST} metrics deep"
            ));
        }
        if let Some(resolution) = accumulator(name).filter(|_| !self.path.is_empty()) {
            let level = self.last_of_sq.ok_or_else(|| {
                format!(
                    "its {name} follows no SQ counter; accumulate(X, HIGH_RES) says what to add up"
                )
            })?;
            return self.leaf(&Expr::Accumulate(level.to_owned(), resolution));
        }
        let catalog = self.catalog;
        match catalog
            .exactly(name)
            .map(|it| (it.name.as_str(), &it.source))
        {
            Some((own_name, source @ Source::Hardware { block, event }))
                if accumulate.is_none() || block == "SQ" =>
            {
                self.last_of_sq = (block == "SQ").then_some(own_name).or(self.last_of_sq);
                // Two names for one event share its slot.
                let first = catalog
                    .definitions
                    .iter()
                    .find(|other| other.source == *source)
                    .map_or(name, |it| &it.name);
                let leaf = accumulate.map_or(Expr::Name(first.clone()), |resolution| {
                    Expr::Accumulate(first.clone(), resolution)
                });
                self.events.insert(Event {
                    block: block.clone(),
                    number: *event,
                    accumulate,
                    name: leaf.to_string(),
                });
                Ok(leaf)
            }
            _ if accumulate.is_some() => Err(format!(
                "accumulate takes only SQ counters, and {name} is not one"
            )),
            Some((name, Source::Derived(_))) if self.path.contains(&name) => Err(format!(
                "it is defined in a circle: {} -> {name}",
                self.path.join(" -> ")
            )),
            Some((name, Source::Derived(text))) => {
                let parsed = Expr::parse(text)
                    .map_err(|cause| format!("in the expression of {name}, {cause}"))?;
                self.path.push(name);
                let expanded = parsed.with_leaves(&mut |leaf| self.leaf(leaf));
                self.path.pop();
                expanded
            }
            Some((name, Source::Faulty(cause))) if !self.path.is_empty() => {
                Err(format!("it needs {name}, and {cause}"))
            }
            Some((_, Source::Faulty(cause))) => Err(cause.clone()),
            _ if CONSTANTS.contains(&name.as_str()) => Ok(leaf.clone()),
            _ => Err(format!(
                "it needs {name}, which {} does not have",
                catalog.arch
            )),
        }
    }
}

/// Up to three of the `known` names that `name` may be a misspelling of, the likeliest first.
pub fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let name = name.to_ascii_uppercase();
    let mut near: Vec<(f64, &str)> = known
        .map(|known| {
            (
                strsim::normalized_damerau_levenshtein(&name, &known.to_ascii_uppercase()),
                known,
            )
        })
        .filter(|(likeness, known)| *likeness >= 0.6 || known.contains(&name))
        .collect();
    near.sort_by(|left, right| right.0.total_cmp(&left.0));
    let best = near.first().map_or(0.0, |(likeness, _)| *likeness);
    near.iter()
        .take(3)
        .filter(|(likeness, _)| *likeness > best - 0.15)
        .map(|(_, name)| *name)
        .collect()
}

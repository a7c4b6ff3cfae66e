//! The counters of one architecture, and the hardware events that each comes down to.

use std::collections::{BTreeSet, HashMap};

use crate::builtin::CONSTANTS;
use crate::definitions::{Definition, DefinitionError, Source};
use crate::event::Event;
use crate::expression::{Expr, Resolution};
use crate::parser::SyntaxError;

// The limits on a metric that is made of other metrics.
const MOST_LEVELS: usize = 16;
const MOST_NAMES: usize = 4096;

/// A counter or a derived metric, in terms of events and constants alone.
#[derive(Clone, Debug)]
pub struct Metric {
    pub expression: Expr,
    pub events: BTreeSet<Event>,
}

/// Why a counter cannot be counted. The caller puts the counter's name before each message.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ResolveError {
    #[error("it needs {name}, which {arch} does not have")]
    MissingInput { name: String, arch: String },
    #[error(transparent)]
    Faulty(DefinitionError),
    #[error("it needs {name}, and {cause}")]
    FaultyInput {
        name: String,
        cause: DefinitionError,
    },
    #[error("in the expression of {name}, {cause}")]
    Syntax { name: String, cause: SyntaxError },
    #[error("it is defined in a circle: {}", path.join(" -> "))]
    Circular { path: Vec<String> },
    #[error("it is made of more than {MOST_NAMES} names, or {MOST_LEVELS} metrics deep")]
    TooManyNames,
    /// Written out in full, the expression exceeds the parser's limits.
    #[error(transparent)]
    TooLargeExpanded(SyntaxError),
    #[error("accumulate takes only SQ counters, and {name} is not one")]
    NotAccumulable { name: String },
    #[error("its {name} follows no SQ counter; accumulate(X, HIGH_RES) says what to add up")]
    NoLevelInExpression { name: String },
    #[error("it adds up the SQ counter that is named before it, and there is none")]
    NoLevelInRequest,
}

pub struct Catalog {
    pub arch: String,
    pub definitions: Vec<Definition>,
    by_name: HashMap<String, usize>,
}

impl Catalog {
    /// The first definition of each name counts.
    pub(crate) fn new(arch: &str, definitions: impl IntoIterator<Item = Definition>) -> Self {
        let mut catalog = Self {
            arch: arch.to_owned(),
            definitions: Vec::new(),
            by_name: HashMap::new(),
        };
        for definition in definitions {
            catalog
                .by_name
                .entry(definition.name.clone())
                .or_insert_with(|| {
                    catalog.definitions.push(definition);
                    catalog.definitions.len() - 1
                });
        }
        catalog
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.definitions
            .iter()
            .map(|definition| definition.name.as_str())
            .chain(CONSTANTS)
    }

    /// A name as the catalog spells it. Letter case counts only where two names differ in nothing
    /// else.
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

    /// Expands the counter or metric with exactly this name.
    pub fn resolve(&self, name: &str) -> Result<Metric, ResolveError> {
        self.resolve_leaf(&Expr::Name(name.to_owned()))
    }

    /// Expands a name, or an `accumulate` of a name.
    pub(crate) fn resolve_leaf(&self, leaf: &Expr) -> Result<Metric, ResolveError> {
        let mut resolver = Resolver {
            catalog: self,
            path: Vec::new(),
            events: BTreeSet::new(),
            names_seen: 0,
            last_sq_counter: None,
        };
        let expression = resolver.expand(leaf)?;
        // The merge gets the expression as text, and must be able to parse that.
        Expr::parse(&expression.to_string()).map_err(ResolveError::TooLargeExpanded)?;
        Ok(Metric {
            expression,
            events: resolver.events,
        })
    }

    fn definition(&self, name: &str) -> Option<&Definition> {
        self.by_name
            .get(name)
            .map(|index| &self.definitions[*index])
    }
}

/// The resolution of `SQ_ACCUM_PREV` or `SQ_ACCUM_PREV_HIRES`, and `None` for any other name.
///
/// In hardware these add up the counter in the slot before their own. Slots do not follow the order
/// of a request, so here they stand for `accumulate` of the SQ counter that is named before them.
pub(crate) fn accumulator_resolution(name: &str) -> Option<Resolution> {
    [
        ("SQ_ACCUM_PREV", Resolution::Low),
        ("SQ_ACCUM_PREV_HIRES", Resolution::High),
    ]
    .into_iter()
    .find_map(|(known, resolution)| known.eq_ignore_ascii_case(name).then_some(resolution))
}

/// The expansion of one metric.
struct Resolver<'a> {
    catalog: &'a Catalog,
    /// The metrics that are being expanded, the outermost first.
    path: Vec<&'a str>,
    events: BTreeSet<Event>,
    names_seen: usize,
    last_sq_counter: Option<&'a str>,
}

impl<'a> Resolver<'a> {
    fn expand(&mut self, leaf: &Expr) -> Result<Expr, ResolveError> {
        let (name, accumulate) = match leaf {
            Expr::Accumulate(name, resolution) => (name, Some(*resolution)),
            Expr::Name(name) => (name, None),
            _ => return Ok(leaf.clone()),
        };
        self.names_seen += 1;
        if self.names_seen > MOST_NAMES || self.path.len() > MOST_LEVELS {
            return Err(ResolveError::TooManyNames);
        }
        let is_input = !self.path.is_empty();
        if is_input && let Some(resolution) = accumulator_resolution(name) {
            let Some(level) = self.last_sq_counter else {
                return Err(ResolveError::NoLevelInExpression { name: name.clone() });
            };
            return self.expand(&Expr::Accumulate(level.to_owned(), resolution));
        }
        let definition = self.catalog.definition(name);
        match definition.map(|definition| (definition, &definition.source)) {
            Some((definition, Source::Hardware { block, event }))
                if accumulate.is_none() || block == "SQ" =>
            {
                Ok(self.add_event(definition, block, *event, accumulate))
            }
            _ if accumulate.is_some() => Err(ResolveError::NotAccumulable { name: name.clone() }),
            Some((definition, Source::Derived(text))) => {
                self.expand_derived(&definition.name, text)
            }
            Some((_, &Source::Faulty(cause))) if is_input => Err(ResolveError::FaultyInput {
                name: name.clone(),
                cause,
            }),
            Some((_, &Source::Faulty(cause))) => Err(ResolveError::Faulty(cause)),
            _ if CONSTANTS.contains(&name.as_str()) => Ok(leaf.clone()),
            _ => Err(ResolveError::MissingInput {
                name: name.clone(),
                arch: self.catalog.arch.clone(),
            }),
        }
    }

    /// Returns the leaf that stands for the event.
    fn add_event(
        &mut self,
        definition: &'a Definition,
        block: &str,
        number: u32,
        accumulate: Option<Resolution>,
    ) -> Expr {
        if block == "SQ" {
            self.last_sq_counter = Some(&definition.name);
        }
        // Two names for one event share its slot, under the first name.
        let first = self
            .catalog
            .definitions
            .iter()
            .find(|other| other.source == definition.source);
        let name = first.unwrap_or(definition).name.clone();
        let leaf = match accumulate {
            Some(resolution) => Expr::Accumulate(name, resolution),
            None => Expr::Name(name),
        };
        self.events.insert(Event {
            block: block.to_owned(),
            number,
            accumulate,
            name: leaf.to_string(),
        });
        leaf
    }

    fn expand_derived(&mut self, name: &'a str, text: &str) -> Result<Expr, ResolveError> {
        if self.path.contains(&name) {
            let path = self
                .path
                .iter()
                .copied()
                .chain([name])
                .map(str::to_owned)
                .collect();
            return Err(ResolveError::Circular { path });
        }
        let parsed = Expr::parse(text).map_err(|cause| ResolveError::Syntax {
            name: name.to_owned(),
            cause,
        })?;
        self.path.push(name);
        let expanded = parsed.with_leaves(&mut |leaf| self.expand(leaf));
        self.path.pop();
        expanded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Resolves the metric `M`, whose expression is `text`.
    fn resolve(text: &str) -> Result<Metric, ResolveError> {
        let hardware = |block: &str, event| Source::Hardware {
            block: block.into(),
            event,
        };
        let sources = [
            ("M", Source::Derived(text.into())),
            ("LEVEL", hardware("SQ", 5)),
            ("HIT", hardware("TCC", 17)),
            ("ALIAS", hardware("TCC", 17)),
            ("HITS", Source::Derived("reduce(HIT,sum)".into())),
            ("LOOP", Source::Derived("M".into())),
            ("BROKEN", Source::Faulty(DefinitionError::NoSource)),
        ];
        let definitions = sources.map(|(name, source)| Definition {
            name: name.into(),
            source,
            description: String::new(),
        });
        Catalog::new("gfx000", definitions).resolve("M")
    }

    #[test]
    fn a_metric_comes_down_to_events_and_two_names_for_an_event_share_it() {
        let metric = resolve("HITS/simd_count+ALIAS").unwrap();
        assert_eq!(
            metric.expression.to_string(),
            "reduce(HIT,sum)/simd_count+HIT"
        );
        let events: Vec<_> = metric
            .events
            .iter()
            .map(|event| (&*event.block, event.number))
            .collect();
        assert_eq!(events, [("TCC", 17)]);
    }

    #[test]
    fn an_accumulator_adds_up_the_last_sq_counter_before_it() {
        let metric = resolve("LEVEL*HIT+SQ_ACCUM_PREV_HIRES").unwrap();
        assert_eq!(
            metric.expression.to_string(),
            "LEVEL*HIT+accumulate(LEVEL,HIGH_RES)"
        );
    }

    #[test]
    fn each_faulty_metric_says_why() {
        let messages = [
            "MISS",
            "BROKEN",
            "HIT+",
            "LOOP",
            "accumulate(HIT,LOW_RES)",
            "SQ_ACCUM_PREV",
        ]
        .map(|text| format!("{text}  =>  {}", resolve(text).unwrap_err()));
        insta::assert_snapshot!(messages.join("\n"));
    }
}

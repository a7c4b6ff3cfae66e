//! A counter as a user names it: `TCC_HIT`, `TCC_HIT[3]`, `rocm:::TCC_HIT:device=1:instance=3`.

use crate::catalog::{Catalog, Metric, ResolveError, accumulator_resolution};
use crate::dimensions::{DIMENSIONS, axis_of};
use crate::expression::Expr;

const LONGEST_SPEC: usize = 256;
/// The prefixes of PAPI's two components for AMD GPUs.
const PAPI_PREFIXES: [&str; 2] = ["rocm:::", "rocp_sdk:::"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CounterSpec {
    pub name: String,
    /// The GPU's index, as `list-agents` shows it.
    pub device: Option<u32>,
    instance: Option<u32>,
    /// Qualifiers such as `:xcc=2`, each as an axis and a position along it.
    positions: Vec<(usize, u32)>,
    /// For `SQ_ACCUM_PREV` and `SQ_ACCUM_PREV_HIRES`: the counter that is added up.
    pub level: Option<String>,
}

/// What a [`CounterSpec`] means on one architecture.
pub struct Column {
    /// The name in output files. It has no device, since each row names its own.
    pub name: String,
    pub metric: Result<Metric, ResolveError>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SpecError {
    #[error("a counter name of {0} bytes is longer than the limit of {LONGEST_SPEC}")]
    TooLong(usize),
    #[error("{}: {cause}", spec.escape_debug())]
    Qualifier { spec: String, cause: QualifierError },
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum QualifierError {
    #[error("a qualifier is written as :device=1 or :instance=3")]
    NoValue,
    #[error("{0:?} is not an index from 0")]
    BadIndex(String),
    #[error("{0} is not a qualifier; there are device, instance and the dimensions' names")]
    UnknownKey(String),
    #[error("its {0} is given twice")]
    Repeated(String),
}

/// Splits a list of counters at spaces and commas.
pub fn split_names(list: &str) -> impl Iterator<Item = &str> {
    list.split(|letter: char| letter == ',' || letter.is_whitespace())
        .filter(|name| !name.is_empty())
}

impl CounterSpec {
    pub fn parse(text: &str) -> Result<Self, SpecError> {
        if text.len() > LONGEST_SPEC {
            return Err(SpecError::TooLong(text.len()));
        }
        let without_prefix = PAPI_PREFIXES
            .iter()
            .find_map(|prefix| text.strip_prefix(prefix));
        Self::parse_without_prefix(without_prefix.unwrap_or(text)).map_err(|cause| {
            SpecError::Qualifier {
                spec: text.to_owned(),
                cause,
            }
        })
    }

    fn parse_without_prefix(text: &str) -> Result<Self, QualifierError> {
        let index = |text: &str| {
            text.parse()
                .map_err(|_| QualifierError::BadIndex(text.to_owned()))
        };
        let mut parts = text.split(':');
        let first = parts.next().unwrap_or_default();
        let (name, instance) = match first
            .strip_suffix(']')
            .and_then(|rest| rest.split_once('['))
        {
            Some((name, instance)) => (name, Some(index(instance)?)),
            None => (first, None),
        };
        let mut spec = Self {
            name: name.to_owned(),
            instance,
            ..Self::default()
        };
        for qualifier in parts {
            let (key, value) = qualifier.split_once('=').ok_or(QualifierError::NoValue)?;
            let previous = match key.to_ascii_lowercase().as_str() {
                "device" => spec.device.replace(index(value)?),
                "instance" => spec.instance.replace(index(value)?),
                _ => {
                    let axis =
                        axis_of(key).map_err(|_| QualifierError::UnknownKey(key.to_owned()))?;
                    spec.positions.push((axis, index(value)?));
                    None
                }
            };
            if previous.is_some() {
                return Err(QualifierError::Repeated(key.to_owned()));
            }
        }
        Ok(spec)
    }

    /// Gives an accumulator its `level`: the last SQ counter for the same GPU among the `earlier`
    /// counters of its list.
    pub fn after<'a>(mut self, mut earlier: impl DoubleEndedIterator<Item = &'a Self>) -> Self {
        let is_level = |other: &&Self| {
            let devices = other.device.zip(self.device);
            other.name.to_ascii_uppercase().starts_with("SQ")
                && accumulator_resolution(&other.name).is_none()
                && devices.is_none_or(|(theirs, ours)| theirs == ours)
        };
        let level = accumulator_resolution(&self.name).and_then(|_| earlier.rfind(is_level));
        self.level = level.map(|level| level.name.to_ascii_uppercase());
        self
    }

    /// Returns `None` if the catalog has no such counter.
    pub fn column(&self, catalog: &Catalog) -> Option<Column> {
        // A file of definitions may itself have a name such as `TCC_HIT[3]`.
        let indexed_name = self
            .instance
            .and_then(|index| catalog.spelling(&format!("{}[{index}]", self.name)));
        let instance = self.instance.filter(|_| indexed_name.is_none());
        let counter = indexed_name.or_else(|| catalog.spelling(&self.name))?;
        let metric = match (accumulator_resolution(counter), &self.level) {
            (Some(resolution), Some(level)) => {
                catalog.resolve_leaf(&Expr::Accumulate(level.clone(), resolution))
            }
            (Some(_), None) => Err(ResolveError::NoLevelInRequest),
            (None, _) => catalog.resolve(counter),
        };
        let mut name = counter.to_owned();
        for (axis, position) in &self.positions {
            name += &format!(":{}={position}", DIMENSIONS[*axis]);
        }
        name.extend(instance.map(|index| format!("[{index}]")));
        let metric = metric.map(|metric| Metric {
            expression: self.narrowed(metric.expression, instance),
            events: metric.events,
        });
        Some(Column { name, metric })
    }

    fn narrowed(&self, mut expression: Expr, instance: Option<u32>) -> Expr {
        if !self.positions.is_empty() {
            let picks = self
                .positions
                .iter()
                .map(|(axis, position)| (*axis, vec![*position]));
            expression = Expr::Select(Box::new(expression), picks.collect());
        }
        match instance {
            Some(index) => Expr::Instance(Box::new(expression), index),
            None => expression,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::library::Library;

    /// The name of the last counter's column on gfx942, and its expression or its error.
    fn last_column(list: &str) -> [String; 2] {
        let mut specs: Vec<_> = split_names(list)
            .map(|text| CounterSpec::parse(text).unwrap())
            .collect();
        let last = specs.pop().unwrap().after(specs.iter());
        let column = last
            .column(&Library::default().catalog("gfx942").unwrap())
            .unwrap();
        match column.metric {
            Ok(metric) => [column.name, metric.expression.to_string()],
            Err(error) => [column.name, error.to_string()],
        }
    }

    #[test]
    fn the_spellings_of_papi_and_rocprofv3_mean_the_same() {
        for text in [
            "TCC_HIT[3]",
            "tcc_hit:instance=3",
            "rocm:::TCC_HIT:device=1:instance=3",
            "TCC_HIT[3]:device=0",
        ] {
            assert_eq!(last_column(text), ["TCC_HIT[3]", "instance(TCC_HIT,3)"]);
        }
        assert_eq!(
            last_column("rocp_sdk:::SQ_WAVES:xcc=2"),
            [
                "SQ_WAVES:DIMENSION_XCC=2",
                "select(SQ_WAVES,[DIMENSION_XCC=[2]])"
            ]
        );
    }

    #[test]
    fn an_accumulator_adds_up_the_last_sq_counter_of_its_own_gpu() {
        let list = "SQ_LEVEL_WAVES,SQ_WAVES:device=1,TCC_HIT,SQ_ACCUM_PREV_HIRES:device=0";
        assert_eq!(last_column(list)[1], "accumulate(SQ_LEVEL_WAVES,HIGH_RES)");
        assert!(last_column("TCC_HIT SQ_ACCUM_PREV_HIRES")[1].ends_with("and there is none"));
    }

    #[test]
    fn a_wrong_qualifier_is_named() {
        let messages = [
            "A:gpu=1",
            "A:device",
            "A[-1]",
            "A[1]:instance=2",
            &"A".repeat(999),
        ]
        .map(|text| CounterSpec::parse(text).unwrap_err().to_string());
        insta::assert_snapshot!(messages.join("\n"));
    }
}

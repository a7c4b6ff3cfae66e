//! A counter as a user names it: `TCC_HIT`, `TCC_HIT[3]`, `rocm:::TCC_HIT:device=1:instance=3`.

use crate::catalog::accumulator;
use crate::expression::dimension;
use crate::{Catalog, DIMENSIONS, Expr, Metric};

const LONGEST_NAME: usize = 256;
/// PAPI's two components.
const PREFIXES: [&str; 2] = ["rocm:::", "rocp_sdk:::"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wanted {
    pub name: String,
    /// The index that `list-agents` shows.
    pub device: Option<u32>,
    instance: Option<u32>,
    positions: Vec<(usize, Vec<u32>)>,
    /// The counter that it adds up, if it is `SQ_ACCUM_PREV` or `SQ_ACCUM_PREV_HIRES`.
    pub level: Option<String>,
}

/// Splits words on spaces and commas.
pub fn split_names(words: &str) -> impl Iterator<Item = &str> {
    words
        .split(|letter: char| letter == ',' || letter.is_whitespace())
        .filter(|name| !name.is_empty())
}

impl Wanted {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > LONGEST_NAME {
            return Err(format!(
                "a counter name of {} bytes is longer than the limit of {LONGEST_NAME}",
                text.len()
            ));
        }
        Self::parse_bare(
            PREFIXES
                .iter()
                .find_map(|prefix| text.strip_prefix(prefix))
                .unwrap_or(text),
        )
        .map_err(|cause| format!("{}: {cause}", text.escape_debug()))
    }

    fn parse_bare(text: &str) -> Result<Self, String> {
        let number = |text: &str| {
            text.parse::<u32>()
                .map_err(|_| format!("{text:?} is not an index from 0"))
        };
        let mut parts = text.split(':');
        let first = parts.next().unwrap_or_default();
        let (name, index) = first
            .strip_suffix(']')
            .and_then(|rest| rest.split_once('['))
            .unzip();
        let mut wanted = Self {
            name: name.unwrap_or(first).to_owned(),
            instance: index.map(number).transpose()?,
            ..Self::default()
        };
        for qualifier in parts {
            let (key, value) = qualifier
                .split_once('=')
                .ok_or("a qualifier is written as :device=1 or :instance=3")?;
            let before = match key.to_ascii_lowercase().as_str() {
                "device" => wanted.device.replace(number(value)?),
                "instance" => wanted.instance.replace(number(value)?),
                _ => {
                    let axis = dimension(key).map_err(|_| format!("{key} is not a qualifier; there are device, instance and the dimensions' names"))?;
                    wanted.positions.push((axis, vec![number(value)?]));
                    None
                }
            };
            if before.is_some() {
                return Err(format!("its {key} is given twice"));
            }
        }
        Ok(wanted)
    }

    /// Takes note of the names that come before it in its list.
    pub fn after<'a>(mut self, earlier: impl DoubleEndedIterator<Item = &'a Self>) -> Self {
        let is_level = |other: &&Self| {
            other.name.to_ascii_uppercase().starts_with("SQ")
                && accumulator(&other.name).is_none()
                && other
                    .device
                    .zip(self.device)
                    .is_none_or(|(theirs, ours)| theirs == ours)
        };
        let level = accumulator(&self.name).and_then(|_| earlier.rev().find(is_level));
        self.level = level.map(|level| level.name.to_ascii_uppercase());
        self
    }

    /// Its name in files, which has no device since each row names its own, and its metric. `None` if it is unknown.
    pub fn resolve(&self, catalog: &Catalog) -> Option<(String, Result<Metric, String>)> {
        // A file of definitions may itself have a name such as `TCC_HIT[3]`.
        let indexed = self
            .instance
            .and_then(|index| catalog.spelling(&format!("{}[{index}]", self.name)));
        let name = indexed.or_else(|| catalog.spelling(&self.name))?;
        let mut column = name.to_owned();
        let mut metric = match (accumulator(name), &self.level) {
            (Some(resolution), Some(level)) => {
                catalog.resolve_leaf(&Expr::Accumulate(level.clone(), resolution))
            }
            (Some(_), None) => Err(
                "it adds up the SQ counter that is named before it, and there is none".to_owned(),
            ),
            (None, _) => catalog.resolve(name),
        };
        let mut narrow = |by: &dyn Fn(Box<Expr>) -> Expr| {
            metric
                .iter_mut()
                .for_each(|metric| metric.expression = by(Box::new(metric.expression.clone())));
        };
        if !self.positions.is_empty() {
            narrow(&|of| Expr::Select(of, self.positions.clone()));
            column.extend(
                self.positions
                    .iter()
                    .map(|(axis, at)| format!(":{}={}", DIMENSIONS[*axis], at[0])),
            );
        }
        if let Some(index) = self.instance.filter(|_| indexed.is_none()) {
            narrow(&|of| Expr::Instance(of, index));
            column += &format!("[{index}]");
        }
        Some((column, metric))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Library;

    fn resolved(text: &str) -> (String, String) {
        let (column, metric) = Wanted::parse(text)
            .unwrap()
            .resolve(&Library::default().catalog("gfx942").unwrap())
            .unwrap();
        (column, metric.unwrap().expression.to_string())
    }

    #[test]
    fn papi_s_and_rocprofv3_s_spellings_mean_the_same() {
        for text in [
            "TCC_HIT[3]",
            "tcc_hit:instance=3",
            "rocm:::TCC_HIT:device=1:instance=3",
            "TCC_HIT[3]:device=0",
        ] {
            assert_eq!(
                resolved(text),
                ("TCC_HIT[3]".into(), "instance(TCC_HIT,3)".into())
            );
        }
        assert_eq!(
            resolved("rocp_sdk:::SQ_WAVES:xcc=2").0,
            "SQ_WAVES:DIMENSION_XCC=2"
        );
    }

    #[test]
    fn a_wrong_qualifier_is_named() {
        for (text, fault) in [
            ("A:gpu=1", "gpu is not a qualifier"),
            ("A[-1]", "not an index"),
            ("A[1]:instance=2", "given twice"),
            (&"A".repeat(999), "limit of 256"),
        ] {
            assert!(Wanted::parse(text).unwrap_err().contains(fault), "{text}");
        }
    }
}

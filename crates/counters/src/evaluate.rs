//! Working out a metric from the values of one dispatch, as rocprofiler-sdk does.
//!
//! Shapes are the same for every dispatch, so an expression is compiled once into lists of indexes.

use std::collections::BTreeMap;

use crate::Expr;
use crate::expression::Reduction;

/// From the outermost to the innermost, which is the order that numbers a counter's instances.
pub const DIMENSIONS: [&str; 6] = [
    "DIMENSION_XCC",
    "DIMENSION_AID",
    "DIMENSION_SHADER_ENGINE",
    "DIMENSION_SHADER_ARRAY",
    "DIMENSION_WGP",
    "DIMENSION_INSTANCE",
];

/// Where a value is in each of the dimensions that it has.
pub type Position = [Option<u32>; DIMENSIONS.len()];

/// What a name stands for.
pub enum Shape {
    Constant(f64),
    /// Each instance's position, and its index among a dispatch's values.
    Counter(Vec<(Position, usize)>),
    /// The index of one value that holds the bits of a float.
    Real(usize),
}

#[derive(Debug)]
enum Step {
    Constant(f64),
    Gather(Vec<usize>),
    Real(usize),
    Binary(char, Box<Step>, Box<Step>),
    /// Each result comes from a group of its operand's values.
    Fold(Box<Step>, Reduction, Vec<Vec<usize>>),
}

#[derive(Debug)]
pub struct Program {
    step: Step,
    /// Those of its results, in ascending order.
    pub positions: Vec<Position>,
}

impl Program {
    /// The error is `None` if `shape_of` does not know a name.
    pub fn compile(
        expression: &Expr,
        shape_of: &impl Fn(&str) -> Option<Shape>,
    ) -> Result<Self, Option<String>> {
        let scalar = |value: f64| Self {
            step: Step::Constant(value),
            positions: vec![Position::default()],
        };
        match expression {
            Expr::Number(number) => Ok(scalar(*number)),
            Expr::Name(_) | Expr::Accumulate(..) => match shape_of(&expression.to_string()) {
                Some(Shape::Constant(value)) => Ok(scalar(value)),
                Some(Shape::Real(index)) => Ok(Self {
                    step: Step::Real(index),
                    ..scalar(0.0)
                }),
                Some(Shape::Counter(mut instances)) if !instances.is_empty() => {
                    instances.sort_unstable();
                    let (positions, indexes) = instances.into_iter().unzip();
                    Ok(Self {
                        step: Step::Gather(indexes),
                        positions,
                    })
                }
                _ => Err(None),
            },
            Expr::Binary(operator, left, right) => {
                let (left, right) = (
                    Self::compile(left, shape_of)?,
                    Self::compile(right, shape_of)?,
                );
                let positions = match (left.positions.len(), right.positions.len()) {
                    (lefts, rights) if rights == 1 || lefts == rights => left.positions,
                    (1, _) => right.positions,
                    (lefts, rights) => {
                        return Err(Some(format!(
                            "`{operator}` has {lefts} values on its left and {rights} on its right"
                        )));
                    }
                };
                Ok(Self {
                    step: Step::Binary(*operator, Box::new(left.step), Box::new(right.step)),
                    positions,
                })
            }
            Expr::Reduce(of, how, over) => {
                let of = Self::compile(of, shape_of)?;
                let mut groups: BTreeMap<Position, Vec<usize>> = BTreeMap::new();
                for (index, position) in of.positions.iter().enumerate() {
                    let kept = std::array::from_fn(|axis| {
                        position[axis].filter(|_| !over.is_empty() && !over.contains(&axis))
                    });
                    groups.entry(kept).or_default().push(index);
                }
                let (positions, groups) = groups.into_iter().unzip();
                Ok(Self {
                    step: Step::Fold(Box::new(of.step), *how, groups),
                    positions,
                })
            }
            Expr::Select(of, picks) => {
                let of = Self::compile(of, shape_of)?;
                for (axis, wanted) in picks {
                    let last = of
                        .positions
                        .iter()
                        .filter_map(|position| position[*axis])
                        .max()
                        .unwrap_or(0);
                    if let Some(beyond) = wanted.iter().find(|at| **at > last) {
                        return Err(Some(format!(
                            "{} {beyond} is out of range; it has 0 to {last}",
                            DIMENSIONS[*axis]
                        )));
                    }
                }
                let mut kept = of.keep(|_, position| {
                    picks
                        .iter()
                        .all(|(axis, wanted)| wanted.contains(&position[*axis].unwrap_or(0)))
                });
                for (axis, _) in picks.iter().filter(|(_, wanted)| wanted.len() == 1) {
                    kept.positions
                        .iter_mut()
                        .for_each(|position| position[*axis] = None);
                }
                Some(kept)
                    .filter(|kept| !kept.positions.is_empty())
                    .ok_or(Some("select leaves no value".to_owned()))
            }
            Expr::Instance(of, number) => match Self::compile(of, shape_of)? {
                of if (*number as usize) < of.positions.len() => {
                    Ok(of.keep(|index, _| index == *number as usize))
                }
                of => Err(Some(format!(
                    "instance {number} is out of range; it has 0 to {}",
                    of.positions.len() - 1
                ))),
            },
        }
    }

    fn keep(self, wanted: impl Fn(usize, &Position) -> bool) -> Self {
        let kept = self
            .positions
            .into_iter()
            .enumerate()
            .filter(|(index, position)| wanted(*index, position));
        let (groups, positions) = kept
            .map(|(index, position)| (vec![index], position))
            .unzip();
        Self {
            step: Step::Fold(Box::new(self.step), Reduction::Sum, groups),
            positions,
        }
    }

    /// The indexes of its values, if it is a hardware counter as it was read.
    pub fn as_counts(&self) -> Option<&[usize]> {
        if let Step::Gather(indexes) = &self.step {
            Some(indexes)
        } else {
            None
        }
    }

    /// A result for each position. Where it divides by zero, that is NaN.
    pub fn run(&self, values: &[u64]) -> Vec<f64> {
        self.step.run(values)
    }
}

impl Step {
    fn run(&self, values: &[u64]) -> Vec<f64> {
        match self {
            Self::Constant(value) => vec![*value],
            Self::Real(index) => {
                vec![
                    values
                        .get(*index)
                        .map_or(f64::NAN, |bits| f64::from_bits(*bits)),
                ]
            }
            Self::Gather(indexes) => indexes
                .iter()
                .map(|index| values.get(*index).map_or(f64::NAN, |value| *value as f64))
                .collect(),
            Self::Binary(operator, left, right) => {
                let (left, right) = (left.run(values), right.run(values));
                let pairs = left
                    .iter()
                    .cycle()
                    .zip(right.iter().cycle())
                    .take(left.len().max(right.len()));
                let apply = |(left, right): (&f64, &f64)| match operator {
                    '+' => left + right,
                    '-' => left - right,
                    '*' => left * right,
                    _ if *right == 0.0 => f64::NAN,
                    _ => left / right,
                };
                pairs.map(apply).collect()
            }
            Self::Fold(of, how, groups) => {
                let of = of.run(values);
                let fold = |group: &Vec<usize>| {
                    let members = || group.iter().map(|index| of[*index]);
                    match (how, members().sum::<f64>()) {
                        (_, sum) if sum.is_nan() => sum,
                        (Reduction::Sum, sum) => sum,
                        (Reduction::Mean, sum) => sum / group.len() as f64,
                        (Reduction::Min, _) => members().fold(f64::INFINITY, f64::min),
                        (Reduction::Max, _) => members().fold(f64::NEG_INFINITY, f64::max),
                    }
                };
                groups.iter().map(fold).collect()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A has two XCCs of three instances, read as 1 to 6 in the reverse order. B has one value, 0.
    fn results(text: &str) -> Result<Vec<f64>, Option<String>> {
        let shape_of = |name: &str| match name {
            "A" => Some(Shape::Counter(
                (0..6)
                    .map(|at| {
                        (
                            [Some(at / 3), None, None, None, None, Some(at % 3)],
                            5 - at as usize,
                        )
                    })
                    .collect(),
            )),
            "B" => Some(Shape::Counter(vec![(Position::default(), 6)])),
            "simd_count" => Some(Shape::Constant(10.0)),
            _ => None,
        };
        Ok(Program::compile(&Expr::parse(text).unwrap(), &shape_of)?.run(&[6, 5, 4, 3, 2, 1, 0]))
    }

    #[test]
    fn operators_go_by_instance_and_reductions_by_dimension() {
        for (text, expected) in [
            ("simd_count-A*A/2", &[9.5, 8.0, 5.5, 2.0, -2.5, -8.0][..]),
            (
                "reduce(A,sum)+reduce(A,avr)*reduce(A,max)-reduce(A,min)",
                &[41.0],
            ),
            ("reduce(A,sum,[DIMENSION_XCC])", &[5.0, 7.0, 9.0]),
            ("reduce(A,max,[DIMENSION_INSTANCE])", &[3.0, 6.0]),
            (
                "select(A,[DIMENSION_XCC=[1],DIMENSION_INSTANCE=[0,2]])",
                &[4.0, 6.0],
            ),
            ("instance(A,4)", &[5.0]),
        ] {
            assert_eq!(results(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_division_by_zero_stays_unknown_and_wrong_shapes_are_named() {
        assert!(results("reduce(A/B,max)*0").unwrap()[0].is_nan());
        assert_eq!(results("A+C"), Err(None));
        assert_eq!(
            results("instance(A,6)"),
            Err(Some("instance 6 is out of range; it has 0 to 5".into()))
        );
        assert!(
            results("A+reduce(A,sum,[DIMENSION_XCC])")
                .unwrap_err()
                .unwrap()
                .contains("6 values on its left and 3")
        );
    }
}

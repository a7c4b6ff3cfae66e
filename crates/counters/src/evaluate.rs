//! Working out a metric from the values of one dispatch, as rocprofiler-sdk does.
//!
//! Counters have the same instances in every dispatch, so an expression is compiled once into lists
//! of indexes.

use std::collections::BTreeMap;

use crate::dimensions::{DIMENSIONS, Position};
use crate::expression::{Expr, Operator, Reduction};

/// What a name in an expression stands for.
pub enum Shape {
    Constant(f64),
    /// Each instance's position, and its index among a dispatch's values.
    Counter(Vec<(Position, usize)>),
    /// The index of one value that holds the bits of a float.
    Real(usize),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum CompileError {
    /// A name has no shape, or no instances.
    #[error("the GPU gives no values for it")]
    NoValues,
    #[error("`{operator}` has {left} values on its left and {right} on its right")]
    UnequalOperands {
        operator: Operator,
        left: usize,
        right: usize,
    },
    #[error("{dimension} {position} is out of range; it has 0 to {last}")]
    PositionOutOfRange {
        dimension: &'static str,
        position: u32,
        last: u32,
    },
    #[error("instance {number} is out of range; it has 0 to {last}")]
    InstanceOutOfRange { number: u32, last: usize },
    #[error("select leaves no value")]
    EmptySelection,
}

#[derive(Debug)]
enum Step {
    Constant(f64),
    /// Takes the dispatch's values at these indexes.
    Gather(Vec<usize>),
    Real(usize),
    Binary(Operator, Box<Step>, Box<Step>),
    /// Each result comes from one group of indexes into the operand's results.
    Fold(Box<Step>, Reduction, Vec<Vec<usize>>),
}

/// A compiled expression.
#[derive(Debug)]
pub struct Program {
    step: Step,
    /// The positions of the results, in ascending order.
    pub positions: Vec<Position>,
}

impl Program {
    /// `shape_of` is asked about each name, and about each `accumulate(...)` as text.
    pub fn new(
        expression: &Expr,
        shape_of: &impl Fn(&str) -> Option<Shape>,
    ) -> Result<Self, CompileError> {
        let compile = |operand| Self::new(operand, shape_of);
        match expression {
            Expr::Number(number) => Ok(Self::scalar(Step::Constant(*number))),
            Expr::Name(_) | Expr::Accumulate(..) => Self::leaf(shape_of(&expression.to_string())),
            Expr::Binary(operator, left, right) => {
                Self::binary(*operator, compile(left)?, compile(right)?)
            }
            Expr::Reduce(operand, reduction, axes) => {
                Ok(compile(operand)?.reduce(*reduction, axes))
            }
            Expr::Select(operand, picks) => compile(operand)?.select(picks),
            Expr::Instance(operand, number) => compile(operand)?.instance(*number),
        }
    }

    /// If the expression is just a hardware counter: the indexes of its values, which stay
    /// integers.
    pub fn as_counts(&self) -> Option<&[usize]> {
        match &self.step {
            Step::Gather(indexes) => Some(indexes),
            _ => None,
        }
    }

    /// A result for each position. A division by zero gives NaN.
    pub fn run(&self, values: &[u64]) -> Vec<f64> {
        self.step.run(values)
    }

    fn scalar(step: Step) -> Self {
        Self {
            step,
            positions: vec![Position::default()],
        }
    }

    fn leaf(shape: Option<Shape>) -> Result<Self, CompileError> {
        match shape {
            Some(Shape::Constant(value)) => Ok(Self::scalar(Step::Constant(value))),
            Some(Shape::Real(index)) => Ok(Self::scalar(Step::Real(index))),
            Some(Shape::Counter(mut instances)) if !instances.is_empty() => {
                instances.sort_unstable();
                let (positions, indexes) = instances.into_iter().unzip();
                Ok(Self {
                    step: Step::Gather(indexes),
                    positions,
                })
            }
            _ => Err(CompileError::NoValues),
        }
    }

    /// The operands are paired by instance. A single value is paired with every instance.
    fn binary(operator: Operator, left: Self, right: Self) -> Result<Self, CompileError> {
        let positions = match (left.positions.len(), right.positions.len()) {
            (lefts, rights) if rights == 1 || lefts == rights => left.positions,
            (1, _) => right.positions,
            (left, right) => {
                return Err(CompileError::UnequalOperands {
                    operator,
                    left,
                    right,
                });
            }
        };
        let step = Step::Binary(operator, Box::new(left.step), Box::new(right.step));
        Ok(Self { step, positions })
    }

    fn reduce(self, reduction: Reduction, axes: &[usize]) -> Self {
        let is_kept = |axis: usize| !axes.is_empty() && !axes.contains(&axis);
        let mut groups: BTreeMap<Position, Vec<usize>> = BTreeMap::new();
        for (index, position) in self.positions.iter().enumerate() {
            let result = std::array::from_fn(|axis| position[axis].filter(|_| is_kept(axis)));
            groups.entry(result).or_default().push(index);
        }
        let (positions, groups) = groups.into_iter().unzip();
        Self {
            step: Step::Fold(Box::new(self.step), reduction, groups),
            positions,
        }
    }

    fn select(self, picks: &[(usize, Vec<u32>)]) -> Result<Self, CompileError> {
        for (axis, picked) in picks {
            let along_axis = self.positions.iter().filter_map(|position| position[*axis]);
            let last = along_axis.max().unwrap_or(0);
            if let Some(&position) = picked.iter().find(|position| **position > last) {
                let dimension = DIMENSIONS[*axis];
                return Err(CompileError::PositionOutOfRange {
                    dimension,
                    position,
                    last,
                });
            }
        }
        let mut selected = self.keep(|_, position| {
            picks
                .iter()
                .all(|(axis, picked)| picked.contains(&position[*axis].unwrap_or(0)))
        });
        if selected.positions.is_empty() {
            return Err(CompileError::EmptySelection);
        }
        // The results no longer have a dimension in which one position was picked.
        for (axis, _) in picks.iter().filter(|(_, picked)| picked.len() == 1) {
            for position in &mut selected.positions {
                position[*axis] = None;
            }
        }
        Ok(selected)
    }

    fn instance(self, number: u32) -> Result<Self, CompileError> {
        let last = self.positions.len() - 1;
        if number as usize > last {
            return Err(CompileError::InstanceOutOfRange { number, last });
        }
        Ok(self.keep(|index, _| index == number as usize))
    }

    /// Keeps some of the results, each as the sum of a group of one.
    fn keep(self, is_kept: impl Fn(usize, &Position) -> bool) -> Self {
        let (groups, positions) = self
            .positions
            .into_iter()
            .enumerate()
            .filter(|(index, position)| is_kept(*index, position))
            .map(|(index, position)| (vec![index], position))
            .unzip();
        Self {
            step: Step::Fold(Box::new(self.step), Reduction::Sum, groups),
            positions,
        }
    }
}

impl Step {
    fn run(&self, values: &[u64]) -> Vec<f64> {
        match self {
            Self::Constant(value) => vec![*value],
            Self::Real(index) => vec![
                values
                    .get(*index)
                    .map_or(f64::NAN, |bits| f64::from_bits(*bits)),
            ],
            Self::Gather(indexes) => indexes
                .iter()
                .map(|index| values.get(*index).map_or(f64::NAN, |value| *value as f64))
                .collect(),
            Self::Binary(operator, left, right) => {
                let left = left.run(values);
                let right = right.run(values);
                let pairs = left.iter().cycle().zip(right.iter().cycle());
                pairs
                    .take(left.len().max(right.len()))
                    .map(|(left, right)| apply(*operator, *left, *right))
                    .collect()
            }
            Self::Fold(operand, reduction, groups) => {
                let operand = operand.run(values);
                groups
                    .iter()
                    .map(|group| fold(*reduction, group, &operand))
                    .collect()
            }
        }
    }
}

fn apply(operator: Operator, left: f64, right: f64) -> f64 {
    match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::Divide if right == 0.0 => f64::NAN,
        Operator::Divide => left / right,
    }
}

/// One NaN in the group makes the result NaN, even for `min` and `max`.
fn fold(reduction: Reduction, group: &[usize], values: &[f64]) -> f64 {
    let members = || group.iter().map(|index| values[*index]);
    let sum: f64 = members().sum();
    match reduction {
        _ if sum.is_nan() => sum,
        Reduction::Sum => sum,
        Reduction::Mean => sum / group.len() as f64,
        Reduction::Min => members().fold(f64::INFINITY, f64::min),
        Reduction::Max => members().fold(f64::NEG_INFINITY, f64::max),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A has two XCCs of three instances, with the values 1 to 6 in reverse order. B has one value,
    /// 0.
    fn results(text: &str) -> Result<Vec<f64>, CompileError> {
        let instance_of_a = |number: u32| {
            let position = [Some(number / 3), None, None, None, None, Some(number % 3)];
            (position, 5 - number as usize)
        };
        let shape_of = |name: &str| match name {
            "A" => Some(Shape::Counter((0..6).map(instance_of_a).collect())),
            "B" => Some(Shape::Counter(vec![(Position::default(), 6)])),
            "simd_count" => Some(Shape::Constant(10.0)),
            _ => None,
        };
        Ok(Program::new(&Expr::parse(text).unwrap(), &shape_of)?.run(&[6, 5, 4, 3, 2, 1, 0]))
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
    fn a_division_by_zero_stays_unknown() {
        assert!(results("reduce(A/B,max)*0").unwrap()[0].is_nan());
    }

    #[test]
    fn wrong_shapes_are_named() {
        let messages = [
            "A+C",
            "A+reduce(A,sum,[XCC])",
            "instance(A,6)",
            "select(A,[XCC=[2]])",
            "select(A,[XCC=[0],XCC=[1]])",
        ]
        .map(|text| format!("{text}  =>  {}", results(text).unwrap_err()));
        insta::assert_snapshot!(messages.join("\n"));
    }
}

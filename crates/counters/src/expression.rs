//! The expressions of derived metrics, and their text.

use std::fmt;

use crate::dimensions::DIMENSIONS;

/// How often `accumulate` adds its counter up. The numbers are aqlprofile's.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString,
)]
pub enum Resolution {
    /// Every fourth cycle.
    #[strum(serialize = "LOW_RES")]
    Low = 1,
    /// Every cycle.
    #[strum(serialize = "HIGH_RES")]
    High = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Reduction {
    Sum,
    #[strum(serialize = "avr")]
    Mean,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::IntoStaticStr)]
pub enum Operator {
    #[strum(serialize = "+")]
    Add,
    #[strum(serialize = "-")]
    Subtract,
    #[strum(serialize = "*")]
    Multiply,
    #[strum(serialize = "/")]
    Divide,
}

impl Operator {
    fn is_additive(self) -> bool {
        matches!(self, Self::Add | Self::Subtract)
    }
}

/// An axis is an index into [`DIMENSIONS`].
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Number(f64),
    Name(String),
    /// The sum over time of a counter that holds a level, such as the waves in flight.
    Accumulate(String, Resolution),
    Binary(Operator, Box<Expr>, Box<Expr>),
    /// Over the given axes, or over all if none is given.
    Reduce(Box<Expr>, Reduction, Vec<usize>),
    /// Keeps only the given positions along each given axis.
    Select(Box<Expr>, Vec<(usize, Vec<u32>)>),
    /// One value by its number among all, which is what `NAME[3]` means.
    Instance(Box<Expr>, u32),
}

impl Expr {
    /// The same expression, with each name and each `accumulate` replaced, from left to right.
    pub fn with_leaves<E>(
        &self,
        replace: &mut impl FnMut(&Self) -> Result<Self, E>,
    ) -> Result<Self, E> {
        let mut inner = |expression: &Self| expression.with_leaves(replace).map(Box::new);
        Ok(match self {
            Self::Number(_) => self.clone(),
            Self::Name(_) | Self::Accumulate(..) => replace(self)?,
            Self::Binary(operator, left, right) => {
                Self::Binary(*operator, inner(left)?, inner(right)?)
            }
            Self::Reduce(operand, reduction, axes) => {
                Self::Reduce(inner(operand)?, *reduction, axes.clone())
            }
            Self::Select(operand, picks) => Self::Select(inner(operand)?, picks.clone()),
            Self::Instance(operand, number) => Self::Instance(inner(operand)?, *number),
        })
    }
}

/// Parsing the text gives the same expression again.
impl fmt::Display for Expr {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(out, "{number}"),
            Self::Name(name) => out.write_str(name),
            Self::Accumulate(name, resolution) => write!(out, "accumulate({name},{resolution})"),
            Self::Binary(operator, left, right) => {
                match **left {
                    Self::Binary(inner, ..) if inner.is_additive() && !operator.is_additive() => {
                        write!(out, "({left}){operator}")?
                    }
                    _ => write!(out, "{left}{operator}")?,
                }
                match **right {
                    Self::Binary(..) => write!(out, "({right})"),
                    _ => write!(out, "{right}"),
                }
            }
            Self::Reduce(operand, reduction, axes) if axes.is_empty() => {
                write!(out, "reduce({operand},{reduction})")
            }
            Self::Reduce(operand, reduction, axes) => {
                let axes = list(axes.iter().map(|axis| DIMENSIONS[*axis]));
                write!(out, "reduce({operand},{reduction},{axes})")
            }
            Self::Select(operand, picks) => {
                let picks = picks
                    .iter()
                    .map(|(axis, positions)| format!("{}={}", DIMENSIONS[*axis], list(positions)));
                write!(out, "select({operand},{})", list(picks))
            }
            Self::Instance(operand, number) => write!(out, "instance({operand},{number})"),
        }
    }
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    format!("[{}]", items.join(","))
}

//! The language of derived metrics.

use std::fmt;

use crate::DIMENSIONS;

pub const LONGEST: usize = 1 << 16;
/// Of brackets, and of operators in a row.
pub const DEEPEST: usize = 600;

/// How often `accumulate` samples its counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resolution {
    /// Every fourth cycle.
    Low = 1,
    High = 2,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reduction {
    Sum,
    Mean,
    Min,
    Max,
}

const REDUCTIONS: [(&str, Reduction); 4] = [
    ("sum", Reduction::Sum),
    ("avr", Reduction::Mean),
    ("min", Reduction::Min),
    ("max", Reduction::Max),
];

/// Dimensions are indexes into [`DIMENSIONS`].
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Number(f64),
    Name(String),
    Accumulate(String, Resolution),
    /// One of `+ - * /`.
    Binary(char, Box<Expr>, Box<Expr>),
    /// Over the given dimensions, or over all.
    Reduce(Box<Expr>, Reduction, Vec<usize>),
    Select(Box<Expr>, Vec<(usize, Vec<u32>)>),
    /// One value by its number among all, which is what `NAME[3]` means.
    Instance(Box<Expr>, u32),
}

pub fn dimension(name: &str) -> Result<usize, String> {
    let bare = name.to_ascii_uppercase();
    let bare = bare.trim_start_matches("DIMENSION_");
    let found = DIMENSIONS
        .iter()
        .position(|known| known.trim_start_matches("DIMENSION_") == bare);
    found.ok_or_else(|| {
        format!(
            "{name} is not a dimension; there are {}",
            DIMENSIONS.join(", ")
        )
    })
}

impl Expr {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > LONGEST {
            return Err(format!("it is longer than the limit of {LONGEST} bytes"));
        }
        let mut parser = Parser {
            rest: text,
            depth: 0,
        };
        let expression = parser.sum()?;
        if parser.rest.trim().is_empty() || parser.eat("//") {
            Ok(expression)
        } else {
            parser.expected("an operator")
        }
    }

    /// The same expression, with each name and `accumulate` replaced.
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
            Self::Reduce(of, how, over) => Self::Reduce(inner(of)?, *how, over.clone()),
            Self::Select(of, picks) => Self::Select(inner(of)?, picks.clone()),
            Self::Instance(of, number) => Self::Instance(inner(of)?, *number),
        })
    }
}

/// Parsing the text gives the same expression.
impl fmt::Display for Expr {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |items: Vec<String>| items.join(",");
        match self {
            Self::Number(number) => write!(out, "{number}"),
            Self::Name(name) => out.write_str(name),
            Self::Accumulate(name, Resolution::Low) => write!(out, "accumulate({name},LOW_RES)"),
            Self::Accumulate(name, Resolution::High) => write!(out, "accumulate({name},HIGH_RES)"),
            Self::Binary(operator, left, right) => {
                let is_sum = |operator: &char| "+-".contains(*operator);
                match &**left {
                    Self::Binary(inner, ..) if is_sum(inner) && !is_sum(operator) => {
                        write!(out, "({left}){operator}")?
                    }
                    _ => write!(out, "{left}{operator}")?,
                }
                if matches!(**right, Self::Binary(..)) {
                    write!(out, "({right})")
                } else {
                    write!(out, "{right}")
                }
            }
            Self::Reduce(of, how, over) => {
                let how = REDUCTIONS
                    .iter()
                    .find(|(_, known)| known == how)
                    .map_or("", |(name, _)| name);
                let over = list(
                    over.iter()
                        .map(|axis| DIMENSIONS[*axis].to_owned())
                        .collect(),
                );
                if over.is_empty() {
                    write!(out, "reduce({of},{how})")
                } else {
                    write!(out, "reduce({of},{how},[{over}])")
                }
            }
            Self::Select(of, picks) => {
                let pick = |(axis, at): &(usize, Vec<u32>)| {
                    format!(
                        "{}=[{}]",
                        DIMENSIONS[*axis],
                        list(at.iter().map(u32::to_string).collect())
                    )
                };
                write!(
                    out,
                    "select({of},[{}])",
                    list(picks.iter().map(pick).collect())
                )
            }
            Self::Instance(of, number) => write!(out, "instance({of},{number})"),
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn expected<T>(&self, what: &str) -> Result<T, String> {
        match self.rest.trim_start().chars().take(20).collect::<String>() {
            found if found.is_empty() => Err(format!("{what} is missing at the end")),
            found => Err(format!("{what} is needed at {found:?}")),
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest
            .trim_start()
            .strip_prefix(token)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn need(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) {
            Ok(())
        } else {
            self.expected(&format!("`{token}`"))
        }
    }

    /// A name or a number.
    fn word(&mut self) -> Result<&'a str, String> {
        let text = self.rest.trim_start();
        let is_number = text.starts_with(|first: char| first.is_ascii_digit() || first == '.');
        let mut previous = ' ';
        let length = text.find(|letter: char| {
            let is_sign = is_number
                && "eE".contains(std::mem::replace(&mut previous, letter))
                && "+-".contains(letter);
            !(letter.is_ascii_alphanumeric()
                || letter == '_'
                || is_number && letter == '.'
                || is_sign)
        });
        match text.split_at(length.unwrap_or(text.len())) {
            ("", _) => self.expected("a name or a number"),
            (word, rest) => Ok((word, self.rest = rest).0),
        }
    }

    fn index(&mut self) -> Result<u32, String> {
        let word = self.word()?;
        word.parse()
            .map_err(|_| format!("{word} is not a position"))
    }

    fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, String>,
    ) -> Result<Vec<T>, String> {
        self.need("[")?;
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        self.need("]").map(|()| items)
    }

    fn deeper(&mut self, levels: usize) -> Result<(), String> {
        self.depth += levels;
        if self.depth > DEEPEST {
            Err("it nests deeper than the limit".to_owned())
        } else {
            Ok(())
        }
    }

    fn chain(
        &mut self,
        operators: [char; 2],
        operand: fn(&mut Self) -> Result<Expr, String>,
    ) -> Result<Expr, String> {
        let (depth, mut left) = (self.depth, operand(self)?);
        while !self.rest.trim_start().starts_with("//")
            && let Some(operator) = operators
                .into_iter()
                .find(|operator| self.eat(operator.encode_utf8(&mut [0; 4])))
        {
            self.deeper(1)?;
            left = Expr::Binary(operator, Box::new(left), Box::new(operand(self)?));
        }
        self.depth = depth;
        Ok(left)
    }

    fn sum(&mut self) -> Result<Expr, String> {
        // A bracket costs several frames of stack.
        self.deeper(10)?;
        let sum = self.chain(['+', '-'], |parser| parser.chain(['*', '/'], Self::factor));
        self.depth -= 10;
        sum
    }

    fn factor(&mut self) -> Result<Expr, String> {
        if self.eat("-") {
            self.deeper(10)?;
            return Ok(Expr::Binary(
                '-',
                Box::new(Expr::Number(0.0)),
                Box::new(self.factor()?),
            ));
        }
        let function = if self.eat("(") { "" } else { self.word()? };
        if function.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            let number = function
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite());
            return number
                .map(Expr::Number)
                .ok_or_else(|| format!("{function} is not a number"));
        }
        if !function.is_empty() && !self.eat("(") {
            return Ok(Expr::Name(function.to_owned()));
        }
        let of = self.sum()?;
        let called = if function.is_empty() {
            of
        } else {
            self.need(",")
                .and_then(|()| self.call(function, Box::new(of)))?
        };
        self.need(")").map(|()| called)
    }

    /// The arguments after the first.
    fn call(&mut self, function: &str, of: Box<Expr>) -> Result<Expr, String> {
        match (function, &*of) {
            ("reduce", _) => {
                let word = self.word()?;
                let (_, how) = REDUCTIONS
                    .into_iter()
                    .find(|(name, _)| *name == word)
                    .ok_or(format!("reduce takes sum, avr, min or max, not {word}"))?;
                let over = if self.eat(",") {
                    self.list(|parser| dimension(parser.word()?))?
                } else {
                    Vec::new()
                };
                Ok(Expr::Reduce(of, how, over))
            }
            ("select", _) => {
                let pick = |parser: &mut Self| {
                    Ok((
                        dimension(parser.word()?)?,
                        parser.need("=").and_then(|()| parser.list(Self::index))?,
                    ))
                };
                Ok(Expr::Select(of, self.list(pick)?))
            }
            ("instance", _) => Ok(Expr::Instance(of, self.index()?)),
            ("accumulate", Expr::Name(name)) => match self.word()? {
                "NONE" => Ok(*of),
                "LOW_RES" => Ok(Expr::Accumulate(name.clone(), Resolution::Low)),
                "HIGH_RES" => Ok(Expr::Accumulate(name.clone(), Resolution::High)),
                other => Err(format!(
                    "accumulate takes HIGH_RES, LOW_RES or NONE, not {other}"
                )),
            },
            ("accumulate", _) => Err("accumulate takes a counter's name".to_owned()),
            _ => Err(format!(
                "{function} is not a function; there are reduce, select and accumulate"
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expression_survives_being_written_and_read_again() {
        for text in [
            "a-(b-c)/(2*d)*(e+1.5e-3)",
            "-a*-(b+c)",
            "reduce(select(A,[DIMENSION_XCC=[0,2], DIMENSION_INSTANCE=[1]]), avr, [DIMENSION_XCC])",
            "accumulate(A, LOW_RES)/4 // note",
        ] {
            let parsed = Expr::parse(text).unwrap();
            assert_eq!(Expr::parse(&parsed.to_string()), Ok(parsed));
        }
    }

    #[test]
    fn faults_are_named_and_endless_nesting_is_refused() {
        let (brackets, signs, chain) =
            ("(".repeat(60_000), "-".repeat(60_000), "1+".repeat(30_000));
        for (text, fault) in [
            ("a+", "missing at the end"),
            ("a b", "an operator is needed at \"b\""),
            ("reduce(a,median)", "not median"),
            ("sum(a,16)", "not a function"),
            (&brackets, "limit"),
            (&signs, "limit"),
            (&chain, "limit"),
        ] {
            assert!(Expr::parse(text).unwrap_err().contains(fault), "{fault}");
        }
    }
}

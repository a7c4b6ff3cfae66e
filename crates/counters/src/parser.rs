//! Parsing the language of derived metrics, by recursive descent.

use crate::dimensions::{UnknownDimension, axis_of};
use crate::expression::{Expr, Operator};

const LONGEST_TEXT: usize = 1 << 16;
/// Bounds the recursion of everything that walks an expression. Each operator in a row counts 1.
const MOST_DEPTH: usize = 600;
/// What a bracket or a sign counts, since parsing one takes several frames of stack.
const BRACKET_DEPTH: usize = 10;
const COMMENT: &str = "//";

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SyntaxError {
    #[error("it is longer than the limit of {LONGEST_TEXT} bytes")]
    TooLong,
    #[error("it nests deeper than the limit")]
    TooDeep,
    #[error("{expected} is missing at the end")]
    UnexpectedEnd { expected: String },
    #[error("{expected} is needed at {found:?}")]
    Unexpected { expected: String, found: String },
    #[error("{0} is not a number")]
    BadNumber(String),
    #[error("{0} is not a position")]
    BadPosition(String),
    #[error(transparent)]
    Dimension(#[from] UnknownDimension),
    #[error("{0} is not a function; there are reduce, select and accumulate")]
    UnknownFunction(String),
    #[error("reduce takes sum, avr, min or max, not {0}")]
    UnknownReduction(String),
    #[error("accumulate takes HIGH_RES, LOW_RES or NONE, not {0}")]
    UnknownResolution(String),
    #[error("accumulate takes a counter's name")]
    AccumulateOfExpression,
}

type Parsed<T> = Result<T, SyntaxError>;

impl Expr {
    pub fn parse(text: &str) -> Parsed<Self> {
        if text.len() > LONGEST_TEXT {
            return Err(SyntaxError::TooLong);
        }
        let mut parser = Parser {
            rest: text,
            depth: 0,
        };
        let expression = parser.sum()?;
        if parser.rest.trim().is_empty() || parser.eat(COMMENT) {
            Ok(expression)
        } else {
            Err(parser.unexpected("an operator"))
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn sum(&mut self) -> Parsed<Expr> {
        self.descend(BRACKET_DEPTH)?;
        let sum = self.chain([Operator::Add, Operator::Subtract], Self::product);
        self.depth -= BRACKET_DEPTH;
        sum
    }

    fn product(&mut self) -> Parsed<Expr> {
        self.chain([Operator::Multiply, Operator::Divide], Self::factor)
    }

    /// Operands with one of the `operators` between each two, grouped from the left.
    fn chain(
        &mut self,
        operators: [Operator; 2],
        operand: fn(&mut Self) -> Parsed<Expr>,
    ) -> Parsed<Expr> {
        let outer_depth = self.depth;
        let mut left = operand(self)?;
        while !self.rest.trim_start().starts_with(COMMENT)
            && let Some(operator) = operators
                .into_iter()
                .find(|operator| self.eat(operator.into()))
        {
            self.descend(1)?;
            left = Expr::Binary(operator, Box::new(left), Box::new(operand(self)?));
        }
        self.depth = outer_depth;
        Ok(left)
    }

    fn factor(&mut self) -> Parsed<Expr> {
        if self.eat("-") {
            self.descend(BRACKET_DEPTH)?;
            let zero = Box::new(Expr::Number(0.0));
            return Ok(Expr::Binary(
                Operator::Subtract,
                zero,
                Box::new(self.factor()?),
            ));
        }
        if self.eat("(") {
            let inner = self.sum()?;
            self.expect(")")?;
            return Ok(inner);
        }
        let word = self.word()?;
        if starts_number(word) {
            return match word.parse::<f64>() {
                Ok(number) if number.is_finite() => Ok(Expr::Number(number)),
                _ => Err(SyntaxError::BadNumber(word.to_owned())),
            };
        }
        if !self.eat("(") {
            return Ok(Expr::Name(word.to_owned()));
        }
        let operand = self.sum()?;
        self.expect(",")?;
        let call = self.rest_of_call(word, Box::new(operand))?;
        self.expect(")")?;
        Ok(call)
    }

    /// Parses a function's arguments after the first, which is `operand`.
    fn rest_of_call(&mut self, function: &str, operand: Box<Expr>) -> Parsed<Expr> {
        match (function, &*operand) {
            ("reduce", _) => {
                let word = self.word()?;
                let reduction = word
                    .parse()
                    .map_err(|_| SyntaxError::UnknownReduction(word.into()))?;
                let axes = if self.eat(",") {
                    self.list(Self::axis)?
                } else {
                    Vec::new()
                };
                Ok(Expr::Reduce(operand, reduction, axes))
            }
            ("select", _) => Ok(Expr::Select(operand, self.list(Self::pick)?)),
            ("instance", _) => Ok(Expr::Instance(operand, self.position()?)),
            ("accumulate", Expr::Name(name)) => match self.word()? {
                "NONE" => Ok(*operand),
                word => match word.parse() {
                    Ok(resolution) => Ok(Expr::Accumulate(name.clone(), resolution)),
                    Err(_) => Err(SyntaxError::UnknownResolution(word.to_owned())),
                },
            },
            ("accumulate", _) => Err(SyntaxError::AccumulateOfExpression),
            _ => Err(SyntaxError::UnknownFunction(function.to_owned())),
        }
    }

    /// Such as `DIMENSION_XCC=[0,2]`.
    fn pick(&mut self) -> Parsed<(usize, Vec<u32>)> {
        let axis = self.axis()?;
        self.expect("=")?;
        Ok((axis, self.list(Self::position)?))
    }

    fn axis(&mut self) -> Parsed<usize> {
        Ok(axis_of(self.word()?)?)
    }

    fn position(&mut self) -> Parsed<u32> {
        let word = self.word()?;
        word.parse()
            .map_err(|_| SyntaxError::BadPosition(word.to_owned()))
    }

    /// One or more items in square brackets.
    fn list<T>(&mut self, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect("[")?;
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        self.expect("]")?;
        Ok(items)
    }

    /// A name or a number.
    fn word(&mut self) -> Parsed<&'a str> {
        let text = self.rest.trim_start();
        let is_number = starts_number(text);
        let mut previous = ' ';
        let end = text.find(|letter: char| {
            let is_exponent_sign = matches!((previous, letter), ('e' | 'E', '+' | '-'));
            previous = letter;
            let is_of_number = is_number && (letter == '.' || is_exponent_sign);
            !(letter.is_ascii_alphanumeric() || letter == '_' || is_of_number)
        });
        let (word, rest) = text.split_at(end.unwrap_or(text.len()));
        if word.is_empty() {
            return Err(self.unexpected("a name or a number"));
        }
        self.rest = rest;
        Ok(word)
    }

    /// Consumes `token` if it comes next.
    fn eat(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(token) else {
            return false;
        };
        self.rest = rest;
        true
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.unexpected(&format!("`{token}`")))
        }
    }

    fn descend(&mut self, levels: usize) -> Parsed<()> {
        self.depth += levels;
        if self.depth > MOST_DEPTH {
            Err(SyntaxError::TooDeep)
        } else {
            Ok(())
        }
    }

    fn unexpected(&self, expected: &str) -> SyntaxError {
        let expected = expected.to_owned();
        let found: String = self.rest.trim_start().chars().take(20).collect();
        if found.is_empty() {
            SyntaxError::UnexpectedEnd { expected }
        } else {
            SyntaxError::Unexpected { expected, found }
        }
    }
}

fn starts_number(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit() || first == '.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expression_is_written_with_the_brackets_that_its_meaning_needs() {
        for (text, written) in [
            ("((a - b) - (c))", "a-b-c"),
            ("a-(b-c)/(2*d)*(e+1.5e-3)", "a-((b-c)/(2*d)*(e+0.0015))"),
            ("-a*-(b+c)", "(0-a)*(0-(b+c))"),
            (
                "reduce(select(A,[xcc=[0,2], DIMENSION_WGP=[1]]), avr, [DIMENSION_XCC])",
                "reduce(select(A,[DIMENSION_XCC=[0,2],DIMENSION_WGP=[1]]),avr,[DIMENSION_XCC])",
            ),
            (
                "accumulate(A, LOW_RES)/4 // note",
                "accumulate(A,LOW_RES)/4",
            ),
            ("accumulate(A, NONE)", "A"),
        ] {
            let parsed = Expr::parse(text).unwrap();
            assert_eq!(parsed.to_string(), written);
            assert_eq!(Expr::parse(written), Ok(parsed));
        }
    }

    #[test]
    fn each_mistake_is_named() {
        let messages = [
            "a+",
            "a b",
            "(a",
            "1e999",
            "sum(a,16)",
            "reduce(a,median)",
            "reduce(a,sum,[CU])",
            "instance(a,x)",
            "accumulate(a,FAST)",
            "accumulate(a+b,LOW_RES)",
        ]
        .map(|text| format!("{text}  =>  {}", Expr::parse(text).unwrap_err()));
        insta::assert_snapshot!(messages.join("\n"));
    }

    #[test]
    fn endless_nesting_is_refused() {
        for piece in ["((", "--", "1+"] {
            assert_eq!(
                Expr::parse(&piece.repeat(30_000)),
                Err(SyntaxError::TooDeep)
            );
            assert_eq!(
                Expr::parse(&piece.repeat(40_000)),
                Err(SyntaxError::TooLong)
            );
        }
    }
}

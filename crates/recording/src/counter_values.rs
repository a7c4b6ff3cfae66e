//! From the values that a dispatch's passes read to the counters that were asked for.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use counters::{CompileError, DIMENSIONS, Expr, Position, Program, Shape};
use shard::{Agent, CounterLayout, LayoutId, NodeId};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// As hardware counted it.
    Count(u64),
    Real(f64),
    /// The counter's expression divides by zero.
    Undefined,
}

impl Value {
    fn of(real: f64) -> Self {
        if real.is_finite() {
            Self::Real(real)
        } else {
            Self::Undefined
        }
    }

    pub fn real(self) -> Option<f64> {
        match self {
            Self::Count(count) => Some(count as f64),
            Self::Real(real) => Some(real),
            Self::Undefined => None,
        }
    }
}

/// What one pass read for a dispatch.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub pass: usize,
    pub layout: &'a CounterLayout,
    pub values: &'a [u64],
}

/// One named value of a dispatch or a sample.
#[derive(Clone, Copy)]
pub struct Measurement<'a> {
    /// The name's place in the list of names that were asked for.
    pub column: usize,
    pub name: &'a str,
    /// For a counter, the sum over its instances.
    pub value: Value,
    /// How to work out each instance, and the raw values to do that from.
    source: Option<(&'a Program, &'a [u64])>,
}

/// The position of a value that has no dimensions.
static NOWHERE: Position = [None; DIMENSIONS.len()];

impl<'a> Measurement<'a> {
    /// A value of which only the total is known.
    pub fn total(column: usize, name: &'a str, value: Value) -> Self {
        Self {
            column,
            name,
            value,
            source: None,
        }
    }

    /// The value in each instance of the counter's block.
    pub fn instances(&self) -> impl Iterator<Item = (&'a Position, Value)> + use<'a> {
        let Some((program, raw)) = self.source else {
            return std::slice::from_ref(&NOWHERE).iter().zip(vec![self.value]);
        };
        let values: Vec<Value> = match program.as_counts() {
            Some(indexes) => indexes
                .iter()
                .map(|index| Value::Count(raw[*index]))
                .collect(),
            None => program.run(raw).into_iter().map(Value::of).collect(),
        };
        program.positions.iter().zip(values)
    }
}

/// A GPU, and the layout that each pass read.
type LayoutsKey = (NodeId, Vec<(usize, LayoutId)>);

/// The counters that some readings give, each with its column, sorted by name.
type Programs = Vec<(usize, Program)>;

/// A dispatch's values from all passes, one after another, and the programs that make counters of
/// them.
pub struct RawValues {
    values: Vec<u64>,
    programs: Arc<Programs>,
}

impl RawValues {
    /// The memory that these values take once they are measured.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.values) + self.programs.len() * size_of::<Measurement>()
    }

    pub fn measure<'a>(&'a self, names: &'a [String]) -> Vec<Measurement<'a>> {
        let values = &self.values;
        let measure = self.programs.iter().map(|(column, program)| {
            let value = match program.as_counts() {
                Some(indexes) => Value::Count(
                    indexes
                        .iter()
                        .fold(0, |sum, index| values[*index].saturating_add(sum)),
                ),
                None => Value::of(program.run(values).iter().sum()),
            };
            Measurement {
                column: *column,
                name: &names[*column],
                value,
                source: Some((program, &values[..])),
            }
        });
        measure.collect()
    }
}

/// Compiles the counters of one process's dispatches, or of its intervals.
pub struct Evaluator<'a> {
    names: &'a [String],
    formula: Box<Formula<'a>>,
    programs: HashMap<LayoutsKey, Arc<Programs>>,
    /// A message for each counter whose expression could not be compiled.
    pub failures: BTreeSet<String>,
}

/// Gives a counter's expression on a GPU.
type Formula<'a> = dyn Fn(&Agent, &str) -> Option<&'a str> + 'a;

impl<'a> Evaluator<'a> {
    pub fn new(
        names: &'a [String],
        formula: impl Fn(&Agent, &str) -> Option<&'a str> + 'a,
    ) -> Self {
        Self {
            names,
            formula: Box::new(formula),
            programs: HashMap::new(),
            failures: BTreeSet::new(),
        }
    }

    /// `None` if there is no reading.
    pub fn prepare<'b>(
        &mut self,
        node: NodeId,
        agent: impl FnOnce() -> Option<&'b Agent>,
        readings: &[Reading],
    ) -> Option<RawValues> {
        readings.first()?;
        let key = (
            node,
            readings
                .iter()
                .map(|reading| (reading.pass, reading.layout.id))
                .collect(),
        );
        let programs = self.programs.entry(key).or_insert_with(|| {
            Arc::new(compile(
                self.names,
                &*self.formula,
                agent(),
                readings,
                &mut self.failures,
            ))
        });
        Some(RawValues {
            values: readings
                .iter()
                .flat_map(|reading| reading.values)
                .copied()
                .collect(),
            programs: Arc::clone(programs),
        })
    }
}

/// Each event's instances, with their indexes counted from `first`.
fn shapes(layout: &CounterLayout, first: usize) -> HashMap<&str, Vec<(Position, usize)>> {
    let mut shapes: HashMap<&str, Vec<_>> = HashMap::new();
    for (index, counter, position) in layout.positions(DIMENSIONS) {
        shapes
            .entry(counter)
            .or_default()
            .push((position, first + index));
    }
    shapes
}

fn compile(
    names: &[String],
    formula: &Formula,
    agent: Option<&Agent>,
    readings: &[Reading],
    failures: &mut BTreeSet<String>,
) -> Programs {
    let mut first = 0;
    let each = readings.iter().map(|reading| {
        first += reading.values.len();
        shapes(reading.layout, first - reading.values.len())
    });
    let passes: Vec<_> = each.collect();
    let is_real = |name: &str| {
        readings
            .iter()
            .flat_map(|reading| &reading.layout.counters)
            .any(|counter| counter.is_real && counter.name == name)
    };
    let mut programs = Vec::new();
    for (column, name) in names.iter().enumerate() {
        // With the agent's record lost, events can still be given as they are.
        let formula = agent.map_or(Some(name.as_str()), |agent| formula(agent, name));
        let already_evaluated = is_real(name).then(|| Ok(Expr::Name(name.clone())));
        let Some(Ok(expression)) = already_evaluated.or_else(|| formula.map(Expr::parse)) else {
            continue;
        };
        let compile_from = |passes: &[HashMap<&str, Vec<(Position, usize)>>]| {
            Program::new(&expression, &|name| match passes
                .iter()
                .find_map(|shapes| shapes.get(name))
            {
                Some(instances) if is_real(name) => {
                    instances.first().map(|(_, index)| Shape::Real(*index))
                }
                Some(instances) => Some(Shape::Counter(instances.clone())),
                None if counters::CONSTANTS.contains(&name) => Some(Shape::Constant(
                    agent?.properties.get(name).copied().unwrap_or(0) as f64,
                )),
                None => None,
            })
        };
        // Values from one run agree with each other, so several are combined only where no one
        // has all.
        match passes
            .chunks(1)
            .chain([&passes[..]])
            .map(compile_from)
            .find(|outcome| !matches!(outcome, Err(CompileError::NoValues)))
        {
            Some(Ok(program)) => programs.push((column, program)),
            Some(Err(cause)) => {
                failures.insert(format!("{name} has no values: {cause}"));
            }
            None => {}
        }
    }
    programs.sort_by_key(|(column, _)| &names[*column]);
    programs
}

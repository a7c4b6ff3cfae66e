//! From the values that a dispatch's passes read to the counters that were asked for.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use counters::{DIMENSIONS, Expr, Position, Program, Shape};
use shard::{Agent, CounterLayout, LayoutId, NodeId};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// As hardware counted it.
    Count(u64),
    Real(f64),
    /// It divides by zero.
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

/// One counter of one dispatch.
pub struct Measured<'a> {
    /// Its place among the recording's counters.
    pub column: usize,
    pub name: &'a str,
    /// The sum over its instances.
    pub value: Value,
    program: &'a Program,
    values: &'a [u64],
}

impl<'a> Measured<'a> {
    pub fn instances(&self) -> impl Iterator<Item = (&'a Position, Value)> + use<'a> {
        let values: Vec<Value> = match self.program.as_counts() {
            Some(indexes) => indexes
                .iter()
                .map(|index| Value::Count(self.values[*index]))
                .collect(),
            None => self
                .program
                .run(self.values)
                .into_iter()
                .map(Value::of)
                .collect(),
        };
        self.program.positions.iter().zip(values)
    }
}

/// A GPU, and the layout that each pass read.
type Key = (NodeId, Vec<(usize, LayoutId)>);

/// The counters that some readings give, each with its column, sorted by name.
type Programs = Vec<(usize, Program)>;

/// A dispatch's values from all passes, one after another, and what to do with them.
pub struct Values {
    values: Vec<u64>,
    programs: Arc<Programs>,
}

impl Values {
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.values) + self.programs.len() * size_of::<Measured>()
    }

    pub fn measure<'a>(&'a self, names: &'a [String]) -> Vec<Measured<'a>> {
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
            Measured {
                column: *column,
                name: &names[*column],
                value,
                program,
                values,
            }
        });
        measure.collect()
    }
}

/// Compiles the counters of one process's dispatches, or of its intervals.
pub struct Evaluator<'a> {
    names: &'a [String],
    formula: Box<Formula<'a>>,
    programs: HashMap<Key, Arc<Programs>>,
    pub faults: BTreeSet<String>,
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
            faults: BTreeSet::new(),
        }
    }

    pub fn prepare<'b>(
        &mut self,
        node: NodeId,
        agent: impl FnOnce() -> Option<&'b Agent>,
        readings: &[Reading],
    ) -> Option<Values> {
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
                &mut self.faults,
            ))
        });
        Some(Values {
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
    faults: &mut BTreeSet<String>,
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
            .flat_map(|it| &it.layout.counters)
            .any(|counter| counter.is_real && counter.name == name)
    };
    let mut programs = Vec::new();
    for (column, name) in names.iter().enumerate() {
        // With the agent's record lost, events can still be given as they are.
        let formula = agent.map_or(Some(name.as_str()), |agent| formula(agent, name));
        let as_it_is = is_real(name).then(|| Ok(Expr::Name(name.clone())));
        let Some(Ok(expression)) = as_it_is.or_else(|| formula.map(Expr::parse)) else {
            continue;
        };
        let from = |passes: &[HashMap<&str, Vec<(Position, usize)>>]| {
            Program::compile(&expression, &|name| match passes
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
        // Values from one run agree with each other, so several are combined only where no one has all.
        match passes
            .chunks(1)
            .chain([&passes[..]])
            .map(from)
            .find(|outcome| !matches!(outcome, Err(None)))
        {
            Some(Ok(program)) => programs.push((column, program)),
            Some(Err(Some(cause))) => drop(faults.insert(format!("{name} has no values: {cause}"))),
            _ => {}
        }
    }
    programs.sort_by_key(|(column, _)| &names[*column]);
    programs
}

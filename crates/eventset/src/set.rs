//! An event set: from its names to a meter on each of its GPUs, and from their raw values to its own.

use std::collections::{BTreeMap, BTreeSet};

use backends::meter::{Meter, Mode};
use counters::{DIMENSIONS, Event, Metric, Program, Shape, Wanted};
use shard::CounterEvent;

use crate::error::{Result, Status};
use crate::{machine, runtime};

#[derive(PartialEq)]
enum State {
    New,
    Running,
    Stopped,
}

pub struct Set {
    meters: Vec<Meter>,
    /// For each name, its meter and what makes its value.
    columns: Vec<(usize, Program)>,
    state: State,
}

/// A name's device and metric.
fn resolve(name: &str, earlier: &[Wanted], usable: &[u32]) -> Result<(u32, Metric)> {
    let unknown =
        |cause: String| Status::UnknownCounter.because(format!("{}: {cause}", name.escape_debug()));
    let wanted = Wanted::parse(name).map_err(|cause| Status::UnknownCounter.because(cause))?;
    let wanted = wanted.after(earlier.iter());
    let device = match (wanted.device, usable) {
        (Some(device), _) if usable.contains(&device) => device,
        (None, [only]) => *only,
        (Some(device), _) => {
            return Err(unknown(format!(
                "this process cannot use device {device}, only {usable:?}"
            )));
        }
        (None, _) => {
            return Err(unknown(format!(
                "add :device=N, since this process can use devices {usable:?}"
            )));
        }
    };
    let catalog = &machine::device(device)?.counters()?.catalog;
    let origin = machine::library()?.origin();
    let hint = || match counters::nearest(&wanted.name, catalog.names()).join(" or ") {
        near if near.is_empty() => {
            unknown(format!("{} has no such counter; {origin}", catalog.arch))
        }
        near => unknown(format!(
            "{} has no such counter; did you mean {near}?",
            catalog.arch
        )),
    };
    Ok((
        device,
        wanted
            .resolve(catalog)
            .ok_or_else(hint)?
            .1
            .map_err(unknown)?,
    ))
}

fn fit(device: u32, metrics: &[&BTreeSet<Event>]) -> Result<Vec<CounterEvent>> {
    match &counters::pack(metrics, counters::slots)[..] {
        // Constants alone still need something to count.
        [] => Ok(vec![(&Event::always_there()).into()]),
        [events] => Ok(events.iter().map(CounterEvent::from).collect()),
        groups => {
            let blocks: BTreeSet<&str> = groups[1..]
                .iter()
                .flatten()
                .map(|event| event.block.as_str())
                .collect();
            let limits: Vec<String> = blocks
                .into_iter()
                .map(|block| format!("{} {block}", counters::slots(block)))
                .collect();
            Err(Status::TooMany.because(format!(
                "these counters need {} sets on device {device}, which counts at most {} counters at once",
                groups.len(), limits.join(" and ")
            )))
        }
    }
}

impl Set {
    pub fn open(mode: Mode, names: &[String]) -> Result<Self> {
        let usable = runtime::devices()?;
        let all: Vec<Wanted> = names
            .iter()
            .map(|name| Wanted::parse(name).unwrap_or_default())
            .collect();
        let metrics = names
            .iter()
            .enumerate()
            .map(|(index, name)| resolve(name, &all[..index], &usable));
        let metrics = metrics.collect::<Result<Vec<_>>>()?;
        let mut by_device: BTreeMap<u32, Vec<&BTreeSet<Event>>> = BTreeMap::new();
        metrics.iter().for_each(|(device, metric)| {
            by_device.entry(*device).or_default().push(&metric.events)
        });
        let devices: Vec<u32> = by_device.keys().copied().collect();
        let meters = by_device
            .into_iter()
            .map(|(device, events)| Ok(Meter::open(device, mode, fit(device, &events)?)?));
        let meters = meters.collect::<Result<Vec<_>>>()?;
        let column = |(name, (device, metric)): (&String, &(u32, Metric))| {
            let (index, node) = (
                devices.partition_point(|other| other < device),
                &machine::device(*device)?.node,
            );
            let shape = |name: &str| {
                let own = meters[index]
                    .layout()
                    .positions(DIMENSIONS)
                    .filter(|(_, counter, _)| *counter == name);
                let instances: Vec<_> = own.map(|(place, _, position)| (position, place)).collect();
                Some(if counters::CONSTANTS.contains(&name) {
                    Shape::Constant(node.get(name) as f64)
                } else {
                    Shape::Counter(instances)
                })
            };
            let refuse = |cause: Option<String>| {
                Status::UnknownCounter.because(format!(
                    "{name}: {}",
                    cause.as_deref().unwrap_or("the GPU gives no values for it")
                ))
            };
            Ok((
                index,
                Program::compile(&metric.expression, &shape).map_err(refuse)?,
            ))
        };
        Ok(Self {
            columns: names
                .iter()
                .zip(&metrics)
                .map(column)
                .collect::<Result<_>>()?,
            meters,
            state: State::New,
        })
    }

    pub fn count(&self) -> usize {
        self.columns.len()
    }

    fn expect(&self, is_in_order: bool, cause: &str) -> Result<()> {
        if is_in_order {
            Ok(())
        } else {
            Err(Status::WrongOrder.because(cause))
        }
    }

    pub fn start(&mut self) -> Result<()> {
        self.expect(self.state != State::Running, "the set is running already")?;
        for index in 0..self.meters.len() {
            if let Err(fault) = self.meters[index].start() {
                self.meters[..index]
                    .iter_mut()
                    .for_each(|meter| drop(meter.stop()));
                self.state = State::New;
                return Err(fault.into());
            }
        }
        self.state = State::Running;
        Ok(())
    }

    pub fn read(&mut self) -> Result<Vec<f64>> {
        self.expect(self.state != State::New, "the set has not been started")?;
        let raw = self
            .meters
            .iter_mut()
            .map(|meter| Ok(meter.read()?))
            .collect::<Result<Vec<_>>>()?;
        let values = self
            .columns
            .iter()
            .map(|(meter, program)| program.run(&raw[*meter]).iter().sum::<f64>());
        Ok(values
            .map(|value| if value.is_finite() { value } else { f64::NAN })
            .collect())
    }

    pub fn reset(&mut self) -> Result<()> {
        self.expect(self.state != State::New, "the set has not been started")?;
        Ok(self.meters.iter_mut().try_for_each(Meter::reset)?)
    }

    pub fn stop(&mut self) -> Result<()> {
        self.expect(self.state == State::Running, "the set is not running")?;
        self.state = State::Stopped;
        let outcomes: Vec<_> = self.meters.iter_mut().map(Meter::stop).collect();
        Ok(outcomes
            .into_iter()
            .collect::<std::result::Result<(), _>>()?)
    }
}

//! An event set: from its names to the counters of each of its GPUs, and from their raw values to a
//! value for each name.

use std::collections::{BTreeMap, BTreeSet};

use backends::event_sets::{GpuCounters, Mode};
use counters::{Column, CompileError, CounterSpec, DIMENSIONS, Event, Metric, Program, Shape};
use shard::CounterEvent;

use crate::error::{Error, NameFault, Result};
use crate::{machine, runtime};

#[derive(PartialEq)]
enum State {
    New,
    Running,
    Stopped,
}

pub struct Set {
    gpus: Vec<GpuCounters>,
    /// For each name: its index in `gpus`, and what makes its value from that GPU's raw values.
    columns: Vec<(usize, Program)>,
    state: State,
}

/// A name's device and metric.
fn resolve(name: &str, earlier: &[CounterSpec], usable: &[u32]) -> Result<(u32, Metric)> {
    let unusable = |fault| Error::UnusableName {
        name: name.to_owned(),
        fault,
    };
    let wanted = CounterSpec::parse(name).map_err(|cause| Error::MalformedName {
        cause: cause.to_string(),
    })?;
    let wanted = wanted.after(earlier.iter());
    let device = match (wanted.device, usable) {
        (Some(device), _) if usable.contains(&device) => device,
        (None, [only]) => *only,
        (Some(device), _) => {
            return Err(unusable(NameFault::UnusableDevice {
                device,
                usable: usable.to_vec(),
            }));
        }
        (None, _) => return Err(unusable(NameFault::NoDevice(usable.to_vec()))),
    };
    let catalog = &machine::device(device)?.counters()?.catalog;
    let origin = machine::library()?.origin();
    let Some(Column { metric, .. }) = wanted.column(catalog) else {
        let hint = match counters::nearest(&wanted.name, catalog.names()).join(" or ") {
            near if near.is_empty() => origin.to_string(),
            near => format!("did you mean {near}?"),
        };
        return Err(unusable(NameFault::Unknown {
            arch: catalog.arch.to_string(),
            hint,
        }));
    };
    let unresolved = |cause: &dyn ToString| {
        unusable(NameFault::Unresolved {
            cause: cause.to_string(),
        })
    };
    Ok((device, metric.map_err(|cause| unresolved(&cause))?))
}

/// The one group of events that gives all these metrics.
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
            Err(Error::TooMany {
                sets: groups.len(),
                device,
                limits: limits.join(" and "),
            })
        }
    }
}

impl Set {
    pub fn open(mode: Mode, names: &[String]) -> Result<Self> {
        let usable = runtime::devices()?;
        // A name may refer to those before it. `resolve` reports one that is malformed.
        let all: Vec<CounterSpec> = names
            .iter()
            .map(|name| CounterSpec::parse(name).unwrap_or_default())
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
        let gpus = by_device
            .into_iter()
            .map(|(device, events)| Ok(GpuCounters::open(device, mode, fit(device, &events)?)?));
        let gpus = gpus.collect::<Result<Vec<_>>>()?;
        let column = |(name, (device, metric)): (&String, &(u32, Metric))| {
            let index = devices.partition_point(|other| other < device);
            let node = &machine::device(*device)?.node;
            let shape = |name: &str| {
                let own = gpus[index]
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
            let refuse = |cause: CompileError| Error::NoValues {
                name: name.clone(),
                cause: cause.to_string(),
            };
            Ok((
                index,
                Program::new(&metric.expression, &shape).map_err(refuse)?,
            ))
        };
        Ok(Self {
            columns: names
                .iter()
                .zip(&metrics)
                .map(column)
                .collect::<Result<_>>()?,
            gpus,
            state: State::New,
        })
    }

    pub fn count(&self) -> usize {
        self.columns.len()
    }

    pub fn start(&mut self) -> Result<()> {
        if self.state == State::Running {
            return Err(Error::AlreadyRunning);
        }
        for index in 0..self.gpus.len() {
            if let Err(fault) = self.gpus[index].start() {
                // The failure to start is the error to give, whatever stopping the others finds.
                self.gpus[..index]
                    .iter_mut()
                    .for_each(|gpu| drop(gpu.stop()));
                self.state = State::New;
                return Err(fault.into());
            }
        }
        self.state = State::Running;
        Ok(())
    }

    pub fn read(&mut self) -> Result<Vec<f64>> {
        if self.state == State::New {
            return Err(Error::NotStarted);
        }
        let raw = self
            .gpus
            .iter_mut()
            .map(|gpu| Ok(gpu.read()?))
            .collect::<Result<Vec<_>>>()?;
        let values = self
            .columns
            .iter()
            .map(|(gpu, program)| program.run(&raw[*gpu]).iter().sum::<f64>());
        Ok(values
            .map(|value| if value.is_finite() { value } else { f64::NAN })
            .collect())
    }

    pub fn reset(&mut self) -> Result<()> {
        if self.state == State::New {
            return Err(Error::NotStarted);
        }
        Ok(self.gpus.iter_mut().try_for_each(GpuCounters::reset)?)
    }

    pub fn stop(&mut self) -> Result<()> {
        if self.state != State::Running {
            return Err(Error::NotRunning);
        }
        self.state = State::Stopped;
        let outcomes: Vec<_> = self.gpus.iter_mut().map(GpuCounters::stop).collect();
        Ok(outcomes
            .into_iter()
            .collect::<std::result::Result<(), _>>()?)
    }
}

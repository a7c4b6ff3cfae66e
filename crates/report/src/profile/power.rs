//! What each physical GPU's sensors gave over time.

use std::collections::BTreeMap;

use recording::{Device, Sample, Sensor, Value};

use super::stretches::Stretch;
use super::timeline::{Address, Timeline};

/// Energy is given for no time that is shorter than this many samples.
const FEWEST_SAMPLES: u64 = 4;

#[derive(Clone, Copy)]
pub struct PowerSample {
    pub stretch: Stretch,
    pub joules: Option<f64>,
    pub watts: Option<f64>,
    pub clock_mhz: Option<f64>,
    pub celsius: Option<f64>,
    /// The shares of the time that power and heat have limited the clock, from 0 to 1.
    pub throttled: Option<[f64; 2]>,
    pub throttle_status: u64,
}

/// One set of sensors, which a GPU's partitions share.
pub struct Socket {
    pub label: String,
    pub top_clock_mhz: Option<f64>,
    /// In order of time.
    pub samples: Vec<PowerSample>,
}

#[derive(Default)]
pub struct Power(BTreeMap<Address, Socket>);

pub fn address_of(hostname: &str, device: &Device) -> Option<Address> {
    Some((hostname.to_owned(), device.agent.pci_address.clone()?))
}

impl Power {
    pub(super) fn add(&mut self, sample: &Sample<'_>) {
        let Some(device) = sample.process.agent(Some(sample.node)) else {
            return;
        };
        let Some(address) = address_of(sample.process.hostname(), device) else {
            return;
        };
        let real = |sensor: Sensor| sensor.value_in(sample.values)?.real();
        let throttled = real(Sensor::PowerThrottled).zip(real(Sensor::HeatThrottled));
        let socket = self.0.entry(address).or_insert_with(|| Socket {
            label: device.label.clone(),
            top_clock_mhz: device
                .agent
                .properties
                .get("max_engine_clk_fcompute")
                .map(|it| *it as f64),
            samples: Vec::new(),
        });
        socket.samples.push(PowerSample {
            stretch: [sample.start, sample.end],
            joules: real(Sensor::Energy),
            watts: real(Sensor::Power),
            clock_mhz: real(Sensor::CoreClock),
            celsius: real(Sensor::Hotspot),
            throttled: throttled.map(|(power, heat)| [power / 100.0, heat / 100.0]),
            throttle_status: match Sensor::ThrottleStatus.value_in(sample.values) {
                Some(Value::Count(bits)) => bits,
                _ => 0,
            },
        });
    }

    /// Gives the GPUs that were used their charts.
    pub(super) fn add_series(&self, timeline: &mut Timeline) {
        type Chart = (Sensor, fn(&PowerSample) -> Option<f64>);
        const CHARTS: [Chart; 5] = [
            (Sensor::Power, |it| it.watts),
            (Sensor::CoreClock, |it| it.clock_mhz),
            (Sensor::Hotspot, |it| it.celsius),
            (Sensor::PowerThrottled, |it| Some(100.0 * it.throttled?[0])),
            (Sensor::HeatThrottled, |it| Some(100.0 * it.throttled?[1])),
        ];
        let gpus = timeline.gpus.iter().enumerate();
        for (gpu, socket) in
            gpus.filter_map(|(gpu, it)| Some((gpu, self.at(it.address.as_ref()?)?)))
        {
            for (sensor, value) in CHARTS {
                let point = |it: &PowerSample| Some((it.stretch[0], it.stretch[1], value(it)?));
                let points = Vec::from_iter(socket.samples.iter().filter_map(point));
                if points.iter().any(|(.., value)| *value > 0.0) {
                    timeline
                        .series
                        .insert((gpu, sensor.name().to_owned()), points);
                }
            }
        }
    }

    /// The sensors of the GPU at an address, or else those of another partition of it.
    pub fn at(&self, address: &Address) -> Option<&Socket> {
        let whole =
            |(host, pci): &Address| (host.clone(), pci.split('.').next().map(str::to_owned));
        let sibling = || {
            self.0
                .iter()
                .find(|(other, _)| whole(other) == whole(address))
        };
        self.0.get(address).or_else(|| Some(sibling()?.1))
    }
}

impl Socket {
    /// The samples that touch a stretch, each with the share of it that lies inside.
    pub fn within(&self, [from, to]: Stretch) -> impl Iterator<Item = (&PowerSample, f64)> {
        let first = self.samples.partition_point(|it| it.stretch[1] <= from);
        let touching = self.samples[first..]
            .iter()
            .take_while(move |it| it.stretch[0] < to);
        touching.map(move |sample| {
            let [start, end] = sample.stretch;
            let inside = end.min(to).saturating_sub(start.max(from));
            (sample, inside as f64 / (end - start).max(1) as f64)
        })
    }

    /// A sample's energy counts as even over its time. `None` if none gives any.
    pub fn joules_in(&self, stretches: impl IntoIterator<Item = Stretch>) -> Option<f64> {
        let samples = stretches
            .into_iter()
            .flat_map(|stretch| self.within(stretch));
        let parts = samples.filter_map(|(sample, share)| Some(share * sample.joules?));
        parts.reduce(|sum, part| sum + part)
    }

    /// Whether so many nanoseconds are long enough for their energy to be their own.
    pub fn resolves(&self, nanoseconds: u64) -> bool {
        let middle = self.samples.get(self.samples.len() / 2);
        middle.is_some_and(|it| nanoseconds >= FEWEST_SAMPLES * (it.stretch[1] - it.stretch[0]))
    }
}

//! The performance counters of one GPU: their registers, and the values that kernels give them.
//!
//! The counters count every kernel that ends on an enabled queue, whichever queue started the
//! counting. So a tool that does not serialise, or reads before its kernel has ended, gets wrong
//! values.

use std::collections::HashMap;

use super::work::Work;
use crate::log;
use crate::model::Model;

const GRBM_GFX_INDEX: u32 = 0xc200;
const INSTANCE_BROADCAST: u32 = 1 << 30;
const CP_PERFMON_CNTL: u32 = 0xd808;
const RESET: u32 = 0;
const START: u32 = 1;
const STOP: u32 = 2;
const SAMPLE: u32 = 0x400;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Grbm,
    Sq,
    /// A block whose values follow the general formula, with this number in it.
    Numbered(u64),
}

impl Kind {
    /// The block's name, and how many shader engines and copies of it each XCC has.
    fn layout(self, model: &Model) -> (&'static str, u64, u64) {
        let engines = model.engines_per_xcc;
        match self {
            Self::Grbm => ("GRBM", 1, 1),
            Self::Sq => ("SQ", engines, 1),
            Self::Numbered(1) => ("TCC", 1, model.l2_channels_per_xcc),
            Self::Numbered(2) => ("TCP", engines, model.cus_per_array),
            Self::Numbered(3) => ("TA", engines, model.cus_per_array),
            Self::Numbered(4) => ("TD", engines, model.cus_per_array),
            Self::Numbered(5) => ("SPI", engines, 1),
            Self::Numbered(6) => ("CPC", 1, 1),
            Self::Numbered(7) => ("CPF", 1, 1),
            Self::Numbered(_) => ("TCA", 1, 2),
        }
    }
}

const SPI: Kind = Kind::Numbered(5);
/// The SQ events that add up the counter before them: every fourth cycle, and every cycle on each
/// model.
const ACCUMULATE: u64 = 1;
const ACCUMULATE_EACH_CYCLE: [u64; 2] = [184, 185];

/// A hardware block: for each of its counters, the select register and the low half of the value.
struct Block {
    kind: Kind,
    counters: &'static [(u32, u32)],
}

#[rustfmt::skip]
const BLOCKS: [Block; 10] = [
    Block { kind: Kind::Grbm, counters: &[(0xd840, 0xd040), (0xd841, 0xd043)] },
    Block { kind: Kind::Sq, counters: &[
        (0xd9c0, 0xd1c0), (0xd9c1, 0xd1c2), (0xd9c2, 0xd1c4), (0xd9c3, 0xd1c6),
        (0xd9c4, 0xd1c8), (0xd9c5, 0xd1ca), (0xd9c6, 0xd1cc), (0xd9c7, 0xd1ce),
        (0xd9c8, 0xd1d0), (0xd9c9, 0xd1d2), (0xd9ca, 0xd1d4), (0xd9cb, 0xd1d6),
        (0xd9cc, 0xd1d8), (0xd9cd, 0xd1da), (0xd9ce, 0xd1dc), (0xd9cf, 0xd1de),
    ] },
    // TCC, TCP, TA, TD, SPI, CPC, CPF and TCA.
    Block { kind: Kind::Numbered(1), counters: &[
        (0xdb80, 0xd380), (0xdb82, 0xd382), (0xdb84, 0xd384), (0xdb85, 0xd386),
    ] },
    Block { kind: Kind::Numbered(2), counters: &[
        (0xdb40, 0xd340), (0xdb42, 0xd342), (0xdb44, 0xd344), (0xdb45, 0xd346),
    ] },
    Block { kind: Kind::Numbered(3), counters: &[(0xdac0, 0xd2c0), (0xdac2, 0xd2c2)] },
    Block { kind: Kind::Numbered(4), counters: &[(0xdb00, 0xd300), (0xdb02, 0xd302)] },
    Block { kind: Kind::Numbered(5), counters: &[
        (0xd980, 0xd181), (0xd981, 0xd183), (0xd982, 0xd185), (0xd983, 0xd187),
        (0xd988, 0xd189), (0xd989, 0xd18b),
    ] },
    Block { kind: Kind::Numbered(6), counters: &[(0xd809, 0xd006), (0xd803, 0xd004)] },
    Block { kind: Kind::Numbered(7), counters: &[(0xd807, 0xd00a), (0xd805, 0xd008)] },
    Block { kind: Kind::Numbered(8), counters: &[
        (0xdb90, 0xd390), (0xdb92, 0xd392), (0xdb94, 0xd394), (0xdb95, 0xd396),
    ] },
];

/// The sums that every counter's value is made from.
#[derive(Clone, Default)]
struct Totals {
    cycles: u64,
    waves: u64,
    /// Waves per shader engine, indexed by `engine * xccs + xcc`, the order in which they are
    /// dealt.
    engine_waves: Vec<u64>,
    /// By block and event, for the kernels that have a sample. Those add to nothing else.
    of_samples: HashMap<(&'static str, u64), u64>,
}

#[derive(Default)]
struct Xcc {
    /// GRBM_GFX_INDEX, which chooses the shader engine and instance that registers refer to.
    index: u32,
    /// The event chosen in each select register, per instance; `None` stands for all instances.
    selects: HashMap<(u32, Option<u32>), u32>,
}

pub struct Counters {
    model: &'static Model,
    xccs: Vec<Xcc>,
    /// The queue that started the counters, while they run.
    owner: Option<u64>,
    totals: Totals,
    sampled: Totals,
    /// Kernels now running on enabled queues.
    pub kernels_running: usize,
}

impl Counters {
    pub fn new(model: &'static Model) -> Self {
        let xccs = (0..model.xccs).map(|_| Xcc::default()).collect();
        Self {
            model,
            xccs,
            owner: None,
            totals: Totals::default(),
            sampled: Totals::default(),
            kernels_running: 0,
        }
    }

    /// Stops the counters if `queue`, which is going away, started them.
    pub fn release(&mut self, queue: u64) {
        self.owner.take_if(|owner| *owner == queue);
    }

    /// Counts a kernel that has ended.
    pub fn add(&mut self, queue: u64, gpu: usize, work: Work) {
        let Some(owner) = self.owner else { return };
        if owner != queue {
            log::mistake(gpu, "kernel ran while another queue was counting");
        }
        if let Some(sample) = work.sample {
            for (event, total) in sample.totals_on(self.model.arch) {
                *self.totals.of_samples.entry(event).or_default() += total;
            }
            return;
        }
        self.totals.cycles += work.nanoseconds * self.model.megahertz / 1000;
        self.totals.waves += work.waves;
        let engines = self.model.xccs * self.model.engines_per_xcc;
        self.totals.engine_waves.resize(engines as usize, 0);
        // Workgroups are dealt in turn, and each engine gets their share of the waves.
        let waves_before = |engine: u64| {
            let workgroups =
                work.workgroups / engines * engine + (work.workgroups % engines).min(engine);
            (u128::from(work.waves) * u128::from(workgroups) / u128::from(work.workgroups.max(1)))
                as u64
        };
        for (engine, total) in (0..).zip(&mut self.totals.engine_waves) {
            *total += waves_before(engine + 1) - waves_before(engine);
        }
    }

    /// Writes a register of the given XCCs. The error names a mistake; the write still happens.
    pub fn write(
        &mut self,
        queue: u64,
        xccs: impl Iterator<Item = usize>,
        register: u32,
        value: u32,
    ) -> Result<(), &'static str> {
        if register == CP_PERFMON_CNTL {
            return self.control(queue, value);
        }
        let is_select = BLOCKS
            .iter()
            .flat_map(|block| block.counters)
            .any(|(select, _)| *select == register);
        for xcc in xccs {
            let xcc = &mut self.xccs[xcc];
            if register == GRBM_GFX_INDEX {
                xcc.index = value;
            } else if is_select {
                let instance = (xcc.index & INSTANCE_BROADCAST == 0).then_some(xcc.index & 0xff);
                if instance.is_none() {
                    xcc.selects.retain(|(select, _), _| *select != register);
                }
                xcc.selects.insert((register, instance), value);
            }
        }
        Ok(())
    }

    fn control(&mut self, queue: u64, value: u32) -> Result<(), &'static str> {
        let taken = self.owner.is_some_and(|owner| owner != queue);
        if value & SAMPLE != 0 {
            self.sampled = self.totals.clone();
        }
        match value & 0xf {
            RESET => (self.owner, self.totals) = (None, Totals::default()),
            START if value & SAMPLE == 0 => self.owner = Some(queue),
            STOP => self.owner = None,
            _ => {}
        }
        match (taken, self.kernels_running) {
            (true, _) => Err("counters used while another queue was counting"),
            (false, 1..) => Err("counters used while a kernel was running"),
            (false, 0) => Ok(()),
        }
    }

    /// Reads a register. Counter values are those of the last sample, and all else is zero.
    pub fn read(&self, xcc: usize, register: u32) -> u32 {
        let found = BLOCKS.iter().find_map(|block| {
            // SPI has the high half of each value before the low one.
            let high = |low: u32| if block.kind == SPI { low - 1 } else { low + 1 };
            let (select, low) = block
                .counters
                .iter()
                .find(|(_, low)| [*low, high(*low)].contains(&register))?;
            Some((block.kind, *select, if register == *low { 0 } else { 32 }))
        });
        let Some((kind, select, shift)) = found else {
            return 0;
        };
        let Xcc { index, selects } = &self.xccs[xcc];
        let instance = index & 0xff;
        let engine = u64::from((index >> 16) & 0xff);
        let Some(chosen) = selects
            .get(&(select, Some(instance)))
            .or(selects.get(&(select, None)))
        else {
            return 0;
        };
        let Totals {
            cycles,
            waves,
            engine_waves,
            of_samples,
        } = &self.sampled;
        let event = u64::from(chosen & 0x1ff);
        let engine_waves = engine_waves
            .get((engine * self.model.xccs) as usize + xcc)
            .copied()
            .unwrap_or(0);
        let value = match (kind, event) {
            _ if *waves == 0 && !of_samples.is_empty() => 0,
            (Kind::Grbm, 0) => cycles + 1000,
            (Kind::Grbm, 2) | (Kind::Sq, 2 | 3) => *cycles,
            (Kind::Grbm, event) => cycles / 2 + event,
            (Kind::Sq, 4) => engine_waves,
            (Kind::Sq, event) if event == ACCUMULATE || ACCUMULATE_EACH_CYCLE.contains(&event) => {
                let before = selects
                    .get(&(select - 1, Some(instance)))
                    .or(selects.get(&(select - 1, None)));
                engine_waves
                    * before.map_or(0, |chosen| u64::from(chosen & 0x1ff))
                    * if event == ACCUMULATE { 10 } else { 40 }
            }
            (Kind::Sq, event) => engine_waves * event,
            (Kind::Numbered(number), event) => {
                waves * (1000 * number + event)
                    + 1000 * xcc as u64
                    + 100 * engine
                    + u64::from(instance)
            }
        };
        let share = self.share_of_samples(kind, event, [xcc as u64, engine, instance.into()]);
        ((value + share) >> shift) as u32
    }

    /// A sample's total is dealt out evenly to the block's instances.
    fn share_of_samples(&self, kind: Kind, event: u64, [xcc, engine, copy]: [u64; 3]) -> u64 {
        let (block, engines, copies) = kind.layout(self.model);
        match self.sampled.of_samples.get(&(block, event)) {
            Some(total) if engine < engines && copy < copies => {
                let index = (xcc * engines + engine) * copies + copy;
                let count = self.model.xccs * engines * copies;
                total / count + u64::from(index < total % count)
            }
            _ => 0,
        }
    }
}

//! Writing the tracker's records. Each stack and each address is written once.

use std::sync::mpsc;

use launch::CpuSampling;
use rustc_hash::FxHashMap;
use shard::host::{HostRecord, LocationId, StackId, Tally, WAITING_FOR_A_CPU};
use shard::{Lane, Record};

use crate::account::Terms;
use crate::modules::Modules;
use crate::symbols::Work;
use crate::unwind::{Place, Stack};

/// With this many stacks known, all are forgotten and written again when they next come. That bounds memory.
const MOST_KNOWN: usize = 200_000;
pub const KERNEL: Place = Place::Marker("[kernel]");

pub struct Journal {
    lane: Lane,
    symbols: mpsc::Sender<Work>,
    locations: FxHashMap<Place, LocationId>,
    stacks: FxHashMap<(Option<StackId>, LocationId), StackId>,
    /// Of both kinds.
    last_id: u32,
    pub terms: Terms,
    /// Each other event's.
    pub periods: Vec<u64>,
    pub tally: Tally,
    hides_arguments: bool,
}

impl Journal {
    pub fn new(
        lane: Lane,
        symbols: mpsc::Sender<Work>,
        sampling: &CpuSampling,
        sees_kernel: bool,
        hides_arguments: bool,
    ) -> Self {
        let (locations, stacks, tally) = Default::default();
        let [kernel, unsampled, runnable] = [StackId(0); 3];
        let terms = Terms {
            period: sampling.period(),
            sees_kernel,
            kernel,
            unsampled,
            runnable,
        };
        let periods = sampling.events.iter().map(|(_, period)| *period).collect();
        let mut journal = Self {
            lane,
            symbols,
            locations,
            stacks,
            last_id: 0,
            terms,
            periods,
            tally,
            hides_arguments,
        };
        let markers = [
            KERNEL,
            Place::Marker("[unsampled]"),
            Place::Marker(WAITING_FOR_A_CPU),
        ];
        let [kernel, unsampled, runnable] =
            markers.map(|marker| journal.call(None, marker, &mut Modules::default()));
        journal.terms = Terms {
            kernel,
            unsampled,
            runnable,
            ..terms
        };
        journal
    }

    pub fn write(&mut self, mut record: HostRecord) {
        if let (HostRecord::Command(_, words), true) = (&mut record, self.hides_arguments) {
            *words = launch::without_arguments(words);
        }
        self.lane.append(&Record::Host(record));
    }

    pub fn stack(&mut self, stack: &Stack, modules: &mut Modules) -> StackId {
        if self.stacks.len() > MOST_KNOWN {
            self.stacks.clear();
            self.locations.clear();
        }
        self.tally += Tally {
            stacks: 1,
            truncated: (!stack.is_whole).into(),
            lost: 0,
        };
        let root = (!stack.is_whole).then_some(Place::Marker("[truncated]"));
        let places = root.into_iter().chain(stack.places.iter().rev().copied());
        places
            .fold(None, |caller, place| {
                Some(self.call(caller, place, modules))
            })
            .unwrap_or(self.terms.unsampled)
    }

    fn call(&mut self, caller: Option<StackId>, place: Place, modules: &mut Modules) -> StackId {
        let location = *self.locations.entry(place).or_insert_with(|| {
            self.last_id += 1;
            let module = if let Place::File(id, _) = place {
                Some(modules.get(id))
            } else {
                None
            };
            let module = module.map(|module| (module.path.clone(), module.file.take()));
            let _ = self.symbols.send(Work {
                id: LocationId(self.last_id),
                place,
                module,
            });
            LocationId(self.last_id)
        });
        *self.stacks.entry((caller, location)).or_insert_with(|| {
            self.last_id += 1;
            let id = StackId(self.last_id);
            self.lane.append(&Record::Host(HostRecord::Stack {
                id,
                caller,
                location,
            }));
            id
        })
    }
}

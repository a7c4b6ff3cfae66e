//! Matching the dispatches of later passes with those of the first.
//!
//! Two match if they are the same occurrence of a kernel's name on a GPU, with the same code and shape.

use std::collections::{HashMap, VecDeque};
use std::io;

use anyhow::Context;

use shard::{
    Agent, CounterValues, Definitions, Dispatch, Dispatches, KernelId, NodeId, Queued, ShardReader,
};

use crate::metrics::Reading;
use crate::{Member, Recording};

/// A GPU, and a number for a kernel's name.
type Key = (NodeId, usize);

/// For each process of the first pass, the same one in the later passes. Also the processes that are left over.
///
/// A process is the same if it is the same in order of id among those of its rank and program.
pub fn pair_processes(recording: &Recording) -> (Vec<(&Member, Vec<&Member>)>, Vec<&Member>) {
    let mut by_age: Vec<usize> = (0..recording.members.len()).collect();
    by_age.sort_by_key(|index| {
        recording.members[*index].process.as_ref().map(|it| (&it.hostname, it.pid, it.started))
    });
    let (mut seen, mut twins) = (HashMap::<_, usize>::new(), HashMap::<_, Vec<usize>>::new());
    for index in by_age {
        let member = &recording.members[index];
        let kind =
            (member.rank().map(|rank| rank.index), member.process.as_ref().map(|it| &it.program));
        let ordinal = seen.entry((kind, member.request.pass.index)).or_default();
        twins.entry((kind, *ordinal)).or_default().push(index);
        *ordinal += 1;
    }
    let first_pass = recording.passes().first().copied();
    let mut groups: Vec<Vec<usize>> = twins.into_values().collect();
    groups
        .iter_mut()
        .for_each(|group| group.sort_by_key(|index| recording.members[*index].request.pass.index));
    groups.sort();
    let (mut paired, mut left_over) = (Vec::new(), Vec::new());
    for group in groups {
        let mut members: Vec<&Member> =
            group.iter().map(|index| &recording.members[*index]).collect();
        match Some(members[0].request.pass.index) == first_pass {
            true => paired.push((members.remove(0), members)),
            false => left_over.extend(members),
        }
    }
    (paired, left_over)
}

/// A process's shard, open.
pub struct Source<'a> {
    pub member: &'a Member,
    pub shard: ShardReader,
    pub definitions: Definitions,
}

impl<'a> Source<'a> {
    pub fn open(member: &'a Member) -> anyhow::Result<Self> {
        let open = || {
            let shard = ShardReader::open(&member.path)?;
            Ok::<_, shard::ReadError>(Self { member, definitions: shard.definitions()?, shard })
        };
        open().with_context(|| member.cannot_read())
    }

    /// As this process saw it. Its index, which `device=N` goes by, need not be the one in the files.
    pub fn agent(&self, node: NodeId) -> Option<&Agent> {
        self.definitions.agents.iter().find(|agent| agent.node == node)
    }

    pub fn reading<'b>(&'b self, read: &'b CounterValues<'_>) -> Option<Reading<'b>> {
        let layout = self
            .definitions
            .layouts
            .get(&read.layout)
            .filter(|layout| layout.instances.len() == read.values.len())?;
        Some(Reading { pass: self.member.request.pass.index, layout, values: &read.values })
    }
}

/// Each kernel's number for its name, and the hash of its code.
struct Names(HashMap<KernelId, (usize, u64)>);

impl Names {
    fn new<'a>(source: &'a Source, numbers: &mut HashMap<&'a [u8], usize>) -> Self {
        let each = source.definitions.kernels.iter().map(|kernel| {
            let next = numbers.len();
            (kernel.id, (*numbers.entry(&kernel.symbol).or_insert(next), kernel.code_hash))
        });
        Self(each.collect())
    }

    /// What finds a dispatch's match, and what must then agree.
    fn of(&self, queued: &Queued) -> (Key, Launched) {
        let (name, code) = self.0.get(&queued.kernel).copied().unwrap_or((usize::MAX, 0));
        ((queued.node, name), (code, queued.grid, queued.workgroup, queued.lds_bytes))
    }

    /// The dispatches with each key, and how many of all have no end.
    fn count(&self, source: &Source) -> io::Result<(HashMap<Key, u64>, u64)> {
        let (mut counts, mut unfinished) = (HashMap::new(), 0);
        for dispatch in source.shard.dispatches()? {
            let Dispatch { queued, ended } = dispatch?;
            *counts.entry(self.of(&queued).0).or_default() += 1;
            unfinished += u64::from(ended.is_none());
        }
        Ok((counts, unfinished))
    }
}

type Launched = (u64, [u64; 3], [u32; 3], u32);

/// One kernel name on one GPU in a later pass.
#[derive(Default)]
struct Line {
    /// How many more will be asked for and found. Knowing it keeps a search from reading the whole shard into memory.
    to_come: u64,
    early: VecDeque<(Launched, Option<CounterValues<'static>>)>,
}

struct Follower<'a> {
    source: &'a Source<'a>,
    names: Names,
    dispatches: Dispatches<'a>,
    lines: HashMap<Key, Line>,
    /// The values of the latest match.
    current: Option<CounterValues<'static>>,
}

impl Follower<'_> {
    /// Moves to the match of a dispatch of the first pass. Returns whether it has one.
    fn seek(&mut self, key: Key, launched: Launched) -> io::Result<bool> {
        self.current = None;
        while self.lines.get(&key).is_some_and(|line| line.early.is_empty() && line.to_come > 0) {
            let Some(Dispatch { queued, ended }) = self.dispatches.next().transpose()? else {
                break;
            };
            let (key, launched) = self.names.of(&queued);
            if let Some(line) = self.lines.get_mut(&key).filter(|line| line.to_come > 0) {
                line.to_come -= 1;
                line.early.push_back((launched, ended.and_then(|ended| ended.counters)));
            }
        }
        let found = self.lines.get_mut(&key).and_then(|line| line.early.pop_front());
        let Some((_, values)) = found.filter(|(theirs, _)| *theirs == launched) else {
            return Ok(false);
        };
        self.current = values;
        Ok(true)
    }
}

/// The later passes of one process.
pub struct Join<'a> {
    names: Names,
    followers: Vec<Follower<'a>>,
    /// Dispatches of later passes beyond those that the first had.
    pub surplus: u64,
    /// Those that were not seen to end, and so have no values.
    pub unfinished: u64,
}

impl<'a> Join<'a> {
    pub fn new(first: &'a Source<'a>, later: &'a [Source<'a>]) -> io::Result<Self> {
        let mut numbers = HashMap::new();
        let mut join = Self {
            names: Names::new(first, &mut numbers),
            followers: Vec::new(),
            surplus: 0,
            unfinished: 0,
        };
        let wanted = if later.is_empty() { HashMap::new() } else { join.names.count(first)?.0 };
        for source in later {
            let names = Names::new(source, &mut numbers);
            let (counts, unfinished) = names.count(source)?;
            join.unfinished += unfinished;
            let lines = counts.into_iter().map(|(key, count)| {
                let to_come = count.min(wanted.get(&key).copied().unwrap_or(0));
                join.surplus += count - to_come;
                (key, Line { to_come, early: VecDeque::new() })
            });
            let (lines, dispatches) = (lines.collect(), source.shard.dispatches()?);
            join.followers.push(Follower { source, names, dispatches, lines, current: None });
        }
        Ok(join)
    }

    /// Takes each dispatch of the first pass in turn. Returns the number of later passes that have its match.
    pub fn seek(&mut self, queued: &Queued) -> io::Result<usize> {
        let mut matches = 0;
        for follower in &mut self.followers {
            let (key, launched) = self.names.of(queued);
            matches += usize::from(follower.seek(key, launched)?);
        }
        Ok(matches)
    }

    /// What the later passes read for that dispatch.
    pub fn readings(&self) -> impl Iterator<Item = Reading<'_>> {
        self.followers
            .iter()
            .filter_map(|follower| follower.source.reading(follower.current.as_ref()?))
    }

    /// Each later pass's process, and how much of its shard was found damaged.
    pub fn damage(&self) -> impl Iterator<Item = (&Member, u64)> {
        self.followers
            .iter()
            .map(|follower| (follower.source.member, follower.dispatches.damaged_bytes()))
    }
}

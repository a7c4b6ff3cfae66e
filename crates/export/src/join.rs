//! Matching the dispatches of later passes with those of the first.
//!
//! Two match if they are the same launch of a kernel's name on a GPU, with the same code and shape.

use std::collections::{HashMap, VecDeque};
use std::io;

use anyhow::Context;
use launch::Control;
use shard::{
    Agent, CounterValues, Definitions, Dispatch, Dispatches, KernelId, NodeId, Queued, ShardReader,
};

use crate::alignment::{Alignment, InOtherPass, Launches};
use crate::metrics::Reading;
use crate::{Member, Problems, Recording};

/// A GPU, and a number for a kernel's name.
type Key = (NodeId, usize);

/// For each process of the first pass, the same one in the later passes. Also the processes that are left over.
///
/// A process is the same if it is the same in order of id among those of its rank and program.
pub fn pair_processes(recording: &Recording) -> (Vec<(&Member, Vec<&Member>)>, Vec<&Member>) {
    let mut by_age: Vec<usize> = (0..recording.members.len()).collect();
    by_age.sort_by_key(|index| {
        recording.members[*index]
            .process
            .as_ref()
            .map(|it| (&it.hostname, it.pid, it.started))
    });
    let (mut seen, mut twins) = (HashMap::<_, usize>::new(), HashMap::<_, Vec<usize>>::new());
    for index in by_age {
        let member = &recording.members[index];
        let kind = (
            member.rank().map(|rank| rank.index),
            member.process.as_ref().map(|it| &it.program),
        );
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
        let mut members: Vec<&Member> = group
            .iter()
            .map(|index| &recording.members[*index])
            .collect();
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
            Ok::<_, shard::ReadError>(Self {
                member,
                definitions: shard.definitions()?,
                shard,
            })
        };
        open().with_context(|| member.cannot_read())
    }

    /// As this process saw it. Its index, which `device=N` goes by, need not be the one in the files.
    pub fn agent(&self, node: NodeId) -> Option<&Agent> {
        self.definitions
            .agents
            .iter()
            .find(|agent| agent.node == node)
    }

    pub fn reading<'b>(&'b self, read: &'b CounterValues<'_>) -> Option<Reading<'b>> {
        let layout = self
            .definitions
            .layouts
            .get(&read.layout)
            .filter(|layout| layout.instances.len() == read.values.len())?;
        Some(Reading {
            pass: self.member.request.pass.index,
            layout,
            values: &read.values,
        })
    }
}

/// Each kernel's number for its name, and the hash of its code.
struct Names(HashMap<KernelId, (usize, u64)>);

impl Names {
    fn new<'a>(source: &'a Source, numbers: &mut HashMap<&'a [u8], usize>) -> Self {
        let each = source.definitions.kernels.iter().map(|kernel| {
            let next = numbers.len();
            (
                kernel.id,
                (
                    *numbers.entry(&kernel.symbol).or_insert(next),
                    kernel.code_hash,
                ),
            )
        });
        Self(each.collect())
    }

    /// What finds a dispatch's match, and what must then agree.
    fn of(&self, queued: &Queued) -> (Key, Launched) {
        let (name, code) = self
            .0
            .get(&queued.kernel)
            .copied()
            .unwrap_or((usize::MAX, 0));
        (
            (queued.node, name),
            (code, queued.grid, queued.workgroup, queued.lds_bytes),
        )
    }

    /// The launches with each key, and how many of all have no end.
    fn count(&self, source: &Source) -> io::Result<(HashMap<Key, Launches>, u64)> {
        let (mut all, mut unfinished) = (HashMap::<Key, Launches>::new(), 0);
        for dispatch in source.shard.dispatches()? {
            let Dispatch {
                queued,
                ended,
                skipped,
            } = dispatch?;
            all.entry(self.of(&queued).0).or_default().add(skipped);
            unfinished += u64::from(ended.is_none());
        }
        for kernel in &source.definitions.kernels {
            if let Some(in_all) = source.definitions.skipped.get(&kernel.id) {
                all.entry((kernel.node, self.0[&kernel.id].0))
                    .or_default()
                    .conclude(*in_all);
            }
        }
        Ok((all, unfinished))
    }
}

type Launched = (u64, [u64; 3], [u32; 3], u32);

/// What the passes of a recording do not have in common.
#[derive(Default)]
pub struct Gaps {
    /// Rows whose launch some pass did not run with the same code and shape.
    different: u64,
    /// Rows whose launch fell in a pause of some pass.
    paused: u64,
    /// Later passes' dispatches that the first did not run, and those that fell in its pauses.
    pub surplus: u64,
    paused_in_first: u64,
    is_shifted: bool,
    /// Whether two passes both launched a kernel, and not equally often.
    is_uneven: bool,
}

/// What the later passes have of a dispatch of the first.
#[derive(Default)]
pub struct Found {
    pub matches: usize,
    /// The passes that ran it in a pause.
    pauses: usize,
}

impl Gaps {
    pub fn add_row(&mut self, found: &Found, later_passes: usize) {
        self.paused += u64::from(found.pauses > 0);
        self.different += u64::from(found.matches + found.pauses < later_passes);
    }

    pub fn state(&self, recording: &Recording, rows: u64, problems: &mut Problems) {
        let Self {
            different,
            paused,
            surplus,
            paused_in_first,
            is_shifted,
            is_uneven,
        } = *self;
        let advice = "--multiplex needs only one run";
        // Such shards are from a release that did not count the launches in pauses.
        let has_uncounted_pauses = recording.passes().len() > 1
            && recording.members.iter().any(|member| {
                let request = &member.request;
                !request.pass.has_others
                    && (!request.window.periods.is_empty()
                        || Control::was_ever_paused_at(&member.path.with_file_name("")))
            });
        let warnings = [
            (different > 0).then(|| format!(
                "{different} of {rows} dispatches have empty cells, since some pass did not run them with the same code and shape"
            )),
            (surplus > 0).then(|| format!(
                "later passes ran {surplus} dispatches that the first did not; these have no rows"
            )),
            is_shifted.then(|| format!(
                "the passes launched a kernel a different number of times while the program had paused recording, so its \
                 dispatches are joined by their order outside those pauses, and may be different launches; {advice}"
            )),
            (is_uneven && !is_shifted).then(|| format!(
                "the passes launched a kernel a different number of times, so its dispatches are joined by their order, and a row \
                 may hold different launches; {advice}"
            )),
            has_uncounted_pauses.then(|| {
                "the passes were paused, and their shards do not say at which launches, so a row may join different launches".to_owned()
            }),
        ];
        let losses = [
            (paused > 0).then(|| format!(
                "{paused} of {rows} dispatches have empty cells, since recording was paused when another pass launched them; {advice}"
            )),
            (paused_in_first > 0).then(|| format!(
                "later passes recorded {paused_in_first} dispatches that the first launched while recording was paused; these have no rows"
            )),
        ];
        problems.warnings.extend(warnings.into_iter().flatten());
        problems.losses.extend(losses.into_iter().flatten());
    }
}

/// One kernel name on one GPU in a later pass.
struct Line {
    /// Knowing what will be asked for and found keeps a search from reading the whole shard into memory.
    alignment: Alignment,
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
    /// Moves to the match of a dispatch of the first pass. One of another code or shape was not run.
    fn seek(&mut self, key: Key, launched: Launched) -> io::Result<InOtherPass> {
        self.current = None;
        match self
            .lines
            .get_mut(&key)
            .map(|line| line.alignment.first.step())
        {
            Some(InOtherPass::Recorded) => {}
            other => return Ok(other.unwrap_or(InOtherPass::NotRun)),
        }
        while self.lines[&key].early.is_empty() {
            let Some(Dispatch { queued, ended, .. }) = self.dispatches.next().transpose()? else {
                break;
            };
            let (key, launched) = self.names.of(&queued);
            if let Some(line) = self.lines.get_mut(&key)
                && line.alignment.later.step() == InOtherPass::Recorded
            {
                line.early
                    .push_back((launched, ended.and_then(|ended| ended.counters)));
            }
        }
        let found = self
            .lines
            .get_mut(&key)
            .and_then(|line| line.early.pop_front());
        let Some((_, values)) = found.filter(|(theirs, _)| *theirs == launched) else {
            return Ok(InOtherPass::NotRun);
        };
        self.current = values;
        Ok(InOtherPass::Recorded)
    }
}

/// The later passes of one process.
pub struct Join<'a> {
    names: Names,
    followers: Vec<Follower<'a>>,
    /// Their dispatches that were not seen to end, and so have no values.
    pub unfinished: u64,
}

impl<'a> Join<'a> {
    pub fn new(
        first: &'a Source<'a>,
        later: &'a [Source<'a>],
        gaps: &mut Gaps,
    ) -> io::Result<Self> {
        let mut numbers = HashMap::new();
        let mut join = Self {
            names: Names::new(first, &mut numbers),
            followers: Vec::new(),
            unfinished: 0,
        };
        let wanted = if later.is_empty() {
            HashMap::new()
        } else {
            join.names.count(first)?.0
        };
        for source in later {
            let names = Names::new(source, &mut numbers);
            let (launches, unfinished) = names.count(source)?;
            join.unfinished += unfinished;
            let lines = launches.into_iter().map(|(key, launches)| {
                let alignment =
                    Alignment::of(wanted.get(&key).unwrap_or(&Launches::default()), &launches);
                gaps.surplus += launches.recorded - alignment.later.ran_until;
                gaps.paused_in_first += alignment.later.paused();
                let in_first = wanted.get(&key).map_or(0, |it| it.recorded);
                gaps.is_uneven |= !alignment.later.shares_none()
                    && (alignment.later.ran_until < launches.recorded
                        || alignment.first.ran_until < in_first);
                gaps.is_shifted |= alignment.is_shifted;
                (
                    key,
                    Line {
                        alignment,
                        early: VecDeque::new(),
                    },
                )
            });
            let (lines, dispatches) = (lines.collect(), source.shard.dispatches()?);
            join.followers.push(Follower {
                source,
                names,
                dispatches,
                lines,
                current: None,
            });
        }
        Ok(join)
    }

    /// Takes each dispatch of the first pass in turn.
    pub fn seek(&mut self, queued: &Queued) -> io::Result<Found> {
        let mut found = Found::default();
        for follower in &mut self.followers {
            let (key, launched) = self.names.of(queued);
            match follower.seek(key, launched)? {
                InOtherPass::Recorded => found.matches += 1,
                InOtherPass::Paused => found.pauses += 1,
                InOtherPass::NotRun => {}
            }
        }
        Ok(found)
    }

    /// What the later passes read for that dispatch.
    pub fn readings(&self) -> impl Iterator<Item = Reading<'_>> {
        self.followers
            .iter()
            .filter_map(|follower| follower.source.reading(follower.current.as_ref()?))
    }

    /// Each later pass's process, and how much of its shard was found damaged.
    pub fn damage(&self) -> impl Iterator<Item = (&Member, u64)> {
        self.followers.iter().map(|follower| {
            (
                follower.source.member,
                follower.dispatches.unread().damaged_bytes,
            )
        })
    }
}

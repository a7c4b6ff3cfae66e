//! The sampled threads, reduced to what a page can hold.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use shard::cpu::{Activity, WAITING_FOR_A_CPU};

use super::budget::{Budget, bytes_in_page, fair_share};
use super::thread_boxes::{Stretch, boxes, stretches};
use crate::profile::{Profile, SampledThreads, Thread, ThreadSample};

const MOST_THREADS: usize = 1000;
const MOST_NODES: usize = 40_000;
const MOST_SUMS: usize = 60_000;
const MOST_BOXES: usize = 80_000;
const MOST_NAME_BYTES: usize = 1 << 20;
const NAME_WIDTH: usize = 120;

#[derive(Serialize)]
pub struct Threads {
    functions: Vec<String>,
    /// Each node's caller and function. Node 0 is the root.
    nodes: Vec<u32>,
    /// In the order of the spawn tree.
    threads: Vec<Row>,
    threads_left_out: usize,
    /// Whether small stacks were given to their callers, or boxes stand for several.
    is_aggregated: bool,
}

#[derive(Serialize)]
struct Row {
    label: String,
    /// What its process is called, and the row of that process's first thread.
    process: String,
    leader: usize,
    /// The same as in the lanes of its process.
    process_id: String,
    command: String,
    depth: usize,
    parent: Option<usize>,
    spawned_at: Option<u32>,
    start: u64,
    end: u64,
    /// Three numbers for each node that has time of its own: the node, and its time on and off the
    /// CPU.
    sums: Vec<u64>,
    /// Four numbers for each box: its start after that of the one before, its length, its node, and
    /// the percent that it ran.
    boxes: Vec<u64>,
}

/// The threads to show, depth first, each with its depth. The busiest are chosen, with their
/// ancestors.
fn spawn_tree(threads: &[Thread]) -> Vec<(usize, usize)> {
    let mut busiest = Vec::from_iter(0..threads.len());
    let mut is_chosen = vec![false; threads.len()];
    let mut count = 0;
    busiest.sort_by_key(|index| Reverse(threads[*index].about.on_cpu));
    for index in busiest {
        let line = std::iter::successors(Some(index), |index| threads[*index].parent)
            .take_while(|index| !is_chosen[*index]);
        let line: Vec<usize> = line.take(MOST_THREADS + 1 - count).collect();
        if count + line.len() <= MOST_THREADS {
            count += line.len();
            line.into_iter().for_each(|index| is_chosen[index] = true);
        }
    }
    let mut children: BTreeMap<Option<usize>, Vec<usize>> = BTreeMap::new();
    (0..threads.len())
        .rev()
        .filter(|index| is_chosen[*index])
        .for_each(|index| {
            children
                .entry(threads[index].parent)
                .or_default()
                .push(index)
        });
    let mut under = |parent, depth| {
        children
            .remove(&parent)
            .into_iter()
            .flatten()
            .map(move |index| (index, depth))
    };
    let mut order = Vec::new();
    let mut next = Vec::from_iter(under(None, 0));
    while let Some((index, depth)) = next.pop() {
        order.push((index, depth));
        next.extend(under(Some(index), depth + 1));
    }
    order
}

impl Threads {
    pub fn new(profile: &Profile, budget: Budget) -> Self {
        let (sampled, origin) = (&profile.sampled, profile.origin);
        let has_pauses = profile.summary.has_pauses;
        let order = spawn_tree(&sampled.threads);
        let rows: BTreeMap<usize, usize> = order
            .iter()
            .enumerate()
            .map(|(row, (index, _))| (*index, row))
            .collect();
        let mut page = Self {
            functions: vec![String::new()],
            nodes: vec![0, 0],
            threads: Vec::new(),
            threads_left_out: sampled.threads.len() - order.len(),
            is_aggregated: false,
        };
        let nodes = page.keep_nodes(sampled, &order, budget);
        let is_preempted =
            |sample: &ThreadSample| sampled.sites.all[sample.site as usize] == WAITING_FOR_A_CPU;
        let all: Vec<Vec<Stretch>> = (order.iter().map(|(index, _)| &sampled.threads[*index]))
            .map(|thread| {
                stretches(
                    thread.about.start,
                    &thread.samples,
                    has_pauses,
                    is_preempted,
                )
            })
            .collect();
        let most_boxes = fair_share(all.iter().map(Vec::len), budget.of(MOST_BOXES));
        let sums: Vec<_> = order
            .iter()
            .map(|(index, _)| sums(&sampled.threads[*index], &nodes))
            .collect();
        let most_sums = fair_share(sums.iter().map(BTreeMap::len), budget.of(MOST_SUMS));
        for (((index, depth), stretches), mut sums) in order.into_iter().zip(all).zip(sums) {
            let thread = &sampled.threads[index];
            let about = &thread.about;
            let first = &sampled.threads[thread.leader].about;
            page.is_aggregated |= stretches.len() > most_boxes || sums.len() > most_sums;
            page.fold_smallest(&mut sums, most_sums);
            let rank = about
                .rank
                .map(|rank| format!(", rank {rank}"))
                .unwrap_or_default();
            page.threads.push(Row {
                label: format!("{} {}", about.name, about.tid),
                process: format!(
                    "{} (process {} on {}{rank})",
                    codeobj::abbreviate(first.program(), 40),
                    about.pid,
                    thread.hostname
                ),
                process_id: format!("{} {}", thread.hostname, about.pid),
                leader: rows.get(&thread.leader).copied().unwrap_or(rows[&index]),
                command: launch::without_arguments(&about.command)
                    .concat()
                    .chars()
                    .take(300)
                    .collect(),
                depth,
                parent: thread.parent.map(|parent| rows[&parent]),
                spawned_at: thread.spawned_at.map(|node| nodes[node as usize]),
                start: about.start.saturating_sub(origin),
                end: about.end.saturating_sub(origin),
                sums: sums
                    .into_iter()
                    .flat_map(|(node, [on, off])| [node.into(), on, off])
                    .collect(),
                boxes: boxes(&stretches, most_boxes, origin, &nodes),
            });
        }
        page
    }

    /// Takes the nodes with the most time under them. Returns, for every node, its own number or
    /// that of its nearest caller.
    fn keep_nodes(
        &mut self,
        sampled: &SampledThreads,
        order: &[(usize, usize)],
        budget: Budget,
    ) -> Vec<u32> {
        let tree = &sampled.tree;
        let mut times = vec![0u64; sampled.tree.nodes.len()];
        for thread in order.iter().map(|(index, _)| &sampled.threads[*index]) {
            let spawn = thread.spawned_at.map(|node| {
                (
                    node,
                    thread.about.end.saturating_sub(thread.about.start).max(1),
                )
            });
            for (node, time) in thread
                .samples
                .iter()
                .map(|sample| (sample.node, sample.nanoseconds))
                .chain(spawn)
            {
                times[node as usize] = times[node as usize].saturating_add(time);
            }
        }
        for (node, (caller, _)) in tree.nodes.iter().enumerate().skip(1).rev() {
            times[*caller as usize] = times[*caller as usize].saturating_add(times[node]);
        }
        // Callers sort first, since they have at least as much time and lower numbers.
        let mut largest: Vec<usize> = (1..times.len()).filter(|node| times[*node] > 0).collect();
        largest.sort_by_key(|node| Reverse(times[*node]));
        let mut numbers = vec![0; times.len()];
        let mut functions = BTreeMap::new();
        let mut bytes = 0;
        for node in largest {
            if self.nodes.len() / 2 >= budget.of(MOST_NODES) || bytes > budget.of(MOST_NAME_BYTES) {
                self.is_aggregated = true;
                break;
            }
            let (caller, function) = tree.nodes[node];
            let function = *functions.entry(function).or_insert_with(|| {
                let name = codeobj::abbreviate(&tree.functions[function as usize], NAME_WIDTH);
                bytes += bytes_in_page(&name);
                self.functions.push(name);
                self.functions.len() as u32 - 1
            });
            numbers[node] = self.nodes.len() as u32 / 2;
            self.nodes.extend([numbers[caller as usize], function]);
        }
        for (node, (caller, _)) in tree.nodes.iter().enumerate() {
            numbers[node] = if numbers[node] == 0 {
                numbers[*caller as usize]
            } else {
                numbers[node]
            };
        }
        numbers
    }

    /// Gives the time of the least nodes to their callers, until few enough are left.
    fn fold_smallest(&self, sums: &mut BTreeMap<u32, [u64; 2]>, most: usize) {
        // The page's nodes are numbered from the most time down.
        while sums.len() > most.max(1)
            && let Some((node, times)) = sums.pop_last()
        {
            let caller = sums.entry(self.nodes[2 * node as usize]).or_default();
            *caller = [0, 1].map(|side| caller[side].saturating_add(times[side]));
        }
    }
}

fn sums(thread: &Thread, nodes: &[u32]) -> BTreeMap<u32, [u64; 2]> {
    let mut sums: BTreeMap<u32, [u64; 2]> = BTreeMap::new();
    for sample in &thread.samples {
        let sum = &mut sums.entry(nodes[sample.node as usize]).or_default()
            [usize::from(sample.activity != Activity::Running)];
        *sum = sum.saturating_add(sample.nanoseconds);
    }
    sums
}

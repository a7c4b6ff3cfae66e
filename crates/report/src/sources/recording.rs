//! A profile from shards.

use std::collections::HashMap;

use anyhow::Result;
use export::host::Host;
use export::{Exporter, Options, Recording, Row, Sampled, Scope, Traced};
use launch::{Control, Launch};
use rustc_hash::FxHashMap;
use shard::{Domain, EventKind, NodeId};

use crate::Profile;
use crate::profile::{Dispatch, Gpu, KernelUse, LaneKind, Process};

struct Reader<'a> {
    profile: &'a mut Profile,
    gpus: HashMap<(String, NodeId), usize>,
    /// By kernel id and the range that renames it.
    kernels: FxHashMap<(usize, Option<String>), usize>,
    /// Those of the present process.
    lanes: FxHashMap<(LaneKind, u64), usize>,
}

pub fn read(launches: &[Launch]) -> Result<Profile> {
    let shards = launches
        .iter()
        .map(Launch::shards)
        .collect::<Result<Vec<_>, _>>()?
        .concat();
    let mut recording = Recording::open(launches, &shards, false);
    recording.find_missing_ranks(launches, &[]);
    let first = recording
        .members
        .iter()
        .chain(&recording.hosts)
        .min_by_key(|member| member.request.pass.index)
        .map(|member| &member.request);
    let mut profile = Profile {
        command: recording.settings.command.clone(),
        is_serialised: first.is_some_and(|request| !request.counters.is_empty()),
        has_pauses: first.is_some_and(|request| request.window != Default::default())
            || launches
                .iter()
                .any(|launch| Control::was_ever_paused_at(&launch.folder)),
        ..Profile::default()
    };
    let (gpus, kernels, lanes) = Default::default();
    let merged = export::read(
        &recording,
        &Options::default(),
        Reader {
            profile: &mut profile,
            gpus,
            kernels,
            lanes,
        },
    )?;
    (profile.hosts.totals, profile.spreads) = (merged.hosts, merged.intervals.counters);
    profile.notes.extend(
        merged
            .problems
            .losses
            .into_iter()
            .chain(merged.problems.warnings),
    );
    Ok(profile)
}

impl Reader<'_> {
    fn gpu(&mut self, scope: &Scope<'_>, node: Option<NodeId>) -> Option<usize> {
        let (agent, host) = (scope.agent(node)?.0, scope.member.hostname());
        Some(
            *self
                .gpus
                .entry((host.to_owned(), agent.node))
                .or_insert_with(|| {
                    let label = format!("GPU {} of {host} ({})", agent.type_index, agent.name);
                    let [compute_units, simds] =
                        ["cu_count", "simd_count"].map(|name| agent.properties.get(name).copied());
                    self.profile.gpus.push(Gpu {
                        label,
                        compute_units,
                        simds,
                    });
                    self.profile.gpus.len() - 1
                }),
        )
    }

    fn lane(&mut self, scope: &Scope<'_>, kind: LaneKind, node: Option<NodeId>, id: u64) -> usize {
        self.lanes.get(&(kind, id)).copied().unwrap_or_else(|| {
            let gpu = self.gpu(scope, node);
            *self
                .lanes
                .entry((kind, id))
                .or_insert(
                    self.profile
                        .add_lane(self.profile.processes.len() - 1, kind, gpu, id),
                )
        })
    }
}

impl Exporter for Reader<'_> {
    fn begin(&mut self, scope: &Scope<'_>) -> Result<()> {
        self.lanes.clear();
        self.profile.processes.push(Process {
            label: scope.member.describe(),
            id: Some((scope.member.hostname().to_owned(), scope.pid())),
            rank: scope.member.rank().map(|rank| rank.index),
        });
        Ok(())
    }

    fn row(&mut self, row: &Row<'_>) -> Result<()> {
        let kernel = *self
            .kernels
            .entry((row.kernel.id, row.label.map(str::to_owned)))
            .or_insert_with(|| {
                self.profile.kernels.push(KernelUse {
                    kernel: export::Kernel {
                        name: row.name().to_owned(),
                        ..row.kernel.clone()
                    },
                    ..KernelUse::default()
                });
                self.profile.kernels.len() - 1
            });
        let (queued, lane) = (
            row.queued,
            self.lane(
                row.scope,
                LaneKind::Queue,
                Some(row.queued.node),
                row.queue_id,
            ),
        );
        let dispatch = Dispatch {
            kernel,
            lane,
            thread: queued.thread.unwrap_or(0),
            times: Some([row.ended.start.0, row.ended.end().0]),
            workgroups: row.workgroups(),
            workgroup_size: row.workgroup_size(),
            lds_bytes: queued.lds_bytes,
            scratch_bytes: queued.scratch_bytes,
        };
        self.profile.add_dispatch(&dispatch);
        if !row.counters.is_empty() {
            let values = row
                .counters
                .iter()
                .filter_map(|it| Some((it.name, it.value.real()?)));
            self.profile.add_counters(&dispatch, true, values);
        }
        Ok(())
    }

    fn event(&mut self, traced: &Traced<'_>) -> Result<()> {
        let (scope, times) = (traced.scope, [traced.event.start.0, traced.event.end().0]);
        self.profile.has_pauses |= traced.event.what.domain() == Domain::MarkerControl;
        let kind = match traced.event.what {
            EventKind::Call {
                domain: Domain::HipRuntime | Domain::Rccl,
                ..
            } => LaneKind::Calls,
            EventKind::Marker { .. } => LaneKind::Markers,
            EventKind::Copy {
                source,
                destination,
                bytes,
                ..
            } => {
                let gpu = [destination.node, source.node]
                    .into_iter()
                    .flatten()
                    .find(|node| {
                        scope
                            .agent(Some(*node))
                            .is_some_and(|(agent, _)| agent.is_gpu)
                    });
                let lane = self.lane(
                    scope,
                    LaneKind::Copies,
                    gpu,
                    gpu.map_or(u64::MAX, |node| node.0.into()),
                );
                self.profile
                    .add_copy(lane, traced.name(), times, Some(bytes), traced.event.thread);
                return Ok(());
            }
            _ => return Ok(()),
        };
        let lane = self.lane(scope, kind, None, traced.event.thread.into());
        self.profile
            .add_span(lane, traced.name(), times, traced.event.thread);
        Ok(())
    }

    fn interval(&mut self, sampled: &Sampled<'_>) -> Result<()> {
        let Some(gpu) = self.gpu(sampled.scope, Some(sampled.node)) else {
            return Ok(());
        };
        for (name, value) in sampled
            .counters
            .iter()
            .filter_map(|it| Some((it.name, it.value.real()?)))
        {
            self.profile
                .series
                .entry((gpu, name.to_owned()))
                .or_default()
                .push((sampled.start, sampled.end, value));
        }
        Ok(())
    }

    fn host(&mut self, host: &Host<'_>) -> Result<()> {
        self.profile.hosts.add(host)
    }
}

//! A profile from the CSV files of rocprof-rs, or of any rocprofv3 from ROCm 6.2 on.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use codeobj::{Arch, Registers};
use export::Kernel;

use super::names::{KINDS, pass_of, sibling};
use super::sheet::Sheet;
use super::side_tables::{Agents, agent, agents, exact_figures};
use crate::Profile;
use crate::profile::{Dispatch, Gpu, KernelUse, LaneKind, Process};

fn has_dispatches(sheet: &Sheet) -> bool {
    sheet.column(&["Kernel_Name"]).is_some()
        && sheet.column(&["Grid_Size", "Grid_Size_X"]).is_some()
}

/// The files with the dispatches of the run that `file` is from.
pub fn run_of(file: &Path) -> Result<Vec<PathBuf>> {
    let siblings: Vec<PathBuf> = KINDS[..2].iter().filter_map(|kind| sibling(file, kind)).collect();
    match has_dispatches(&Sheet::open(file)?) {
        true if !siblings.iter().any(|path| path == file) => Ok(vec![file.to_owned()]),
        false if siblings.is_empty() => {
            bail!(
                "{} has no Kernel_Name and Grid_Size columns; give a kernel_trace or counter_collection file, a rocpd file or a folder",
                file.display()
            )
        }
        _ => Ok(siblings),
    }
}

pub fn read(files: &[PathBuf]) -> Result<Profile> {
    let mut reader = Reader::default();
    // Each pass ran the same kernels again, so only the first gives times.
    let passes: BTreeSet<_> = files.iter().map(|file| pass_of(file)).collect();
    for file in files {
        let trace = sibling(file, "kernel_trace").filter(|trace| files.contains(trace));
        let gives_times =
            Some(&pass_of(file)) == passes.first() && trace.is_none_or(|trace| trace == *file);
        let agents = agents(file)?;
        reader.dispatches(file, &agents, gives_times)?;
        if gives_times {
            for (kind, lane) in [
                ("memory_copy_trace", LaneKind::Copies),
                ("hip_api_trace", LaneKind::Calls),
                ("marker_api_trace", LaneKind::Markers),
            ] {
                sibling(file, kind).map(|path| reader.events(&path, lane, &agents)).transpose()?;
            }
        }
    }
    if reader.profile.gpus.iter().any(|gpu| gpu.compute_units.is_none()) {
        reader.profile.notes.push(
            "there is no agent_info.csv beside the file, so occupancy and grids are not judged"
                .to_owned(),
        );
    }
    Ok(reader.profile)
}

#[derive(Default)]
struct Reader {
    profile: Profile,
    /// By name, then by what tells variants apart.
    kernels: HashMap<String, Vec<([u64; 4], usize)>>,
    gpus: HashMap<String, usize>,
    processes: HashMap<String, usize>,
    lanes: HashMap<(usize, LaneKind, Option<usize>, u64), usize>,
}

/// The columns that say whose a row is.
struct Owner([Option<usize>; 3]);

impl Owner {
    fn of(sheet: &Sheet) -> Self {
        Self(["Hostname", "Process_Id", "Rank"].map(|name| sheet.column(&[name])))
    }
}

impl Reader {
    /// rocprofv3 has a set of files for each process, and not every file has its id.
    fn process(
        &mut self,
        file: &Path,
        sheet: &Sheet,
        Owner([host, pid, rank]): &Owner,
    ) -> Result<usize> {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let start = KINDS
            .iter()
            .find_map(|kind| stem.strip_suffix(kind))
            .unwrap_or(&stem)
            .trim_end_matches('_');
        let rank = sheet.small(*rank)?;
        let label = match (host, rank) {
            (Some(_), Some(rank)) => {
                format!("rank {rank} (process {} on {})", sheet.text(*pid), sheet.text(*host))
            }
            (Some(_), None) => format!("process {} on {}", sheet.text(*pid), sheet.text(*host)),
            (None, _) => file
                .parent()
                .and_then(Path::file_name)
                .map(|folder| Path::new(folder).join(start))
                .unwrap_or(start.into())
                .display()
                .to_string(),
        };
        Ok(*self.processes.entry(label).or_insert_with_key(|label| {
            self.profile.processes.push(Process { label: label.clone(), rank, id: None });
            self.profile.processes.len() - 1
        }))
    }

    /// Without a host's name, only the GPUs of one process are known to be the same.
    fn lane(&mut self, process: usize, kind: LaneKind, gpu: Option<(Gpu, bool)>, id: u64) -> usize {
        let gpu = gpu.map(|(mut gpu, has_host)| {
            if !has_host && process > 0 {
                gpu.label += &format!(" of {}", self.profile.processes[process].label);
            }
            *self.gpus.entry(gpu.label.clone()).or_insert_with(|| {
                self.profile.gpus.push(gpu);
                self.profile.gpus.len() - 1
            })
        });
        *self
            .lanes
            .entry((process, kind, gpu, id))
            .or_insert_with(|| self.profile.add_lane(process, kind, gpu, id))
    }

    fn kernel(
        &mut self,
        name: &str,
        variant: [u64; 4],
        describe: impl FnOnce() -> Kernel,
    ) -> usize {
        // Some of rocprofv3's traces have no registers, while its counter files do.
        let is_alike =
            |known: &[u64; 4]| *known == variant || *known == [0; 4] || variant == [0; 4];
        if let Some((known, index)) = self
            .kernels
            .get_mut(name)
            .and_then(|variants| variants.iter_mut().find(|(known, _)| is_alike(known)))
        {
            if *known == [0; 4] && variant != [0; 4] {
                (*known, self.profile.kernels[*index].kernel) = (variant, describe());
            }
            return *index;
        }
        self.profile.kernels.push(KernelUse { kernel: describe(), ..KernelUse::default() });
        self.kernels
            .entry(name.to_owned())
            .or_default()
            .push((variant, self.profile.kernels.len() - 1));
        self.profile.kernels.len() - 1
    }

    fn dispatches(&mut self, file: &Path, agents: &Agents, gives_times: bool) -> Result<()> {
        let (mut sheet, exact) = (Sheet::open(file)?, exact_figures(file)?);
        let (name, owner) = (sheet.need("Kernel_Name")?, Owner::of(&sheet));
        let [
            agent_id,
            queue,
            kernel_id,
            start,
            end,
            vgprs,
            agprs,
            sgprs,
            dynamic_lds,
            counter,
            value,
            duration,
        ] = [
            "Agent_Id",
            "Queue_Id",
            "Kernel_Id",
            "Start_Timestamp",
            "End_Timestamp",
            "VGPR_Count",
            "Accum_VGPR_Count",
            "SGPR_Count",
            "Dynamic_LDS_Bytes",
            "Counter_Name",
            "Counter_Value",
            "DurationNs",
        ]
        .map(|name| sheet.column(&[name]));
        let (lds, scratch) = (
            sheet.column(&["Static_LDS_Bytes", "LDS_Block_Size", "Group_Segment_Size"]),
            sheet.column(&["Scratch_Size", "Private_Segment_Size"]),
        );
        let sides = |start: &str| {
            ["", "_X", "_Y", "_Z"].map(|axis| sheet.column(&[&format!("{start}{axis}")]))
        };
        let (grid, workgroup, identity) = (
            sides("Grid_Size"),
            sides("Workgroup_Size"),
            [sheet.column(&["Dispatch_Id"]), owner.0[1]],
        );
        // In our wide table, the counters follow the duration.
        let wide =
            duration.map_or(0, |column| column + 1)..duration.map_or(0, |_| sheet.headers.len());
        self.profile.is_serialised |= counter.is_some() || duration.is_some();
        let mut places: HashMap<Vec<u8>, (usize, Option<Arch>)> = HashMap::new();
        let mut last_dispatch = None;
        let mut place = Vec::new();
        while sheet.advance()? {
            place.clear();
            owner
                .0
                .iter()
                .chain([&agent_id, &queue])
                .for_each(|column| place.extend(sheet.bytes(*column).iter().chain(b"\n")));
            if !places.contains_key(&place) {
                let known = agent(agents, &sheet.text(owner.0[0]), &sheet.text(agent_id));
                let gpu = known.map_or_else(
                    || Gpu {
                        label: format!(
                            "{}{} {}",
                            if sheet.whole(agent_id).is_ok() { "Agent " } else { "" },
                            sheet.text(agent_id),
                            sheet.text(owner.0[0])
                        )
                        .trim()
                        .to_owned(),
                        ..Gpu::default()
                    },
                    |it| it.gpu.clone(),
                );
                let process = self.process(file, &sheet, &owner)?;
                let lane = if gives_times {
                    self.lane(
                        process,
                        LaneKind::Queue,
                        Some((gpu, owner.0[0].is_some())),
                        sheet.whole(queue)?.unwrap_or(0),
                    )
                } else {
                    0
                };
                places.insert(place.clone(), (lane, known.and_then(|it| it.arch)));
            }
            let (lane, arch) = places[&place];
            let (found, fixed_lds) = (
                [sheet.small(vgprs)?, sheet.small(agprs)?, sheet.small(sgprs)?],
                sheet.small(lds)?,
            );
            let (code_hash, metadata) =
                sheet.whole(kernel_id)?.and_then(|id| exact.get(&id).copied()).unwrap_or_default();
            let variant = found[0].map_or([0; 4], |vgprs| {
                [
                    code_hash,
                    vgprs.into(),
                    found[1].unwrap_or(0).into(),
                    fixed_lds.unwrap_or(0).into(),
                ]
            });
            let kernel = self.kernel(&sheet.text(name), variant, || Kernel {
                name: sheet.text(name).into_owned(),
                code_hash,
                // Before ROCm 6.4 there is no count of AGPRs, without which occupancy cannot be known.
                arch: arch.filter(|arch| agprs.is_some() || !arch.has_unified_registers()),
                metadata,
                registers: found[0].map(|vgprs| Registers {
                    vgprs,
                    agprs: found[1].unwrap_or(0),
                    sgprs: found[2].unwrap_or(0),
                }),
                static_lds_bytes: fixed_lds,
                ..Kernel::default()
            });
            if let Some(value) = sheet.real(value)? {
                self.profile.add_counter(kernel, &sheet.text(counter), value);
            }
            for column in wide.clone() {
                sheet.real(Some(column))?.inspect(|value| {
                    self.profile.add_counter(kernel, &sheet.headers[column], *value)
                });
            }
            let dispatch = counter.map(|_| identity.map(|column| sheet.bytes(column).to_vec()));
            if !gives_times
                || dispatch.is_some()
                    && std::mem::replace(&mut last_dispatch, dispatch.clone()) == dispatch
            {
                continue;
            }
            let (mut workgroups, mut workgroup_size) = (1u64, 1u32);
            for (items, size) in grid.iter().zip(workgroup) {
                let size = sheet.small(size)?.unwrap_or(1).max(1);
                (workgroups, workgroup_size) = (
                    workgroups
                        .saturating_mul(sheet.whole(*items)?.unwrap_or(1).div_ceil(size.into())),
                    workgroup_size.saturating_mul(size),
                );
            }
            let lds_bytes =
                fixed_lds.unwrap_or(0).saturating_add(sheet.small(dynamic_lds)?.unwrap_or(0));
            let (times, scratch_bytes) = (
                sheet.whole(start)?.zip(sheet.whole(end)?).map(Into::into),
                sheet.small(scratch)?.unwrap_or(0),
            );
            self.profile.add_dispatch(&Dispatch {
                thread: 0,
                kernel,
                lane,
                times,
                workgroups,
                workgroup_size,
                lds_bytes,
                scratch_bytes,
            });
        }
        Ok(())
    }

    fn events(&mut self, file: &Path, kind: LaneKind, agents: &Agents) -> Result<()> {
        let mut sheet = Sheet::open(file)?;
        let (start, end, owner) =
            (sheet.need("Start_Timestamp")?, sheet.need("End_Timestamp")?, Owner::of(&sheet));
        let [name, direction, thread, bytes, to, from] = [
            "Function",
            "Direction",
            "Thread_Id",
            "Bytes",
            "Destination_Agent_Id",
            "Source_Agent_Id",
        ]
        .map(|name| sheet.column(&[name]));
        while sheet.advance()? {
            let (process, times) = (
                self.process(file, &sheet, &owner)?,
                [sheet.whole(start)?.unwrap_or(0), sheet.whole(end)?.unwrap_or(0)],
            );
            let gpu = [to, from]
                .into_iter()
                .filter_map(|column| {
                    agent(agents, &sheet.text(owner.0[0]), &sheet.text(Some(column?)))
                })
                .find(|it| it.is_gpu);
            let lane = self.lane(
                process,
                kind,
                gpu.map(|it| (it.gpu.clone(), owner.0[0].is_some())),
                sheet.whole(thread)?.unwrap_or(0),
            );
            match kind {
                LaneKind::Copies => self.profile.add_copy(
                    lane,
                    &sheet.text(direction),
                    times,
                    sheet.whole(bytes)?,
                    0,
                ),
                _ if sheet.bytes(name).starts_with(b"__hip") => {}
                _ => self.profile.add_span(lane, &sheet.text(name), times, 0),
            }
        }
        Ok(())
    }
}

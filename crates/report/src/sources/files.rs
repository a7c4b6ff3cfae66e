//! A profile from the CSV files of rocprof-rs, of any rocprofv3 from ROCm 6.2 on, or of the first rocprof.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use codeobj::{Arch, Metadata, Registers};
use export::Kernel;

use super::columns::{Columns, Owner};
use super::names::{KINDS, pass_of, sibling};
use super::sheet::Sheet;
use super::side_tables::{Agents, agent, agents, exact_figures};
use super::sieve::{Flaw, Sieve};
use crate::Profile;
use crate::profile::{Dispatch, Gpu, KernelUse, LaneKind, Process};

/// The files with the dispatches of the run that `file` is from.
pub fn run_of(file: &Path) -> Result<Vec<PathBuf>> {
    let siblings: Vec<PathBuf> = KINDS[..2]
        .iter()
        .filter_map(|kind| sibling(file, kind))
        .collect();
    match Columns::of(&Sheet::open(file)?).is_ok_and(|columns| columns.has_grid()) {
        true if !siblings.iter().any(|path| path == file) => Ok(vec![file.to_owned()]),
        false if siblings.is_empty() => {
            bail!(
                "{} has no Kernel_Name and Grid_Size columns; give a kernel_trace, counter_collection or kernel_stats file, a rocpd file or a folder",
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
                sibling(file, kind)
                    .map(|path| reader.events(&path, lane, &agents))
                    .transpose()?;
            }
        }
    }
    reader.profile.notes.extend(reader.sieve.notes());
    if reader
        .profile
        .gpus
        .iter()
        .any(|gpu| gpu.compute_units.is_none())
    {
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
    sieve: Sieve,
    /// By name, then by what tells variants apart.
    kernels: HashMap<String, Vec<([u64; 4], usize)>>,
    gpus: HashMap<String, usize>,
    processes: HashMap<String, usize>,
    lanes: HashMap<(usize, LaneKind, Option<usize>, u64), usize>,
}

impl Reader {
    /// rocprofv3 has a set of files for each process, and not every file has its id.
    fn process(
        &mut self,
        file: &Path,
        sheet: &Sheet,
        Owner { host, pid, rank }: &Owner,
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
                format!(
                    "rank {rank} (process {} on {})",
                    sheet.text(*pid),
                    sheet.text(*host)
                )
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
            self.profile.processes.push(Process {
                label: label.clone(),
                rank,
                id: None,
            });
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
        self.profile.kernels.push(KernelUse {
            kernel: describe(),
            ..KernelUse::default()
        });
        self.kernels
            .entry(name.to_owned())
            .or_default()
            .push((variant, self.profile.kernels.len() - 1));
        self.profile.kernels.len() - 1
    }

    /// The lane of the current row's queue.
    fn queue(
        &mut self,
        process: usize,
        sheet: &Sheet,
        at: &Columns,
        known: Option<&Gpu>,
    ) -> Result<usize> {
        let gpu = known.cloned().unwrap_or_else(|| {
            let kind = if sheet.whole(at.agent).is_ok() {
                "Agent "
            } else {
                ""
            };
            let label = format!(
                "{kind}{} {}",
                sheet.text(at.agent),
                sheet.text(at.owner.host)
            );
            Gpu {
                label: label.trim().to_owned(),
                ..Gpu::default()
            }
        });
        let id = sheet.whole(at.queue)?.unwrap_or(0);
        Ok(self.lane(
            process,
            LaneKind::Queue,
            Some((gpu, at.owner.host.is_some())),
            id,
        ))
    }

    fn kernel_of_row(
        &mut self,
        sheet: &Sheet,
        at: &Columns,
        arch: Option<Arch>,
        (code_hash, metadata): (u64, Option<Metadata>),
    ) -> Result<usize> {
        let (vgprs, static_lds_bytes) = (sheet.small(at.vgprs)?, sheet.small(at.static_lds)?);
        let (agprs, sgprs) = (
            sheet.small(at.agprs)?.unwrap_or(0),
            sheet.small(at.sgprs)?.unwrap_or(0),
        );
        let variant = vgprs.map_or([0; 4], |vgprs| {
            [
                code_hash,
                vgprs.into(),
                agprs.into(),
                static_lds_bytes.unwrap_or(0).into(),
            ]
        });
        let name = sheet.text(at.name);
        let name = name.trim_end_matches(" [clone .kd]");
        let kernel = || Kernel {
            name: name.to_owned(),
            code_hash,
            // Before ROCm 6.4 there is no count of AGPRs, without which occupancy cannot be known.
            arch: arch.filter(|arch| at.agprs.is_some() || !arch.has_unified_registers()),
            metadata,
            registers: vgprs.map(|vgprs| Registers {
                vgprs,
                agprs,
                sgprs,
            }),
            static_lds_bytes,
            ..Kernel::default()
        };
        Ok(self.kernel(name, variant, || kernel().corrected()))
    }

    fn counters(
        &mut self,
        sheet: &Sheet,
        at: &Columns,
        dispatch: &Dispatch,
        is_first: bool,
    ) -> Result<()> {
        let mut values =
            Vec::from_iter(sheet.real(at.value)?.map(|it| (sheet.text(at.counter), it)));
        for column in at.wide.clone().unwrap_or_default() {
            values.extend(
                sheet
                    .real(Some(column))?
                    .map(|it| (sheet.headers[column].as_str().into(), it)),
            );
        }
        if at.counter.is_some() || !values.is_empty() {
            self.profile.add_counters(dispatch, is_first, values);
        }
        Ok(())
    }

    fn dispatches(&mut self, file: &Path, agents: &Agents, gives_times: bool) -> Result<()> {
        let (mut sheet, exact) = (Sheet::open(file)?, exact_figures(file)?);
        let at = Columns::of(&sheet)?;
        self.profile.is_serialised |= at.counter.is_some() || at.wide.is_some();
        let mut places: HashMap<Vec<u8>, (usize, Option<Arch>)> = HashMap::new();
        let (mut place, pass) = (Vec::new(), pass_of(file));
        // Without these, two dispatches could have the same row.
        let has_identity = at.dispatch_id.or(at.times[0]).is_some();
        while sheet.advance()? {
            if sheet.text(at.name).is_empty() {
                self.sieve.note(Flaw::Nameless, &sheet);
                continue;
            }
            if has_identity && self.sieve.is_repeat(&sheet, pass) {
                continue;
            }
            place.clear();
            for column in [
                at.owner.host,
                at.owner.pid,
                at.owner.rank,
                at.agent,
                at.queue,
            ] {
                place.extend(sheet.bytes(column).iter().chain(b"\n"));
            }
            if !places.contains_key(&place) {
                let known = agent(agents, &sheet.text(at.owner.host), &sheet.text(at.agent));
                let process = self.process(file, &sheet, &at.owner)?;
                let gpu = known.map(|it| &it.gpu);
                let lane = if gives_times {
                    self.queue(process, &sheet, &at, gpu)?
                } else {
                    0
                };
                places.insert(place.clone(), (lane, known.and_then(|it| it.arch)));
            }
            let (lane, arch) = places[&place];
            let figures = sheet
                .whole(at.kernel_id)?
                .and_then(|id| exact.get(&id).copied());
            let kernel = self.kernel_of_row(&sheet, &at, arch, figures.unwrap_or_default())?;
            // A dispatch has a row for each counter, and a spreadsheet may have sorted them apart.
            let identity = [at.dispatch_id, at.times[0]].map(|column| sheet.bytes(column));
            let is_first = at.counter.is_none() || self.sieve.is_first((pass, lane, identity));
            let dispatch = at.dispatch(&sheet, kernel, lane)?;
            self.counters(&sheet, &at, &dispatch, is_first)?;
            if gives_times && is_first {
                let times = self.sieve.times(&sheet, at.times)?;
                self.profile.add_dispatch(&Dispatch { times, ..dispatch });
            }
        }
        Ok(())
    }

    fn events(&mut self, file: &Path, kind: LaneKind, agents: &Agents) -> Result<()> {
        let mut sheet = Sheet::open(file)?;
        let (start, end, owner) = (
            sheet.need("Start_Timestamp")?,
            sheet.need("End_Timestamp")?,
            Owner::of(&sheet),
        );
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
            if self.sieve.is_repeat(&sheet, None) {
                continue;
            }
            let Some(times) = self.sieve.times(&sheet, [start, end])? else {
                continue;
            };
            let process = self.process(file, &sheet, &owner)?;
            let gpu = [to, from]
                .into_iter()
                .filter_map(|column| {
                    agent(agents, &sheet.text(owner.host), &sheet.text(Some(column?)))
                })
                .find(|it| it.is_gpu);
            let lane = self.lane(
                process,
                kind,
                gpu.map(|it| (it.gpu.clone(), owner.host.is_some())),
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

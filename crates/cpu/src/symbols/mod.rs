//! Naming each address, on a thread of its own since debug information is slow to read.

mod elf;
mod perf_map;

use std::fs::File;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use codeobj::NameStyle;
use rustc_hash::FxHashMap;
use shard::host::{Frame, HostRecord, Location, LocationId, TextId};
use shard::{Lane, Notice, NoticeKind, Record};

use crate::modules::ModuleId;
use crate::unwind::Place;
use elf::Symbols;
use perf_map::PerfMap;

/// A compiler may write its map some time after its code has run, so it is read this often, while at most this many addresses wait.
const RETRY: Duration = Duration::from_millis(500);
const MOST_WAITING: usize = 50_000;
const LONGEST_TEXT: usize = 4096;
const MOST_TEXTS: usize = 100_000;
const COMPILED: &str = "[jit]";

pub struct Work {
    pub id: LocationId,
    pub place: Place,
    /// The module's path, and its file the first time.
    pub module: Option<(PathBuf, Option<File>)>,
}

/// A function, and its source file and line.
type Named = (String, Option<(String, u32)>);

struct Namer {
    lane: Lane,
    texts: FxHashMap<String, TextId>,
    last_text: u32,
    files: FxHashMap<ModuleId, Symbols>,
    budget: elf::Budget,
    maps: FxHashMap<u32, PerfMap>,
    /// Compiled code that has no name yet, with its process and address.
    waiting: Vec<(LocationId, u32, u64)>,
}

pub fn run(lane: Lane, work: &Receiver<Work>) -> Vec<Notice> {
    // SAFETY: it takes plain numbers. On Linux it changes only this thread, which must not take time from the application.
    unsafe { nix::libc::setpriority(nix::libc::PRIO_PROCESS, 0, 19) };
    let (texts, files, budget, maps, waiting) = Default::default();
    let (mut namer, mut tried) = (
        Namer {
            lane,
            texts,
            last_text: 0,
            files,
            budget,
            maps,
            waiting,
        },
        Instant::now(),
    );
    loop {
        match work.recv_timeout(RETRY) {
            Ok(work) => namer.name(work),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        if tried.elapsed() >= RETRY {
            namer.name_compiled(namer.waiting.len() > MOST_WAITING);
            tried = Instant::now();
        }
    }
    namer.name_compiled(true);
    let notice = |path: PathBuf| Notice {
        code: String::new(),
        kind: NoticeKind::Warning,
        text: format!(
            "{} has no lines or inlined functions, since its debug information would take too much memory",
            path.display()
        ),
    };
    namer.budget.refused.into_iter().map(notice).collect()
}

fn demangle(symbol: &str) -> String {
    match rustc_demangle::try_demangle(symbol) {
        Ok(name) => format!("{name:#}"),
        Err(_) => NameStyle::Demangled.apply(symbol.as_bytes()),
    }
}

impl Namer {
    fn text(&mut self, text: &str) -> TextId {
        let text = text
            .char_indices()
            .nth(LONGEST_TEXT)
            .map_or(text, |(end, _)| &text[..end]);
        self.texts.get(text).copied().unwrap_or_else(|| {
            if self.texts.len() > MOST_TEXTS {
                self.texts.clear();
            }
            self.last_text += 1;
            self.lane.append(&Record::Host(HostRecord::Text(
                TextId(self.last_text),
                text.to_owned(),
            )));
            *self
                .texts
                .entry(text.to_owned())
                .or_insert(TextId(self.last_text))
        })
    }

    fn write(&mut self, id: LocationId, module: Option<&str>, address: u64, frames: Vec<Named>) {
        let frames = frames.into_iter().map(|(function, source)| Frame {
            function: self.text(&function),
            source: source.map(|(file, line)| (self.text(&file), line)),
        });
        let location = Location {
            frames: frames.collect(),
            module: module.map(|module| self.text(module)),
            address,
        };
        self.lane
            .append(&Record::Host(HostRecord::Location(id, location)));
    }

    fn name(&mut self, Work { id, place, module }: Work) {
        match place {
            Place::Marker(text) => self.write(id, None, 0, vec![(text.to_owned(), None)]),
            Place::Compiled(pid, address) => self.waiting.push((id, pid, address)),
            Place::File(module_id, address) => {
                let (path, file) = module.unwrap_or_default();
                let symbols = self.files.entry(module_id).or_insert_with(|| {
                    file.and_then(|file| Symbols::read(&path, &file, &mut self.budget))
                        .unwrap_or_default()
                });
                let mut frames = symbols.at(address);
                if frames.is_empty() {
                    let name = path.file_name().unwrap_or_default().to_string_lossy();
                    frames.push((format!("[{}]", name.trim_matches(['[', ']'])), None));
                }
                self.write(id, Some(&path.to_string_lossy()), address, frames);
            }
        }
    }

    fn name_compiled(&mut self, gives_up: bool) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_by_key(|(_, pid, _)| *pid);
        for of_process in waiting.chunk_by(|one, other| one.1 == other.1) {
            let pid = of_process[0].1;
            let mut map = self.maps.remove(&pid).unwrap_or_default();
            let is_alive = std::fs::exists(format!("/proc/{pid}")).unwrap_or(false);
            map.read_on(pid);
            for &(id, _, address) in of_process {
                match map
                    .at(address)
                    .or((gives_up || !is_alive).then_some(COMPILED))
                {
                    Some(name) => {
                        self.write(id, Some(COMPILED), address, vec![(demangle(name), None)])
                    }
                    None => self.waiting.push((id, pid, address)),
                }
            }
            self.maps.extend(is_alive.then_some((pid, map)));
        }
    }
}

//! The last thread of the pipeline: it names each address. Debug information is slow to read.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use cpython::Source;
use rustc_hash::FxHashMap;
use shard::cpu::{self, CpuRecord, Location, LocationId, TextId};
use shard::{Notice, NoticeKind, PYTHON_MODULE};
use stacks::{DebugInfoBudget, FileSymbols, Frame, ModuleId, PerfMap, SourceLine};

use crate::notices::NoticeCode;
use crate::sink::RecordSink;

/// The launcher shares the job's memory limit, so it reads no more debug information than this.
const DEBUG_BYTES_PER_FILE: u64 = 256 << 20;
const DEBUG_BYTES_IN_ALL: u64 = 512 << 20;
/// A JIT compiler may write its map some time after its code has run, so maps are read this often.
const PERF_MAP_INTERVAL: Duration = Duration::from_millis(500);
/// When more JIT addresses than this wait for a name, they get [`JIT`].
const MOST_UNNAMED: usize = 50_000;
/// In characters.
const LONGEST_TEXT: usize = 4096;
/// With this many texts known, all are forgotten and are written again when they next come.
const MOST_TEXTS: usize = 100_000;
const JIT: &str = "[jit]";

/// Asks for the location with this id to be named and written.
pub struct NamingRequest {
    pub id: LocationId,
    pub subject: Subject,
}

pub enum Subject {
    /// A name such as `[kernel]`, which stands for no address.
    Marker(&'static str),
    Python(Arc<Source>),
    Jit {
        pid: u32,
        address: u64,
    },
    File {
        module: ModuleId,
        path: PathBuf,
        /// Only the first request for a module has its file.
        file: Option<File>,
        address: u64,
    },
}

/// Names addresses until all senders of requests are gone.
pub fn run(sink: impl RecordSink, requests: &Receiver<NamingRequest>) -> Vec<Notice> {
    // SAFETY: the call takes only numbers. On Linux it changes only this thread, which must not
    // take time from the application.
    unsafe { nix::libc::setpriority(nix::libc::PRIO_PROCESS, 0, 19) };
    let mut namer = Namer::new(sink);
    let mut maps_read = Instant::now();
    loop {
        match requests.recv_timeout(PERF_MAP_INTERVAL) {
            Ok(request) => namer.name(request),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        if maps_read.elapsed() >= PERF_MAP_INTERVAL {
            let unnamed: usize = namer.unnamed.values().map(Vec::len).sum();
            namer.name_jit_code(unnamed > MOST_UNNAMED);
            maps_read = Instant::now();
        }
    }
    namer.name_jit_code(true);
    namer
        .budget
        .refused()
        .iter()
        .map(|path| too_much_debug_info(path))
        .collect()
}

fn too_much_debug_info(path: &Path) -> Notice {
    let text = format!(
        "{} has no lines or inlined functions, since its debug information would take too much \
         memory",
        path.display()
    );
    Notice::new(NoticeKind::Warning, NoticeCode::DebugInfoTooLarge, text)
}

struct Namer<S> {
    sink: S,
    texts: FxHashMap<String, TextId>,
    last_text: u32,
    symbols: FxHashMap<ModuleId, FileSymbols>,
    budget: DebugInfoBudget,
    /// By process.
    perf_maps: FxHashMap<u32, PerfMap>,
    /// The JIT addresses that have no name yet, by process.
    unnamed: BTreeMap<u32, Vec<(LocationId, u64)>>,
}

impl<S: RecordSink> Namer<S> {
    fn new(sink: S) -> Self {
        Self {
            sink,
            texts: FxHashMap::default(),
            last_text: 0,
            symbols: FxHashMap::default(),
            budget: DebugInfoBudget::new(DEBUG_BYTES_PER_FILE, DEBUG_BYTES_IN_ALL),
            perf_maps: FxHashMap::default(),
            unnamed: BTreeMap::new(),
        }
    }

    fn name(&mut self, NamingRequest { id, subject }: NamingRequest) {
        match subject {
            Subject::Marker(name) => self.write(id, None, 0, vec![Frame::named(name)]),
            Subject::Python(source) => {
                let Source {
                    function,
                    file,
                    line,
                } = Arc::unwrap_or_clone(source);
                let source = line.map(|line| SourceLine { file, line });
                self.write(id, Some(PYTHON_MODULE), 0, vec![Frame { function, source }]);
            }
            Subject::Jit { pid, address } => {
                self.unnamed.entry(pid).or_default().push((id, address))
            }
            Subject::File {
                module,
                path,
                file,
                address,
            } => {
                let symbols = self.symbols.entry(module).or_insert_with(|| match file {
                    Some(file) => FileSymbols::read(&path, &file, &mut self.budget),
                    None => FileSymbols::none(&path),
                });
                let frames = symbols.frames_at(address);
                self.write(id, Some(&path.to_string_lossy()), address, frames);
            }
        }
    }

    /// An address that no map names keeps waiting, unless its process has ended or this `gives_up`.
    fn name_jit_code(&mut self, gives_up: bool) {
        for (pid, addresses) in std::mem::take(&mut self.unnamed) {
            let mut map = self.perf_maps.remove(&pid).unwrap_or_default();
            let is_alive = std::fs::exists(format!("/proc/{pid}")).unwrap_or(false);
            let may_wait = is_alive && !gives_up;
            map.refresh(pid);
            for (id, address) in addresses {
                match map.frame_at(address) {
                    None if may_wait => self.unnamed.entry(pid).or_default().push((id, address)),
                    frame => {
                        let frame = frame.unwrap_or_else(|| Frame::named(JIT));
                        self.write(id, Some(JIT), address, vec![frame]);
                    }
                }
            }
            if is_alive {
                self.perf_maps.insert(pid, map);
            }
        }
    }

    fn write(&mut self, id: LocationId, module: Option<&str>, address: u64, frames: Vec<Frame>) {
        let frames = frames.into_iter().map(|frame| cpu::Frame {
            function: self.text_id(&frame.function),
            source: frame
                .source
                .map(|source| (self.text_id(&source.file), source.line)),
        });
        let location = Location {
            frames: frames.collect(),
            module: module.map(|module| self.text_id(module)),
            address,
        };
        self.sink.write(CpuRecord::Location(id, location));
    }

    /// Writes the text if it is new.
    fn text_id(&mut self, text: &str) -> TextId {
        let end = text
            .char_indices()
            .nth(LONGEST_TEXT)
            .map_or(text.len(), |(end, _)| end);
        let text = &text[..end];
        if let Some(id) = self.texts.get(text) {
            return *id;
        }
        if self.texts.len() > MOST_TEXTS {
            self.texts.clear();
        }
        self.last_text += 1;
        let id = TextId(self.last_text);
        self.sink.write(CpuRecord::Text(id, text.to_owned()));
        self.texts.insert(text.to_owned(), id);
        id
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jit_code_waits_for_a_name_only_while_its_process_lives() {
        // No process has this id: Linux's highest is 2^22.
        const ENDED: u32 = 5_000_000;
        let named = |namer: &Namer<Vec<CpuRecord>>| -> Vec<u32> {
            let id = |record: &CpuRecord| match record {
                CpuRecord::Location(id, _) => Some(id.0),
                _ => None,
            };
            namer.sink.iter().filter_map(id).collect()
        };
        let mut namer = Namer::new(Vec::new());
        for (id, pid) in [(1, std::process::id()), (2, ENDED)] {
            let subject = Subject::Jit { pid, address: 0x10 };
            namer.name(NamingRequest {
                id: LocationId(id),
                subject,
            });
        }
        namer.name_jit_code(false);
        assert_eq!(named(&namer), [2]);
        namer.name_jit_code(true);
        assert_eq!(named(&namer), [2, 1]);
        // Both locations share one text.
        assert_eq!(namer.sink[0], CpuRecord::Text(TextId(1), "[jit]".into()));
        assert_eq!(namer.sink.len(), 3);
    }
}

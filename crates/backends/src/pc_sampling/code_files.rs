//! Keeping each loaded code object in the launch's folder, once, since code that was compiled at run
//! time is nowhere else.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io, process};

use rocm::hsa::Executable;
use shard::{KernelId, PcDefinition, Record};

use crate::process::panics::lock;
use crate::process::readable::{PAGE, is_readable};
use crate::process::threads::thread_id;
use crate::record::notice_code::NoticeCode;
use crate::record::recorder::Recorder;
use crate::runtime::rocr::Rocr;

pub struct CodeFiles {
    folder: PathBuf,
    /// By the first address on the GPU: the end, and the hash. Code that has been unloaded stays
    /// until other code takes its place.
    loaded: Mutex<BTreeMap<u64, (u64, Option<u64>)>>,
}

impl CodeFiles {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            loaded: Mutex::default(),
        }
    }

    /// # Safety
    /// The executable is live, and is being frozen by this thread.
    pub unsafe fn add(&self, rocr: &Rocr, executable: Executable) {
        // SAFETY: the caller's promise.
        for [on_gpu, file] in unsafe { rocr.code_objects.loader.code_objects(executable) } {
            // SAFETY: the caller's promise.
            let hash = unsafe { self.keep(file) }.inspect_err(|error| {
                let text = format!(
                    "a code object is not kept, so its PC samples have no instructions: {error}"
                );
                rocr.recorder
                    .state_loss(NoticeCode::CodeObjectNotKept, text);
            });
            let mut loaded = lock(&self.loaded);
            loaded.retain(|start, (end, _)| *end <= on_gpu.start || on_gpu.end <= *start);
            loaded.insert(on_gpu.start, (on_gpu.end, hash.ok()));
        }
    }

    /// # Safety
    /// No other thread unmaps these addresses meanwhile.
    unsafe fn keep(&self, file: Range<u64>) -> io::Result<u64> {
        let [start, end] = [file.start as usize, file.end as usize];
        let is_there = start < end && (start - start % PAGE..end).step_by(PAGE).all(is_readable);
        // SAFETY: the pages can be read.
        let bytes = is_there
            .then(|| unsafe { std::slice::from_raw_parts(start as *const u8, end - start) });
        let bytes = bytes.filter(|bytes| bytes.starts_with(b"\x7fELF"));
        let bytes = bytes.ok_or_else(|| io::Error::other("the application has freed it"))?;
        let hash = xxhash_rust::xxh3::xxh3_64(bytes);
        let path = launch::code_object_path(&self.folder, hash);
        if !path.exists() {
            let writer = [
                launch::ranks::this_host(),
                process::id().to_string(),
                thread_id().to_string(),
            ];
            let draft = path.with_extension(writer.join("-"));
            fs::create_dir_all(path.with_file_name(""))?;
            let written = fs::write(&draft, bytes).and_then(|()| fs::rename(&draft, &path));
            written.inspect_err(|_| drop(fs::remove_file(&draft)))?;
        }
        Ok(hash)
    }

    pub fn define(&self, recorder: &Recorder, kernel: KernelId, address: u64) {
        let found = lock(&self.loaded)
            .range(..=address)
            .next_back()
            .map(|(base, rest)| (*base, *rest));
        if let Some((base, (end, Some(hash)))) = found.filter(|(_, (end, _))| address < *end) {
            recorder.define(&Record::PcDefinition(PcDefinition::Code {
                kernel,
                hash,
                base,
                bytes: end - base,
            }));
        }
    }
}

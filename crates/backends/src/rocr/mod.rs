//! What both backends need of ROCr itself: its functions, its end, and where each packet came from.

pub mod cache;
pub mod entries;
pub mod gpus;
pub mod hooks;
mod known_queues;
pub mod newer_queues;
mod notes;
pub mod opaque;
pub mod origins;
pub mod queues;
pub mod ring;
mod watchdog;

use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicPtr, Ordering};

use codeobj::{Descriptor, LoadedImage};
use rocm::hsa::{ApiTable, Executable, Functions, Loader};
use shard::{Kernel, Resources};

use crate::contained;
use crate::recorder::Recorder;
use known_queues::KnownQueues;
use newer_queues::CountedQueues;
use notes::Notes;
use origins::OriginTable;
use queues::Cooperative;
use watchdog::Watchdog;

/// HIP's stream wait and write kernels. A wait spins until other work lets it end.
pub const SPINNING: &[u8] = b"__amd_rocclr_streamOps";

/// ROCr from one `hsa_init` to its `hsa_shut_down`. Never freed, so hooks need no lock to use it.
pub struct Rocr {
    /// The entries that were in its tables before ours.
    pub hsa: Functions,
    pub path: PathBuf,
    pub recorder: &'static Recorder,
    pub origins: OriginTable,
    pub cooperative: Cooperative,
    pub gpus: gpus::Gpus,
    loader: Loader,
    pub notes: Notes,
    pub known_queues: KnownQueues,
    counted_queues: CountedQueues,
    pub watchdog: Watchdog,
    pub has_seen_hip: AtomicBool,
    is_from_rocm_7: bool,
    /// Cleared at shut-down and in a forked child. Hooks then only pass calls on.
    live: AtomicBool,
    /// Calls of `hsa_init` less those of `hsa_shut_down`.
    users: AtomicI64,
}

static CURRENT: AtomicPtr<Rocr> = AtomicPtr::new(null_mut());

impl Rocr {
    /// Begins to follow a ROCr that is starting.
    ///
    /// # Safety
    /// No other thread is calling ROCr.
    pub unsafe fn start(
        table: &mut ApiTable,
        recorder: &'static Recorder,
    ) -> Result<&'static Self, String> {
        let hsa = table.functions()?;
        let rocr = Box::leak(Box::new(Self {
            loader: Loader::get(&hsa)
                .map_err(|status| format!("it has no loader extension ({status})"))?,
            hsa,
            path: table.runtime(),
            recorder,
            origins: OriginTable::default(),
            cooperative: Cooperative::default(),
            gpus: gpus::Gpus::default(),
            notes: Notes::default(),
            known_queues: KnownQueues::default(),
            counted_queues: CountedQueues::default(),
            watchdog: Watchdog::default(),
            has_seen_hip: AtomicBool::new(false),
            is_from_rocm_7: table.is_from_rocm_7(),
            live: AtomicBool::new(true),
            users: AtomicI64::new(1),
        }));
        CURRENT.store(rocr, Ordering::Release);
        // SAFETY: the caller's promise, and each hook calls the function that it replaces.
        unsafe { table.install(&hooks::all()) };

        extern "C" fn in_child() {
            Rocr::stop();
        }
        static AT_FORK: Once = Once::new();
        // SAFETY: the handler only stores to an atomic.
        AT_FORK.call_once(|| unsafe {
            libc::pthread_atfork(None, None, Some(in_child));
        });
        Ok(rocr)
    }

    pub fn stop() {
        if let Some(rocr) = Self::current() {
            rocr.live.store(false, Ordering::Relaxed);
        }
    }

    pub fn current() -> Option<&'static Self> {
        // SAFETY: they are never freed.
        unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
    }

    pub fn is_live(&self) -> bool {
        self.live.load(Ordering::Relaxed)
    }

    /// Runs our part of a hook, unless this ROCr has ended.
    pub fn if_live<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        if self.is_live() {
            contained(work)
        } else {
            None
        }
    }

    /// Fills in what the code object says of a kernel that is being dispatched. A symbol that it has stays.
    pub fn inspect(&self, address: u64, kernel: &mut Kernel) -> Option<Executable> {
        // SAFETY: code stays loaded while it is being dispatched.
        let code = unsafe { self.loader.code_at(address) }?;
        let offset = address - code.base;
        let image = LoadedImage::parse(code.image);
        if kernel.symbol.is_empty() {
            let exported = image
                .as_ref()
                .and_then(|image| image.descriptor_symbol(offset))
                .map(<[u8]>::to_vec);
            kernel.symbol = exported
                .or_else(|| self.hsa.kernel_symbol(code.executable, address))
                .unwrap_or_default();
        }
        if let Some(descriptor) = code
            .image
            .get(offset as usize..)
            .and_then(Descriptor::parse)
        {
            kernel.resources = Resources::Descriptor(descriptor.as_bytes().to_vec());
        }
        kernel.metadata = image.as_ref().and_then(|image| {
            self.notes
                .of(code.executable, code.base, image, &kernel.symbol)
                .map(Into::into)
        });
        kernel.code_hash = image.and_then(|image| image.code_hash(offset)).unwrap_or(0);
        Some(code.executable)
    }
}

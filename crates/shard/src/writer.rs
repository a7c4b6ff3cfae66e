//! The shard file: its header, and the chunks that it grows by.

use std::ffi::CString;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use memmap2::{MmapOptions, MmapRaw};
use nix::fcntl::OFlag;
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::stat::Mode;

use crate::format::{
    AT_MAX_SIZE, ChunkHeader, EVENT_LANES, FORMAT_VERSION, Field, MAGIC, MAX_CHUNK, PAGE,
    VERSION_OFFSET,
};
use crate::lane::Lane;
use crate::{Backend, EXTENSION, Process, Rank, Record, Request, clock};

/// A shard being written. Records go in through its [`Lane`]s.
///
/// It holds no file descriptor, since applications close descriptors that they do not know.
pub struct ShardWriter {
    path: CString,
    inode: u64,
    max_size: u64,
    header: MmapRaw,
    /// Held while the file grows.
    growing: Mutex<()>,
    lanes: AtomicU32,
}

impl ShardWriter {
    /// Creates the file, and returns it with the lane that takes the definitions.
    pub fn create(path: &Path, max_size: Option<u64>) -> io::Result<(Arc<Self>, Lane)> {
        let file = OpenOptions::new().read(true).write(true).create_new(true).open(path)?;
        let header = reserve(&file, 0, PAGE).inspect_err(|_| drop(std::fs::remove_file(path)))?;
        let mut header = Chunk { memory: header, used: 0 };
        debug_assert_eq!(MAGIC.len(), VERSION_OFFSET);
        header.commit(&MAGIC, &FORMAT_VERSION.to_le_bytes());
        let (growing, lanes) = Default::default();
        let (path, inode) = (CString::new(path.as_os_str().as_bytes())?, file.metadata()?.ino());
        let max_size = max_size.unwrap_or(u64::MAX);
        let shard = Arc::new(Self { path, inode, max_size, header: header.memory, growing, lanes });
        shard.field(Field::Length).store(PAGE as u64, Ordering::Release);
        let definitions = shard.lane();
        Ok((shard, definitions))
    }

    /// Creates this process's shard in a launch's folder, with the records that say whose it is.
    pub fn of_this_process(
        folder: &Path,
        request: &Request,
        backend: Option<Backend>,
    ) -> io::Result<(Arc<Self>, Lane)> {
        let (started, started_unix) = clock::both();
        let process = Process {
            pid: std::process::id(),
            parent_pid: std::os::unix::process::parent_id(),
            hostname: nix::unistd::gethostname()?.to_string_lossy().into_owned(),
            rank: Rank::of_this_process(),
            program: std::env::current_exe().unwrap_or_default().display().to_string(),
            command: std::env::args_os().map(|word| word.display().to_string()).collect(),
            backend,
            started,
            started_unix,
        };
        // The time tells apart programs that had one pid, as before and after an exec.
        let host = process.hostname.replace('/', "_");
        let path = folder.join(format!("{host}-{}-{}.{EXTENSION}", process.pid, started.0));
        let (shard, mut definitions) = Self::create(&path, request.max_size)?;
        definitions.append(&Record::Process(Box::new(process)));
        definitions.append(&Record::Request(request.encode()));
        if let Some(error) = shard.failure() {
            let _ = std::fs::remove_file(path);
            return Err(error);
        }
        Ok((shard, definitions))
    }

    /// One that has no file, and drops every record.
    pub fn discarding() -> io::Result<Arc<Self>> {
        let (header, (path, growing, lanes)) =
            (MmapOptions::new().len(PAGE).map_anon()?.into(), Default::default());
        Ok(Arc::new(Self { path, inode: 0, max_size: 0, header, growing, lanes }))
    }

    /// Removes a shard that turned out not to be needed.
    pub fn discard(&self) {
        let _ = nix::unistd::unlink(&*self.path);
    }

    /// Opens a lane. Its dispatch records must come in ascending order of dispatch id.
    pub fn lane(self: &Arc<Self>) -> Lane {
        Lane::new(Arc::clone(self), self.lanes.fetch_add(1, Ordering::Relaxed))
    }

    /// Opens a lane for events.
    pub fn event_lane(self: &Arc<Self>) -> Lane {
        Lane::new(Arc::clone(self), EVENT_LANES | self.lanes.fetch_add(1, Ordering::Relaxed))
    }

    /// Notes that the process is ending in an orderly way. Safe in a signal handler.
    pub fn finish(&self) {
        self.field(Field::Finished).store(1, Ordering::Release);
        // NFS sends what was written through a mapping when a descriptor for writing is closed.
        drop(self.open());
    }

    fn open(&self) -> io::Result<File> {
        Ok(nix::fcntl::open(
            &*self.path,
            OFlag::O_RDWR | OFlag::O_CLOEXEC | OFlag::O_NOFOLLOW,
            Mode::empty(),
        )?
        .into())
    }

    /// What the file system said when it stopped the file from growing.
    pub fn failure(&self) -> Option<io::Error> {
        let errno = self.field(Field::WriteError).load(Ordering::Relaxed);
        (errno != 0 && errno != AT_MAX_SIZE).then(|| io::Error::from_raw_os_error(errno as i32))
    }

    pub(crate) fn count_lost_record(&self) {
        self.field(Field::LostRecords).fetch_add(1, Ordering::Relaxed);
    }

    /// Adds a chunk to the file. After one failure the file stays as it is, at no further cost.
    pub(crate) fn grow(&self, lane: u32, length: usize) -> Option<Chunk> {
        if length > MAX_CHUNK || self.field(Field::WriteError).load(Ordering::Relaxed) != 0 {
            return None;
        }
        let _growing = self.growing.lock().unwrap_or_else(PoisonError::into_inner);
        let offset = self.field(Field::Length).load(Ordering::Relaxed);
        if offset + length as u64 > self.max_size {
            self.field(Field::WriteError).store(AT_MAX_SIZE, Ordering::Relaxed);
            return None;
        }
        let reserved = self.open().and_then(|file| match file.metadata()?.ino() == self.inode {
            true => reserve(&file, offset, length),
            false => Err(nix::errno::Errno::ESTALE.into()),
        });
        match reserved {
            Ok(memory) => {
                let mut chunk = Chunk { memory, used: 0 };
                chunk.commit(&ChunkHeader { lane, length }.encode(), &[]);
                self.field(Field::Length).store(offset + length as u64, Ordering::Release);
                Some(chunk)
            }
            Err(error) => {
                let errno = error.raw_os_error().unwrap_or(nix::libc::EIO);
                self.field(Field::WriteError).store(errno as u64, Ordering::Relaxed);
                None
            }
        }
    }

    fn field(&self, field: Field) -> &AtomicU64 {
        // SAFETY: the offset is aligned and inside the header page, which lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.header.as_mut_ptr().add(field as usize).cast()) }
    }
}

/// Takes disk space and maps it. Space taken first means that a full disk is an error here, and
/// not a SIGBUS in the application.
fn reserve(file: &File, offset: u64, length: usize) -> io::Result<MmapRaw> {
    // Growing past the limit would raise SIGXFSZ.
    if offset + length as u64 > getrlimit(Resource::RLIMIT_FSIZE)?.0 {
        return Err(io::Error::from_raw_os_error(nix::libc::EFBIG));
    }
    while let Err(errno) = nix::fcntl::posix_fallocate(file, offset as i64, length as i64) {
        if errno != nix::errno::Errno::EINTR {
            return Err(errno.into());
        }
    }
    MmapOptions::new().offset(offset).len(length).map_raw(file)
}

/// A mapped piece of the file, filled from the front by its one owner.
pub(crate) struct Chunk {
    memory: MmapRaw,
    used: usize,
}

impl Chunk {
    pub fn length(&self) -> usize {
        self.memory.len()
    }

    pub fn room(&self) -> usize {
        self.memory.len() - self.used
    }

    /// Takes the page faults now, so that the thread that fills the chunk has none.
    pub fn prefault(&self) {
        let _ = self.memory.advise(memmap2::Advice::PopulateWrite);
    }

    /// Appends `head` and `body`, with the first byte last, if they fit.
    #[inline]
    pub fn commit(&mut self, head: &[u8], body: &[u8]) -> bool {
        let Some((first, rest)) =
            head.split_first().filter(|_| head.len() + body.len() <= self.room())
        else {
            return false;
        };
        // SAFETY: the bytes lie inside the mapping, as just checked, and only `self` writes to it.
        unsafe {
            let start = self.memory.as_mut_ptr().add(self.used);
            start.add(1).copy_from_nonoverlapping(rest.as_ptr(), rest.len());
            start.add(head.len()).copy_from_nonoverlapping(body.as_ptr(), body.len());
            AtomicU8::from_ptr(start).store(*first, Ordering::Release);
        }
        self.used += head.len() + body.len();
        true
    }
}

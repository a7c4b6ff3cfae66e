//! aqlprofile: AMD's library that builds the packets which start, read and stop hardware counters.

mod agent;
mod buffers;
mod enabling;
mod inquiry;
mod reading;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::null;
use std::sync::{Mutex, MutexGuard, PoisonError};

use self::agent::AgentInfo;
use self::buffers::{Buffers, allocate, copy, free};
use crate::hsa::{self, Functions, Packet, Status};
use crate::libraries::{self, function};
use crate::topology;

pub const FILE_NAMES: [&str; 2] = ["libhsa-amd-aqlprofile64.so.1", "libhsa-amd-aqlprofile64.so"];
const INFO_BLOCK_COUNTERS: u32 = 4;
const INFO_BLOCK_ID: u32 = 5;

/// aqlprofile guards only some of its tables.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

fn exclusively() -> MutexGuard<'static, ()> {
    ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
struct Event {
    instance: u32,
    event: u32,
    flags: u32,
    block: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Profile {
    agent: u64,
    events: *const Event,
    count: u32,
}

#[repr(C)]
struct BlockQuery {
    name: *const c_char,
    id: u32,
    instances: u32,
}

/// The packets of a pass, with empty headers and no completion signals.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Packets {
    pub start: Packet,
    pub stop: Packet,
    pub read: Packet,
}

type Allocate = unsafe extern "C" fn(*mut *mut c_void, u64, u32, *mut c_void) -> Status;
type Free = extern "C" fn(*mut c_void, *mut c_void);
type CopyBytes = unsafe extern "C" fn(*mut u8, *const u8, usize, *mut c_void) -> Status;
type SampleVisitor = unsafe extern "C" fn(Event, u64, u64, *mut c_void) -> Status;
type AxisVisitor =
    unsafe extern "C" fn(c_int, c_int, c_int, c_int, *const c_char, *mut c_void) -> Status;
type IterateData = unsafe extern "C" fn(u64, SampleVisitor, *mut c_void) -> Status;

pub struct Aqlprofile {
    pub path: PathBuf,
    register_agent: unsafe extern "C" fn(*mut u64, *const AgentInfo) -> Status,
    register_agent_info: Option<unsafe extern "C" fn(*mut u64, *const AgentInfo, u32) -> Status>,
    pmc_info: unsafe extern "C" fn(*const Profile, u32, *mut c_void) -> Status,
    create_packets: unsafe extern "C" fn(
        *mut u64,
        *mut Packets,
        Profile,
        Allocate,
        Free,
        CopyBytes,
        *mut c_void,
    ) -> Status,
    iterate_data: IterateData,
    validate: unsafe extern "C" fn(u64, *const Event, *mut bool) -> Status,
    iterate_coordinates: unsafe extern "C" fn(u64, Event, u64, AxisVisitor, *mut c_void) -> Status,
}

/// A counter to collect, on every instance of its block.
pub struct Request<'a> {
    pub block: &'a str,
    pub event: u32,
    /// aqlprofile's number for the resolution at which to accumulate it, or 0.
    pub accumulate: u32,
}

/// One of the values that a pass reads.
pub struct Sample {
    /// An index into the requests.
    pub request: usize,
    pub axes: Vec<Axis>,
}

pub struct Axis {
    /// In rocprofiler-sdk's spelling.
    pub name: String,
    pub size: u32,
    pub position: u32,
}

/// A set of counters, ready to be programmed into one GPU.
pub struct Pass {
    pub packets: Packets,
    pub samples: Vec<Sample>,
    /// Whether aqlprofile was told which compute units the GPU has.
    pub knows_cu_bitmap: bool,
    handle: u64,
    iterate_data: IterateData,
    /// Where each sample is in the result buffer, if aqlprofile passes the words on as they are.
    addresses: Option<Vec<usize>>,
}

impl Aqlprofile {
    /// Loads, for good, the first aqlprofile that works with the ROCr already loaded from `runtime`.
    pub fn load(rocm_root: Option<&Path>, runtime: &Path) -> Result<Self, String> {
        let folders = libraries::search_folders(rocm_root, Some(runtime));
        let on_disk = folders
            .iter()
            .flat_map(|folder| FILE_NAMES.map(|name| folder.join(name)));
        let mut first_refusal = None;
        for path in libraries::loaded("libhsa-amd-aqlprofile64")
            .into_iter()
            .chain(on_disk)
            .filter(|path| path.exists())
        {
            match Self::load_file(&path, runtime) {
                Ok(library) => return Ok(library),
                Err(cause) => first_refusal
                    .get_or_insert(format!("{} cannot be used: {cause}", path.display())),
            };
        }
        Err(first_refusal.unwrap_or_else(|| format!("{} was not found", FILE_NAMES[0])))
    }

    fn load_file(path: &Path, runtime: &Path) -> Result<Self, String> {
        if libraries::needs_another_runtime(path, runtime) {
            return Err("it would load a second ROCr".to_owned());
        }
        Self::open(path)
    }

    /// Loads it, and with it whichever ROCr it needs.
    pub fn open(path: &Path) -> Result<Self, String> {
        let library = libraries::load_for_good(path, libc::RTLD_NOW)?;
        // SAFETY: the types are those of aql_profile_v2.h, and the library is never unloaded.
        unsafe {
            Ok(Self {
                path: path.to_owned(),
                register_agent: function(&library, "aqlprofile_register_agent")?,
                register_agent_info: function(&library, "aqlprofile_register_agent_info").ok(),
                pmc_info: function(&library, "aqlprofile_get_pmc_info")?,
                create_packets: function(&library, "aqlprofile_pmc_create_packets")?,
                iterate_data: function(&library, "aqlprofile_pmc_iterate_data")?,
                validate: function(&library, "aqlprofile_validate_pmc_event")?,
                iterate_coordinates: function(&library, "aqlprofile_iterate_event_coord")?,
            })
        }
    }

    /// Builds the packets that collect `requests` on a GPU.
    pub fn pass(
        &self,
        hsa: &Functions,
        gpu: hsa::Agent,
        node: &topology::Agent,
        requests: &[Request],
    ) -> Result<Pass, String> {
        let _exclusive = exclusively();
        let (agent, knows_cu_bitmap) = self.register(node)?;
        let (events, owners): (Vec<Event>, Vec<usize>) =
            self.events(agent, requests)?.into_iter().unzip();
        let pools = hsa
            .host_pools(gpu)
            .ok_or("the GPU can reach no fine-grained host memory")?;
        let mut buffers = Buffers {
            hsa,
            gpu,
            pools,
            results: &mut [],
        };
        let (mut handle, mut packets) = (0, Packets::default());
        let profile = Profile {
            agent,
            events: events.as_ptr(),
            count: events.len() as u32,
        };
        // SAFETY: the callbacks use `buffers` only during this call; `free` ignores it.
        unsafe {
            (self.create_packets)(
                &mut handle,
                &mut packets,
                profile,
                allocate,
                free,
                copy,
                (&raw mut buffers).cast(),
            )
        }
        .result()
        .map_err(|status| format!("aqlprofile refused to build the counter packets ({status})"))?;

        let mut pass = Pass {
            packets,
            samples: Vec::new(),
            knows_cu_bitmap,
            handle,
            iterate_data: self.iterate_data,
            addresses: None,
        };
        for (event, id, _) in pass
            .iterate()
            .map_err(|status| format!("aqlprofile cannot read counters ({status})"))?
        {
            let owner = events
                .iter()
                .position(|known| *known == event)
                .ok_or("aqlprofile read an event that was not asked for")?;
            pass.samples.push(Sample {
                request: owners[owner],
                axes: self.axes(agent, event, id),
            });
        }
        // SAFETY: `allocate` made the buffer, and no packet that uses it has been sent yet.
        pass.addresses = pass.locate_samples(unsafe { &*(buffers.results as *const [Cell<u64>]) });
        Ok(pass)
    }

    /// An event for each instance of each request's block, with the request's index.
    fn events(&self, agent: u64, requests: &[Request]) -> Result<Vec<(Event, usize)>, String> {
        let mut events = Vec::new();
        for (index, request) in requests.iter().enumerate() {
            let (first, instances, slots) = self.block(agent, request.block)?;
            // An accumulated event needs the plain one too, which aqlprofile adds unless it is there.
            let in_block = requests.iter().filter(|other| other.block == request.block);
            let taken =
                in_block.flat_map(|other| [(other.event, 0), (other.event, other.accumulate)]);
            if BTreeSet::from_iter(taken).len() > slots as usize {
                return Err(format!(
                    "this GPU counts at most {slots} {} counters at once",
                    request.block
                ));
            }
            let (first, mut is_valid) = (
                Event {
                    event: request.event,
                    flags: request.accumulate,
                    ..first
                },
                false,
            );
            // SAFETY: both pointers are valid.
            if unsafe { (self.validate)(agent, &first, &mut is_valid) } != Status::SUCCESS
                || !is_valid
            {
                return Err(format!(
                    "this GPU's {} block has no event {}",
                    request.block, request.event
                ));
            }
            events.extend((0..instances).map(|instance| (Event { instance, ..first }, index)));
        }
        Ok(events)
    }

    /// A block's first event, its number of instances, and how many events it counts at once.
    fn block(&self, agent: u64, name: &str) -> Result<(Event, u32, u32), String> {
        let unknown = || format!("aqlprofile knows no {name} block on this GPU");
        let name = CString::new(name).map_err(|_| unknown())?;
        let (mut block, mut slots) = (
            BlockQuery {
                name: name.as_ptr(),
                id: 0,
                instances: 0,
            },
            0u32,
        );
        // SAFETY: each attribute is given the type that it writes, and the second its one event.
        unsafe {
            let profile = Profile {
                agent,
                events: null(),
                count: 0,
            };
            (self.pmc_info)(&profile, INFO_BLOCK_ID, (&raw mut block).cast())
                .result()
                .map_err(|_| unknown())?;
            let first = Event {
                instance: 0,
                event: 0,
                flags: 0,
                block: block.id,
            };
            let profile = Profile {
                agent,
                events: &first,
                count: 1,
            };
            (self.pmc_info)(&profile, INFO_BLOCK_COUNTERS, (&raw mut slots).cast())
                .result()
                .map_err(|_| unknown())?;
            Ok((first, block.instances, slots))
        }
    }

    fn axes(&self, agent: u64, event: Event, sample: u64) -> Vec<Axis> {
        unsafe extern "C" fn visit(
            _: c_int,
            _: c_int,
            size: c_int,
            position: c_int,
            name: *const c_char,
            axes: *mut c_void,
        ) -> Status {
            // SAFETY: the name is a C string, and `axes` is the vector below.
            let (name, axes) = unsafe {
                (
                    CStr::from_ptr(name).to_string_lossy(),
                    &mut *axes.cast::<Vec<Axis>>(),
                )
            };
            let name = match &*name {
                "XCD" => "XCC",
                "SE" => "SHADER_ENGINE",
                "SA" => "SHADER_ARRAY",
                other => other,
            };
            axes.push(Axis {
                name: format!("DIMENSION_{name}"),
                size: size as u32,
                position: position as u32,
            });
            Status::SUCCESS
        }
        let mut axes: Vec<Axis> = Vec::new();
        // SAFETY: `visit` is given the vector that it expects.
        let _ = unsafe {
            (self.iterate_coordinates)(agent, event, sample, visit, (&raw mut axes).cast())
        };
        axes
    }
}

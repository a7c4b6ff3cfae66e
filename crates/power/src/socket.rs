//! One physical GPU's sensors, which all its partitions share.

use std::fs;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::PathBuf;

use rocm::topology::Agent;
use shard::{NodeId, Notice, NoticeKind, Sensors};

use crate::notices::NoticeCode;
use crate::{hwmon, table};

const TABLE_FILE: &str = "gpu_metrics";

pub struct Socket {
    pub node: NodeId,
    /// Its PCI address.
    address: String,
    device: PathBuf,
    claim: Claim,
    /// Why its table was last not read.
    obstacle: String,
    has_read_table: bool,
    has_read_hwmon: bool,
}

/// Of a launch's launchers on one host, only one reads a GPU at a time.
enum Claim {
    /// Another had it when this one last asked.
    Waiting,
    /// An abstract name, which needs no file system that locks, and which any death frees. Where no
    /// such name can be had, each launcher reads, and the merge takes each moment once.
    Held { _name: Option<UnixDatagram> },
}

impl Socket {
    pub fn all(agents: &[Agent]) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for socket in agents.iter().filter_map(Self::of) {
            if all.iter().all(|other| other.address != socket.address) {
                all.push(socket);
            }
        }
        all
    }

    /// A further partition's render node is not the PCI device's, and has no sensors.
    fn of(gpu: &Agent) -> Option<Self> {
        let own = gpu.pci_address()?;
        let minor = gpu.get("drm_render_minor");
        let device = PathBuf::from(format!("/sys/class/drm/renderD{minor}/device"));
        let has_sensors = [TABLE_FILE, "hwmon"]
            .iter()
            .any(|it| device.join(it).exists());
        let whole = format!("{}.0", own.split_once('.')?.0);
        let (device, address) = match has_sensors || own == whole {
            true => (device, own),
            false => (format!("/sys/bus/pci/devices/{whole}").into(), whole),
        };
        Some(Self {
            node: NodeId(gpu.node),
            address,
            device,
            claim: Claim::Waiting,
            obstacle: String::new(),
            has_read_table: false,
            has_read_hwmon: false,
        })
    }

    /// Whether this launcher is the one to read the GPU. `launch` is a hash of the launch's id.
    pub fn claim(&mut self, launch: u64) -> bool {
        if matches!(self.claim, Claim::Waiting) {
            let name = format!("rocprof-rs-power-{launch:016x}-{}", self.address);
            let address = SocketAddr::from_abstract_name(name);
            match address.and_then(|address| UnixDatagram::bind_addr(&address)) {
                Err(error) if error.kind() == std::io::ErrorKind::AddrInUse => return false,
                bound => self.claim = Claim::Held { _name: bound.ok() },
            }
        }
        true
    }

    /// A GPU that is asleep refuses to be read, so a failure is not final.
    pub fn read(&mut self) -> Option<Sensors> {
        let file = self.device.join(TABLE_FILE);
        let obstacle = match fs::read(&file).map(|table| (table::decode(&table), table)) {
            Ok((Some(sensors), _)) => {
                self.has_read_table = true;
                return Some(sensors);
            }
            Ok((None, table)) => {
                let [format, content] = table::version(&table).unwrap_or_default();
                format!(
                    "rocprof-rs cannot read its {TABLE_FILE} table of version {format}.{content}"
                )
            }
            Err(error) => format!("{}: {error}", file.display()),
        };
        self.obstacle = obstacle;
        let sensors = (!self.has_read_table).then(|| hwmon::read(&self.device))??;
        self.has_read_hwmon = true;
        Some(sensors)
    }

    pub fn notice(&self, host: &str) -> Option<Notice> {
        let Self {
            address, obstacle, ..
        } = self;
        if self.has_read_table || obstacle.is_empty() {
            return None;
        }
        Some(if self.has_read_hwmon {
            let text = format!(
                "the GPU at {address} on {host} is read through hwmon, so its throttling is not \
                 known, and its energy is its power over time: {obstacle}"
            );
            Notice::new(NoticeKind::Warning, NoticeCode::PowerFromHwmon, text)
        } else {
            let text = format!("the GPU at {address} on {host} has no power samples: {obstacle}");
            Notice::new(NoticeKind::Loss, NoticeCode::PowerUnavailable, text)
        })
    }
}

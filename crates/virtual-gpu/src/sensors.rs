//! Each GPU's `gpu_metrics` table and hwmon files, which are made anew whenever one is opened.
//!
//! A GPU draws [`IDLE_WATTS`], and [`KERNEL_WATTS`] more for the time of each logged kernel.

use std::ffi::c_int;
use std::fs::{File, OpenOptions};
use std::io::{Seek, Write};
use std::os::fd::{FromRawFd, IntoRawFd};
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::config::{self, FIRST_RENDER_MINOR, MAX_GPUS, Throttle};
use crate::mutex::lock;
use crate::{clock, log};

pub const HWMON_FOLDER: &str = "hwmon/hwmon3";
const IDLE_WATTS: u64 = 150;
const KERNEL_WATTS: u64 = 500;
const HOTSPOT_CELSIUS: u64 = 61;
const MEMORY_CELSIUS: u64 = 47;

/// All processes add up their kernels' time in this file.
fn busy_file(gpu: usize) -> Option<File> {
    let path = config::get().folder.join(format!("busy{gpu}"));
    OpenOptions::new()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
        .ok()
}

fn busy_nanoseconds(file: &File) -> u64 {
    let mut bytes = [0; 8];
    file.read_exact_at(&mut bytes, 0)
        .map_or(0, |()| u64::from_le_bytes(bytes))
}

/// Does nothing unless `VIRTUAL_GPU_METRICS` is set, since it takes system calls.
pub fn add_kernel(gpu: usize, nanoseconds: u64) {
    let file = config::get().metrics.and_then(|_| busy_file(gpu));
    if let Some(file) = file.filter(|file| file.lock().is_ok()) {
        let _ = file.write_all_at(&(busy_nanoseconds(&file) + nanoseconds).to_le_bytes(), 0);
    }
}

struct Reading {
    watts: u64,
    busy_percent: u64,
    /// In 2^-16 J.
    energy: u64,
    megahertz: u64,
    memory_megahertz: u64,
    /// Milliseconds in all, then those limited by PROCHOT, power, and the heat of three parts.
    ticks: [u64; 6],
    status: u64,
}

impl Reading {
    /// Its power is the mean since this process last looked.
    fn now(gpu: usize) -> Self {
        static LAST: Mutex<[(u64, u64); MAX_GPUS]> = Mutex::new([(0, 0); MAX_GPUS]);
        let config = config::get();
        let (time, busy) = (
            clock::now(),
            busy_file(gpu).map_or(0, |file| busy_nanoseconds(&file)),
        );
        let (then, was_busy) = std::mem::replace(&mut lock(&LAST)[gpu], (time, busy));
        let share = |whole: u64| whole * (busy - was_busy) / (time - then).max(1);
        let nanojoules = u128::from(IDLE_WATTS * time + KERNEL_WATTS * busy);
        let throttle = config.throttle.filter(|_| busy > was_busy);
        let ticks = |cause| {
            if config.throttle == Some(cause) {
                busy / 1_000_000
            } else {
                0
            }
        };
        let model = config.gpus[gpu];
        Self {
            watts: IDLE_WATTS + share(KERNEL_WATTS),
            busy_percent: share(100).min(100),
            energy: (nanojoules * 65536 / 1_000_000_000) as u64,
            megahertz: model.megahertz * if throttle.is_some() { 7 } else { 10 } / 10,
            memory_megahertz: model.memory_megahertz,
            ticks: [
                time / 1_000_000,
                0,
                ticks(Throttle::Power),
                ticks(Throttle::Heat),
                0,
                0,
            ],
            status: throttle.map_or(
                0,
                |cause| if cause == Throttle::Power { 1 } else { 1 << 36 },
            ),
        }
    }

    /// What a version does not have is all ones, as the driver leaves it.
    fn table(&self, content: u8) -> Vec<u8> {
        let (size, [energy, clocks, ticks]) = match content {
            3 => (120, [24, 0, 0]),
            4 => (288, [24, 240, 0]),
            5 => (360, [88, 312, 0]),
            6 => (1664, [16, 264, 32]),
            7 => (2208, [24, 296, 40]),
            9 => return self.tagged_table(),
            _ => (3872, [24, 296, 40]),
        };
        let mut table = [&(size as u16).to_le_bytes()[..], &[1, content]].concat();
        table.resize(size, 0xff);
        let mut put = |offset: usize, width: usize, value: u64| {
            table[offset..][..width].copy_from_slice(&value.to_le_bytes()[..width])
        };
        let shorts = match content {
            3 => [6, 8, 22, 16, 54, 58],
            _ => [4, 6, 10, 12, clocks, clocks + 40],
        };
        shorts
            .into_iter()
            .zip(self.shorts())
            .for_each(|(offset, value)| put(offset, 2, value));
        put(energy, 8, self.energy);
        put(energy + 8, 8, clock::now());
        match content {
            3 => put(112, 8, self.status),
            4 => put(40, 4, self.status.min(1)),
            5 => put(104, 4, self.status.min(1)),
            _ => (0..6).for_each(|index| put(ticks + 4 * index, 4, self.ticks[index])),
        }
        table
    }

    fn shorts(&self) -> [u64; 6] {
        [
            HOTSPOT_CELSIUS,
            MEMORY_CELSIUS,
            self.watts,
            self.busy_percent,
            self.megahertz,
            self.memory_megahertz,
        ]
    }

    /// Version 1.9. Each field has an id, a type, and so many equal values.
    fn tagged_table(&self) -> Vec<u8> {
        let shorts = [0, 1, 3, 4, 33, 37].into_iter().zip(self.shorts());
        let shorts = shorts.map(|(id, value)| (id, 2, if id == 33 { 8 } else { 1 }, value));
        let ticks = (9..).zip(self.ticks).map(|(id, value)| (id, 4, 1, value));
        let fields = Vec::from_iter(shorts.chain([(7, 6, 1, self.energy)]).chain(ticks));
        let mut table = [[0, 0, 1, 9], (fields.len() as u32).to_le_bytes()].concat();
        for (id, kind, count, value) in fields {
            table.extend(u64::to_le_bytes(kind << 20 | id << 10 | count));
            table.extend(value.to_le_bytes()[..1 << (kind / 2)].repeat(count as usize));
        }
        let size = table.len() as u16;
        table[..2].copy_from_slice(&size.to_le_bytes());
        table
    }
}

fn contents(path: &[u8]) -> Option<Vec<u8>> {
    /// hwmon gives the power of the table that this process read last.
    static LATEST_WATTS: [AtomicU64; MAX_GPUS] = [const { AtomicU64::new(IDLE_WATTS) }; MAX_GPUS];
    let config = config::get();
    let (minor, file) = str::from_utf8(path)
        .ok()?
        .strip_prefix("/sys/class/drm/renderD")?
        .split_once("/device/")?;
    let gpu = minor
        .parse::<usize>()
        .ok()?
        .checked_sub(FIRST_RENDER_MINOR)
        .filter(|gpu| *gpu < config.gpus.len())?;
    let content = config.metrics?;
    if file == "gpu_metrics" {
        log::reading(gpu);
        let reading = Reading::now(gpu);
        LATEST_WATTS[gpu].store(reading.watts, Relaxed);
        return Some(reading.table(content));
    }
    let value = match file.strip_prefix(HWMON_FOLDER)? {
        "/power1_input" => LATEST_WATTS[gpu].load(Relaxed) * 1_000_000,
        "/freq1_input" => config.gpus[gpu].megahertz * 1_000_000,
        "/temp2_input" => HOTSPOT_CELSIUS * 1000,
        _ => return None,
    };
    Some(format!("{value}\n").into())
}

/// A descriptor with what the file holds now, if it is one of these.
pub fn open(path: &[u8]) -> Option<c_int> {
    let contents = path
        .starts_with(b"/sys/class/drm/")
        .then(|| contents(path))??;
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"sensors".as_ptr(), libc::MFD_CLOEXEC) };
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) })?;
    file.write_all(&contents)
        .and_then(|()| file.rewind())
        .ok()?;
    Some(file.into_raw_fd())
}

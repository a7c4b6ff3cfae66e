//! /dev/kfd and the render nodes: opening them, and knowing their descriptors again.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use crate::config::{self, FIRST_RENDER_MINOR};

/// A device is a memfd with this modification time, so `dup` and `fork` need no table.
const MARK_SECONDS: i64 = 0x0765_7075;

#[derive(Clone, Copy, PartialEq)]
pub enum Device {
    Kfd,
    Render { gpu: usize },
}

impl Device {
    pub fn at(path: &[u8]) -> Option<Self> {
        if path == b"/dev/kfd" {
            return Some(Self::Kfd);
        }
        Self::render(
            str::from_utf8(path.strip_prefix(b"/dev/dri/renderD")?)
                .ok()?
                .parse()
                .ok()?,
        )
    }

    pub fn render(minor: usize) -> Option<Self> {
        Some(Self::Render {
            gpu: minor.checked_sub(FIRST_RENDER_MINOR)?,
        })
    }

    pub fn exists(self) -> bool {
        match self {
            Self::Kfd => true,
            Self::Render { gpu } => gpu < config::get().gpus.len(),
        }
    }

    pub fn open(self) -> c_int {
        let tv_nsec = match self {
            Self::Kfd => 0,
            Self::Render { gpu } => gpu as i64 + 1,
        };
        let times = [libc::timespec {
            tv_sec: MARK_SECONDS,
            tv_nsec,
        }; 2];
        // SAFETY: the name is a C string and `times` has the two entries that futimens reads.
        unsafe {
            let descriptor = libc::memfd_create(c"virtual-gpu".as_ptr(), libc::MFD_CLOEXEC);
            libc::futimens(descriptor, times.as_ptr());
            descriptor
        }
    }

    pub fn of_descriptor(descriptor: c_int) -> Option<Self> {
        let mut status = MaybeUninit::<libc::stat>::uninit();
        // SAFETY: `status` is read only after fstat has filled it.
        let status = unsafe {
            (descriptor >= 0 && libc::fstat(descriptor, status.as_mut_ptr()) == 0)
                .then(|| status.assume_init())
        }?;
        (status.st_mtime == MARK_SECONDS && status.st_nlink == 0).then(|| {
            match status.st_mtime_nsec {
                0 => Self::Kfd,
                mark => Self::Render {
                    gpu: mark as usize - 1,
                },
            }
        })
    }
}

//! /dev/kfd and the render nodes: opening, `ioctl` and `mmap`.

use std::ffi::{c_int, c_ulong, c_void};
use std::mem::MaybeUninit;

use super::fail;
use crate::config::{self, FIRST_RENDER_MINOR};
use crate::driver;

/// A device is a memfd with this modification time, so `dup` and `fork` need no table.
const MARK_SECONDS: i64 = 0x0765_7075;
const AMDGPU_INFO: u32 = 0x4020_6445;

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

    pub fn behind(descriptor: c_int) -> Option<Self> {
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

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(descriptor: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    let is_kfd = (request >> 8) as u8 == b'K' && Device::behind(descriptor) == Some(Device::Kfd);
    // SAFETY: `argument` is what the request calls for, as it would have to be for the kernel.
    unsafe {
        if is_kfd {
            driver::get()
                .ioctl(request as u8, argument)
                .map_or_else(fail, |()| 0)
        } else if request as u32 == AMDGPU_INFO && Device::behind(descriptor).is_some() {
            super::drm::device_info(&*argument.cast()).map_or_else(fail, |()| 0)
        } else {
            libc::syscall(libc::SYS_ioctl, descriptor, request, argument) as c_int
        }
    }
}

/// Device memory is private anonymous memory. It is always writable, since the GPU uses it too.
#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    address: *mut c_void,
    length: usize,
    protection: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: i64,
) -> *mut c_void {
    let map = |protection: c_int, flags: c_int, descriptor: c_int, offset: i64| {
        let [protection, flags, descriptor] = [protection, flags, descriptor].map(i64::from);
        // SAFETY: the caller chose the address, as it would for the kernel.
        unsafe {
            libc::syscall(
                libc::SYS_mmap,
                address,
                length,
                protection,
                flags,
                descriptor,
                offset,
            ) as *mut c_void
        }
    };
    if flags & libc::MAP_ANONYMOUS != 0 || Device::behind(descriptor).is_none() {
        return map(protection, flags, descriptor, offset);
    }
    let private =
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | flags & libc::MAP_FIXED;
    let memory = map(libc::PROT_READ | libc::PROT_WRITE, private, -1, 0);
    if memory != libc::MAP_FAILED {
        // SAFETY: `memory` was just mapped with this length.
        unsafe { driver::get().mapped(offset as u64, memory.cast(), length) };
    }
    memory
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    address: *mut c_void,
    length: usize,
    protection: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: i64,
) -> *mut c_void {
    // SAFETY: the two are one function on 64-bit machines.
    unsafe { mmap(address, length, protection, flags, descriptor, offset) }
}

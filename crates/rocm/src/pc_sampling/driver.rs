//! Asking the driver how a GPU can be sampled. Only AMD's own driver has the request.

use std::fs::OpenOptions;
use std::io;
use std::os::fd::AsRawFd;

use crate::declare::{constants, structs};

const MOST_ENTRIES: usize = 16;

constants! {
    const REQUEST: libc::Ioctl = libc::_IOWR::<Arguments>(b'K' as u32, 0x85)
        => NewerKfd("AMDKFD_IOC_PC_SAMPLE");
    const QUERY: u32 = 0 => NewerKfd("KFD_IOCTL_PCS_OP_QUERY_CAPABILITIES");
    pub(super) const HOST_TRAP: u32 = 1 => NewerKfd("KFD_IOCTL_PCS_METHOD_HOSTTRAP");
    pub(super) const STOCHASTIC: u32 = 2 => NewerKfd("KFD_IOCTL_PCS_METHOD_STOCHASTIC");
    pub(super) const MICROSECONDS: u32 = 0 => NewerKfd("KFD_IOCTL_PCS_TYPE_TIME_US");
    pub(super) const CYCLES: u32 = 1 => NewerKfd("KFD_IOCTL_PCS_TYPE_CLOCK_CYCLES");
    pub(super) const POWER_OF_2: u64 = 1 => NewerKfd("KFD_IOCTL_PCS_FLAG_POWER_OF_2");
}

structs! {
    struct Arguments: NewerKfd("kfd_ioctl_pc_sample_args"), size Equal {
        entries: *mut Entry = "sample_info_ptr",
        count: u32 = "num_sample_info",
        operation: u32 = "op",
        gpu_id: u32 = "gpu_id",
        _trace_id_and_flags: [u32; 2],
        version: u32 where "offsetof(kfd_ioctl_pc_sample_args, flags) + 4",
    }

    #[derive(Clone, Copy, Default)]
    pub(super) struct Entry: NewerKfd("kfd_pc_sample_info"), size Equal {
        /// Not 0 while some process samples in this way.
        pub interval: u64 = "interval",
        pub least: u64 = "interval_min",
        pub most: u64 = "interval_max",
        pub flags: u64 = "flags",
        pub method: u32 = "method",
        pub unit: u32 = "type",
    }
}

/// The version of the driver's PC sampling, and its entries. Those that it has not filled are zeros.
pub(super) fn query(gpu_id: u32) -> io::Result<([u16; 2], [Entry; MOST_ENTRIES])> {
    let device = OpenOptions::new().read(true).write(true).open("/dev/kfd")?;
    let mut entries = [Entry::default(); MOST_ENTRIES];
    let mut arguments = Arguments {
        entries: entries.as_mut_ptr(),
        count: MOST_ENTRIES as u32,
        operation: QUERY,
        gpu_id,
        _trace_id_and_flags: [0; 2],
        version: 0,
    };
    // SAFETY: the driver writes the arguments, and at most `count` entries.
    match unsafe { libc::ioctl(device.as_raw_fd(), REQUEST, &raw mut arguments) } {
        0 => Ok((
            [(arguments.version >> 16) as u16, arguments.version as u16],
            entries,
        )),
        _ => Err(io::Error::last_os_error()),
    }
}

//! Turning the records of a perf buffer into events.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use linux_perf_event_reader::constants::{PERF_REG_X86_BP, PERF_REG_X86_IP, PERF_REG_X86_SP};
use linux_perf_event_reader::{
    BranchSampleFormat, ContextSwitchRecord, CpuMode, Endianness, EventRecord, Mmap2FileId,
    Mmap2Record, RawData, RawEventRecord, ReadFormat, RecordIdParseInfo, RecordParseInfo,
    RecordType, SampleFormat, SampleRecord, TaskWasPreempted,
};
use perf_event_open_sys::bindings::PERF_SAMPLE_REGS_ABI_64;
use rustc_hash::FxHashMap;
use stacks::{Mapping, Registers, StackCopy};

use crate::event::{Event, EventKind, ThreadState, Trigger};

/// The fields that every perf event is opened with.
pub const SAMPLE_FORMAT: SampleFormat = SampleFormat::IDENTIFIER
    .union(SampleFormat::TID)
    .union(SampleFormat::TIME)
    .union(SampleFormat::REGS_USER)
    .union(SampleFormat::STACK_USER);
pub const SAMPLED_REGISTERS: u64 =
    1 << PERF_REG_X86_BP | 1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_IP;
/// The size of the identifier, the thread and the time. They begin a sample and end other records.
const COMMON_BYTES: u8 = 24;
const LAYOUT: RecordParseInfo = RecordParseInfo {
    endian: Endianness::LittleEndian,
    sample_format: SAMPLE_FORMAT,
    common_data_offset_from_end: Some(COMMON_BYTES),
    sample_regs_user: SAMPLED_REGISTERS,
    user_regs_count: SAMPLED_REGISTERS.count_ones() as u8,
    // The rest describes fields that are not asked for, and shortcuts that are not used.
    branch_sample_format: BranchSampleFormat::empty(),
    read_format: ReadFormat::empty(),
    sample_regs_intr: 0,
    intr_regs_count: 0,
    id_parse_info: RecordIdParseInfo {
        nonsample_record_id_offset_from_end: None,
        sample_record_id_offset_from_start: None,
    },
    nonsample_record_time_offset_from_end: None,
    sample_record_time_offset_from_start: None,
};

/// The index of each `--cpu-event`, by the ids that the kernel gave it on each CPU.
pub type RequestedEvents = FxHashMap<u64, u32>;

/// Decodes a record, from its header on. Returns `None` for a record that is of no use.
pub fn decode(mut record: RawData, requested: &RequestedEvents) -> Option<Event> {
    let mut header = [0; 8];
    record.read_exact(&mut header).ok()?;
    let record_type = RecordType(u32::from_ne_bytes(*header.first_chunk()?));
    let flags = u16::from_ne_bytes([header[4], header[5]]);
    let raw = RawEventRecord::new(record_type, flags, record, LAYOUT);
    let common = raw.common_data().ok()?;
    let mut thread = (common.pid?, common.tid?);
    let kind = match raw.parse().ok()? {
        EventRecord::Sample(sample) if is_of_64_bit_code(record) => sampled(&sample, requested)?,
        EventRecord::ContextSwitch(switch) => EventKind::Switched(state_after(switch)),
        EventRecord::Fork(child) => EventKind::Spawned {
            pid: child.pid as u32,
            tid: child.tid as u32,
        },
        EventRecord::Exit(exit) => {
            thread = (exit.pid, exit.tid);
            EventKind::Exited
        }
        EventRecord::Comm(naming) => {
            // One thread may name another.
            thread = (naming.pid, naming.tid);
            EventKind::Named {
                name: String::from_utf8_lossy(&naming.name.as_slice()).into_owned(),
                is_exec: naming.is_execve,
            }
        }
        EventRecord::Mmap2(mapping) => mapped(&mapping)?,
        EventRecord::Lost(lost) => EventKind::Lost(lost.count),
        _ => return None,
    };
    Some(Event {
        time: common.timestamp?,
        pid: thread.0 as u32,
        tid: thread.1 as u32,
        kind,
    })
}

/// 32-bit code cannot be unwound. The parser does not keep the word that tells the two apart.
fn is_of_64_bit_code(mut sample: RawData) -> bool {
    let mut abi = [0; 8];
    sample.skip(COMMON_BYTES.into()).is_ok()
        && sample.read_exact(&mut abi).is_ok()
        && u64::from_ne_bytes(abi) == u64::from(PERF_SAMPLE_REGS_ABI_64)
}

fn sampled(sample: &SampleRecord, requested: &RequestedEvents) -> Option<EventKind> {
    let registers = sample.user_regs.as_ref()?;
    let (room, length) = sample.user_stack?;
    let stack = StackCopy {
        registers: Registers {
            ip: registers.get(PERF_REG_X86_IP)?,
            sp: registers.get(PERF_REG_X86_SP)?,
            bp: registers.get(PERF_REG_X86_BP),
        },
        bytes: room.get(0..length as usize)?.as_slice().into_owned(),
    };
    let index = requested.get(&sample.id?).copied();
    Some(EventKind::Sampled {
        trigger: index.map_or(Trigger::CpuClock, Trigger::Requested),
        is_in_kernel: sample.cpu_mode == CpuMode::Kernel,
        stack: Box::new(stack),
    })
}

fn state_after(switch: ContextSwitchRecord) -> ThreadState {
    match switch {
        ContextSwitchRecord::In { .. } => ThreadState::Running,
        ContextSwitchRecord::Out { preempted, .. } => match preempted {
            TaskWasPreempted::Yes => ThreadState::Runnable,
            TaskWasPreempted::No => ThreadState::Blocked,
        },
    }
}

fn mapped(mapping: &Mmap2Record) -> Option<EventKind> {
    let inode = match &mapping.file_id {
        Mmap2FileId::InodeAndVersion(file) => file.inode,
        // Build ids are not asked for. Without an inode, the file's age identifies it.
        Mmap2FileId::BuildId(_) => 0,
    };
    Some(EventKind::Mapped(Box::new(Mapping {
        addresses: mapping.address..mapping.address.checked_add(mapping.length)?,
        file_offset: mapping.page_offset,
        inode,
        path: OsStr::from_bytes(&mapping.path.as_slice()).into(),
    })))
}

/// The records are laid out by hand, with the numbers of Linux's `perf_event.h`.
#[cfg(test)]
mod tests {
    use super::*;

    const TIME: u64 = 123_456;
    const CLOCK_ID: u64 = 70;
    const REQUESTED_ID: u64 = 71;

    fn pair(low: u32, high: u32) -> u64 {
        u64::from(low) | u64::from(high) << 32
    }

    fn record(record_type: u32, flags: u32, words: &[u64]) -> Vec<u8> {
        let size = 8 * (1 + words.len() as u32);
        let header = pair(record_type, flags | size << 16);
        [&[header], words]
            .concat()
            .iter()
            .flat_map(|word| word.to_ne_bytes())
            .collect()
    }

    /// A record that is no sample, written while thread 11 of process 10 ran.
    fn side_band(record_type: u32, flags: u32, words: &[u64]) -> Vec<u8> {
        record(
            record_type,
            flags,
            &[words, &[pair(10, 11), TIME, CLOCK_ID]].concat(),
        )
    }

    /// Room for three words of stack, of which the kernel filled two.
    fn sample(id: u64, cpu_mode: u32, abi: u64) -> Vec<u8> {
        record(
            9,
            cpu_mode,
            &[id, pair(10, 11), TIME, abi, 0xb, 0x5, 0x1, 24, 1, 2, 3, 16],
        )
    }

    /// Also checks that it makes no difference where the end of the buffer cuts the record.
    fn decoded(bytes: &[u8]) -> Option<Event> {
        let requested = RequestedEvents::from_iter([(REQUESTED_ID, 3)]);
        let whole = decode(RawData::Single(bytes), &requested);
        for cut in (8..bytes.len()).step_by(8) {
            let split = RawData::Split(&bytes[..cut], &bytes[cut..]);
            assert_eq!(decode(split, &requested), whole, "cut at {cut}");
        }
        whole
    }

    fn of_thread(tid: u32, kind: EventKind) -> Option<Event> {
        Some(Event {
            time: TIME,
            pid: 10,
            tid,
            kind,
        })
    }

    #[test]
    fn a_sample_has_its_registers_and_the_filled_part_of_its_stack() {
        for (id, cpu_mode, trigger, is_in_kernel) in [
            (CLOCK_ID, 2, Trigger::CpuClock, false),
            (REQUESTED_ID, 1, Trigger::Requested(3), true),
        ] {
            let stack = Box::new(StackCopy {
                registers: Registers {
                    ip: 0x1,
                    sp: 0x5,
                    bp: Some(0xb),
                },
                bytes: [1u64, 2].map(u64::to_ne_bytes).concat(),
            });
            let expected = EventKind::Sampled {
                trigger,
                is_in_kernel,
                stack,
            };
            assert_eq!(decoded(&sample(id, cpu_mode, 2)), of_thread(11, expected));
        }
    }

    #[test]
    fn a_switch_tells_preemption_from_blocking() {
        for (flags, state) in [
            (0, ThreadState::Running),
            (1 << 13, ThreadState::Blocked),
            (1 << 13 | 1 << 14, ThreadState::Runnable),
        ] {
            let expected = of_thread(11, EventKind::Switched(state));
            assert_eq!(decoded(&side_band(14, flags, &[])), expected);
        }
    }

    #[test]
    fn a_fork_belongs_to_the_parent_and_an_exit_or_a_name_to_the_thread_concerned() {
        let fork = side_band(7, 0, &[pair(20, 10), pair(21, 11), TIME]);
        assert_eq!(
            decoded(&fork),
            of_thread(11, EventKind::Spawned { pid: 20, tid: 21 })
        );
        let exit = side_band(4, 0, &[pair(10, 1), pair(12, 1), TIME]);
        assert_eq!(decoded(&exit), of_thread(12, EventKind::Exited));
        let name = side_band(
            3,
            1 << 13,
            &[pair(10, 12), u64::from_ne_bytes(*b"worker\0\0")],
        );
        let expected = EventKind::Named {
            name: "worker".into(),
            is_exec: true,
        };
        assert_eq!(decoded(&name), of_thread(12, expected));
    }

    #[test]
    fn a_mapping_has_its_addresses_and_its_file() {
        let numbers = [
            pair(10, 11),
            0x4000,
            0x2000,
            0x1000,
            pair(8, 1),
            99,
            0,
            pair(5, 2),
        ];
        let path = [*b"/lib/lib", *b"a.so\0\0\0\0"].map(u64::from_ne_bytes);
        let expected = EventKind::Mapped(Box::new(Mapping {
            addresses: 0x4000..0x6000,
            file_offset: 0x1000,
            inode: 99,
            path: "/lib/liba.so".into(),
        }));
        let bytes = side_band(10, 0, &[&numbers[..], &path].concat());
        assert_eq!(decoded(&bytes), of_thread(11, expected));
    }

    #[test]
    fn lost_records_are_counted() {
        let lost = side_band(2, 0, &[CLOCK_ID, 17]);
        assert_eq!(decoded(&lost), of_thread(11, EventKind::Lost(17)));
    }

    #[test]
    fn throttling_samples_of_32_bit_code_and_short_records_are_dropped() {
        assert_eq!(decoded(&side_band(5, 0, &[TIME, CLOCK_ID, CLOCK_ID])), None);
        assert_eq!(decoded(&sample(CLOCK_ID, 2, 1)), None);
        let whole = sample(CLOCK_ID, 2, 2);
        for length in 0..whole.len() {
            assert_eq!(decoded(&whole[..length]), None, "{length} bytes");
        }
    }
}

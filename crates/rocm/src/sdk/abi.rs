//! Reading the SDK's records from their bytes, in each version's layout.

use crate::declare::{Fact, Header, Relation};
use crate::release::{Release, SdkVersion};
use crate::sdk::error::Error;
use crate::sdk::layout::*;

/// A record that is not what its version promises.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("its {0} record has a layout that this rocprof-rs does not know")]
pub struct Misfit(pub &'static str);

/// The largest of the records that callbacks are given by value.
pub const TRACING_SIZE: usize = 64;
pub const COUNTING_SIZE: usize = 168;
/// The smallest agent record of any version. The SDK refuses a size above its own.
pub const AGENT_SIZE: usize = 296;

/// What differs between versions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Abi {
    /// Where a tracing record has its kind. Operation, phase and payload follow.
    pub tracing_kind: usize,
    /// The size of a counter's value, which has no size field.
    pub value_size: usize,
}

/// The head of a tracing callback's record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tracing {
    pub thread: u64,
    pub operation: u32,
    pub phase: u32,
    /// The address of a struct that starts with its size.
    pub payload: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dispatch {
    pub agent: u64,
    pub queue: u64,
    pub kernel: u64,
    pub id: u64,
    pub scratch_bytes: u32,
    pub lds_bytes: u32,
    pub workgroup: [u32; 3],
    /// In work-items.
    pub grid: [u32; 3],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Symbol {
    pub kernel: u64,
    /// The address of the kernel's name, which lasts until the kernel is unloaded.
    pub name: usize,
    /// The GPU's address of the kernel's descriptor.
    pub object: u64,
    pub static_lds_bytes: u32,
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
}

pub(super) fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub(super) fn long(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// As much of a struct as its own size field vouches for.
fn sized(bytes: &[u8]) -> Option<&[u8]> {
    bytes.get(..bytes.len().min(long(bytes, 0)? as usize))
}

impl Abi {
    /// 0.5.0 changed under one number, so whether it has the old name of its counting service
    /// counts too.
    pub fn of(version: SdkVersion, has_old_counting_service: bool) -> Result<Self, Error> {
        if !Release::knows_sdk(version) {
            return Err(Error::UnknownVersion(version));
        }
        Ok(Self {
            tracing_kind: Release::of_sdk(version).sdk_tracing_kind_offset,
            value_size: if has_old_counting_service { 32 } else { 40 },
        })
    }

    pub(crate) fn facts(self) -> Vec<Fact> {
        use Relation::{AtLeast, AtMost, Equal};
        let counted_info = "sizeof(sdk_counting_t) - offsetof(sdk_counting_t, dispatch_info)";
        let facts = [
            (
                "Abi::tracing_kind",
                self.tracing_kind,
                Equal,
                "offsetof(sdk_tracing_t, kind)",
            ),
            (
                "Abi::value_size",
                self.value_size,
                Equal,
                "sizeof(sdk_value_t)",
            ),
            (
                "TRACING_SIZE",
                TRACING_SIZE,
                AtLeast,
                "sizeof(sdk_tracing_t)",
            ),
            (
                "COUNTING_SIZE",
                COUNTING_SIZE,
                AtLeast,
                "sizeof(sdk_counting_t)",
            ),
            (
                "Dispatch::offset_in_counting",
                INFO_SIZE,
                Equal,
                counted_info,
            ),
            (
                "AGENT_SIZE",
                AGENT_SIZE,
                AtMost,
                "sizeof(rocprofiler_agent_v0_t)",
            ),
        ];
        let facts = facts.map(|(name, value, relation, expression)| {
            Fact::new(name, value as i64, Header::Sdk, expression).with(relation)
        });
        facts.into()
    }

    /// The record has no size field, so finding the `kind` that was asked for is what vouches for
    /// it.
    pub fn tracing(self, bytes: &[u8], kind: u32) -> Result<Tracing, Misfit> {
        let read = || {
            let rest = bytes
                .get(self.tracing_kind..)
                .filter(|rest| word(rest, 0) == Some(kind))?;
            Some(Tracing {
                thread: long(bytes, TRACING_THREAD)?,
                operation: word(rest, TRACING_OPERATION)?,
                phase: word(rest, TRACING_PHASE).filter(|phase| *phase <= PHASE_END)?,
                payload: long(rest, TRACING_PAYLOAD).filter(|address| *address != 0)? as usize,
            })
        };
        read().ok_or(Misfit("tracing"))
    }

    /// Appends the instance id and the value of each record, all of which must be of `dispatch`.
    pub fn values(
        self,
        bytes: &[u8],
        dispatch: u64,
        values: &mut Vec<(u64, f64)>,
    ) -> Result<(), Misfit> {
        for record in bytes.chunks_exact(self.value_size) {
            let read = || {
                long(record, VALUE_DISPATCH).filter(|id| *id == dispatch)?;
                Some((
                    long(record, VALUE_INSTANCE)?,
                    f64::from_bits(long(record, VALUE_VALUE)?),
                ))
            };
            values.push(read().ok_or(Misfit("counter"))?);
        }
        Ok(())
    }
}

impl Dispatch {
    fn of_info(bytes: &[u8]) -> Option<Self> {
        let info = sized(bytes).filter(|_| long(bytes, 0) <= Some(INFO_SIZE as u64))?;
        let triple = |at: usize| Some([word(info, at)?, word(info, at + 4)?, word(info, at + 8)?]);
        Some(Self {
            agent: long(info, INFO_AGENT)?,
            queue: long(info, INFO_QUEUE)?,
            kernel: long(info, INFO_KERNEL)?,
            id: long(info, INFO_DISPATCH)?,
            scratch_bytes: word(info, INFO_SCRATCH)?,
            lds_bytes: word(info, INFO_LDS)?,
            workgroup: triple(INFO_WORKGROUP)?,
            grid: triple(INFO_GRID)?,
        })
    }

    /// From a tracing record's payload, with its start and end.
    pub fn traced(bytes: &[u8]) -> Result<(Self, [u64; 2]), Misfit> {
        let read = || {
            let data = sized(bytes)?;
            let times = [long(data, DISPATCH_START)?, long(data, DISPATCH_END)?];
            Some((Self::of_info(data.get(DISPATCH_INFO..)?)?, times))
        };
        read().ok_or(Misfit("dispatch"))
    }

    /// Where the counting service's record of this size has the dispatch. 0.4's has no times before
    /// it.
    pub fn offset_in_counting(size: usize) -> usize {
        size.min(COUNTING_SIZE).saturating_sub(INFO_SIZE)
    }

    /// From the counting service's record.
    pub fn counted(bytes: &[u8]) -> Result<Self, Misfit> {
        let read = |data: &[u8]| {
            let offset = Some(Self::offset_in_counting(data.len())).filter(|offset| *offset > 0)?;
            Self::of_info(data.get(offset..)?)
        };
        sized(bytes).and_then(read).ok_or(Misfit("counting"))
    }
}

impl Symbol {
    pub fn parse(bytes: &[u8]) -> Result<Self, Misfit> {
        let read = |data: &[u8]| {
            Some(Self {
                kernel: long(data, SYMBOL_KERNEL)?,
                name: long(data, SYMBOL_NAME)? as usize,
                object: long(data, SYMBOL_OBJECT)?,
                static_lds_bytes: word(data, SYMBOL_LDS)?,
                sgprs: word(data, SYMBOL_SGPRS)?,
                vgprs: word(data, SYMBOL_VGPRS)?,
                agprs: word(data, SYMBOL_AGPRS)?,
            })
        };
        sized(bytes).and_then(read).ok_or(Misfit("kernel symbol"))
    }
}

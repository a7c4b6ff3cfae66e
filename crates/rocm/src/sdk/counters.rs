//! What the SDK knows of GPUs and their counters.
//!
//! Ids are opaque and hold for one agent. Their bits have changed between versions, so the SDK is
//! asked what each means.

use std::ffi::{c_char, c_void};
use std::ptr::null;

use super::abi::fixed::*;
use super::abi::{long, word};
use super::{Sdk, Status, collect, text};

pub(super) const FIRST_VERSION: u32 = 1;
pub(super) const REPLACE_DEFINITIONS: u32 = 0;

#[derive(Clone, Debug)]
pub struct Agent {
    pub handle: u64,
    /// The `gpu_id` of its node in the KFD topology.
    pub gpu_id: u64,
    pub arch: String,
    pub product_name: String,
    pub family_id: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct CounterId(u64);

/// A set of counters that the SDK can collect on one agent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Config(pub(super) u64);

#[derive(Clone, Debug)]
pub struct Counter {
    pub id: CounterId,
    pub name: String,
    pub description: String,
    /// Empty unless hardware counts it.
    pub block: String,
    /// Empty unless it is derived.
    pub expression: String,
}

#[derive(Clone, Debug)]
pub struct Dimension {
    pub name: String,
    pub size: u64,
    id: u64,
}

/// A hardware event to be known by `name` on `arch`. All three are identifiers.
pub struct Definition<'a> {
    pub name: &'a str,
    pub arch: &'a str,
    pub block: &'a str,
    pub event: u32,
    /// 1 to accumulate it at low resolution, 2 at high, else 0.
    pub accumulate: u32,
}

/// `rocprofiler_counter_info_v0_t`. The next version has had three layouts, and no size check.
#[repr(C)]
pub(super) struct CounterInfo {
    pub(super) id: u64,
    pub(super) name: *const c_char,
    pub(super) description: *const c_char,
    pub(super) block: *const c_char,
    pub(super) expression: *const c_char,
    pub(super) flags: u8,
}

/// `rocprofiler_counter_record_dimension_info_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct DimensionInfo {
    pub(super) name: *const c_char,
    pub(super) size: u64,
    pub(super) id: u64,
}

type Visitor<Owner, T> = unsafe extern "C" fn(Owner, *const T, usize, *mut c_void) -> Status;

impl Sdk {
    pub fn gpus(&self) -> Result<Vec<Agent>, String> {
        type Record = *const [u8; AGENT_SIZE];
        let mut records: Vec<Record> = Vec::new();
        // SAFETY: the type is that of agent.h. The records and their strings last as long as the SDK.
        unsafe {
            let query: unsafe extern "C" fn(
                u32,
                Visitor<u32, Record>,
                usize,
                *mut c_void,
            ) -> Status = self.function(&["rocprofiler_query_available_agents"])?;
            self.check(
                "list the GPUs",
                query(
                    FIRST_VERSION,
                    collect,
                    AGENT_SIZE,
                    (&raw mut records).cast(),
                ),
            )?;
            let gpu = |record: &[u8; AGENT_SIZE]| {
                word(record, AGENT_TYPE).filter(|kind| *kind == AGENT_TYPE_GPU)?;
                Some(Agent {
                    handle: long(record, AGENT_ID)?,
                    gpu_id: long(record, AGENT_GPU_ID)?,
                    arch: text(long(record, AGENT_NAME)? as *const c_char),
                    product_name: text(long(record, AGENT_PRODUCT)? as *const c_char),
                    family_id: word(record, AGENT_FAMILY)?,
                })
            };
            Ok(records
                .iter()
                .filter_map(|record| gpu(record.as_ref()?))
                .collect())
        }
    }

    /// Before 0.6, it counts only what its own files define.
    pub fn takes_definitions(&self) -> bool {
        self.version >= super::Version(0, 6, 0)
    }

    /// Has the SDK know these events and no others, which saves it reading thousands of definitions.
    ///
    /// It works only before any counter is asked about.
    pub fn replace_definitions(&self, definitions: &[Definition]) -> Result<(), String> {
        if !self.takes_definitions() {
            return Err("it is too old to be given definitions".to_owned());
        }
        let entry = |name: &str, arch: &str, body: String| match self.is_for_rocm_7() {
            true => format!(
                "{{name: {name}, description: {name}, properties: [], definitions: [{{architectures: [{arch}], {body}}}]}}"
            ),
            false => {
                format!("{name}: {{description: {name}, architectures: {{{arch}: {{{body}}}}}}}")
            }
        };
        let entries = definitions.iter().map(
            |Definition {
                 name,
                 arch,
                 block,
                 event,
                 accumulate,
             }| {
                let hardware = format!("block: {block}, event: {event}");
                let Some(resolution) =
                    ["LOW_RES", "HIGH_RES"].get((*accumulate as usize).wrapping_sub(1))
                else {
                    return entry(name, arch, hardware);
                };
                let accumulated = entry(
                    name,
                    arch,
                    format!("expression: 'accumulate({name}_LEVEL, {resolution})'"),
                );
                format!(
                    "{}, {accumulated}",
                    entry(&format!("{name}_LEVEL"), arch, hardware)
                )
            },
        );
        let entries = entries.collect::<Vec<_>>().join(", ");
        let yaml = match self.is_for_rocm_7() {
            true => {
                format!("rocprofiler-sdk: {{counters-schema-version: 1, counters: [{entries}]}}")
            }
            false => format!("{{schema-version: 1, {entries}}}"),
        };
        // SAFETY: the type is that of experimental/counters.h, and the text is copied.
        let status = unsafe {
            let load: unsafe extern "C" fn(*const u8, usize, u32) -> Status =
                self.function(&["rocprofiler_load_counter_definition"])?;
            load(yaml.as_ptr(), yaml.len(), REPLACE_DEFINITIONS)
        };
        self.check("take counter definitions", status)
    }

    /// Call [`Self::check_definitions`] first.
    pub fn counters(&self, agent: &Agent) -> Result<Vec<Counter>, String> {
        let mut ids: Vec<CounterId> = Vec::new();
        // SAFETY: the types are those of counters.h, and the strings last as long as the SDK.
        unsafe {
            let iterate: unsafe extern "C" fn(u64, Visitor<u64, CounterId>, *mut c_void) -> Status =
                self.function(&["rocprofiler_iterate_agent_supported_counters"])?;
            let query: unsafe extern "C" fn(CounterId, u32, *mut CounterInfo) -> Status =
                self.function(&["rocprofiler_query_counter_info"])?;
            self.check(
                "list the counters",
                iterate(agent.handle, collect, (&raw mut ids).cast()),
            )?;
            let describe = |id: CounterId| {
                let [name, description, block, expression] = [null(); 4];
                let mut info = CounterInfo {
                    id: 0,
                    name,
                    description,
                    block,
                    expression,
                    flags: 0,
                };
                self.check("describe a counter", query(id, FIRST_VERSION, &mut info))?;
                let [name, description, block, expression] =
                    [info.name, info.description, info.block, info.expression]
                        .map(|field| text(field));
                Ok(Counter {
                    id,
                    name,
                    description,
                    block,
                    expression,
                })
            };
            ids.into_iter().map(describe).collect()
        }
    }

    /// Sorted by name. Before 0.6, this needs a running ROCr.
    pub fn dimensions(&self, counter: CounterId) -> Result<Vec<Dimension>, String> {
        let mut found: Vec<DimensionInfo> = Vec::new();
        // SAFETY: the type is that of counters.h, and the names last as long as the SDK.
        unsafe {
            let iterate: unsafe extern "C" fn(
                CounterId,
                Visitor<u64, DimensionInfo>,
                *mut c_void,
            ) -> Status = self.function(&["rocprofiler_iterate_counter_dimensions"])?;
            self.check(
                "list a counter's dimensions",
                iterate(counter, collect, (&raw mut found).cast()),
            )?;
            let dimension = |info: DimensionInfo| Dimension {
                name: text(info.name),
                size: info.size,
                id: info.id,
            };
            let mut dimensions: Vec<Dimension> = found.into_iter().map(dimension).collect();
            dimensions.sort_by(|left, right| left.name.cmp(&right.name));
            Ok(dimensions)
        }
    }

    pub fn instance_count(&self, agent: &Agent, counter: CounterId) -> Result<u64, String> {
        self.ask(
            "rocprofiler_query_counter_instance_count",
            agent.handle,
            counter.0,
        )
    }

    /// Where a value's `instance` is in one of its counter's dimensions.
    pub fn position(&self, instance: u64, dimension: &Dimension) -> Result<u64, String> {
        self.ask(
            "rocprofiler_query_record_dimension_position",
            instance,
            dimension.id,
        )
    }

    pub fn counter_of(&self, instance: u64) -> Result<CounterId, String> {
        let mut counter = CounterId(0);
        // SAFETY: the type is that of counters.h.
        let status = unsafe {
            let query: unsafe extern "C" fn(u64, *mut CounterId) -> Status =
                self.function(&["rocprofiler_query_record_counter_id"])?;
            query(instance, &mut counter)
        };
        self.check("name a value's counter", status)
            .map(|()| counter)
    }

    pub fn config(&self, agent: &Agent, counters: &[CounterId]) -> Result<Config, String> {
        let mut handle = 0;
        // SAFETY: the type is that of counter_config.h, under either name. The list is only read.
        let status = unsafe {
            let create: unsafe extern "C" fn(u64, *const CounterId, usize, *mut u64) -> Status =
                self.function(&[
                    "rocprofiler_create_counter_config",
                    "rocprofiler_create_profile_config",
                ])?;
            create(agent.handle, counters.as_ptr(), counters.len(), &mut handle)
        };
        self.check("set the counters up", status)
            .map(|()| Config(handle))
    }

    /// Calls one of the queries that take two ids and give a number.
    fn ask(&self, name: &str, first: u64, second: u64) -> Result<u64, String> {
        let mut answer = 0;
        // SAFETY: both callers name a function of this type.
        let status = unsafe {
            let query: unsafe extern "C" fn(u64, u64, *mut u64) -> Status =
                self.function(&[name])?;
            query(first, second, &mut answer)
        };
        self.check("describe a counter's instances", status)
            .map(|()| answer)
    }
}

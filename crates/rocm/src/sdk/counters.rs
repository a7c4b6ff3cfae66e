//! What the SDK knows of GPUs and their counters.
//!
//! Ids are opaque and hold for one agent. Their bits have changed between versions, so the SDK is
//! asked what each means.

use std::ffi::{c_char, c_void};
use std::ptr::null;

use crate::sdk::abi::{AGENT_SIZE, long, word};
use crate::sdk::error::Error;
use crate::sdk::layout::*;
use crate::sdk::library::{Sdk, Status, collect, text};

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
    /// Empty for a derived metric.
    pub block: String,
    /// Empty for a hardware counter.
    pub expression: String,
}

#[derive(Clone, Debug)]
pub struct Dimension {
    pub name: String,
    pub size: u64,
    id: u64,
}

type Visitor<Owner, T> = unsafe extern "C" fn(Owner, *const T, usize, *mut c_void) -> Status;

impl Sdk {
    pub fn gpus(&self) -> Result<Vec<Agent>, Error> {
        type Record = *const [u8; AGENT_SIZE];
        let mut records: Vec<Record> = Vec::new();
        // SAFETY: the type is that of agent.h. The records and their strings last as long as the
        // SDK.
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

    /// The counters that the SDK supports on `agent`. Call [`Self::check_definitions`] first.
    pub fn counters(&self, agent: &Agent) -> Result<Vec<Counter>, Error> {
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
                let mut info = CounterInfo {
                    _id: 0,
                    name: null(),
                    description: null(),
                    block: null(),
                    expression: null(),
                    _flags: 0,
                };
                self.check("describe a counter", query(id, FIRST_VERSION, &mut info))?;
                Ok(Counter {
                    id,
                    name: text(info.name),
                    description: text(info.description),
                    block: text(info.block),
                    expression: text(info.expression),
                })
            };
            ids.into_iter().map(describe).collect()
        }
    }

    /// A counter's dimensions, sorted by name. Before 0.6, this needs a running ROCr.
    pub fn dimensions(&self, counter: CounterId) -> Result<Vec<Dimension>, Error> {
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

    pub fn instance_count(&self, agent: &Agent, counter: CounterId) -> Result<u64, Error> {
        let name = "rocprofiler_query_counter_instance_count";
        // SAFETY: counters.h declares it with two ids and a number.
        unsafe { self.ask(name, agent.handle, counter.0) }
    }

    /// Where a value's `instance` is in one of its counter's dimensions.
    pub fn position(&self, instance: u64, dimension: &Dimension) -> Result<u64, Error> {
        let name = "rocprofiler_query_record_dimension_position";
        // SAFETY: counters.h declares it with two ids and a number.
        unsafe { self.ask(name, instance, dimension.id) }
    }

    pub fn counter_of(&self, instance: u64) -> Result<CounterId, Error> {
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

    pub fn config(&self, agent: &Agent, counters: &[CounterId]) -> Result<Config, Error> {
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
    ///
    /// # Safety
    /// `name` is such a query.
    unsafe fn ask(&self, name: &'static str, first: u64, second: u64) -> Result<u64, Error> {
        let mut answer = 0;
        // SAFETY: the caller's promise.
        let status = unsafe {
            let query: unsafe extern "C" fn(u64, u64, *mut u64) -> Status =
                self.function(&[name])?;
            query(first, second, &mut answer)
        };
        self.check("describe a counter's instances", status)
            .map(|()| answer)
    }
}

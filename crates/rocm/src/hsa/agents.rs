//! ROCr's GPUs, and the host memory that they can reach.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use super::{Agent, Functions, Pool, Status, collect, query};

// Agent attributes.
const NODE: u32 = 16;
const DEVICE: u32 = 17;
const PRODUCT_NAME: u32 = 0xa009;
const FAMILY_ID: u32 = 0xa107;
const DRIVER_UID: u32 = 0xa112;
const NEAREST_CPU: u32 = 0xa113;
const DEVICE_CPU: u32 = 0;
const DEVICE_GPU: u32 = 1;

// Pool attributes.
const SEGMENT: u32 = 0;
const GLOBAL_FLAGS: u32 = 1;
const ACCESS: u32 = 0;
const SEGMENT_GLOBAL: u32 = 0;
const KERNARG: u32 = 1;
const FINE_GRAINED: u32 = 2;
const NEVER_ALLOWED: u32 = 0;
const EXECUTABLE: u32 = 1 << 2;

#[derive(Clone, Debug)]
pub struct GpuAgent {
    pub handle: Agent,
    /// The `gpu_id` of its node in the KFD topology.
    pub gpu_id: u32,
    pub product_name: String,
    pub family_id: u32,
}

/// A CPU or GPU, with its memory.
pub struct Owner {
    pub handle: Agent,
    /// A CPU's is the topology's. A GPU's counts only those that the process may use.
    pub node: u32,
    pub gpu_id: Option<u32>,
    /// A region has the same handle as its pool.
    pub pools: Vec<Pool>,
}

/// The pools that a GPU's counter buffers come from.
#[derive(Clone, Copy)]
pub struct HostPools {
    pub commands: Pool,
    /// Uncached, so that the host sees what the GPU writes.
    pub results: Pool,
}

impl Functions {
    /// The GPUs that the application can use, which `ROCR_VISIBLE_DEVICES` limits.
    pub fn gpus(&self) -> Result<Vec<GpuAgent>, Status> {
        let describe = |handle: Agent| {
            let name: [[u8; 32]; 2] = self.about(handle, PRODUCT_NAME)?;
            let name = name
                .as_flattened()
                .split(|byte| *byte == 0)
                .next()
                .unwrap_or_default();
            Ok(GpuAgent {
                handle,
                gpu_id: self.about(handle, DRIVER_UID)?,
                product_name: String::from_utf8_lossy(name).into_owned(),
                family_id: self.about(handle, FAMILY_ID)?,
            })
        };
        self.agents(DEVICE_GPU).into_iter().map(describe).collect()
    }

    pub fn owners(&self) -> Vec<Owner> {
        let describe = |handle: Agent, is_gpu: bool| {
            let mut pools: Vec<Pool> = Vec::new();
            // SAFETY: `collect` is given a vector of what this function iterates over.
            let _ = unsafe { (self.iterate_pools)(handle, collect, (&raw mut pools).cast()) };
            let gpu_id = is_gpu.then(|| self.about(handle, DRIVER_UID).unwrap_or(0));
            Owner {
                handle,
                node: self.about(handle, NODE).unwrap_or(0),
                gpu_id,
                pools,
            }
        };
        let of_type = |device| {
            self.agents(device)
                .into_iter()
                .map(move |handle| describe(handle, device == DEVICE_GPU))
        };
        of_type(DEVICE_CPU).chain(of_type(DEVICE_GPU)).collect()
    }

    pub fn host_pools(&self, gpu: Agent) -> Option<HostPools> {
        // A NUMA node without memory has no pools, so the other CPUs follow the nearest.
        let cpus = self
            .about::<Agent>(gpu, NEAREST_CPU)
            .into_iter()
            .chain(self.agents(DEVICE_CPU));
        let mut pools: Vec<Pool> = Vec::new();
        for cpu in cpus.filter(|cpu| cpu.0 != 0) {
            // SAFETY: `collect` is given a vector of what this function iterates over.
            let _ = unsafe { (self.iterate_pools)(cpu, collect, (&raw mut pools).cast()) };
        }
        let flags = |pool: Pool| {
            // SAFETY: all three attributes are 32 bits wide.
            unsafe {
                let segment: u32 = query(|value| (self.pool_info)(pool, SEGMENT, value)).ok()?;
                let access: u32 =
                    query(|value| (self.agent_pool_info)(gpu, pool, ACCESS, value)).ok()?;
                let flags: u32 = query(|value| (self.pool_info)(pool, GLOBAL_FLAGS, value)).ok()?;
                (segment == SEGMENT_GLOBAL && access != NEVER_ALLOWED)
                    .then_some(flags & (KERNARG | FINE_GRAINED))
            }
        };
        let with = |wanted: u32| {
            pools
                .iter()
                .copied()
                .find(|pool| flags(*pool) == Some(wanted))
        };
        let commands = with(FINE_GRAINED)?;
        Some(HostPools {
            commands,
            results: with(KERNARG | FINE_GRAINED).unwrap_or(commands),
        })
    }

    /// Zeroed, executable host memory that `gpu` may use. It lasts until ROCr shuts down.
    pub fn allocate_for(&self, gpu: Agent, pool: Pool, size: usize) -> Result<*mut c_void, Status> {
        let mut memory = null_mut();
        // SAFETY: the pool is a CPU's, so the host may write the `size` bytes that it gives.
        unsafe {
            // Before the flag existed, all such memory was executable and unknown flags were refused.
            let mut allocate =
                |flags: u32| (self.pool_allocate)(pool, size, flags, &mut memory).result();
            allocate(EXECUTABLE).or_else(|_| allocate(0))?;
            memory.cast::<u8>().write_bytes(0, size);
            (self.allow_access)(1, &gpu, null(), memory).result()?;
        }
        Ok(memory)
    }

    fn agents(&self, device: u32) -> Vec<Agent> {
        let mut agents: Vec<Agent> = Vec::new();
        // SAFETY: `collect` is given a vector of what this function iterates over.
        let _ = unsafe { (self.iterate_agents)(collect, (&raw mut agents).cast()) };
        agents.retain(|agent| self.about(*agent, DEVICE) == Ok(device));
        agents
    }

    fn about<T: Default>(&self, agent: Agent, attribute: u32) -> Result<T, Status> {
        // SAFETY: each caller in this file asks for the attribute's own type.
        unsafe { query(|value| (self.agent_info)(agent, attribute, value)) }
    }
}

//! ROCr's CPUs and GPUs, and their memory.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use crate::declare::constants;
use crate::hsa::functions::Functions;
use crate::hsa::handles::{Agent, Pool};
use crate::hsa::pointer::{Memory, PointerInfo};
use crate::hsa::query::{collect, query};
use crate::hsa::status::Status;

constants! {
    const NODE: u32 = 16 => Hsa("HSA_AGENT_INFO_NODE");
    const DEVICE: u32 = 17 => Hsa("HSA_AGENT_INFO_DEVICE");
    const PRODUCT_NAME: u32 = 0xa009 => Hsa("HSA_AMD_AGENT_INFO_PRODUCT_NAME");
    const FAMILY_ID: u32 = 0xa107 => Hsa("HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID");
    const DRIVER_UID: u32 = 0xa112 => Hsa("HSA_AMD_AGENT_INFO_DRIVER_UID");
    const NEAREST_CPU: u32 = 0xa113 => Hsa("HSA_AMD_AGENT_INFO_NEAREST_CPU");
    const DEVICE_CPU: u32 = 0 => Hsa("HSA_DEVICE_TYPE_CPU");
    const DEVICE_GPU: u32 = 1 => Hsa("HSA_DEVICE_TYPE_GPU");

    const SEGMENT: u32 = 0 => Hsa("HSA_AMD_MEMORY_POOL_INFO_SEGMENT");
    const GLOBAL_FLAGS: u32 = 1 => Hsa("HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS");
    const ACCESS: u32 = 0 => Hsa("HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS");
    const SEGMENT_GLOBAL: u32 = 0 => Hsa("HSA_AMD_SEGMENT_GLOBAL");
    const KERNARG: u32 = 1 => Hsa("HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT");
    const FINE_GRAINED: u32 = 2 => Hsa("HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED");
    const NEVER_ALLOWED: u32 = 0 => Hsa("HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED");
    const EXECUTABLE: u32 = 1 << 2 => Hsa("HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG");
}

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
    /// A CPU's number is that of the topology. A GPU's counts only the GPUs that the process may
    /// use.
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
        // SAFETY: ROCr has just listed the agent, and each attribute is read as its own type.
        let describe = |handle: Agent| unsafe {
            let name: [[u8; 32]; 2] = self.attribute(handle, PRODUCT_NAME)?;
            let mut parts = name.as_flattened().split(|byte| *byte == 0);
            let name = parts.next().unwrap_or_default();
            Ok(GpuAgent {
                handle,
                gpu_id: self.attribute(handle, DRIVER_UID)?,
                product_name: String::from_utf8_lossy(name).into_owned(),
                family_id: self.attribute(handle, FAMILY_ID)?,
            })
        };
        self.agents(DEVICE_GPU)?.into_iter().map(describe).collect()
    }

    /// Every CPU, then every GPU, with its pools. A refusal to describe one agent costs no other.
    pub fn owners(&self) -> Result<Vec<Result<Owner, Status>>, Status> {
        let mut owners = Vec::new();
        for device in [DEVICE_CPU, DEVICE_GPU] {
            // SAFETY: ROCr has just listed the agent, and both attributes are 32 bits wide.
            let describe = |handle| unsafe {
                let gpu_id = (device == DEVICE_GPU).then(|| self.attribute(handle, DRIVER_UID));
                Ok(Owner {
                    handle,
                    node: self.attribute(handle, NODE)?,
                    gpu_id: gpu_id.transpose()?,
                    pools: self.pools(handle)?,
                })
            };
            owners.extend(self.agents(device)?.into_iter().map(describe));
        }
        Ok(owners)
    }

    /// `None` if ROCr names no fine-grained host memory that `gpu` can reach.
    ///
    /// # Safety
    /// The agent is live.
    pub unsafe fn host_pools(&self, gpu: Agent) -> Option<HostPools> {
        // SAFETY: the caller's promise, and the attribute is an agent.
        let nearest = unsafe { self.attribute::<Agent>(gpu, NEAREST_CPU) };
        // A NUMA node without memory has no pools, so the other CPUs follow the nearest.
        let cpus = nearest.into_iter().chain(self.agents(DEVICE_CPU).ok()?);
        // SAFETY: ROCr has just named each CPU.
        let pools = cpus
            .filter(|cpu| cpu.0 != 0)
            .flat_map(|cpu| unsafe { self.pools(cpu) });
        let pools: Vec<Pool> = pools.flatten().collect();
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
    ///
    /// # Safety
    /// The agent is live, and the pool is one of its [`HostPools`].
    pub unsafe fn allocate_for(
        &self,
        gpu: Agent,
        pool: Pool,
        size: usize,
    ) -> Result<*mut c_void, Status> {
        let mut memory = null_mut();
        // SAFETY: the pool is a CPU's, so the host may write the `size` bytes that it gives.
        unsafe {
            // Before the flag existed, all such memory was executable and unknown flags were
            // refused.
            let mut allocate =
                |flags: u32| (self.pool_allocate)(pool, size, flags, &mut memory).result();
            allocate(EXECUTABLE).or_else(|_| allocate(0))?;
            memory.cast::<u8>().write_bytes(0, size);
            (self.allow_access)(1, &gpu, null(), memory).result()?;
        }
        Ok(memory)
    }

    /// Whose memory lies at `address`.
    ///
    /// # Safety
    /// The address is in no mapping of virtual memory: ROCr 7.14 crashes when it is asked about an
    /// imported one.
    pub unsafe fn memory_at(&self, address: u64) -> Option<Memory> {
        let mut info = PointerInfo::empty();
        // SAFETY: the caller's promise. `info` has its size, and no list of agents is asked for.
        let status = unsafe { (self.pointer_info)(address, &mut info, 0, 0, 0) };
        (status == Status::SUCCESS).then(|| info.memory())
    }

    fn agents(&self, device: u32) -> Result<Vec<Agent>, Status> {
        let mut agents: Vec<Agent> = Vec::new();
        // SAFETY: `collect` is given a vector of what this function iterates over, and the
        // attribute is 32 bits wide.
        unsafe {
            (self.iterate_agents)(collect, (&raw mut agents).cast()).result()?;
            agents.retain(|agent| self.attribute(*agent, DEVICE) == Ok(device));
        }
        Ok(agents)
    }

    /// # Safety
    /// The agent is live.
    unsafe fn pools(&self, agent: Agent) -> Result<Vec<Pool>, Status> {
        let mut pools: Vec<Pool> = Vec::new();
        // SAFETY: the caller's promise, and `collect` is given a vector of pools.
        unsafe { (self.iterate_pools)(agent, collect, (&raw mut pools).cast()) }.result()?;
        Ok(pools)
    }

    /// # Safety
    /// The agent is live, and `T` is the attribute's type.
    unsafe fn attribute<T: Default>(&self, agent: Agent, attribute: u32) -> Result<T, Status> {
        // SAFETY: the caller's promise.
        unsafe { query(|value| (self.agent_info)(agent, attribute, value)) }
    }
}

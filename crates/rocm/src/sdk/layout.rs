//! The numbers, offsets and structs that are the same in every version of the SDK.

use std::ffi::{c_char, c_int};

use crate::declare::{constants, structs};

constants! {
    pub const STATUS_SUCCESS: c_int = 0 => Sdk("ROCPROFILER_STATUS_SUCCESS");
    /// The oldest form of an agent's and of a counter's description.
    pub const FIRST_VERSION: u32 = 1
        => Sdk("same(ROCPROFILER_AGENT_INFO_VERSION_0, ROCPROFILER_COUNTER_INFO_VERSION_0)");
    pub const REPLACE_DEFINITIONS: u32 = 0 => Sdk("ROCPROFILER_COUNTER_FLAG_NONE");

    pub const PHASE_BEGIN: u32 = 1
        => Sdk("same(ROCPROFILER_CALLBACK_PHASE_ENTER, ROCPROFILER_CALLBACK_PHASE_LOAD)");
    pub const PHASE_END: u32 = 2 => Sdk("ROCPROFILER_CALLBACK_PHASE_EXIT");
    pub const ENQUEUE: u32 = 1 => Sdk("ROCPROFILER_KERNEL_DISPATCH_ENQUEUE");
    pub const COMPLETE: u32 = 2 => Sdk("ROCPROFILER_KERNEL_DISPATCH_COMPLETE");
    pub const KERNEL_SYMBOL: u32 = 2
        => Sdk("ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER");
    pub const TRACING_THREAD: usize = 8
        => Sdk("offsetof(rocprofiler_callback_tracing_record_t, thread_id)");

    /// The parts of a tracing record that follow its kind, as offsets from the kind.
    pub const TRACING_OPERATION: usize = 4 => Sdk("after_tracing_kind(operation)");
    pub const TRACING_PHASE: usize = 8 => Sdk("after_tracing_kind(phase)");
    pub const TRACING_PAYLOAD: usize = 16 => Sdk("after_tracing_kind(payload)");

    pub const DISPATCH_START: usize = 8
        => Sdk("offsetof(rocprofiler_callback_tracing_kernel_dispatch_data_t, start_timestamp)");
    pub const DISPATCH_END: usize = 16
        => Sdk("offsetof(rocprofiler_callback_tracing_kernel_dispatch_data_t, end_timestamp)");
    pub const DISPATCH_INFO: usize = 24
        => Sdk("offsetof(rocprofiler_callback_tracing_kernel_dispatch_data_t, dispatch_info)");
    pub const INFO_AGENT: usize = 8
        => Sdk("offsetof(rocprofiler_kernel_dispatch_info_t, agent_id)");
    pub const INFO_QUEUE: usize = 16
        => Sdk("offsetof(rocprofiler_kernel_dispatch_info_t, queue_id)");
    pub const INFO_KERNEL: usize = 24
        => Sdk("offsetof(rocprofiler_kernel_dispatch_info_t, kernel_id)");
    pub const INFO_DISPATCH: usize = 32
        => Sdk("offsetof(rocprofiler_kernel_dispatch_info_t, dispatch_id)");
    pub const INFO_SCRATCH: usize = 40
        => Sdk("offsetof(rocprofiler_kernel_dispatch_info_t, private_segment_size)");
    pub const INFO_LDS: usize = 44
        => Sdk("offsetof(rocprofiler_kernel_dispatch_info_t, group_segment_size)");
    pub const INFO_WORKGROUP: usize = 48
        => Sdk("offsetof(rocprofiler_kernel_dispatch_info_t, workgroup_size)");
    pub const INFO_GRID: usize = 60
        => Sdk("offsetof(rocprofiler_kernel_dispatch_info_t, grid_size)");
    /// Padding follows.
    pub const INFO_USED: usize = 72
        => Sdk("offsetof(rocprofiler_kernel_dispatch_info_t, reserved_padding)");
    pub const INFO_SIZE: usize = 128 => Sdk("sizeof(rocprofiler_kernel_dispatch_info_t)");

    pub const SYMBOL_KERNEL: usize = 8 => Sdk("offsetof(sdk_kernel_symbol_t, kernel_id)");
    pub const SYMBOL_NAME: usize = 24 => Sdk("offsetof(sdk_kernel_symbol_t, kernel_name)");
    pub const SYMBOL_OBJECT: usize = 32 => Sdk("offsetof(sdk_kernel_symbol_t, kernel_object)");
    pub const SYMBOL_LDS: usize = 48 => Sdk("offsetof(sdk_kernel_symbol_t, group_segment_size)");
    pub const SYMBOL_SGPRS: usize = 56 => Sdk("offsetof(sdk_kernel_symbol_t, sgpr_count)");
    pub const SYMBOL_VGPRS: usize = 60 => Sdk("offsetof(sdk_kernel_symbol_t, arch_vgpr_count)");
    pub const SYMBOL_AGPRS: usize = 64 => Sdk("offsetof(sdk_kernel_symbol_t, accum_vgpr_count)");
    pub const SYMBOL_USED: usize = 68 => Sdk("offsetof(sdk_kernel_symbol_t, accum_vgpr_count) + 4");

    pub const VALUE_INSTANCE: usize = 0 => Sdk("offsetof(sdk_value_t, id)");
    pub const VALUE_VALUE: usize = 8 => Sdk("offsetof(sdk_value_t, counter_value)");
    pub const VALUE_DISPATCH: usize = 16 => Sdk("offsetof(sdk_value_t, dispatch_id)");

    pub const AGENT_ID: usize = 8 => Sdk("offsetof(rocprofiler_agent_v0_t, id)");
    pub const AGENT_TYPE: usize = 16 => Sdk("offsetof(rocprofiler_agent_v0_t, type)");
    pub const AGENT_FAMILY: usize = 164 => Sdk("offsetof(rocprofiler_agent_v0_t, family_id)");
    pub const AGENT_GPU_ID: usize = 192 => Sdk("offsetof(rocprofiler_agent_v0_t, gpu_id)");
    pub const AGENT_NAME: usize = 248 => Sdk("offsetof(rocprofiler_agent_v0_t, name)");
    pub const AGENT_PRODUCT: usize = 264 => Sdk("offsetof(rocprofiler_agent_v0_t, product_name)");
    pub const AGENT_TYPE_GPU: u32 = 2 => Sdk("ROCPROFILER_AGENT_TYPE_GPU");
}

structs! {
    /// The next version of this struct has had three layouts, and no size check.
    pub struct CounterInfo: Sdk("rocprofiler_counter_info_v0_t"), size Equal {
        pub _id: u64,
        pub name: *const c_char = "name",
        pub description: *const c_char = "description",
        pub block: *const c_char = "block",
        pub expression: *const c_char = "expression",
        pub _flags: u8,
    }

    #[derive(Clone, Copy)]
    pub struct DimensionInfo: Sdk("rocprofiler_record_dimension_info_t"), size Equal {
        pub name: *const c_char = "name",
        pub size: u64 = "instance_size",
        pub id: u64 = "id",
    }

    /// What a client answers when the SDK asks it to configure itself.
    pub struct Configured: Sdk("rocprofiler_tool_configure_result_t"), size Equal {
        pub size: usize = "size",
        pub initialize: extern "C" fn(usize, usize) -> c_int = "initialize",
        pub finalize: extern "C" fn(usize) = "finalize",
        pub data: usize = "tool_data",
    }
}

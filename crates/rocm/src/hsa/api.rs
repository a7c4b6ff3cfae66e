//! The functions of ROCr's tables by name, in their order there, and its events about scratch
//! memory.

use crate::declare::structs;
use crate::hsa::queue::Queue;

/// One of ROCr's function tables.
#[derive(Clone, Copy)]
pub enum Api {
    Core,
    Amd,
    Finalizer,
    Image,
    /// Not functions of ROCr's, but places for a tool's: the start and the end of each kind of
    /// scratch event.
    Tools,
}

const CORE: &str = "\
    init shut_down system_get_info system_extension_supported system_get_extension_table \
    iterate_agents agent_get_info queue_create soft_queue_create queue_destroy queue_inactivate \
    queue_load_read_index_scacquire queue_load_read_index_relaxed \
    queue_load_write_index_scacquire queue_load_write_index_relaxed \
    queue_store_write_index_relaxed queue_store_write_index_screlease \
    queue_cas_write_index_scacq_screl queue_cas_write_index_scacquire \
    queue_cas_write_index_relaxed queue_cas_write_index_screlease \
    queue_add_write_index_scacq_screl queue_add_write_index_scacquire \
    queue_add_write_index_relaxed queue_add_write_index_screlease queue_store_read_index_relaxed \
    queue_store_read_index_screlease agent_iterate_regions region_get_info \
    agent_get_exception_policies agent_extension_supported memory_register memory_deregister \
    memory_allocate memory_free memory_copy memory_assign_agent signal_create signal_destroy \
    signal_load_relaxed signal_load_scacquire signal_store_relaxed signal_store_screlease \
    signal_wait_relaxed signal_wait_scacquire signal_and_relaxed signal_and_scacquire \
    signal_and_screlease signal_and_scacq_screl signal_or_relaxed signal_or_scacquire \
    signal_or_screlease signal_or_scacq_screl signal_xor_relaxed signal_xor_scacquire \
    signal_xor_screlease signal_xor_scacq_screl signal_exchange_relaxed signal_exchange_scacquire \
    signal_exchange_screlease signal_exchange_scacq_screl signal_add_relaxed signal_add_scacquire \
    signal_add_screlease signal_add_scacq_screl signal_subtract_relaxed signal_subtract_scacquire \
    signal_subtract_screlease signal_subtract_scacq_screl signal_cas_relaxed signal_cas_scacquire \
    signal_cas_screlease signal_cas_scacq_screl isa_from_name isa_get_info isa_compatible \
    code_object_serialize code_object_deserialize code_object_destroy code_object_get_info \
    code_object_get_symbol code_symbol_get_info code_object_iterate_symbols executable_create \
    executable_destroy executable_load_code_object executable_freeze executable_get_info \
    executable_global_variable_define executable_agent_global_variable_define \
    executable_readonly_variable_define executable_validate executable_get_symbol \
    executable_symbol_get_info executable_iterate_symbols status_string extension_get_name \
    system_major_extension_supported system_get_major_extension_table \
    agent_major_extension_supported cache_get_info agent_iterate_caches \
    signal_silent_store_relaxed signal_silent_store_screlease signal_group_create \
    signal_group_destroy signal_group_wait_any_scacquire signal_group_wait_any_relaxed \
    agent_iterate_isas isa_get_info_alt isa_get_exception_policies isa_get_round_method \
    wavefront_get_info isa_iterate_wavefronts code_object_get_symbol_from_name \
    code_object_reader_create_from_file code_object_reader_create_from_memory \
    code_object_reader_destroy executable_create_alt executable_load_program_code_object \
    executable_load_agent_code_object executable_validate_alt executable_get_symbol_by_name \
    executable_iterate_agent_symbols executable_iterate_program_symbols";

const AMD: &str = "\
    coherency_get_type coherency_set_type profiling_set_profiler_enabled \
    profiling_async_copy_enable profiling_get_dispatch_time profiling_get_async_copy_time \
    profiling_convert_tick_to_system_domain signal_async_handler async_function signal_wait_any \
    queue_cu_set_mask memory_pool_get_info agent_iterate_memory_pools memory_pool_allocate \
    memory_pool_free memory_async_copy memory_async_copy_on_engine memory_copy_engine_status \
    agent_memory_pool_get_info agents_allow_access memory_pool_can_migrate memory_migrate \
    memory_lock memory_unlock memory_fill interop_map_buffer interop_unmap_buffer image_create \
    pointer_info pointer_info_set_userdata ipc_memory_create ipc_memory_attach ipc_memory_detach \
    signal_create ipc_signal_create ipc_signal_attach register_system_event_handler \
    queue_intercept_create queue_intercept_register queue_set_priority memory_async_copy_rect \
    runtime_queue_create_register memory_lock_to_pool register_deallocation_callback \
    deregister_deallocation_callback signal_value_pointer svm_attributes_set svm_attributes_get \
    svm_prefetch_async spm_acquire spm_release spm_set_dest_buffer queue_cu_get_mask \
    portable_export_dmabuf portable_close_dmabuf vmem_address_reserve vmem_address_free \
    vmem_handle_create vmem_handle_release vmem_map vmem_unmap vmem_set_access vmem_get_access \
    vmem_export_shareable_handle vmem_import_shareable_handle vmem_retain_alloc_handle \
    vmem_get_alloc_properties_from_handle agent_set_async_scratch_limit queue_get_info \
    vmem_address_reserve_align enable_logging signal_wait_all memory_get_preferred_copy_engine \
    portable_export_dmabuf_v2 ais_file_write ais_file_read counted_queue_acquire \
    counted_queue_release memory_async_batch_copy agent_preload svm_discard_batch_async \
    signal_get_event_id external_semaphore_handle_open external_semaphore_handle_close \
    vmem_export_fabric_handle vmem_import_fabric_handle queue_create \
    queue_signal_external_semaphore queue_wait_external_semaphore image_create_v2 \
    interop_map_buffer_with_size svm_discard_and_prefetch_batch_async agent_set_attribute \
    enable_high_precision_timestamps vmem_get_vmem_info";

const FINALIZER: &str = "\
    create destroy add_module iterate_modules get_info finalize";

const IMAGE: &str = "\
    image_get_capability image_data_get_info image_create image_import image_export image_copy \
    image_clear image_destroy sampler_create sampler_destroy image_get_capability_with_layout \
    image_data_get_info_with_layout image_create_with_layout sampler_create_v2";

const TOOLS: &str = "\
    alloc_start alloc_end free_start free_end async_reclaim_start async_reclaim_end";

impl Api {
    pub const ALL: [Self; 5] = [
        Self::Core,
        Self::Amd,
        Self::Finalizer,
        Self::Image,
        Self::Tools,
    ];

    const fn prefix_and_names(self) -> (&'static str, &'static str) {
        match self {
            Self::Core => ("hsa_", CORE),
            Self::Amd => ("hsa_amd_", AMD),
            Self::Finalizer => ("hsa_ext_program_", FINALIZER),
            Self::Image => ("hsa_ext_", IMAGE),
            Self::Tools => ("hsa_amd_tool_scratch_event_", TOOLS),
        }
    }

    /// The names of the table's entries in the newest known release. An older release has the first
    /// of them.
    pub fn names(self) -> Vec<String> {
        let (prefix, names) = self.prefix_and_names();
        names
            .split_whitespace()
            .map(|name| format!("{prefix}{name}"))
            .collect()
    }

    /// How many entries the table has in the newest known release.
    pub fn known_length(self) -> usize {
        self.prefix_and_names().1.split_whitespace().count()
    }

    /// The index of the entry with this name, less the table's prefix. An unknown name does not
    /// compile.
    pub(super) const fn index_of(self, name: &str) -> usize {
        let names = self.prefix_and_names().1.as_bytes();
        let name = name.as_bytes();
        let mut index = 0;
        let mut start = 0;
        loop {
            assert!(start < names.len(), "the table has no such function");
            let mut length = 0;
            let mut is_equal = true;
            while start + length < names.len() && names[start + length] != b' ' {
                is_equal &= length < name.len() && names[start + length] == name[length];
                length += 1;
            }
            if is_equal && length == name.len() {
                return index;
            }
            start += length + 1;
            index += 1;
        }
    }

    /// The table's type in hsa_api_trace.h.
    pub(super) fn c_type(self) -> &'static str {
        match self {
            Self::Core => "CoreApiTable",
            Self::Amd => "AmdExtTable",
            Self::Finalizer => "FinalizerExtTable",
            Self::Image => "ImageExtTable",
            Self::Tools => "ToolsApiTable",
        }
    }
}

structs! {
    /// What all scratch events start with.
    pub struct ScratchEvent: Hsa("hsa_amd_event_scratch_free_end_t"), size AtMost {
        _kind: u32,
        pub queue: *const Queue where "in_all_scratch_ends(queue)",
        pub flags: u32 where "in_all_scratch_ends(flags)",
    }

    /// The end of an allocation.
    pub struct ScratchAllocated: Hsa("hsa_amd_event_scratch_alloc_end_t"), size AtMost {
        _event: ScratchEvent,
        _dispatch: u64,
        pub bytes: u64 = "size",
    }
}

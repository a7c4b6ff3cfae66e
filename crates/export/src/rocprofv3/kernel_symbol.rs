//! A kernel in rocprofv3's JSON. rocpd holds the same.

use codeobj::NameStyle;
use recording::Kernel;
use serde_json::{Value, json};

pub fn kernel_symbol(kernel: &Kernel) -> Value {
    let descriptor = kernel.descriptor;
    json!({
        "size": 88,
        "kernel_id": kernel.id,
        "code_object_id": 0,
        "kernel_name": String::from_utf8_lossy(&kernel.symbol),
        "kernarg_segment_size": descriptor.map(|descriptor| descriptor.argument_bytes()),
        "group_segment_size": kernel.static_lds_bytes,
        "private_segment_size": descriptor.map(|descriptor| descriptor.static_scratch_bytes()),
        "sgpr_count": kernel.registers.map(|registers| registers.sgprs),
        "arch_vgpr_count": kernel.registers.map(|registers| registers.vgprs),
        "accum_vgpr_count": kernel.registers.map(|registers| registers.agprs),
        "formatted_kernel_name": kernel.name,
        "demangled_kernel_name": NameStyle::Demangled.apply(&kernel.symbol),
        "truncated_kernel_name": NameStyle::Truncated.apply(&kernel.symbol),
    })
}

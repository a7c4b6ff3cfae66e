//! The properties of a kernel that are compared beside its time.

use report::KernelMetrics;

/// A property of a kernel that is compared.
pub struct Property {
    /// The name on the screen.
    pub label: &'static str,
    /// The start of the names of its two CSV columns.
    pub column: &'static str,
    pub value: fn(&KernelMetrics) -> Option<u64>,
}

const fn property(
    label: &'static str,
    column: &'static str,
    value: fn(&KernelMetrics) -> Option<u64>,
) -> Property {
    Property {
        label,
        column,
        value,
    }
}

/// The properties whose CSV columns come before the counters.
pub const EARLY_PROPERTIES: [Property; 8] = [
    property("calls", "Calls", |kernel| Some(kernel.calls)),
    property("VGPRs", "VGPRs", |kernel| Some(kernel.vgprs?.into())),
    property("AGPRs", "AGPRs", |kernel| Some(kernel.agprs?.into())),
    property("SGPRs", "SGPRs", |kernel| Some(kernel.sgprs?.into())),
    property("VGPR spills", "VGPR_Spills", |kernel| {
        Some(kernel.vgpr_spills?.into())
    }),
    property("LDS", "LDS_Bytes", |kernel| Some(kernel.lds_bytes?.into())),
    property("scratch", "Scratch_Bytes", |kernel| {
        Some(kernel.scratch_bytes?.into())
    }),
    property("waves per SIMD", "Occupancy", |kernel| {
        Some(kernel.occupancy?.into())
    }),
];
/// The properties whose CSV columns come after the counters.
pub const LATE_PROPERTIES: [Property; 3] = [
    property("SGPR spills", "SGPR_Spills", |kernel| {
        Some(kernel.sgpr_spills?.into())
    }),
    property("workgroups", "Workgroups", |kernel| {
        kernel.grids.first()?.workgroups
    }),
    property("workgroup size", "Workgroup_Size", |kernel| {
        Some(kernel.grids.first()?.workgroup_size?.into())
    }),
];

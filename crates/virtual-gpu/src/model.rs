//! The GPU models.

use std::ffi::CStr;

pub struct Model {
    /// The name in `VIRTUAL_GPU`.
    pub key: &'static str,
    pub product_name: &'static CStr,
    /// What the driver calls the chip.
    pub chip_name: &'static str,
    pub gfx_target_version: u64,
    pub device_id: u64,
    pub simds: u64,
    pub xccs: u64,
    pub engines_per_xcc: u64,
    pub cus_per_array: u64,
    pub xgmi_sdma_engines: u64,
    pub megahertz: u64,
    pub firmware: u64,
    pub sdma_firmware: u64,
    pub vram_bytes: u64,
}

pub const MODELS: [Model; 2] = [
    Model {
        key: "mi300x",
        product_name: c"AMD Instinct MI300X (virtual)",
        chip_name: "ip discovery",
        gfx_target_version: 90402,
        device_id: 0x74a1,
        simds: 1216,
        xccs: 8,
        engines_per_xcc: 4,
        cus_per_array: 10,
        xgmi_sdma_engines: 14,
        megahertz: 2100,
        // From 177 on, ROCr would leave scratch reclaim to the firmware.
        firmware: 150,
        sdma_firmware: 19,
        vram_bytes: 192 << 30,
    },
    Model {
        key: "mi210",
        product_name: c"AMD Instinct MI210 (virtual)",
        chip_name: "aldebaran",
        gfx_target_version: 90010,
        device_id: 0x740f,
        simds: 416,
        xccs: 1,
        engines_per_xcc: 8,
        cus_per_array: 14,
        xgmi_sdma_engines: 3,
        megahertz: 1700,
        firmware: 92,
        sdma_firmware: 9,
        vram_bytes: 64 << 30,
    },
];

impl Model {
    /// Nanoseconds that a kernel of `waves` waves takes.
    pub fn duration(&self, waves: u64) -> u64 {
        1500 + 500 * waves.div_ceil(self.simds)
    }
}

//! The GPU models.

use std::ffi::CStr;

pub struct Model {
    /// The name in `VIRTUAL_GPU`.
    pub key: &'static str,
    pub product_name: &'static CStr,
    /// What the driver calls the chip.
    pub chip_name: &'static str,
    pub arch: &'static str,
    pub gfx_target_version: u64,
    pub device_id: u64,
    pub simds: u64,
    pub xccs: u64,
    pub engines_per_xcc: u64,
    pub cus_per_array: u64,
    pub l2_channels_per_xcc: u64,
    pub xgmi_sdma_engines: u64,
    pub megahertz: u64,
    pub firmware: u64,
    pub sdma_firmware: u64,
    pub vram_bytes: u64,
    pub memory_bits: u64,
    pub memory_megahertz: u64,
}

const MI300X: Model = Model {
    key: "mi300x",
    product_name: c"AMD Instinct MI300X (virtual)",
    chip_name: "ip discovery",
    arch: "gfx942",
    gfx_target_version: 90402,
    device_id: 0x74a1,
    simds: 1216,
    xccs: 8,
    engines_per_xcc: 4,
    cus_per_array: 10,
    l2_channels_per_xcc: 16,
    xgmi_sdma_engines: 14,
    megahertz: 2100,
    // From 177 on, ROCr would leave scratch reclaim to the firmware.
    firmware: 150,
    sdma_firmware: 19,
    vram_bytes: 192 << 30,
    memory_bits: 8192,
    memory_megahertz: 1300,
};

pub const MODELS: [Model; 3] = [
    MI300X,
    Model {
        key: "mi325x",
        product_name: c"AMD Instinct MI325X (virtual)",
        device_id: 0x74a5,
        vram_bytes: 256 << 30,
        memory_megahertz: 1500,
        ..MI300X
    },
    Model {
        key: "mi210",
        product_name: c"AMD Instinct MI210 (virtual)",
        chip_name: "aldebaran",
        arch: "gfx90a",
        gfx_target_version: 90010,
        device_id: 0x740f,
        simds: 416,
        xccs: 1,
        engines_per_xcc: 8,
        cus_per_array: 14,
        l2_channels_per_xcc: 32,
        xgmi_sdma_engines: 3,
        megahertz: 1700,
        firmware: 92,
        sdma_firmware: 9,
        vram_bytes: 64 << 30,
        memory_bits: 4096,
        memory_megahertz: 1600,
    },
];

impl Model {
    /// Nanoseconds that a kernel of `waves` waves takes.
    pub fn duration(&self, waves: u64) -> u64 {
        1500 + 500 * waves.div_ceil(self.simds)
    }
}

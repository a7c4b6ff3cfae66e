//! The C library and libdrm functions through which ROCm reaches the driver.

mod device;
mod drm;
mod paths;
mod requests;

//! A program of one kernel, which every HIP has: the one behind `hipMemset`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;

use crate::hip::error::Error;
use crate::libraries::load::{function, load_for_good};

const FILLED_BYTES: usize = 4 << 20;

/// Loads the HIP at `path`, and has each GPU that it shows fill a buffer.
pub fn fill_on_each_gpu(path: &Path) -> Result<(), Error> {
    let hip = load_for_good(path, libc::RTLD_NOW)?;
    // SAFETY: the types are those of hip_runtime_api.h, and each buffer is used at its own size.
    unsafe {
        let describe: unsafe extern "C" fn(c_int) -> *const c_char =
            function(&hip, "hipGetErrorString")?;
        let check = |call: &'static str, status: c_int| match status {
            0 => Ok(()),
            _ => Err(Error::CallFailed {
                call,
                cause: CStr::from_ptr(describe(status))
                    .to_string_lossy()
                    .into_owned(),
            }),
        };
        macro_rules! call {
            ($name:literal($($argument:expr => $type:ty),*)) => {
                let call: unsafe extern "C" fn($($type),*) -> c_int = function(&hip, $name)?;
                check($name, call($($argument),*))?;
            };
        }
        let mut count = 0;
        call!("hipGetDeviceCount"(&mut count => *mut c_int));
        for device in 0..count {
            let mut buffer = std::ptr::null_mut();
            call!("hipSetDevice"(device => c_int));
            call!("hipMalloc"(&mut buffer => *mut *mut c_void, FILLED_BYTES => usize));
            call!("hipMemset"(buffer => *mut c_void, 1 => c_int, FILLED_BYTES => usize));
            call!("hipDeviceSynchronize"());
            call!("hipFree"(buffer => *mut c_void));
        }
    }
    Ok(())
}

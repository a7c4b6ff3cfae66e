//! Counts the waves with which HIP fills 4 MiB, in each mode.

use std::ffi::{c_int, c_void};

use rocprof_rs_events::{Library, Mode};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let library = Library::load()?;
    // SAFETY: the types are those of hip_runtime_api.h, and HIP stays loaded.
    let fill = unsafe {
        let hip = Box::leak(Box::new(libloading::Library::new("libamdhip64.so")?));
        let allocate = *hip.get::<extern "C" fn(&mut *mut c_void, usize) -> c_int>("hipMalloc")?;
        let set = *hip.get::<extern "C" fn(*mut c_void, c_int, usize) -> c_int>("hipMemset")?;
        let synchronize = *hip.get::<extern "C" fn() -> c_int>("hipDeviceSynchronize")?;
        move || {
            let mut memory = std::ptr::null_mut();
            allocate(&mut memory, 4 << 20) == 0
                && set(memory, 1, 4 << 20) == 0
                && synchronize() == 0
        }
    };
    let devices = library.devices()?;
    let counters = library.counters(0)?;
    let waves = counters
        .iter()
        .find(|counter| counter.name == "SQ_WAVES")
        .ok_or("there is no SQ_WAVES")?;
    println!(
        "{} at {} counts {} in its {} block",
        devices[0].arch, devices[0].pci_address, waves.name, waves.block
    );
    for mode in [Mode::Sampling, Mode::Intercept] {
        let mut set = library.open(mode, &["SQ_WAVES:device=0"])?;
        set.start()?;
        fill().then_some(()).ok_or("HIP failed")?;
        println!("{mode:?}: {}", set.stop()?[0]);
    }
    Ok(())
}

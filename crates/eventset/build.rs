//! ROCr keeps pointers into the library, so it is never unloaded.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete,-soname,librocprof_rs_eventset.so");
}

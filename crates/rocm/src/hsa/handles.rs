//! The handles and plain values that ROCr's functions take.

use crate::declare::structs;

macro_rules! handles {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub u64);
    )*};
}
handles!(Agent, Signal, Pool, Executable, Symbol, LoadedCodeObject);

structs! {
    /// The start and the end of a dispatch or a copy, on the system clock.
    #[derive(Clone, Copy, Debug, Default)]
    pub struct DispatchTime: Hsa("hsa_amd_profiling_dispatch_time_t"), size Equal {
        pub start: u64 where "in_both_times(start)",
        pub end: u64 where "in_both_times(end)",
    }
}

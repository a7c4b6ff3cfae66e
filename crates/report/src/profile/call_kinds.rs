//! The kinds of call of a GPU's runtime.

/// What a call of HIP's does, or the same call of CUDA's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallKind {
    /// It returns only when the GPU has caught up.
    Wait,
    Allocation,
    /// Loading or compiling code, or making a graph.
    Loading,
    Launch,
    Copy,
    Other,
}

impl CallKind {
    pub fn of(name: &str) -> Self {
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        if has(&["Synchronize"]) || has(&["Memcpy"]) && !has(&["Async", "Graph"]) {
            Self::Wait
        } else if has(&["Launch"]) {
            Self::Launch
        } else if has(&["Module", "Library", "Instantiate", "rtc"]) {
            Self::Loading
        } else if has(&["Malloc", "Alloc", "Free", "HostRegister", "HostUnregister"]) {
            Self::Allocation
        } else if has(&["Memcpy"]) {
            Self::Copy
        } else {
            Self::Other
        }
    }
}

#[test]
fn a_call_is_known_by_its_name_on_either_runtime() {
    use CallKind::*;
    let names = [
        "hipStreamSynchronize",
        "hipMemcpyWithStream",
        "cudaMemcpyAsync",
        "hipModuleLaunchKernel",
        "hipModuleLoadData",
        "hipHostMalloc",
        "hipEventRecord",
    ];
    assert_eq!(
        names.map(CallKind::of),
        [Wait, Wait, Copy, Launch, Loading, Allocation, Other]
    );
}

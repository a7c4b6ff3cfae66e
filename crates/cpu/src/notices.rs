//! The codes of the sampler's notices. They go into run.json, so none may be renamed.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum NoticeCode {
    /// One of the sampler's threads panicked, so samples are missing.
    CpuSamplerPanicked,
    /// The launcher may not read blocked threads' stacks, so their time is `[unsampled]`.
    BlockedStacksForbidden,
    /// A file's debug information exceeds the memory limit, so it has no lines or inlined
    /// functions.
    DebugInfoTooLarge,
    /// A Python's frames are not in the samples.
    PythonNotSampled,
}

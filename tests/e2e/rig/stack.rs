//! The versions of ROCm that tests run on.

use anyhow::Result;
use xtask::rocm::{Rocm, Runtime};

use super::needs::sdk_root;
use super::once::{rocm_6_3, rocm_7};

/// The software between the application and the virtual GPU.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stack {
    /// None at all. These are the tests that `cargo test` alone runs.
    NoRocm,
    /// An installed ROCm 7, else Debian's, with the `hsa` backend.
    Rocm7,
    /// conda-forge's ROCm 6.3, with the `hsa` backend. `--rocm-root` lends it ROCm 7's aqlprofile.
    Rocm63,
    /// The `sdk` backend, on the rocprofiler-sdk under `ROCM_PATH`. ROCr is the one beside the
    /// SDK, else a fetched one of the same generation.
    Sdk,
    /// ROCm 7.2 under the stand-in for ROCm 10.
    Rocm10,
}

impl Stack {
    pub const WITH_ROCM: [Self; 4] = [Self::Rocm7, Self::Rocm63, Self::Sdk, Self::Rocm10];

    /// The first part of a test's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::NoRocm => "no_rocm",
            Self::Rocm7 => "rocm7",
            Self::Rocm63 => "rocm6.3",
            Self::Sdk => "sdk",
            Self::Rocm10 => "rocm10",
        }
    }

    pub fn backend(self) -> &'static str {
        if self == Self::Sdk { "sdk" } else { "hsa" }
    }

    /// The ROCm that compiles programs and the runtime that runs them, fetched if need be.
    pub(super) fn install(self) -> Result<Option<(&'static Rocm, Runtime)>> {
        let runtime = match self {
            Self::NoRocm => return Ok(None),
            Self::Rocm7 | Self::Rocm10 => rocm_7()?.runtime.clone(),
            Self::Rocm63 => rocm_6_3()?.clone(),
            Self::Sdk => sdk_runtime(rocm_7()?)?,
        };
        Ok(Some((rocm_7()?, runtime)))
    }
}

fn sdk_runtime(rocm: &Rocm) -> Result<Runtime> {
    let root = sdk_root()?;
    let is_of_rocm_6 = root.join("lib/librocprofiler-sdk.so.0").exists();
    let base = if is_of_rocm_6 && rocm.from_debian {
        rocm_6_3()?
    } else {
        &rocm.runtime
    };
    Ok(Runtime {
        library_path: [&[root.join("lib")], &base.library_path[..]].concat(),
        root,
    })
}

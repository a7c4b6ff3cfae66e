//! The metadata of the code objects that have had a kernel run. Each is read once.

use std::hash::BuildHasher;
use std::sync::Mutex;

use codeobj::{LoadedImage, Metadata};
use rocm::hsa::Executable;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::lock;

/// By the hash of the symbol, since the names of a large library take megabytes.
type Kernels = FxHashMap<u64, Metadata>;

#[derive(Default)]
pub struct Notes(Mutex<FxHashMap<(Executable, u64), Kernels>>);

impl Notes {
    /// `base` is where the GPU has the code object.
    pub fn of(
        &self,
        executable: Executable,
        base: u64,
        image: &LoadedImage,
        symbol: &[u8],
    ) -> Option<Metadata> {
        let read = || {
            image
                .metadata()
                .into_iter()
                .map(|(symbol, metadata)| (FxBuildHasher.hash_one(symbol), metadata))
                .collect()
        };
        lock(&self.0)
            .entry((executable, base))
            .or_insert_with(read)
            .get(&FxBuildHasher.hash_one(symbol))
            .copied()
    }

    pub fn forget(&self, executable: Executable) {
        lock(&self.0).retain(|(owner, _), _| *owner != executable);
    }
}

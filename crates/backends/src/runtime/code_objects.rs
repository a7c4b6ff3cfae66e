//! Reading what a loaded code object says of a kernel.

use std::hash::BuildHasher;
use std::sync::Mutex;

use codeobj::{Descriptor, LoadedImage, Metadata};
use rocm::hsa::{Executable, Functions, LoadedCode, Loader};
use rustc_hash::{FxBuildHasher, FxHashMap};
use shard::{Kernel, Resources};

use crate::process::panics::lock;

/// By the hash of the symbol, since the names of a large library take megabytes.
type MetadataOfKernels = FxHashMap<u64, Metadata>;

pub struct CodeObjects {
    pub loader: Loader,
    /// For each code object that has had a kernel run, by its executable and its address. Each is
    /// read once.
    metadata: Mutex<FxHashMap<(Executable, u64), MetadataOfKernels>>,
}

impl CodeObjects {
    pub fn new(loader: Loader) -> Self {
        Self {
            loader,
            metadata: Mutex::default(),
        }
    }

    /// Fills in what the code object says of the kernel whose descriptor is at `address`. A symbol
    /// that `kernel` has stays.
    ///
    /// # Safety
    /// The kernel stays loaded meanwhile, as one that is being dispatched does.
    pub unsafe fn inspect(
        &self,
        hsa: &Functions,
        address: u64,
        kernel: &mut Kernel,
    ) -> Option<Executable> {
        // SAFETY: the caller's promise.
        let code = unsafe { self.loader.code_at(address) }?;
        let offset = address - code.base;
        let image = LoadedImage::parse(code.image);
        if kernel.symbol.is_empty() {
            let exported = image
                .as_ref()
                .and_then(|image| image.descriptor_symbol(offset))
                .map(<[u8]>::to_vec);
            // SAFETY: the caller's promise, so the kernel's executable is live.
            let asked = || unsafe { hsa.kernel_symbol(code.executable, address) };
            kernel.symbol = exported.or_else(asked).unwrap_or_default();
        }
        if let Some(descriptor) = code
            .image
            .get(offset as usize..)
            .and_then(Descriptor::parse)
        {
            kernel.resources = Resources::Descriptor(descriptor.as_bytes().to_vec());
        }
        kernel.metadata = image.as_ref().and_then(|image| {
            self.metadata_of(&code, image, &kernel.symbol)
                .map(Into::into)
        });
        kernel.code_hash = image.and_then(|image| image.code_hash(offset)).unwrap_or(0);
        Some(code.executable)
    }

    fn metadata_of(
        &self,
        code: &LoadedCode,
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
        lock(&self.metadata)
            .entry((code.executable, code.base))
            .or_insert_with(read)
            .get(&FxBuildHasher.hash_one(symbol))
            .copied()
    }

    /// Forgets an executable that is about to be unloaded.
    pub fn forget(&self, executable: Executable) {
        lock(&self.metadata).retain(|(owner, _), _| *owner != executable);
    }
}

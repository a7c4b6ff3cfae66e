//! Why a file's kernels cannot be listed. The caller puts the file's name before each message.

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FileError {
    #[error("it is neither an ELF file nor an offload bundle")]
    UnknownFormat,
    #[error("it is an archive; give one of its objects, or the linked program")]
    Archive,
    #[error(
        "its device code is not compiled yet, as with -fgpu-rdc or -fopenmp; give the linked \
         program"
    )]
    Bitcode,
    #[error("it is a damaged ELF file: {0}")]
    DamagedElf(object::Error),
    #[error("its {name} section is cut short")]
    ShortSection { name: String },

    #[error("a code object is cut short")]
    ShortCodeObject,
    #[error("its kernels' metadata is damaged: {cause}")]
    DamagedMetadata { cause: String },
    #[error("it does not name its architecture; code objects before version 4 do not")]
    NoArchitecture,
    #[error("its architecture, {target:?}, is not known")]
    UnknownArchitecture { target: String },

    #[error("an offload bundle is cut short")]
    ShortBundle,
    #[error("an offload bundle is damaged")]
    DamagedBundle,
    #[error("an offload bundle has {count} entries, and the limit is {limit}")]
    TooManyEntries { count: u64, limit: u64 },
    #[error("a compressed bundle has version {0}, and only 1 to 3 are known")]
    CompressionVersion(u64),
    #[error("a bundle is compressed by method {0}, which is neither zlib nor zstd")]
    CompressionMethod(u64),
    #[error(
        "a compressed bundle would unpack to {size} bytes, and the limit is {} GiB",
        limit >> 30
    )]
    TooLargeUnpacked { size: u64, limit: u64 },
    #[error("a compressed bundle is damaged: {cause}")]
    DamagedCompression { cause: String },
    #[error("a compressed bundle is damaged: its size is not the one that it states")]
    WrongUnpackedSize,

    #[error("an offload binary is damaged")]
    DamagedOffloadBinary,
    #[error("an offload binary has version {0}, and only 1 and 2 are known")]
    OffloadBinaryVersion(u64),
}

//! Why rocprofiler-sdk cannot be used, or has failed. In the messages, "it" is the SDK.

use std::path::PathBuf;

use crate::libraries::load::LoadError;
use crate::release::{Release, SdkVersion};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Library(#[from] LoadError),
    #[error(
        "it is version {0}, and only {major}.{minor} to {newest}.x are known",
        major = Release::OLDEST.sdk_since.0,
        minor = Release::OLDEST.sdk_since.1,
        newest = Release::NEWEST.sdk_since.0
    )]
    UnknownVersion(SdkVersion),
    #[error("{variable} names {}, which has no counter_defs.yaml or config.yaml", folder.display())]
    NamedDefinitionsMissing {
        variable: &'static str,
        folder: PathBuf,
    },
    #[error("its counter definitions are not in {}", .0.display())]
    DefinitionsMissing(PathBuf),
    #[error("it is too old to be given definitions")]
    TakesNoDefinitions,
    #[error("another tool has set it up already")]
    SetUpByAnother,
    #[error("it is in use")]
    InUse,
    #[error("it has ended")]
    Ended,
    #[error("it does not trace {0}")]
    DoesNotTrace(&'static str),
    /// `cause` is in the SDK's own words.
    #[error("it failed to {doing}: {cause}")]
    CallFailed { doing: &'static str, cause: String },
}

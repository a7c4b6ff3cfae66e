//! Made-up runs for the tests, sent through the same stream as real ones.

mod run;
mod stream;
mod work;

pub use run::{MadeUpRun, findings, profile, report};
pub use stream::gpu_with;
pub use work::{DISPATCH, MadeUpDispatch, US, repeated};

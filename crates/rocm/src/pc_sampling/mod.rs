//! PC sampling: what the driver offers, ROCr's session, and its samples.

mod driver;
mod offers;
mod session;

pub use offers::{Choice, Method, Offers, Refusal};
pub use session::{Api, Receiver, Sample, Session, SessionError};

pub(crate) fn facts() -> Vec<crate::declare::Fact> {
    [
        driver::constant_facts(),
        driver::struct_facts(),
        session::constant_facts(),
        session::struct_facts(),
    ]
    .concat()
}

//! Why a call fails. The numbers are those of the header.

use backends::meter::Fault;

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub enum Status {
    Ok = 0,
    BadArgument = 1,
    UnknownCounter = 2,
    TooMany = 3,
    WrongOrder = 4,
    Busy = 5,
    Runtime = 6,
}

#[derive(Clone)]
pub struct Error(pub Status, pub String);

pub type Result<T> = std::result::Result<T, Error>;

impl Status {
    pub fn because(self, cause: impl ToString) -> Error {
        Error(self, cause.to_string())
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Busy(cause) => Self(Status::Busy, cause),
            Fault::Runtime(cause) => Self(Status::Runtime, cause),
        }
    }
}

impl From<String> for Error {
    fn from(cause: String) -> Self {
        Self(Status::Runtime, cause)
    }
}

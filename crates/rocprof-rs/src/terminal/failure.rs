//! Failures of our own, and the exit status that each gets.

use std::fmt::Display;
use std::io;
use std::process::ExitCode;

use crate::terminal::messages;

pub const OUR_FAILURE: u8 = 125;

pub enum Failure {
    /// The command line asks for something wrong.
    Usage(String),
    /// The application could not be started.
    CannotRun {
        program: String,
        error: io::Error,
    },
    Other(anyhow::Error),
}

impl Failure {
    pub fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string())
    }

    /// Says what failed. The statuses are those of `env` and `timeout`.
    pub fn report(self) -> ExitCode {
        let (message, status) = match self {
            Self::Usage(message) => (message, 2),
            Self::Other(error) => (format!("{error:#}"), OUR_FAILURE),
            Self::CannotRun { program, error } => {
                let status = if error.kind() == io::ErrorKind::NotFound {
                    127
                } else {
                    126
                };
                (format!("cannot run {program}: {error}"), status)
            }
        };
        message.lines().for_each(messages::error);
        ExitCode::from(status)
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Other(error)
    }
}

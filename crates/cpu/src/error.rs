//! Why sampling cannot start.

use std::io;
use std::path::PathBuf;

use nix::errno::Errno;

#[derive(Debug, thiserror::Error)]
pub enum SamplerError {
    #[error("no sampling was asked for")]
    NotRequested,
    #[error("cannot find this job's CPUs: {0}")]
    Cpus(io::Error),
    #[error("--cpu-sample cannot have perf events ({}): {refusal}", errno.desc())]
    Refused { errno: Errno, refusal: Refusal },
    #[error(
        "--cpu-sample cannot lock memory for its buffers; raise ulimit -l or \
         kernel.perf_event_mlock_kb"
    )]
    LockedMemory,
    #[error("unknown event {0}")]
    UnknownEvent(String),
    #[error(
        "--cpu-event {name}: this machine cannot sample it ({}); virtual machines often have no \
         hardware events",
        errno.desc()
    )]
    UnsupportedEvent { name: String, errno: Errno },
    /// An event could not be attached to its CPU's buffer.
    #[error("{0}")]
    Attach(Errno),
    #[error("cannot open a socket: {0}")]
    Socket(io::Error),
    #[error("cannot write in {}: {cause}", folder.display())]
    Shard { folder: PathBuf, cause: io::Error },
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
}

/// The likely reason why `perf_event_open` failed.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("kernel.perf_event_paranoid is {0}; it must be 2 or less")]
    ParanoidLevel(i32),
    #[error(
        "kernel.perf_event_paranoid is {0}, which allows them, so a seccomp or SELinux policy \
         forbids perf_event_open; a container needs --cap-add PERFMON"
    )]
    SecurityPolicy(i32),
    #[error("each CPU takes a descriptor for each event; raise ulimit -n")]
    Descriptors,
    #[error("this kernel has no kernel.perf_event_paranoid, and so no perf events")]
    NoPerfEvents,
    #[error("Linux 4.3 or later is needed")]
    OldKernel,
}

impl SamplerError {
    pub(crate) fn refused(errno: Errno, paranoid_level: Option<i32>) -> Self {
        let refusal = match (errno, paranoid_level) {
            (Errno::EACCES | Errno::EPERM, Some(level @ 3..)) => Refusal::ParanoidLevel(level),
            (Errno::EACCES | Errno::EPERM | Errno::ENOSYS, Some(level)) => {
                Refusal::SecurityPolicy(level)
            }
            (Errno::EMFILE, _) => Refusal::Descriptors,
            (_, None) => Refusal::NoPerfEvents,
            _ => Refusal::OldKernel,
        };
        Self::Refused { errno, refusal }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_its_cause_and_the_way_out() {
        let messages = [
            (Errno::EACCES, Some(4)),
            (Errno::EPERM, Some(2)),
            (Errno::EMFILE, Some(2)),
            (Errno::ENOSYS, None),
            (Errno::EINVAL, Some(1)),
        ]
        .map(|(errno, level)| SamplerError::refused(errno, level).to_string());
        insta::assert_snapshot!(messages.join("\n"));
    }
}

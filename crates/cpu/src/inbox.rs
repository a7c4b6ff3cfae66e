//! The socket on which the tool library says what perf events do not: spawning stacks and commands.

use std::io::{self, Read};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use launch::spawning::{Header, LONGEST_BODY};
use nix::sys::socket::{getsockopt, sockopt};

use crate::records::{Record, Snapshot, What};

/// A sender is between its calls for a moment only.
const MOST_OPEN: usize = 256;

pub struct Inbox {
    pub name: String,
    listener: UnixListener,
    /// Each sender's process, and what it has sent so far.
    open: Vec<(UnixStream, u32, Vec<u8>)>,
}

/// The words of `/proc/PID/cmdline`, or the like.
pub fn words(bytes: &[u8]) -> Vec<String> {
    let words = bytes
        .split_inclusive(|byte| *byte == 0)
        .map(|word| word.strip_suffix(&[0]).unwrap_or(word));
    words
        .map(|word| String::from_utf8_lossy(word).into_owned())
        .collect()
}

impl Inbox {
    pub fn open() -> io::Result<Self> {
        let name = format!(
            "rocprof-rs-{}-{:016x}",
            std::process::id(),
            fastrand::u64(..)
        );
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        listener.set_nonblocking(true)?;
        Ok(Self {
            name,
            listener,
            open: Vec::new(),
        })
    }

    /// Adds the messages that have arrived whole.
    pub fn drain(&mut self, records: &mut Vec<Record>) {
        let mut is_unfinished = |(stream, pid, message): &mut (UnixStream, u32, Vec<u8>)| {
            let room = (size_of::<Header>() + LONGEST_BODY).saturating_sub(message.len());
            let outcome = stream.take(room as u64).read_to_end(message);
            records.extend(outcome.as_ref().ok().and_then(|_| decode(*pid, message)));
            outcome.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
        };
        self.open.retain_mut(&mut is_unfinished);
        for stream in self.listener.incoming().map_while(Result::ok) {
            let peer = getsockopt(&stream, sockopt::PeerCredentials).ok();
            if let Some(peer) = peer.filter(|peer| peer.uid() == nix::unistd::geteuid().as_raw())
                && stream.set_nonblocking(true).is_ok()
            {
                let mut sender = (stream, peer.pid() as u32, Vec::new());
                if is_unfinished(&mut sender) && self.open.len() < MOST_OPEN {
                    self.open.push(sender);
                }
            }
        }
    }
}

fn decode(pid: u32, message: &[u8]) -> Option<Record> {
    let (
        Header {
            tid,
            time,
            ip,
            sp,
            bp,
        },
        body,
    ) = Header::decode(message)?;
    let what = match ip {
        0 => What::Command(words(body)),
        _ => What::Spawning(Box::new(Snapshot {
            ip,
            sp,
            bp,
            stack: body.to_vec(),
        })),
    };
    Some(Record {
        time,
        pid,
        tid: tid as u32,
        what,
    })
}

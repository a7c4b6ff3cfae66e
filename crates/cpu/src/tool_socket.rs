//! The socket on which the tool library reports what perf events do not: the stack from which a
//! thread or process is started, each new program's arguments, and the program's own pauses.

use std::io::{self, Read};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use launch::spawning::{COMMAND, Header, LONGEST_BODY, PAUSED, RESUMED};
use nix::sys::socket::{getsockopt, sockopt};
use nix::unistd::geteuid;
use stacks::{Registers, StackCopy};

use crate::event::{Event, EventKind};

/// A sender connects, writes and closes at once, so few messages are ever unfinished.
const MOST_UNFINISHED: usize = 256;

pub struct ToolSocket {
    /// The socket's abstract address.
    pub name: String,
    listener: UnixListener,
    unfinished: Vec<Connection>,
}

/// A connection carries one message.
struct Connection {
    stream: UnixStream,
    pid: u32,
    message: Vec<u8>,
}

impl ToolSocket {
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
            unfinished: Vec::new(),
        })
    }

    /// Adds the messages that have arrived whole to `events`. It never waits.
    pub fn drain(&mut self, events: &mut Vec<Event>) {
        self.unfinished
            .retain_mut(|connection| !connection.receive(events));
        let streams = self.listener.incoming().map_while(Result::ok);
        for mut connection in streams.filter_map(Connection::from_this_user) {
            if !connection.receive(events) && self.unfinished.len() < MOST_UNFINISHED {
                self.unfinished.push(connection);
            }
        }
    }
}

impl Connection {
    fn from_this_user(stream: UnixStream) -> Option<Self> {
        let peer = getsockopt(&stream, sockopt::PeerCredentials).ok()?;
        let is_usable = peer.uid() == geteuid().as_raw() && stream.set_nonblocking(true).is_ok();
        is_usable.then(|| Self {
            stream,
            pid: peer.pid() as u32,
            message: Vec::new(),
        })
    }

    /// Reads what has arrived, and returns whether the connection is finished.
    fn receive(&mut self, events: &mut Vec<Event>) -> bool {
        let room = (size_of::<Header>() + LONGEST_BODY).saturating_sub(self.message.len());
        match (&self.stream)
            .take(room as u64)
            .read_to_end(&mut self.message)
        {
            Ok(_) => {
                events.extend(decode(self.pid, &self.message));
                true
            }
            Err(error) => error.kind() != io::ErrorKind::WouldBlock,
        }
    }
}

fn decode(pid: u32, message: &[u8]) -> Option<Event> {
    let (header, body) = Header::decode(message)?;
    let kind = match header.ip {
        COMMAND => EventKind::Command(split_arguments(body)),
        PAUSED | RESUMED => EventKind::Region(header.ip == RESUMED),
        ip => EventKind::Spawning(Box::new(StackCopy {
            registers: Registers {
                ip,
                sp: header.sp,
                bp: Some(header.bp),
            },
            bytes: body.to_vec(),
        })),
    };
    Some(Event {
        time: header.time,
        pid,
        tid: header.tid as u32,
        kind,
    })
}

/// Splits arguments that each end in a zero byte, as in `/proc/PID/cmdline`.
pub fn split_arguments(bytes: &[u8]) -> Vec<String> {
    bytes
        .split_inclusive(|byte| *byte == 0)
        .map(|argument| argument.strip_suffix(&[0]).unwrap_or(argument))
        .map(|argument| String::from_utf8_lossy(argument).into_owned())
        .collect()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_message_counts_once_its_sender_has_closed() {
        let mut socket = ToolSocket::open().unwrap();
        let address = SocketAddr::from_abstract_name(&socket.name).unwrap();
        let mut sender = UnixStream::connect_addr(&address).unwrap();
        let header = Header {
            tid: 7,
            time: 99,
            ..Header::default()
        };
        let mut events = Vec::new();
        for piece in [header.encode().as_flattened(), b"app\0\0cut"] {
            sender.write_all(piece).unwrap();
            socket.drain(&mut events);
            assert_eq!(events, []);
        }
        drop(sender);
        socket.drain(&mut events);
        let kind = EventKind::Command(vec!["app".into(), String::new(), "cut".into()]);
        assert_eq!(
            events,
            [Event {
                time: 99,
                pid: std::process::id(),
                tid: 7,
                kind
            }]
        );
    }
}

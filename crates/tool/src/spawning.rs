//! Under `--cpu-sample`, telling the launcher where each thread and process is started from, and
//! with what command, and when the program pauses recording.
//!
//! perf events give none of these. `fork` may be called in a signal handler, so this only makes system
//! calls, and never waits.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use launch::spawning::{Header, LONGEST_BODY, PAUSED, RESUMED, SAMPLER_VARIABLE};
use libc::syscall;
use nix::errno::Errno;
use shard::clock;

use crate::interpose::{Original, interpose};

/// The sampler's address, and its length.
static SAMPLER: OnceLock<(libc::sockaddr_un, usize)> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: unsafe extern "C" fn(c_int, *const *const c_char) = at_load;

/// # Safety
/// The arguments are `main`'s, as glibc passes them.
unsafe extern "C" fn at_load(count: c_int, words: *const *const c_char) {
    resolve_all();
    let Some(name) = std::env::var_os(SAMPLER_VARIABLE) else {
        return;
    };
    let mut address = libc::sockaddr_un {
        sun_family: libc::AF_UNIX as _,
        sun_path: [0; _],
    };
    let places = address.sun_path[1..].iter_mut().zip(name.as_bytes());
    let length = places.map(|(place, byte)| *place = *byte as c_char).count();
    SAMPLER.get_or_init(|| (address, size_of_val(&address.sun_family) + 1 + length));
    // SAFETY: the caller's promise. A library before this one may have removed words, and left null
    // in their place.
    let words = (0..count as usize).map_while(|index| unsafe {
        words
            .add(index)
            .read()
            .as_ref()
            .map(|word| CStr::from_ptr(word))
    });
    let command: Vec<u8> = words
        .flat_map(CStr::to_bytes_with_nul)
        .copied()
        .take(LONGEST_BODY)
        .collect();
    send(Header::default(), command.as_ptr(), command.len());
}

/// Tells the sampler whether the program now wants to be recorded.
pub fn tell_of_region(is_open: bool) {
    let header = Header {
        ip: if is_open { RESUMED } else { PAUSED },
        ..Header::default()
    };
    send(header, std::ptr::null(), 0);
}

/// Sends one message to the sampler. Only the kernel reads the body, so where it runs into unmapped
/// memory the message just ends.
fn send(header: Header, body: *const u8, length: usize) {
    const PIECE: usize = 4096;
    let Some((address, address_length)) = SAMPLER.get() else {
        return;
    };
    let errno = Errno::last_raw();
    let tid = nix::unistd::gettid().as_raw() as u64;
    let header = Header {
        tid,
        time: clock::now().0,
        ..header
    }
    .encode();
    // SAFETY: the pointers are valid for their lengths, but for the body's, which the kernel
    // checks. The calls are made directly, since the C library's are points at which a thread can
    // be cancelled.
    unsafe {
        let kind = libc::SOCK_STREAM | libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
        let socket = libc::socket(libc::AF_UNIX, kind, 0);
        let write = |start: *const u8, length: usize| {
            syscall(
                libc::SYS_sendto,
                socket,
                start,
                length,
                libc::MSG_NOSIGNAL,
                0usize,
                0usize,
            ) == length as i64
        };
        let mut peer = libc::ucred {
            pid: 0,
            uid: !0,
            gid: 0,
        };
        let mut size = size_of::<libc::ucred>() as u32;
        // Anyone may take the name once the launcher has gone, or on another host.
        let is_ours = syscall(libc::SYS_connect, socket, address, *address_length) == 0
            && libc::getsockopt(
                socket,
                libc::SOL_SOCKET,
                libc::SO_PEERCRED,
                (&raw mut peer).cast(),
                &mut size,
            ) == 0
            && peer.uid == libc::geteuid();
        if is_ours && write(header.as_ptr().cast(), size_of_val(&header)) {
            let mut sent = 0;
            while sent < length {
                let start = body.wrapping_add(sent);
                let piece = (PIECE - start.addr() % PIECE).min(length - sent);
                sent = if write(start, piece) {
                    sent + piece
                } else {
                    length
                };
            }
        }
        // A child that another thread forks meanwhile has the descriptor too.
        libc::shutdown(socket, libc::SHUT_WR);
        syscall(libc::SYS_close, socket);
    }
    Errno::set_raw(errno);
}

/// Sends the sampler the stack of a call that starts a thread or a process.
extern "C" fn tell_and_resolve(original: &Original, return_place: *const u64, bp: u64) -> usize {
    unsafe extern "C" {
        static __libc_stack_end: *const c_void;
    }
    let function = original.resolve();
    if SAMPLER.get().is_some() {
        // SAFETY: neither can fail, and the loader has set the second.
        let tops = unsafe { [libc::pthread_self() as usize, __libc_stack_end.addr()] };
        // glibc keeps a thread's own data at the top of its stack.
        let sp = return_place.addr();
        let length = tops
            .into_iter()
            .filter_map(|top| top.checked_sub(sp))
            .fold(LONGEST_BODY, usize::min);
        // The registers are as they will be at the function's first instruction.
        let header = Header {
            ip: function as u64,
            sp: sp as u64,
            bp,
            ..Header::default()
        };
        send(header, return_place.cast(), length);
    }
    function
}

interpose! {
    tell_and_resolve:
    pthread_create PTHREAD_CREATE c"pthread_create";
    thrd_create THRD_CREATE c"thrd_create";
    fork FORK c"fork";
    vfork VFORK c"vfork";
    posix_spawn POSIX_SPAWN c"posix_spawn";
    posix_spawnp POSIX_SPAWNP c"posix_spawnp";
    system SYSTEM c"system";
    popen POPEN c"popen";
}

//! Running the destructors of this library's thread-locals without the dynamic loader's lock.
//!
//! Rust registers them through glibc's `__cxa_thread_atexit_impl`, also as each of its threads
//! starts. That function waits for the lock which `dlopen` holds while constructors run, so a
//! constructor that uses the GPU would wait for a thread of ours for ever. The lock only keeps the
//! library from being unloaded, and this one never is.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

// The symbol is hidden, so the application's own thread-locals still go to glibc.
std::arch::global_asm!(
    ".weak __cxa_thread_atexit_impl",
    ".hidden __cxa_thread_atexit_impl",
    ".type __cxa_thread_atexit_impl, @function",
    "__cxa_thread_atexit_impl: jmp {register}",
    register = sym register,
);

type Destructor = unsafe extern "C" fn(*mut c_void);

/// A thread's list of these is the value of a pthread key.
struct Registered {
    destructor: Destructor,
    object: *mut c_void,
    earlier: *mut Registered,
}

/// If the process has no key left, the object is never destroyed.
unsafe extern "C" fn register(destructor: Destructor, object: *mut c_void) -> c_int {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    let create = || {
        let mut key = 0;
        // SAFETY: `key` is valid for the write, and its values are only ever such lists.
        (unsafe { libc::pthread_key_create(&mut key, Some(run_all)) } == 0).then_some(key)
    };
    let Some(key) = *KEY.get_or_init(create) else {
        return -1;
    };
    // SAFETY: the key is never deleted.
    unsafe {
        let earlier = libc::pthread_getspecific(key).cast();
        let list = Box::into_raw(Box::new(Registered {
            destructor,
            object,
            earlier,
        }));
        libc::pthread_setspecific(key, list.cast())
    }
}

/// Destructors that are registered meanwhile begin a new list, which glibc passes here in its next
/// round.
unsafe extern "C" fn run_all(list: *mut c_void) {
    let mut next = list.cast::<Registered>();
    while !next.is_null() {
        // SAFETY: `register` made each entry, whose object is this thread's and has not been
        // destroyed.
        unsafe {
            let Registered {
                destructor,
                object,
                earlier,
            } = *Box::from_raw(next);
            destructor(object);
            next = earlier;
        }
    }
}

#[test]
fn each_thread_local_is_destroyed_once_as_its_thread_ends() {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

    static DESTROYED: AtomicU32 = AtomicU32::new(0);
    struct Counted(u32);
    impl Drop for Counted {
        fn drop(&mut self) {
            DESTROYED.fetch_add(self.0, SeqCst);
            if self.0 == 1 {
                LATE.with(|_| {});
            }
        }
    }
    thread_local! {
        static FIRST: Counted = const { Counted(1) };
        static SECOND: Counted = const { Counted(10) };
        static LATE: Counted = const { Counted(100) };
    }
    std::thread::spawn(|| FIRST.with(|_| SECOND.with(|_| {})))
        .join()
        .unwrap();
    assert_eq!(DESTROYED.load(SeqCst), 111);
}

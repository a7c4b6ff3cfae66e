//! The staging buffer of an intercept queue, which ROCr 7.2 makes too small.
//!
//! A doorbell takes every valid packet in the ring as one batch. If the batch crosses the ring's
//! end, ROCr first copies it to a `std::vector` of 256 packets, with no check, before any
//! interceptor runs. A tool cannot bound a batch without holding back the application's threads,
//! which can deadlock. So the vector is given a whole ring's room instead, as later releases give
//! it themselves.

use std::mem::MaybeUninit;

use crate::declare::{constants, structs};
use crate::hsa::packet::Packet;
use crate::hsa::queue::Queue;

structs! {
    /// ROCr's private `SharedSignal`, which starts with the public `amd_signal_t`.
    struct SharedSignal: Hsa("amd_signal_t"), size AtLeast {
        _public: [u64; 8],
        _copy_start: u64 where "sizeof(amd_signal_t)",
        /// For an intercept queue's doorbell, the part of the queue's object that its members
        /// follow.
        object: *mut usize => Unpublished("followed only if `check` is right"),
        check: u64 => Unpublished("it must hold SIGNAL_CHECK, else a warning says so"),
    }
}

constants! {
    /// What `check` holds in a live signal.
    const SIGNAL_CHECK: u64 = 0x71fc_ca6a_3d5d_5276
        => Unpublished("with any other value nothing is changed, and a warning says so");
    /// The ring's pointer is followed by its length, and then by a vector: the staging buffer, if
    /// this ROCr has one.
    const VECTOR_AFTER_RING: usize = 2
        => Unpublished("the ring's address and length must precede it, else a warning says so");
    const SMALL_BYTES: usize = 256 * size_of::<Packet>()
        => Unpublished("only a vector of exactly this size is replaced");
}

/// The pointer to the ring comes within this many words of `object`. It is about 20 words in.
const MOST_WORDS: usize = 48;

/// A part of ROCr's private objects that is not as expected.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum UnknownLayout {
    #[error("its doorbell is not laid out as in AMD's source")]
    Doorbell,
    #[error("its intercept queue is not laid out as in AMD's source")]
    InterceptQueue,
}

/// A `std::vector`: its start, the end of its elements and the end of its room.
type Vector = [usize; 3];

/// The room that an intercept queue has been lent. It must be [taken back](Self::restore) before
/// the queue is destroyed.
pub struct StagingBuffer {
    vector: *mut Vector,
    original: Vector,
    _room: Box<[MaybeUninit<Packet>]>,
}

// SAFETY: the pointer is into ROCr's object for the queue, which no thread owns.
unsafe impl Send for StagingBuffer {}

impl StagingBuffer {
    /// Gives a queue's staging buffer room for its whole ring. `None` if it has no such buffer, or
    /// needs no more.
    ///
    /// # Safety
    /// `queue` is a new intercept queue whose doorbell has not been rung, of a release that
    /// `may_have_small_staging_buffer`.
    pub unsafe fn enlarge(queue: &Queue) -> Result<Option<Self>, UnknownLayout> {
        let packets = queue.size as usize;
        if packets * size_of::<Packet>() <= SMALL_BYTES {
            return Ok(None);
        }
        let signal = queue.doorbell.0 as *const SharedSignal;
        // SAFETY: every signal of ROCm 7 is a `SharedSignal`. Its object has the ring's pointer
        // among its members, so the search ends inside it, and three words of one vector or another
        // follow.
        unsafe {
            if (*signal).check != SIGNAL_CHECK || (*signal).object.is_null() {
                return Err(UnknownLayout::Doorbell);
            }
            let ring = (0..MOST_WORDS)
                .map(|index| (*signal).object.add(index))
                .find(|word| word.read_volatile() == queue.base.addr())
                .filter(|word| word.add(1).read() == packets)
                .ok_or(UnknownLayout::InterceptQueue)?;
            let vector = ring.add(VECTOR_AFTER_RING).cast::<Vector>();
            let original @ [start, end, _] = vector.read();
            if end.wrapping_sub(start) != SMALL_BYTES {
                return Ok(None);
            }
            // Its pages are not touched until a batch needs them.
            let mut room = Box::<[Packet]>::new_uninit_slice(packets);
            let range = room.as_mut_ptr_range();
            vector.write([range.start as usize, range.end as usize, range.end as usize]);
            Ok(Some(Self {
                vector,
                original,
                _room: room,
            }))
        }
    }

    /// Gives the queue its own buffer back, which its destructor frees. `self` must outlive the
    /// queue.
    ///
    /// # Safety
    /// The queue is live, and is about to be destroyed.
    pub unsafe fn restore(&self) {
        // SAFETY: the caller's promise, so nothing rings the queue's doorbell any more.
        unsafe { self.vector.write(self.original) };
    }
}

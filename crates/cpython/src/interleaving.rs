//! Putting Python's frames in their places among the native ones.

use crate::frames::Frame;

#[derive(Clone, Copy)]
pub struct NativeFrame {
    /// The address above it on the stack.
    pub top: u64,
    /// Whether it is the interpreter's loop. Only frames without an anchor need this.
    pub is_interpreter: bool,
}

/// An index into one of the two lists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Native(usize),
    Python(usize),
}

/// Calls `take` with all frames of both lists. Those, and the result, have the innermost first. A
/// Python frame comes just inside the native frame that runs it, or last if that is missing.
#[inline]
pub fn interleave(
    native: impl Iterator<Item = NativeFrame>,
    python: &[Frame],
    mut take: impl FnMut(Place),
) {
    let mut next = 0;
    for (index, frame) in native.enumerate() {
        let mut runs_one = frame.is_interpreter;
        while python.get(next).is_some_and(|it| match it.anchor {
            Some(anchor) => anchor < frame.top,
            None => std::mem::take(&mut runs_one),
        }) {
            take(Place::Python(next));
            next += 1;
        }
        take(Place::Native(index));
    }
    (next..python.len()).for_each(|index| take(Place::Python(index)));
}

#[test]
fn frames_go_inside_the_native_frame_that_holds_their_anchor() {
    use Place::{Native, Python};
    let order = |anchors: [Option<u64>; 3]| {
        let native = [(100, false), (200, true), (300, true)];
        let native = native.map(|(top, is_interpreter)| NativeFrame {
            top,
            is_interpreter,
        });
        let python = anchors.map(|anchor| Frame {
            address: 0,
            code: 0,
            offset: 0,
            anchor,
        });
        let mut all = Vec::new();
        interleave(native.into_iter(), &python, |place| all.push(place));
        all
    };
    assert_eq!(
        order([150, 150, 250].map(Some)),
        [
            Native(0),
            Python(0),
            Python(1),
            Native(1),
            Python(2),
            Native(2)
        ]
    );
    assert_eq!(
        order([None; 3]),
        [
            Native(0),
            Python(0),
            Native(1),
            Python(1),
            Native(2),
            Python(2)
        ]
    );
}

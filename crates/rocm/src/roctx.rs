//! ROCTx: its two libraries, and the function tables of the SDK's one.

pub const LIBRARIES: [&str; 2] = ["librocprofiler-sdk-roctx", "libroctx64"];

/// A function's table, and its place there. Each table starts with its size in bytes.
#[derive(Clone, Copy)]
pub struct Place(usize, usize);

pub const MARK: Place = Place(0, 1);
pub const PUSH: Place = Place(0, 2);
pub const POP: Place = Place(0, 3);
pub const START: Place = Place(0, 4);
pub const STOP: Place = Place(0, 5);
pub const PAUSE: Place = Place(1, 1);
pub const RESUME: Place = Place(1, 2);

impl Place {
    /// # Safety
    /// They are that library's tables, and nothing else uses them while the result lives.
    pub unsafe fn entry<'a>(self, tables: &[usize]) -> Option<&'a mut usize> {
        let table = *tables.get(self.0)? as *mut usize;
        // SAFETY: the caller's promise, and the table's size is checked.
        unsafe { (*table.as_ref()? > self.1 * size_of::<usize>()).then(|| &mut *table.add(self.1)) }
    }
}

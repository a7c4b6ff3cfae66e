//! ROCTx: its two libraries, and the function tables of the SDK's one.

use crate::declare::{Fact, Header};

pub const LIBRARIES: [&str; 2] = ["librocprofiler-sdk-roctx", "libroctx64"];

/// The C types and functions of the first two tables. Each table starts with its size in bytes.
/// A third table only gives names to threads, devices and streams.
const TABLES: [(&str, &[&str]); 2] = [
    (
        "roctxCoreApiTable_t",
        &[
            "roctxMarkA",
            "roctxRangePushA",
            "roctxRangePop",
            "roctxRangeStartA",
            "roctxRangeStop",
            "roctxGetThreadId",
        ],
    ),
    (
        "roctxControlApiTable_t",
        &["roctxProfilerPause", "roctxProfilerResume"],
    ),
];

/// How many functions the table at `address` has.
///
/// # Safety
/// `address` is null or that of one of the library's tables.
unsafe fn length(address: usize) -> usize {
    // SAFETY: the caller's promise, and a table starts with its size in bytes.
    let bytes = unsafe { (address as *const usize).as_ref() };
    bytes.map_or(0, |bytes| (bytes / size_of::<usize>()).saturating_sub(1))
}

/// The entry of the function `name`, if the library's `tables` have one.
///
/// # Safety
/// `tables` are those of the SDK's ROCTx library, and nothing else uses them while the result
/// lives.
pub unsafe fn entry<'a>(tables: &[usize], name: &str) -> Option<&'a mut usize> {
    tables
        .iter()
        .zip(TABLES)
        .find_map(|(&address, (_, names))| {
            let index = names.iter().position(|known| *known == name)?;
            // SAFETY: the caller's promise, and the table's length is checked.
            unsafe {
                (index < length(address)).then(|| &mut *(address as *mut usize).add(1 + index))
            }
        })
}

/// How many functions for markers and pauses the library has beyond the known ones.
///
/// # Safety
/// `tables` are those of the SDK's ROCTx library.
pub unsafe fn unknown_entries(tables: &[usize]) -> usize {
    let unknown = tables.iter().zip(TABLES).map(|(&address, (_, names))| {
        // SAFETY: the caller's promise.
        unsafe { length(address) }.saturating_sub(names.len())
    });
    unknown.sum()
}

pub(crate) fn facts() -> Vec<Fact> {
    let of_table = |(table, names): (&'static str, &[&str])| {
        Fact::of_table(Header::Roctx, table, size_of::<usize>(), names.iter())
    };
    TABLES.map(of_table).concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_table_lacks_its_last_functions_and_a_long_one_has_unknown_ones() {
        let mut core = [3 * 8usize, 0xa, 0xb];
        let mut control = [5 * 8usize, 0xc, 0xd, 0xe, 0xf];
        let tables = [core.as_mut_ptr() as usize, control.as_mut_ptr() as usize];
        // SAFETY: each array starts with its size, and outlives the calls.
        unsafe {
            assert_eq!(entry(&tables, "roctxRangePushA"), Some(&mut 0xb));
            assert_eq!(entry(&tables, "roctxRangePop"), None);
            assert_eq!(entry(&tables, "roctxProfilerResume"), Some(&mut 0xd));
            assert_eq!(unknown_entries(&tables), 2);
        }
    }
}

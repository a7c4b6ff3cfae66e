//! Reading the values of a pass.

use std::cell::Cell;
use std::ffi::c_void;

use super::{Event, Pass, exclusively};
use crate::hsa::Status;

impl Pass {
    /// Replaces `values` with the samples that the last read packet stored.
    pub fn read(&self, values: &mut Vec<u64>) -> Result<(), Status> {
        values.clear();
        match &self.addresses {
            // SAFETY: the addresses lie in the result buffer, which lasts until ROCr shuts down.
            Some(addresses) => values.extend(
                addresses
                    .iter()
                    .map(|address| unsafe { (*address as *const u64).read_volatile() }),
            ),
            None => {
                let _exclusive = exclusively();
                values.extend(self.iterate()?.into_iter().map(|(_, _, value)| value));
            }
        }
        Ok(())
    }

    /// Each sample's event, id and value.
    pub(super) fn iterate(&self) -> Result<Vec<(Event, u64, u64)>, Status> {
        unsafe extern "C" fn visit(
            event: Event,
            id: u64,
            value: u64,
            samples: *mut c_void,
        ) -> Status {
            // SAFETY: `samples` is the vector below.
            unsafe { &mut *samples.cast::<Vec<(Event, u64, u64)>>() }.push((event, id, value));
            Status::SUCCESS
        }
        let mut samples: Vec<(Event, u64, u64)> = Vec::new();
        // SAFETY: the handle is never deleted, and `visit` is given the vector that it expects.
        unsafe { (self.iterate_data)(self.handle, visit, (&raw mut samples).cast()) }.result()?;
        Ok(samples)
    }

    /// Learns which word each sample comes from, by having aqlprofile read a marked buffer.
    ///
    /// Reading needs no call into aqlprofile then, whose tables are destroyed early in `exit`.
    pub(super) fn locate_samples(&self, results: &[Cell<u64>]) -> Option<Vec<usize>> {
        let mark = |index: usize| (!(index as u64) << 32) | index as u64;
        results
            .iter()
            .enumerate()
            .for_each(|(index, word)| word.set(mark(index)));
        let samples = self.iterate();
        results.iter().for_each(|word| word.set(0));
        let address = |(_, _, value): (Event, u64, u64)| {
            let index = value as u32 as usize;
            results
                .get(index)
                .filter(|_| value == mark(index))
                .map(|word| word.as_ptr() as usize)
        };
        samples.ok()?.into_iter().map(address).collect()
    }
}

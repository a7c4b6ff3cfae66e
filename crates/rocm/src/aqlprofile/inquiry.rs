//! What aqlprofile can tell from the topology alone, with no running ROCr. It may abort, so ask in a child.

use std::ffi::c_void;

use super::{Aqlprofile, Axis, Event, Packets, Profile, Request, copy, exclusively, free};
use crate::hsa::Status;
use crate::topology;

impl Aqlprofile {
    /// How many events a block counts at once, and the dimensions of each.
    pub fn describe_block(
        &self,
        node: &topology::Agent,
        block: &str,
    ) -> Result<(u32, Vec<Axis>), String> {
        let _exclusive = exclusively();
        let (agent, _) = self.register(node)?;
        let (first, _, slots) = self.block(agent, block)?;
        Ok((slots, self.axes(agent, first, 0)))
    }

    /// Builds the packets of a pass, only to see that it can be done.
    pub fn rehearse(&self, node: &topology::Agent, requests: &[Request]) -> Result<(), String> {
        unsafe extern "C" fn allocate(
            memory: *mut *mut c_void,
            size: u64,
            _: u32,
            _: *mut c_void,
        ) -> Status {
            // SAFETY: aqlprofile passes a place for the result.
            unsafe { memory.write(libc::calloc(size.max(1) as usize, 1)) };
            Status::SUCCESS
        }
        let _exclusive = exclusively();
        let (agent, _) = self.register(node)?;
        let events: Vec<Event> = self
            .events(agent, requests)?
            .into_iter()
            .map(|(event, _)| event)
            .collect();
        let profile = Profile {
            agent,
            events: events.as_ptr(),
            count: events.len() as u32,
        };
        // SAFETY: the events outlive the call, and no callback uses its data.
        let status = unsafe {
            (self.create_packets)(
                &mut 0,
                &mut Packets::default(),
                profile,
                allocate,
                free,
                copy,
                std::ptr::null_mut(),
            )
        };
        status
            .result()
            .map_err(|status| format!("aqlprofile refused to build the counter packets ({status})"))
    }
}

//! Dispatches that run on while later ones of their queue end. They are set aside, so that the
//! later ones can be recorded.

use shard::{DispatchId, Lane, Record};

use crate::hsa::slot::Slot;
use crate::record::recorder::Recorder;

#[derive(Default)]
pub struct Overtaken {
    pub slots: Vec<Slot>,
    /// Ids must ascend within a lane, so these ends cannot go into the queue's own. Each lane is
    /// here with its last id.
    lanes: Vec<(DispatchId, Lane)>,
}

impl Overtaken {
    /// Records the end of an overtaken dispatch. That takes a further lane only for dispatches that
    /// were all in flight together.
    pub fn record(&mut self, recorder: &Recorder, id: DispatchId, end: &Record<'_>) {
        let fitting = self.lanes.iter_mut().filter(|(last, _)| *last < id);
        match fitting.max_by_key(|(last, _)| *last) {
            Some((last, lane)) => {
                *last = id;
                lane.append(end);
            }
            None => {
                let mut lane = recorder.new_lane();
                lane.append(end);
                self.lanes.push((id, lane));
            }
        }
    }

    pub fn return_lanes(&mut self, recorder: &Recorder) {
        self.lanes
            .drain(..)
            .for_each(|(_, lane)| recorder.return_lane(lane));
    }
}

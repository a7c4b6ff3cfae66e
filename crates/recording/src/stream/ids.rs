//! Making the ids of all processes unique within a recording.

use std::collections::HashMap;

/// Linux gives no process or thread an id as high.
const PID_LIMIT: u64 = 1 << 22;

/// One kind of id. Each process's ids follow the highest of the processes before it.
#[derive(Default)]
pub struct Numbering {
    offset: u64,
    highest: u64,
}

impl Numbering {
    /// The recording's id for an id of the present process.
    #[inline]
    pub fn of(&mut self, own: u64) -> u64 {
        let id = self.offset.saturating_add(own);
        self.highest = self.highest.max(id);
        id
    }
}

#[derive(Default)]
pub struct Ids {
    pub dispatches: Numbering,
    pub correlations: Numbering,
    pub queues: Numbering,
    /// For each process id so far, how many processes have had it.
    pid_uses: HashMap<u32, u64>,
}

impl Ids {
    pub fn begin_process(&mut self) {
        for numbering in [
            &mut self.dispatches,
            &mut self.correlations,
            &mut self.queues,
        ] {
            numbering.offset = numbering.highest;
        }
    }

    /// What to add to the process and thread ids of one more process that has `pid`.
    pub fn next_pid_offset(&mut self, pid: u32) -> u64 {
        let uses = self.pid_uses.entry(pid).or_default();
        *uses += 1;
        (*uses - 1) * PID_LIMIT
    }
}

#[test]
fn a_process_s_ids_follow_the_highest_of_the_one_before() {
    let mut ids = Ids::default();
    assert_eq!([7, 2].map(|own| ids.queues.of(own)), [7, 2]);
    ids.begin_process();
    assert_eq!([1, 3].map(|own| ids.queues.of(own)), [8, 10]);
    assert_eq!(
        [50, 51, 50].map(|pid| ids.next_pid_offset(pid)),
        [0, 0, 4_194_304]
    );
}

//! Where the sampler's records go: into a lane of the shard, or into a list in tests.

use shard::host::HostRecord;
use shard::{Lane, Record};

pub trait RecordSink {
    fn write(&mut self, record: HostRecord);
}

impl RecordSink for Lane {
    fn write(&mut self, record: HostRecord) {
        self.append(&Record::Host(record));
    }
}

#[cfg(test)]
impl RecordSink for Vec<HostRecord> {
    fn write(&mut self, record: HostRecord) {
        self.push(record);
    }
}

//! Where the sampler's records go: into a lane of the shard, or into a list in tests.

use shard::cpu::CpuRecord;
use shard::{Lane, Record};

pub trait RecordSink {
    fn write(&mut self, record: CpuRecord);
}

impl RecordSink for Lane {
    fn write(&mut self, record: CpuRecord) {
        self.append(&Record::Cpu(record));
    }
}

#[cfg(test)]
impl RecordSink for Vec<CpuRecord> {
    fn write(&mut self, record: CpuRecord) {
        self.push(record);
    }
}

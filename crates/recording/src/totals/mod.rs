//! Totalling a stream. The run's summary, `NAME_kernels.csv`, the statistics, the report and the
//! diff all take their figures from here.

mod all;
mod cpu;
mod grids;
mod kernels;
mod means;
mod pc_samples;
mod statistics;

pub use all::{SeriesTotal, Totals};
pub use cpu::{CpuTotals, NamedTime};
pub use grids::{CYCLES_COUNTER, CountedCalls, CounterSum, GridTotal, Quotient};
pub use kernels::{
    BUCKETS_PER_DOUBLING, Detail, KernelTotal, KernelTotals, ShapeTotal, SmallGrids,
};
pub use means::{CounterMeans, WITHHELD_MEANS};
pub use pc_samples::{PcTally, PcTotals};
pub use statistics::Statistics;

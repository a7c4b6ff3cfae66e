//! Totalling a stream. The run's summary, `NAME_kernels.csv`, the statistics, the report and the
//! diff all take their figures from here.

mod all;
mod cpu;
mod kernels;
mod means;
mod statistics;

pub use all::{SeriesTotal, Totals};
pub use cpu::{CpuTotals, NamedTime};
pub use kernels::{
    BUCKETS_PER_DOUBLING, Detail, KernelTotal, KernelTotals, ShapeTotal, SmallGrids,
};
pub use means::{CounterMeans, WITHHELD_MEANS};
pub use statistics::Statistics;

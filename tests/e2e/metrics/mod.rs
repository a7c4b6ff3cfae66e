//! Instances, qualifiers and derived metrics.

mod definitions;
mod derived;
mod extra_file;
mod instances;

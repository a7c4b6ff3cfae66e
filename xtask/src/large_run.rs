//! A made-up kernel trace of a large job, for the tests and the benchmark of the page.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;

pub const KERNELS: u64 = 10_000;
pub const RANKS: u64 = 16;

/// Writes `calls` dispatches for each rank. The ranks take the names `k0` to `k9999` in turn.
pub fn write(file: &Path, calls: u64) -> Result<()> {
    let mut out = BufWriter::new(File::create(file)?);
    writeln!(
        out,
        "Dispatch_Id,Agent_Id,Queue_Id,Kernel_Name,Start_Timestamp,End_Timestamp,Process_Id,Rank,\
         Hostname"
    )?;
    for id in 0..RANKS * calls {
        let (rank, kernel) = (id / calls, id % KERNELS);
        let start = 1_000_000_000 + id % calls * 50_000;
        let end = start + 2000 + kernel * 7919 % 45_000;
        writeln!(
            out,
            "{id},Agent 1,1,k{kernel},{start},{end},7,{rank},node{rank}"
        )?;
    }
    Ok(out.flush()?)
}

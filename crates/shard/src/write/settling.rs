//! Doing for a killed process what it would have done at its end.

use std::fs::OpenOptions;
use std::io;
use std::path::Path;

use crate::encoding::format::Field;
use crate::read::status::Status;
use crate::write::file;
use crate::write::spool::Spools;

/// Shows what a process of this host has committed to readers on any host, if it has not finished.
///
/// A failure is noted in the shard, and returned only if that fails too.
pub fn settle(shard: &Path, spools: Option<&Spools>) -> io::Result<()> {
    let open = || OpenOptions::new().read(true).write(true).open(shard);
    let settled = match Status::of(shard) {
        Ok(status) if status.finished => Ok(()),
        Ok(status) if !status.is_copied && !file::is_local(shard) => match open() {
            Ok(opened) => {
                let length = opened.metadata()?.len();
                file::sync_mappings(&opened, length).and(file::close(opened))
            }
            Err(_) => Ok(()),
        },
        _ => spools.map_or(Ok(()), |spools| spools.salvage(shard)),
    };
    let Err(error) = settled else { return Ok(()) };
    let noted = open().and_then(|opened| {
        file::write_field(&opened, Field::LateError, file::errno_of(&error))?;
        file::close(opened)
    });
    noted.map_err(|_| error)
}

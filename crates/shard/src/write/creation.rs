//! Creating a shard's file, mapped where its file system allows that and else copied to.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use crate::encoding::format::{self, Field, PAGE};
use crate::records::{Process, Record};
use crate::write::copier::Copier;
use crate::write::copy_thread::CopyThread;
use crate::write::file::{self, ShardFile};
use crate::write::lane::Lane;
use crate::write::writer::ShardWriter;

impl ShardWriter {
    /// Creates the file, and returns it with the lane that takes the definitions.
    pub fn create(path: &Path, max_size: Option<u64>) -> io::Result<(Arc<Self>, Lane)> {
        let (shard_file, opened) = ShardFile::create(path)?;
        let shard = Self::begin(path, shard_file, opened, max_size.unwrap_or(u64::MAX))
            .inspect_err(|_| drop(std::fs::remove_file(path)))?;
        let definitions = shard.lane();
        Ok((shard, definitions))
    }

    fn begin(
        path: &Path,
        mut shard_file: ShardFile,
        opened: File,
        max_size: u64,
    ) -> io::Result<Arc<Self>> {
        file::check_size_limit(PAGE as u64)?;
        let mut first_page = [0; PAGE];
        first_page[..format::HEADER_SIZE].copy_from_slice(&format::new_header());
        opened.write_all_at(&first_page, 0)?;
        let mapped = file::map(&opened, 0, PAGE);
        file::close(opened)?;
        let is_local = file::is_local(path);
        let Ok(page) = mapped else {
            shard_file.inode = None;
            let (copier, page, new_chunks) = Copier::new(path)?;
            let shard = Self::new(shard_file, page, Some(copier), is_local, max_size);
            shard.set(Field::Copied, 1);
            return CopyThread::new(new_chunks).start(&shard).map(|()| shard);
        };
        Ok(Self::new(shard_file, page, None, is_local, max_size))
    }

    /// Creates a process's shard with the records that say whose it is, or else leaves no file.
    pub fn create_for(
        path: &Path,
        max_size: Option<u64>,
        process: Process,
        request_json: String,
    ) -> io::Result<(Arc<Self>, Lane)> {
        let (shard, mut definitions) = Self::create(path, max_size)?;
        definitions.append(&Record::Process(Box::new(process)));
        definitions.append(&Record::Request(request_json));
        shard.note_switch(false);
        shard.copier.iter().for_each(Copier::catch_up);
        match shard.failure() {
            Some(error) => {
                shard.discard();
                Err(error)
            }
            None => Ok((shard, definitions)),
        }
    }
}

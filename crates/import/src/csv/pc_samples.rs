//! The rows of rocprofv3's files of PC samples. Equal rows are samples of several waves.

use std::path::{Path, PathBuf};

use recording::pc_samples::WaveState;
use recording::{Broadcast, Summary};

use super::sheet::Sheet;
use crate::error::Result;
use crate::names::sibling;
use crate::stream::{PcSampleRow, Stream};

/// Whether a file has the columns of PC samples, whatever its name.
pub fn has_pc_samples(file: &Path) -> bool {
    Sheet::open(file).is_ok_and(|sheet| sheet.column(&["Sample_Timestamp"]).is_some())
}

/// The files of samples that are of the same process or run as `file`.
pub fn beside(file: &Path) -> Vec<PathBuf> {
    let kinds = ["pc_sampling_host_trap", "pc_sampling_stochastic"];
    kinds
        .iter()
        .filter_map(|kind| sibling(file, kind))
        .collect()
}

/// For files that have no kernel trace beside them.
pub fn read_pc_samples(files: &[PathBuf], out: Broadcast) -> Result<Summary> {
    let mut stream = Stream::new(out, "rows");
    files.iter().try_for_each(|file| read(&mut stream, file))?;
    stream.finish()
}

pub fn read(stream: &mut Stream, file: &Path) -> Result<()> {
    let mut sheet = Sheet::open(file)?;
    let [text, dispatch] = [sheet.need("Instruction")?, sheet.need("Dispatch_Id")?];
    let names = [
        "Instruction_Comment",
        "Exec_Mask",
        "Wave_Issued_Instruction",
        "Stall_Reason",
        "Code_Object_Id",
        "Code_Object_Offset",
    ];
    let [comment, mask, issued, reason, code_object, offset] =
        names.map(|name| sheet.column(&[name]));
    while sheet.advance()? {
        let exec_mask = sheet.whole(mask).unwrap_or_else(|_| {
            stream.note("some masks of lanes are not whole numbers, as after a spreadsheet has rounded them, so those samples' lanes are unknown");
            None
        });
        stream.send_pc_sample(&PcSampleRow {
            process: None,
            dispatch_id: sheet.whole(dispatch)?.unwrap_or(0),
            exec_mask: exec_mask.unwrap_or(0),
            text: &sheet.text(text),
            comment: &sheet.text(comment),
            place: sheet
                .whole(code_object)?
                .zip(sheet.whole(offset)?)
                .map(Into::into),
            state: sheet
                .whole(issued)?
                .map(|issued| WaveState::named(issued != 0, &sheet.text(reason))),
        })?;
    }
    Ok(())
}

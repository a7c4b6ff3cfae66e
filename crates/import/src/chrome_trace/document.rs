//! Going through a trace's file, which is an object with a list of events, or only that list.

use std::path::Path;

use super::header::{Header, rank_in_name};
use super::trace::{Event, Trace};
use super::{first_rocprof, pytorch};
use crate::error::{ImportError, Result};
use crate::flaws::Flaw;
use crate::json::{Walker, parse_mended};
use crate::stream::Stream;

pub const EVENTS_KEY: &str = "traceEvents";

/// Reads a whole file. What is missing of it is noted in `stream`.
pub fn read(file: &Path, stream: &mut Stream) -> Result<(Header, Trace)> {
    let mut header = Header::default();
    let mut trace = Trace::default();
    let mut spare = String::new();
    let mut read_event = |json: &mut Walker| {
        json.advance()?;
        match parse_mended::<Event>(json.value(), &mut spare) {
            None => stream.flaws.note(Flaw::Malformed, || json.place()),
            Some(event) if !event.is_complete() => {}
            Some(event) => {
                if let Some(kind) = pytorch::kind_of(&event) {
                    pytorch::add(&mut trace, &event, kind);
                } else if let Some(kind) = first_rocprof::kind_of(&event) {
                    first_rocprof::add(&mut trace, &event, kind);
                } else if let Some(what) = pytorch::unread_kind_of(&event) {
                    stream.pass_over(what);
                }
            }
        }
        Ok(())
    };
    let mut json = Walker::open(file)?;
    let walked = match json.peek()? {
        b'[' => json.elements(read_event),
        _ => json.members(|json, key| match key {
            EVENTS_KEY => json.elements(&mut read_event),
            _ => header.read_member(json, key),
        }),
    };
    let has_any = !trace.on_gpus.is_empty() || !trace.host.is_empty();
    match walked {
        Err(ImportError::CutShort(_)) if has_any => stream.note_cut_short(file),
        walked => walked.and_then(|()| json.finish())?,
    }
    if !has_any && !header.is_pytorch_s {
        return Err(ImportError::OtherTrace(file.to_owned()));
    }
    Ok((header, trace))
}

/// What tells the traces of one run from those of another.
pub struct Identity {
    pub rank: Option<u32>,
    /// The time of some early event, in nanoseconds since 1970.
    pub start: Option<u64>,
}

/// Reads no more of a file than it must. `None` for another tool's trace, such as a compiler's.
pub fn identify(file: &Path) -> Option<Identity> {
    let mut header = Header::default();
    let mut first_start = None;
    let mut walk = || -> Result<()> {
        let mut json = Walker::open(file)?;
        json.enter(b'{')?;
        while let Some(key) = json.next_key()? {
            if key != EVENTS_KEY {
                header.read_member(&mut json, &key)?;
                continue;
            }
            json.enter(b'[')?;
            while json.has_more(b']')? {
                match first_start {
                    None => first_start = start_of_known_event(&mut json)?,
                    Some(start) if header.stated_rank.is_some() && has_base(&header, start) => {
                        return Ok(());
                    }
                    Some(_) => json.skip()?,
                }
            }
        }
        Ok(())
    };
    // The reading of the whole file says what is wrong with it.
    let _ = walk();
    let start = first_start.filter(|start| has_base(&header, *start));
    (header.is_pytorch_s || first_start.is_some()).then(|| Identity {
        rank: header.stated_rank.or(rank_in_name(file)),
        start: start.map(|start| start.saturating_add(header.base_time.unwrap_or(0))),
    })
}

/// Whether it is known what `time` counts from. Traces without a base time count from 1970.
fn has_base(header: &Header, time: u64) -> bool {
    const YEAR_2001: u64 = 1_000_000_000_000_000_000;
    header.base_time.is_some() || time > YEAR_2001
}

fn start_of_known_event(json: &mut Walker) -> Result<Option<u64>> {
    json.advance()?;
    let mut spare = String::new();
    let event: Event = parse_mended(json.value(), &mut spare).unwrap_or_default();
    let kind = pytorch::kind_of(&event).or(first_rocprof::kind_of(&event));
    let start = kind.and(event.ts.nanoseconds()).filter(|start| *start > 0);
    Ok(start.map(|start| start as u64))
}

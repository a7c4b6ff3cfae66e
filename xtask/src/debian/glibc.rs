//! Lets programs built for a newer glibc run on this machine's. No instruction is changed.
//!
//! All that those programs need of a newer glibc is a few functions that older versions have too:
//! under the same name, without the `__isoc23_` prefix, or without a check of a buffer's size.
//! Their imports lose their version, and get that name.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use object::read::elf::{ElfFile64, SectionHeader, Sym};
use object::{LittleEndian as LE, Object};

use super::search::files_under;
use crate::process;

const C23_PREFIX: &str = "__isoc23_";
/// Functions that a newer glibc has in a new version, under the same name.
const REVERSIONED: [&str; 3] = ["fmod", "fmodf", "sqrtf"];
/// Functions whose `__NAME_chk` takes the same arguments, and then the buffer's size.
const CHECKED: [&str; 2] = ["inet_ntop", "inet_pton"];
const SYMBOL_SIZE: u64 = 24;

type Version = Vec<u32>;

fn parse_version(text: &str) -> Option<Version> {
    text.trim()
        .split('.')
        .map(|part| part.parse().ok())
        .collect()
}

/// Adapts every program and library under `folder`.
pub fn adapt_tree(folder: &Path) -> Result<()> {
    let reported = process::output(Command::new("getconf").arg("GNU_LIBC_VERSION"))?;
    let host = reported
        .strip_prefix("glibc ")
        .and_then(parse_version)
        .context("unknown glibc")?;
    for path in files_under(folder)? {
        let bytes = fs::read(&path)?;
        let Ok(elf) = ElfFile64::<LE>::parse(&*bytes) else {
            continue;
        };
        let edits = edits(&elf, &host).with_context(|| format!("cannot use {}", path.display()))?;
        for (offset, replacement) in edits {
            OpenOptions::new()
                .write(true)
                .open(&path)?
                .write_all_at(&replacement, offset)?;
        }
    }
    Ok(())
}

/// The part of an import's name by which an older glibc has the function.
fn older_name(name: &str) -> Option<&str> {
    let unchecked = name
        .strip_prefix("__")
        .and_then(|name| name.strip_suffix("_chk"));
    (name.strip_prefix(C23_PREFIX))
        .or(unchecked.filter(|name| CHECKED.contains(name)))
        .or(REVERSIONED.contains(&name).then_some(name))
}

/// File offsets, and the bytes to put there.
fn edits(elf: &ElfFile64<'_, LE>, host: &Version) -> Result<Vec<(u64, Vec<u8>)>> {
    let data = elf.data();
    let sections = elf.elf_section_table();
    let (Some((mut needs, link)), Some((versions, _))) = (
        sections.gnu_verneed(LE, data)?,
        sections.gnu_versym(LE, data)?,
    ) else {
        return Ok(Vec::new());
    };
    let strings = sections.strings(LE, data, link)?;
    let offset_of = |address: usize| (address - data.as_ptr().addr()) as u64;
    let mut edits = Vec::new();

    let mut too_new = Vec::new();
    while let Some((_, entries)) = needs.next()? {
        let mut newer = Vec::new();
        let mut older = None;
        for entry in entries {
            let entry = entry?;
            let name = String::from_utf8_lossy(entry.name(LE, strings)?);
            match name.strip_prefix("GLIBC_").and_then(parse_version) {
                Some(version) if version > *host => newer.push(entry),
                _ => older = Some(entry),
            }
        }
        for entry in newer {
            // The loader checks every listed version, so list one that is there instead.
            let older = older.context("it needs only versions that this machine's glibc lacks")?;
            let offset = offset_of(std::ptr::from_ref(entry).addr());
            edits.push((offset, older.vna_hash.get(LE).to_le_bytes().to_vec()));
            edits.push((offset + 8, older.vna_name.get(LE).to_le_bytes().to_vec()));
            too_new.push(entry.vna_other.get(LE));
        }
    }

    let table = elf.elf_dynamic_symbol_table();
    let table_offset = elf
        .section_by_name(".dynsym")
        .context("no .dynsym")?
        .elf_section_header()
        .sh_offset(LE);
    for (index, (symbol, version)) in table.iter().zip(versions).enumerate() {
        if !too_new.contains(&version.0.get(LE).index()) {
            continue;
        }
        let name = str::from_utf8(table.symbol_name(LE, symbol)?)?;
        let older = older_name(name)
            .with_context(|| format!("it needs {name}, which this machine's glibc lacks"))?;
        // The older name is a part of the newer, so the symbol points there and a zero ends it.
        let start = symbol.st_name(LE) + (older.as_ptr().addr() - name.as_ptr().addr()) as u32;
        edits.push((
            table_offset + index as u64 * SYMBOL_SIZE,
            start.to_le_bytes().to_vec(),
        ));
        edits.push((offset_of(older.as_ptr().addr() + older.len()), vec![0]));
        edits.push((
            offset_of(std::ptr::from_ref(version).addr()),
            1u16.to_le_bytes().to_vec(),
        ));
    }
    Ok(edits)
}

//! Turning sampled addresses into instructions. The text of each sampled function and its source
//! lines are kept beside its code object, so that a later reader needs neither ROCm nor the sources.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::tables::PcTables;
use crate::assembly::{
    Disassembler, Instruction, LineTable, MachineCode, SourceTexts, Text, read_source,
};
use crate::notices::{NoticeCode, Notices};

/// So many lines are kept on each side of one that has an instruction.
const LINES_AROUND: u32 = 3;

/// By the hash of each code object, its architecture and the addresses that were sampled.
pub type Wanted = BTreeMap<u64, (String, BTreeSet<u64>)>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Kept {
    /// By their addresses.
    functions: BTreeMap<u64, Text>,
    sources: SourceTexts,
}

/// A code object with addresses that the tables lack.
struct Object {
    hash: u64,
    path: PathBuf,
    addresses: Vec<u64>,
    /// The addresses of the functions that those are in.
    functions: Vec<u64>,
    kept: Kept,
    has_news: bool,
}

pub struct Listings {
    pub tables: PcTables,
    disassembler: Option<&'static dyn Disassembler>,
    keeps: bool,
    /// By the code object's hash and the address. Addresses in no code object have no hash.
    indexes: FxHashMap<(Option<u64>, u64), u32>,
    ids: HashMap<u64, u64>,
}

impl Listings {
    pub fn new(disassembler: Option<&'static dyn Disassembler>, keeps: bool) -> Self {
        Self {
            tables: PcTables::default(),
            disassembler,
            keeps,
            indexes: FxHashMap::default(),
            ids: HashMap::new(),
        }
    }

    /// An address that has not been [added](Self::add) gets an instruction without text.
    #[inline]
    pub fn index(&mut self, hash: Option<u64>, address: u64) -> u32 {
        *self.indexes.entry((hash, address)).or_insert_with(|| {
            self.tables.add(Instruction {
                code_object: hash
                    .and_then(|hash| self.ids.get(&hash))
                    .copied()
                    .unwrap_or(0),
                address: Some(address),
                ..Instruction::default()
            })
        })
    }

    /// Puts the whole functions that have these addresses into the tables. `folder` is the launch's.
    pub fn add(&mut self, folder: &Path, wanted: Wanted, notices: &mut Notices) {
        let (mut objects, mut owners, mut code) = (Vec::new(), Vec::new(), Vec::new());
        for (hash, (arch, addresses)) in wanted {
            let next_id = self.ids.len() as u64 + 1;
            self.ids.entry(hash).or_insert(next_id);
            let is_new = |address: &u64| !self.indexes.contains_key(&(Some(hash), *address));
            let addresses = Vec::from_iter(addresses.into_iter().filter(is_new));
            if addresses.is_empty() {
                continue;
            }
            match Object::open(folder, hash, addresses) {
                Ok((object, unlisted)) => {
                    for (address, bytes) in unlisted {
                        owners.push((objects.len(), address));
                        code.push(MachineCode {
                            arch: arch.clone(),
                            bytes,
                        });
                    }
                    objects.push(object);
                }
                Err(error) => notices.loss(
                    NoticeCode::InstructionsUnnamed,
                    format!("some PC samples have no instructions: {error:#}"),
                ),
            }
        }
        match self.disassemble(code) {
            Ok(texts) => {
                for ((object, address), text) in owners.into_iter().zip(texts) {
                    objects[object].kept.functions.insert(address, text);
                    objects[object].has_news = true;
                }
            }
            Err(error) => {
                let text = format!(
                    "PC samples have addresses and lines, and no instructions: {error:#}; merge where ROCm is to add them"
                );
                notices.loss(NoticeCode::InstructionsUnnamed, text);
            }
        }
        for mut object in objects {
            let outcome =
                self.list(&mut object)
                    .and_then(|()| match self.keeps && object.has_news {
                        true => object.keep(),
                        false => Ok(()),
                    });
            if let Err(error) = outcome {
                let text = format!(
                    "the instructions of {} are not kept, so a later report needs ROCm: {error}",
                    object.path.display()
                );
                notices.warning(NoticeCode::InstructionsNotKept, text);
            }
        }
    }

    fn disassemble(&self, code: Vec<MachineCode>) -> Result<Vec<Text>> {
        if code.is_empty() {
            return Ok(Vec::new());
        }
        self.disassembler
            .context("there is no disassembler")?
            .disassemble(code)
    }

    fn list(&mut self, object: &mut Object) -> io::Result<()> {
        let mut lines = LineTable::read(&File::open(&object.path)?);
        let first = self.tables.instructions.len();
        let (hash, code_object) = (Some(object.hash), self.ids[&object.hash]);
        let mut add = |tables: &mut PcTables, address: u64, text: &str| {
            let new = || {
                tables.add(Instruction {
                    code_object,
                    ..lines.instruction(address, text.to_owned())
                })
            };
            self.indexes.entry((hash, address)).or_insert_with(new);
        };
        for start in &object.functions {
            let from = self.tables.instructions.len();
            for (offset, text) in object.kept.functions.get(start).into_iter().flatten() {
                add(&mut self.tables, start.wrapping_add(*offset), text);
            }
            self.tables
                .functions
                .push(from..self.tables.instructions.len());
        }
        for address in &object.addresses {
            add(&mut self.tables, *address, "");
        }
        object.add_sources(&self.tables.instructions[first..]);
        for (file, lines) in &object.kept.sources {
            self.tables
                .sources
                .entry(file.clone())
                .or_default()
                .extend(lines.clone());
        }
        Ok(())
    }
}

impl Object {
    /// Also returns the address and the code of each wanted function whose text was not kept.
    fn open(
        folder: &Path,
        hash: u64,
        addresses: Vec<u64>,
    ) -> Result<(Self, BTreeMap<u64, Vec<u8>>)> {
        let path = launch::code_object_path(folder, hash);
        ensure!(path.is_file(), "{} is missing", path.display());
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut functions = codeobj::functions_in(&bytes);
        ensure!(!functions.is_empty(), "{} is damaged", path.display());
        let has_any = |Range { start, end }: Range<u64>| {
            addresses
                .get(addresses.partition_point(|address| *address < start))
                .is_some_and(|address| *address < end)
        };
        functions.retain(|it| has_any(it.address..it.address.saturating_add(it.code.len() as u64)));
        // What cannot be read is made again.
        let kept = fs::read(path.with_extension("json")).unwrap_or_default();
        let kept: Kept = serde_json::from_slice(&kept).unwrap_or_default();
        let unlisted = functions
            .iter()
            .filter(|it| !kept.functions.contains_key(&it.address));
        let unlisted = unlisted.map(|it| (it.address, it.code.to_vec())).collect();
        let functions = functions.iter().map(|it| it.address).collect();
        Ok((
            Self {
                hash,
                path,
                addresses,
                functions,
                kept,
                has_news: false,
            },
            unlisted,
        ))
    }

    /// Lines that were kept stay, since the file may have been edited since.
    fn add_sources(&mut self, instructions: &[Instruction]) {
        let mut files = HashMap::new();
        for place in BTreeSet::from_iter(instructions.iter().flat_map(|it| &it.own_line)) {
            let text = files
                .entry(&place.file)
                .or_insert_with(|| read_source(&place.file));
            let around =
                place.line.saturating_sub(LINES_AROUND)..=place.line.saturating_add(LINES_AROUND);
            for (number, line) in text.range(around) {
                let kept = self.kept.sources.entry(place.file.to_string()).or_default();
                self.has_news |= !kept.contains_key(number);
                kept.entry(*number).or_insert_with(|| line.clone());
            }
        }
    }

    fn keep(&self) -> io::Result<()> {
        // The user's umask narrows this, as it does for the shards.
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(self.path.with_file_name(""))?;
        file.write_all(&serde_json::to_vec(&self.kept)?)?;
        Ok(file.persist(self.path.with_extension("json")).map(drop)?)
    }
}

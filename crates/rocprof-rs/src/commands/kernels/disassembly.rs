//! `--disassemble`: each kernel's assembly with its source lines, and its mix of instructions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Write;

use anyhow::{Context, Result};
use codeobj::FileKernel;
use export::{Cell, Lines};
use recording::assembly::{
    Disassembler, Instruction, InstructionClass, LineTable, MachineCode, read_source,
};
use report::units::percent;
use serde::Serialize;

use super::files;
use super::rows::KernelRow;
use crate::options::subcommands::KernelsOptions;
use crate::probe::comgr::Comgr;
use crate::terminal::failure::Failure;
use crate::terminal::listing::{self, Format};
use crate::terminal::table::counted;

/// More are printed only with `--all`.
const MOST_KERNELS: usize = 20;

/// The names of its fields are the columns of the CSV, and the keys of the JSON.
#[derive(Serialize)]
struct InstructionRow<'a> {
    arch: &'a str,
    symbol: &'a str,
    address: Option<u64>,
    text: &'a str,
    class: &'static str,
    /// Of the user's own frame.
    file: Option<&'a str>,
    line: Option<u32>,
}

/// A function of a code object, with the place of that object's lines.
struct Found {
    row: usize,
    address: u64,
    table: usize,
}

pub fn print(rows: &[&KernelRow], options: &KernelsOptions) -> Result<(), Failure> {
    if rows.len() > MOST_KERNELS && !options.lists_all {
        let count = rows.len();
        return Err(Failure::usage(format!(
            "there are {count} kernels; choose at most {MOST_KERNELS} with --kernel and --arch, or give --all"
        )));
    }
    let listings = disassemble(rows, options.arch.as_deref())?;
    let each = || rows.iter().zip(&listings);
    let instructions = Vec::from_iter(
        each().flat_map(|(kernel, all)| all.iter().map(|it| InstructionRow::new(kernel, it))),
    );
    if options.format == Format::Csv {
        return Ok(listing::write_csv(as_csv(&instructions, options.raw_csv))?);
    }
    let text = || Vec::from_iter(each().map(|(kernel, all)| as_text(kernel, all))).join("\n");
    Ok(listing::print(
        options.format,
        "instructions",
        &instructions,
        text,
    )?)
}

/// The instructions of each row's kernel.
fn disassemble(rows: &[&KernelRow], arch: Option<&str>) -> Result<Vec<Vec<Instruction>>> {
    let (mut found, mut code, mut tables) = (Vec::new(), Vec::new(), Vec::new());
    for path in BTreeSet::from_iter(rows.iter().map(|row| &*row.file)) {
        let of_file = rows.iter().enumerate().filter(|(_, row)| row.file == path);
        let mut wanted = Vec::from_iter(of_file);
        let mut visit = |object: &[u8], kernels: &[FileKernel]| {
            let has = |row: &KernelRow| kernels.iter().any(|it| row.is_of(it));
            let mut taken = BTreeSet::new();
            let here = Vec::from_iter(
                wanted.extract_if(.., |(_, row)| has(row) && taken.insert(row.symbol.clone())),
            );
            if here.is_empty() {
                return;
            }
            let functions = codeobj::functions_in(object);
            for (row, kernel) in here {
                let symbol = &*kernel.symbol;
                if let Some(function) = functions.iter().find(|it| it.symbol == symbol) {
                    found.push(Found {
                        row,
                        address: function.address,
                        table: tables.len(),
                    });
                    let arch = kernel.arch.split(':').next().unwrap_or_default().to_owned();
                    code.push(MachineCode {
                        arch,
                        bytes: function.code.to_vec(),
                    });
                }
            }
            let copy =
                tempfile::tempfile().and_then(|mut file| file.write_all(object).map(|()| file));
            tables.push(copy.map(|file| LineTable::read(&file)));
        };
        codeobj::visit_code_objects(&files::map(path.as_ref())?, arch, &mut visit)?;
    }
    let mut tables = tables
        .into_iter()
        .collect::<Result<Vec<_>, _>>()
        .context("cannot write a temporary file")?;
    let mut listings = vec![Vec::new(); rows.len()];
    for (
        Found {
            row,
            address,
            table,
        },
        text,
    ) in found
        .into_iter()
        .zip(Comgr::OF_THIS_MACHINE.disassemble(code)?)
    {
        let instruction =
            |(offset, text)| tables[table].instruction(address.wrapping_add(offset), text);
        listings[row] = text.into_iter().map(instruction).collect();
    }
    Ok(listings)
}

impl<'a> InstructionRow<'a> {
    fn new(kernel: &'a KernelRow, instruction: &'a Instruction) -> Self {
        let place = instruction.own_line.as_ref();
        Self {
            arch: kernel.arch,
            symbol: &kernel.symbol,
            address: instruction.address,
            text: &instruction.text,
            class: InstructionClass::of(&instruction.text).into(),
            file: place.map(|it| &*it.file),
            line: place.map(|it| it.line),
        }
    }
}

fn as_csv(rows: &[InstructionRow], is_raw: bool) -> Lines {
    let mut lines = Lines::new(is_raw);
    lines.row(["arch", "symbol", "address", "text", "class", "file", "line"].map(Cell::Text));
    for row in rows {
        lines.row([
            row.arch.into(),
            row.symbol.into(),
            row.address.into(),
            row.text.into(),
            row.class.into(),
            row.file.into(),
            row.line.into(),
        ]);
    }
    lines
}

fn mix(instructions: &[Instruction]) -> String {
    let mut counts: BTreeMap<InstructionClass, u64> = BTreeMap::new();
    for instruction in instructions {
        *counts
            .entry(InstructionClass::of(&instruction.text))
            .or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    let all = instructions.len() as u64;
    let parts = counts.iter().map(|(class, count)| {
        format!(
            "{count} {} ({})",
            class.label(),
            percent(*count as f64, all as f64)
        )
    });
    format!(
        "{}: {}",
        counted(all, "instruction", "instructions"),
        Vec::from_iter(parts).join(", ")
    )
}

fn as_text(kernel: &KernelRow, instructions: &[Instruction]) -> String {
    let mut text = format!("{} for {}\n", kernel.name, kernel.arch);
    if instructions.is_empty() {
        return text + "Its code has no symbol, so it is not disassembled.\n";
    }
    text += &(mix(instructions) + "\n");
    if instructions.iter().all(|it| it.own_line.is_none()) {
        text += "It has no source lines; compile it with -gline-tables-only.\n";
    }
    let (mut sources, mut last) = (HashMap::new(), None);
    for instruction in instructions {
        if let Some(place) = instruction
            .own_line
            .as_ref()
            .filter(|place| last.replace(*place) != Some(*place))
        {
            let source = sources
                .entry(&place.file)
                .or_insert_with(|| read_source(&place.file));
            let line = source.get(&place.line).map_or("", |line| line.trim());
            text += format!("; {}  {line}", place.short()).trim_end();
            text += "\n";
        }
        text += &format!(
            "{:>8x}  {}\n",
            instruction.address.unwrap_or(0),
            instruction.text
        );
    }
    text
}

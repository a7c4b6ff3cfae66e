//! What LLVM's own tools say of a code object.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::rig::{Case, Run};

pub struct Instruction {
    pub function: String,
    pub text: String,
    /// `FILE:LINE`, the innermost first. An unknown line is empty.
    pub lines: Vec<String>,
}

/// By address.
pub fn instructions(case: &Case, object: &Path) -> Result<BTreeMap<u64, Instruction>> {
    let compiler = &case.rocm().compiler;
    let tool = |name: &str| compiler.command(&compiler.llvm.join(name));
    let listing = tool("llvm-objdump").arg("-d").arg(object).succeed()?.stdout;
    let (mut all, mut function) = (BTreeMap::new(), "");
    for line in listing.lines() {
        if let Some((_, name)) = line.strip_suffix(">:").and_then(|it| it.split_once('<')) {
            function = name;
        } else if let Some((text, rest)) = line.split_once("// ") {
            let address = u64::from_str_radix(rest.split(':').next().unwrap(), 16)?;
            let (function, text) = (function.to_owned(), text.trim().to_owned());
            all.insert(
                address,
                Instruction {
                    function,
                    text,
                    lines: Vec::new(),
                },
            );
        }
    }
    let mut symbolizer = tool("llvm-symbolizer");
    symbolizer.args(["--functions=none", "--obj"]).arg(object);
    let frames = symbolizer
        .args(all.keys().map(|it| format!("{it:#x}")))
        .succeed()?
        .stdout;
    for (instruction, frames) in all.values_mut().zip(frames.split("\n\n")) {
        let without_column = frames
            .lines()
            .map(|frame| frame.rsplit_once(':').unwrap().0);
        let known = without_column.map(|place| if place.ends_with(":0") { "" } else { place });
        instruction.lines = known.map(str::to_owned).collect();
    }
    Ok(all)
}

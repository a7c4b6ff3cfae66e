//! `--list-avail`: the counters of each GPU, in the layout that rocprofv3's scripts parse.

use super::entries::{self, CounterEntry};
use crate::options::run::RunOptions;
use crate::plan::counting::definitions;
use crate::plan::machine::{Machine, ThisMachine};
use crate::terminal::failure::Failure;
use crate::terminal::listing;

pub fn print(options: &RunOptions) -> Result<(), Failure> {
    let folders = ThisMachine.rocm_folders(options);
    let library =
        definitions::load(&folders, &options.counting.definition_files).map_err(Failure::usage)?;
    let mut text = String::new();
    for section in entries::of_this_machine(&library, &folders)? {
        let countable = section
            .entries
            .iter()
            .filter(|entry| entry.fault.is_empty());
        let counters: String = countable.map(describe).collect();
        for gpu in &section.gpus {
            text += &format!("GPU:{gpu}\nName:{}\n{counters}", section.arch);
        }
    }
    Ok(listing::write(text)?)
}

fn describe(entry: &CounterEntry) -> String {
    let fields = [
        ("Counter_Name", &entry.name),
        ("Description", &entry.description),
        ("Block", &entry.block),
        ("Expression", &entry.expression),
        ("Dimensions", &entry.dimensions),
    ];
    let mut text = String::new();
    for (label, value) in fields.into_iter().filter(|(_, value)| !value.is_empty()) {
        text += &format!("{label:<20}:\t{}\n", value.trim().replace('\n', " "));
    }
    text + "\n\n"
}

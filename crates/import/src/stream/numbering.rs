//! The numbers of names, and of a run's processes.

use std::collections::HashMap;

use recording::ProcessContext;

/// Numbers names from 0, in the order that they come.
#[derive(Default)]
pub struct Names {
    pub all: Vec<String>,
    numbers: HashMap<String, usize>,
}

impl Names {
    pub fn has(&self, name: &str) -> bool {
        self.numbers.contains_key(name)
    }

    pub fn number(&mut self, name: &str) -> usize {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            self.all.push(name.to_owned());
            *self
                .numbers
                .entry(name.to_owned())
                .or_insert(self.all.len() - 1)
        })
    }
}

/// Each pass ran the processes of the first again, under other ids. They are matched by rank, and
/// then in the order that they come.
#[derive(Default)]
pub struct Processes {
    pub all: Vec<ProcessContext<'static>>,
    /// The numbers of the present pass's processes, by their keys.
    of_pass: HashMap<String, usize>,
    /// The processes of earlier passes that the present one has not had yet.
    awaited: Vec<usize>,
}

impl Processes {
    pub fn begin_pass(&mut self) {
        self.of_pass.clear();
        self.awaited = Vec::from_iter(0..self.all.len());
    }

    /// `key` tells a process from the others. It is also the label where `label` is taken.
    pub fn number(
        &mut self,
        key: &str,
        label: impl FnOnce() -> String,
        rank: Option<u32>,
    ) -> usize {
        if let Some(number) = self.of_pass.get(key) {
            return *number;
        }
        let mut awaited = self.awaited.iter();
        let number = match awaited.position(|number| self.all[*number].rank == rank) {
            Some(index) => self.awaited.remove(index),
            None => {
                let is_free = |label: &String| self.all.iter().all(|known| known.label != *label);
                let label = Some(label()).filter(is_free).unwrap_or(key.to_owned());
                let number = self.all.len();
                self.all.push(ProcessContext::named(number, label, rank));
                number
            }
        };
        self.of_pass.insert(key.to_owned(), number);
        number
    }
}

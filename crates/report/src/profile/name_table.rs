//! Names that are stored once, and referred to by index.

use std::collections::HashMap;

#[derive(Default)]
pub struct Names {
    pub all: Vec<String>,
    indexes: HashMap<String, u32>,
}

impl Names {
    pub fn index(&mut self, name: &str) -> u32 {
        self.indexes.get(name).copied().unwrap_or_else(|| {
            self.all.push(name.to_owned());
            *self
                .indexes
                .entry(name.to_owned())
                .or_insert(self.all.len() as u32 - 1)
        })
    }
}

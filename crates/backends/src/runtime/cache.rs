//! A private copy of part of a shared table, so that the application's thread need not lock that
//! table.

use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

pub struct Cache<K, V> {
    entries: FxHashMap<K, V>,
    generation: u64,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self {
            entries: FxHashMap::default(),
            generation: 0,
        }
    }
}

impl<K: Hash + Eq, V: Copy> Cache<K, V> {
    /// The cache is emptied when the table's `generation` changes.
    pub fn get(&mut self, generation: &AtomicU64, key: K, look_up: impl FnOnce() -> V) -> V {
        let now = generation.load(Ordering::Acquire);
        if std::mem::replace(&mut self.generation, now) != now {
            self.entries.clear();
        }
        *self.entries.entry(key).or_insert_with(look_up)
    }
}

#[test]
fn a_value_is_looked_up_once_for_each_generation() {
    let generation = AtomicU64::new(0);
    let mut cache = Cache::default();
    assert_eq!(cache.get(&generation, 1, || "first"), "first");
    assert_eq!(cache.get(&generation, 1, || "second"), "first");
    generation.store(1, Ordering::Release);
    assert_eq!(cache.get(&generation, 1, || "third"), "third");
}

//! Handing each item to the totals and to every sink.

use anyhow::Result;

use super::cores;
use crate::items::{Item, Sink};
use crate::totals::{Detail, Totals};

/// Less work than this many items is not worth a thread for each sink.
const WORTH_THREADS: usize = 256;

/// Every source of items sends them through one of these, so all are totalled alike.
pub struct Broadcast<'a> {
    pub totals: Totals,
    sinks: Vec<&'a mut dyn Sink>,
}

impl<'a> Broadcast<'a> {
    pub fn new(detail: Detail, sinks: Vec<&'a mut dyn Sink>) -> Self {
        Self {
            totals: Totals::new(detail),
            sinks,
        }
    }

    pub fn send(&mut self, item: Item<'_>) -> Result<()> {
        self.totals.add(item);
        self.sinks.iter_mut().try_for_each(|sink| sink.take(item))
    }

    /// Sends items to the sinks side by side. `work` is about how many records they stand for.
    pub(super) fn send_all<'i>(
        &mut self,
        items: impl Iterator<Item = Item<'i>> + Clone + Sync,
        work: usize,
    ) -> Result<()> {
        items.clone().for_each(|item| self.totals.add(item));
        cores::each(self.sinks.iter_mut(), work >= WORTH_THREADS, |sink| {
            items.clone().try_for_each(|item| sink.take(item))
        })
    }
}

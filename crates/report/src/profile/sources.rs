//! The stacks that launched kernels and copies, over all processes.

use recording::ProcessContext;
use recording::call_stacks::{CallTree, LaunchSite};
use rustc_hash::FxHashMap;
use shard::cpu::StackId;

const LONGEST_FUNCTION: usize = 80;

/// A stack's number in a profile. 0 is none.
pub type StackNumber = u32;

#[derive(Default)]
pub struct Sources {
    /// Frames by their function and line. The interpreter's own C functions are left out.
    pub tree: CallTree,
    pub sites: Vec<LaunchSite>,
    /// From number 1: each stack's node, and its index among the sites.
    stacks: Vec<(u32, Option<usize>)>,
    site_indexes: FxHashMap<LaunchSite, usize>,
    numbers: FxHashMap<(u32, Option<usize>), StackNumber>,
    of_process: FxHashMap<StackId, StackNumber>,
}

impl Sources {
    pub(super) fn begin_process(&mut self) {
        self.of_process.clear();
    }

    /// `process` is the one that has last begun.
    pub(super) fn add(
        &mut self,
        process: &ProcessContext<'_>,
        stack: Option<StackId>,
    ) -> StackNumber {
        let Some(stack) = stack else { return 0 };
        if let Some(number) = self.of_process.get(&stack) {
            return *number;
        }
        let frames = process.launch_stacks.frames(stack);
        let has_python = frames.iter().any(|frame| frame.is_python());
        let shown = frames
            .iter()
            .filter(|frame| !(has_python && frame.is_of_interpreter()));
        let node = shown.rfold(0, |caller, frame| {
            let function = codeobj::abbreviate(frame.function, LONGEST_FUNCTION);
            self.tree.call(caller, &frame.with_line(&function))
        });
        let site = process.launch_stacks.launch_site(stack).map(|site| {
            *self.site_indexes.entry(site).or_insert_with_key(|site| {
                self.sites.push(site.clone());
                self.sites.len() - 1
            })
        });
        let number = *self.numbers.entry((node, site)).or_insert_with(|| {
            self.stacks.push((node, site));
            self.stacks.len() as StackNumber
        });
        *self.of_process.entry(stack).or_insert(number)
    }

    pub fn is_empty(&self) -> bool {
        self.stacks.is_empty()
    }

    fn get(&self, number: StackNumber) -> Option<(u32, Option<usize>)> {
        self.stacks.get((number as usize).checked_sub(1)?).copied()
    }

    /// The tree's root for none.
    pub fn node_of(&self, number: StackNumber) -> u32 {
        self.get(number).map_or(0, |(node, _)| node)
    }

    /// An index into the sites.
    pub fn site_of(&self, number: StackNumber) -> Option<usize> {
        self.get(number)?.1
    }
}

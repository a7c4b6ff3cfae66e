//! The tree of function calls that stacks come to without their lines.

use rustc_hash::FxHashMap;
use shard::cpu::StackId;

use super::stacks::Stacks;

/// Calls by function name, of any number of shards. Node 0 is the root, and each node comes after
/// its caller.
#[derive(Clone)]
pub struct CallTree {
    pub functions: Vec<String>,
    /// Each node's calling node, and the index of its function.
    pub nodes: Vec<(u32, u32)>,
    function_numbers: FxHashMap<String, u32>,
    node_numbers: FxHashMap<(u32, u32), u32>,
}

impl Default for CallTree {
    fn default() -> Self {
        Self {
            functions: vec![String::new()],
            nodes: vec![(0, 0)],
            function_numbers: FxHashMap::default(),
            node_numbers: FxHashMap::default(),
        }
    }
}

impl CallTree {
    /// Adds a shard's stacks, and returns each stack's node.
    pub fn add(&mut self, stacks: &Stacks) -> FxHashMap<StackId, u32> {
        let mut ids = Vec::from_iter(stacks.links.keys().copied());
        let mut nodes = FxHashMap::default();
        ids.sort();
        for id in ids {
            let (frames, caller) = stacks.innermost(id);
            let caller = caller
                .and_then(|caller| nodes.get(&caller).copied())
                .unwrap_or(0);
            nodes.insert(
                id,
                frames
                    .iter()
                    .fold(caller, |caller, frame| self.call(caller, frame.function)),
            );
        }
        nodes
    }

    /// The node of a function that `caller` calls.
    pub fn call(&mut self, caller: u32, name: &str) -> u32 {
        let function = self.function_numbers.get(name).copied().unwrap_or_else(|| {
            self.functions.push(name.to_owned());
            *self
                .function_numbers
                .entry(name.to_owned())
                .or_insert(self.functions.len() as u32 - 1)
        });
        // A library without symbols would be a tower of one name.
        if name.starts_with('[') && self.nodes[caller as usize].1 == function {
            return caller;
        }
        *self
            .node_numbers
            .entry((caller, function))
            .or_insert_with(|| {
                self.nodes.push((caller, function));
                self.nodes.len() as u32 - 1
            })
    }

    /// The functions that lead to a node, the outermost first.
    pub fn path(&self, node: u32) -> Vec<&str> {
        let nodes = std::iter::successors(Some(node), |node| Some(self.nodes[*node as usize].0))
            .take_while(|node| *node != 0);
        let mut path: Vec<&str> = nodes
            .map(|node| &*self.functions[self.nodes[node as usize].1 as usize])
            .collect();
        path.reverse();
        path
    }
}

//! A host shard's stacks, and the tree of function calls that they come to without their lines.

use rustc_hash::FxHashMap;
use shard::host::{Location, LocationId, StackId, TextId};

const UNKNOWN: &str = "[unknown]";
/// Libraries that a program calls in order to wait or to launch. What matters is which call, and from where.
const RUNTIMES: [&str; 12] = [
    "libc.so",
    "libc-",
    "libpthread",
    "libstdc++",
    "libc++",
    "ld-linux",
    "[vdso]",
    "libgomp",
    "libomp",
    "libamdhip64",
    "libhsa",
    "librocprof",
];

#[derive(Default)]
pub struct Stacks {
    pub(super) texts: FxHashMap<TextId, String>,
    pub(super) locations: FxHashMap<LocationId, Location>,
    pub(super) links: FxHashMap<StackId, (Option<StackId>, LocationId)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame<'a> {
    pub function: &'a str,
    /// `None` for a marker such as `[kernel]`.
    pub module: Option<&'a str>,
    pub address: u64,
    pub source: Option<(&'a str, u32)>,
    pub is_inlined: bool,
}

impl Frame<'_> {
    pub fn module_name(&self) -> &str {
        file_name(self.module.unwrap_or_default())
    }

    /// Such as `main.cpp:12`.
    pub fn line(&self) -> Option<String> {
        self.source
            .map(|(file, line)| format!("{}:{line}", file_name(file)))
    }
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Stacks {
    fn text(&self, id: TextId) -> &str {
        self.texts.get(&id).map_or(UNKNOWN, String::as_str)
    }

    /// The frames of a stack's innermost address, and the stack that called them.
    fn top(&self, stack: StackId) -> (Vec<Frame<'_>>, Option<StackId>) {
        let link = self.links.get(&stack);
        let frames = link
            .and_then(|(_, id)| self.locations.get(id))
            .into_iter()
            .flat_map(|location| {
                location
                    .frames
                    .iter()
                    .enumerate()
                    .map(|(index, frame)| Frame {
                        function: self.text(frame.function),
                        module: location.module.map(|module| self.text(module)),
                        address: location.address,
                        source: frame.source.map(|(file, line)| (self.text(file), line)),
                        is_inlined: index > 0,
                    })
            });
        let mut frames: Vec<Frame> = frames.collect();
        if frames.is_empty() {
            frames.push(Frame {
                function: UNKNOWN,
                module: None,
                address: 0,
                source: None,
                is_inlined: false,
            });
        }
        (
            frames,
            link.and_then(|(caller, _)| *caller)
                .filter(|caller| *caller < stack),
        )
    }

    /// The innermost first.
    pub fn frames(&self, stack: StackId) -> Vec<Frame<'_>> {
        let (mut all, mut next) = (Vec::new(), Some(stack));
        while let Some((frames, caller)) = next.map(|stack| self.top(stack)) {
            all.extend(frames.into_iter().rev());
            next = caller;
        }
        all
    }

    /// The innermost function that is not a marker, if there is one.
    pub fn leaf(&self, stack: StackId) -> Frame<'_> {
        let frames = self.frames(stack);
        *frames
            .iter()
            .find(|frame| frame.module.is_some())
            .unwrap_or(&frames[0])
    }

    /// Such as `nanosleep, called from load (main.cpp:12)`: the program's own function, and what of a runtime it is in.
    pub fn site(&self, stack: StackId) -> String {
        let frames = self.frames(stack);
        let real: Vec<&Frame> = frames
            .iter()
            .filter(|frame| frame.module.is_some() && !frame.is_inlined)
            .collect();
        let is_own = |frame: &&Frame| {
            !RUNTIMES
                .iter()
                .any(|name| frame.module_name().starts_with(name))
        };
        let describe = |frame: &Frame| {
            let name = codeobj::abbreviate(frame.function, 80);
            frame
                .line()
                .map_or(name.clone(), |line| format!("{name} ({line})"))
        };
        let own = real.iter().position(is_own);
        let called = real
            .get(own.unwrap_or(0).saturating_sub(1))
            .copied()
            .unwrap_or(&frames[0]);
        // An interpreter's own functions say little.
        let scripted = real
            .iter()
            .position(|frame| frame.function.starts_with("py::"));
        match scripted.or(own) {
            Some(0) => describe(real[0]),
            Some(index) => format!(
                "{}, called from {}",
                codeobj::abbreviate(called.function, 60),
                describe(real[index])
            ),
            None if real.is_empty() => called.function.to_owned(),
            None => "a runtime's own code".to_owned(),
        }
    }
}

/// Calls by function name, of any number of shards. Node 0 is the root, and each node comes after its caller.
pub struct CallTree {
    pub functions: Vec<String>,
    /// Each one's caller and function.
    pub nodes: Vec<(u32, u32)>,
    function_numbers: FxHashMap<String, u32>,
    node_numbers: FxHashMap<(u32, u32), u32>,
}

impl Default for CallTree {
    fn default() -> Self {
        let (function_numbers, node_numbers) = Default::default();
        Self {
            functions: vec![String::new()],
            nodes: vec![(0, 0)],
            function_numbers,
            node_numbers,
        }
    }
}

impl CallTree {
    /// Adds a shard's stacks, and returns each one's node.
    pub fn add(&mut self, stacks: &Stacks) -> FxHashMap<StackId, u32> {
        let (mut ids, mut nodes) = (
            Vec::from_iter(stacks.links.keys().copied()),
            FxHashMap::default(),
        );
        ids.sort();
        for id in ids {
            let (frames, caller) = stacks.top(id);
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

    fn call(&mut self, caller: u32, name: &str) -> u32 {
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

    /// The outermost first.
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

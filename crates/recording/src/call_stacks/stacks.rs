//! The stacks of one shard, and the names of their frames.

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use serde_json::json;
use shard::PYTHON_MODULE;
use shard::cpu::{Location, LocationId, StackId, TextId};

/// Stands for the module of a frame in an installed Python package.
pub(crate) const PYTHON_PACKAGE: &str = "[python package]";
const UNKNOWN: &str = "[unknown]";
/// Libraries that a program calls in order to wait or to launch. What matters is which call, and
/// from where.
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
    pub(crate) texts: FxHashMap<TextId, String>,
    pub(crate) locations: FxHashMap<LocationId, Location>,
    /// Each stack's calling stack, and its innermost address.
    pub(crate) links: FxHashMap<StackId, (Option<StackId>, LocationId)>,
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

/// A frame as rocpd and JSON hold it.
impl Serialize for Frame<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (file, line) = self.source.unzip();
        let fields = json!({
            "function": self.function,
            "module": self.module,
            "address": self.address,
            "file": file,
            "line": line,
            "inlined": self.is_inlined,
        });
        fields.serialize(out)
    }
}

impl Frame<'_> {
    pub fn module_name(&self) -> &str {
        file_name(self.module.unwrap_or_default())
    }

    pub fn is_python(&self) -> bool {
        matches!(self.module, Some(PYTHON_MODULE | PYTHON_PACKAGE))
    }

    /// A name for the frame, with its line if that is known.
    pub fn with_line(&self, name: &str) -> String {
        self.line()
            .map_or_else(|| name.to_owned(), |line| format!("{name} ({line})"))
    }

    /// Such as `main.cpp:12`.
    pub fn line(&self) -> Option<String> {
        self.source
            .map(|(file, line)| format!("{}:{line}", file_name(file)))
    }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Stacks {
    fn text(&self, id: TextId) -> &str {
        self.texts.get(&id).map_or(UNKNOWN, String::as_str)
    }

    /// The frames of a stack's innermost address, and the stack that called them.
    pub(crate) fn innermost(&self, stack: StackId) -> (Vec<Frame<'_>>, Option<StackId>) {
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

    /// A stack's frames, the innermost first.
    pub fn frames(&self, stack: StackId) -> Vec<Frame<'_>> {
        let mut all = Vec::new();
        let mut next = Some(stack);
        while let Some((frames, caller)) = next.map(|stack| self.innermost(stack)) {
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

    /// Such as `nanosleep, called from load (main.cpp:12)`: the program's own function, and what of
    /// a runtime it is in.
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
        let describe = |frame: &Frame| frame.with_line(&codeobj::abbreviate(frame.function, 80));
        let own = real.iter().position(is_own);
        let called = real
            .get(own.unwrap_or(0).saturating_sub(1))
            .copied()
            .unwrap_or(&frames[0]);
        // An interpreter's own functions say little.
        let scripted = real
            .iter()
            .position(|frame| frame.is_python() || frame.function.starts_with("py::"));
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

#[cfg(test)]
mod tests {
    use super::*;

    /// One stack, from its outermost module and function to its innermost.
    fn stack(frames: &[(&str, &str)]) -> (Stacks, StackId) {
        let mut stacks = Stacks::default();
        for (index, (module, function)) in (0..).zip(frames) {
            let [module_id, function_id] = [2 * index, 2 * index + 1].map(TextId);
            stacks.texts.extend([
                (module_id, module.to_string()),
                (function_id, function.to_string()),
            ]);
            let frames = vec![shard::cpu::Frame {
                function: function_id,
                source: None,
            }];
            let location = Location {
                module: Some(module_id),
                address: 0,
                frames,
            };
            stacks.locations.insert(LocationId(index), location);
            stacks.links.insert(
                StackId(index),
                (index.checked_sub(1).map(StackId), LocationId(index)),
            );
        }
        (stacks, StackId(frames.len() as u32 - 1))
    }

    #[test]
    fn a_wait_is_put_down_to_the_program_s_own_function_and_what_it_called() {
        let (stacks, id) = stack(&[
            ("/app", "main"),
            ("/app", "step"),
            ("/lib/libamdhip64.so.7", "hipDeviceSynchronize"),
            ("/lib/libc.so.6", "ioctl"),
        ]);
        assert_eq!(stacks.site(id), "hipDeviceSynchronize, called from step");
        assert_eq!(stacks.leaf(id).function, "ioctl");
    }

    #[test]
    fn a_stack_that_calls_itself_in_a_damaged_shard_still_ends() {
        let (mut stacks, id) = stack(&[("/app", "main")]);
        stacks.links.insert(id, (Some(id), LocationId(0)));
        assert_eq!(stacks.frames(id).len(), 1);
    }
}

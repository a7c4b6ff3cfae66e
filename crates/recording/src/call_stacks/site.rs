//! Which of the user's own lines a launch stack comes from, and what that line called.

use std::fmt;

use serde::Serialize;
use shard::cpu::StackId;

use super::stacks::{Frame, PYTHON_PACKAGE, Stacks, file_name};
use super::torch;

/// The beginnings of the file names of the system's libraries, the GPU's runtimes and maths
/// libraries, and frameworks. They may be installed anywhere.
#[rustfmt::skip]
const LIBRARIES: &[&str] = &[
    "ld-", "libc.so", "libc-", "libpthread", "libstdc++", "libc++", "libffi", "libgomp", "libomp",
    "libLLVMOffload", "python", "libpython", "libamdhip", "libamdocl", "libhsa", "libhipblas",
    "libhipfft", "libhiprand", "libhiprtc", "libhipsolver", "libhipsparse", "libhiptensor",
    "librocblas", "librocfft", "librocrand", "librocsolver", "librocsparse", "librocprof",
    "librccl", "libMIOpen", "libOpenCL", "libaotriton", "libtorch", "libc10", "libtriton",
    "__triton", "libkokkos", "libRAJA",
];
/// Parts of the paths of installed files.
#[rustfmt::skip]
const INSTALLED: &[&str] = &[
    "/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3", "/usr/lib/",
    "/usr/lib64/", "/usr/include/", "/opt/rocm", "<frozen ",
];
/// Parts of the paths of files that PyTorch, vLLM and Triton generate.
#[rustfmt::skip]
const GENERATED: &[&str] = &[
    "/torchinductor_", "/inductor_cache/", "/torch_compile_cache/", "/.triton/", "<eval_with_key>",
];
/// Parts of the paths of packages that launch kernels for other packages.
#[rustfmt::skip]
const FRAMEWORKS: &[&str] = &[
    "-packages/torch/", "-packages/triton/", "-packages/cupy", "-packages/jax",
    "-packages/tensorflow/", "-packages/tinygrad/",
];
/// Parts of the paths of headers whose templates launch kernels for their callers.
#[rustfmt::skip]
const HEADERS: &[&str] = &[
    "/include/c++/", "/lib/clang/", "/include/hip/", "/thrust/", "/rocprim/", "/hipcub/",
    "/include/ck", "/Kokkos_", "/RAJA/", "/include/ATen/", "/include/c10/", "/include/torch/",
];
/// The namespaces of those headers, by which code without debug information is known.
#[rustfmt::skip]
const NAMESPACES: &[&str] = &[
    "std::", "thrust::", "rocprim::", "hipcub::", "ck::", "Kokkos::", "RAJA::", "at::", "c10::",
];
/// Python's name for the file of `python -c` and of `exec`.
const NO_FILE: &str = "<string>";
/// The compiler makes such a function for each kernel, and gives it the kernel's own line.
const DEVICE_STUB: &str = "__device_stub__";
const LONGEST_FUNCTION: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct LaunchSite {
    /// These two need debug information. A stack with no frame of the user's has neither.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The user's function, or else the operator.
    pub function: String,
    /// What of a framework or a library the line called, as in `aten::addmm` or `MulBackward0`.
    pub operator: Option<String>,
}

/// As in `train.py:41 (step)`.
impl fmt::Display for LaunchSite {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let function = codeobj::abbreviate(&self.function, LONGEST_FUNCTION);
        match self.file.as_ref().zip(self.line) {
            Some((file, line)) => write!(out, "{}:{line} ({function})", file_name(file)),
            None => out.write_str(&function),
        }
    }
}

/// Whether a source file is the system's, ROCm's or a template library's.
pub(crate) fn is_library_source(file: &str) -> bool {
    INSTALLED
        .iter()
        .chain(HEADERS)
        .any(|part| file.contains(part))
}

impl Frame<'_> {
    fn is_in_library(&self) -> bool {
        let Some(module) = self.module else {
            return true;
        };
        module == PYTHON_PACKAGE
            || LIBRARIES
                .iter()
                .any(|start| self.module_name().starts_with(start))
            || INSTALLED.iter().any(|part| module.contains(part))
    }

    fn file(&self) -> &str {
        self.source.map_or("", |(file, _)| file)
    }

    fn file_has(&self, parts: &[&str]) -> bool {
        parts.iter().any(|part| self.file().contains(part))
    }

    /// Whether it is of a library's template, or of what the compiler has added to the program.
    fn is_borrowed(&self) -> bool {
        let name = self.function.split(['<', '(']).next().unwrap_or("");
        let after_type = name.rsplit(' ').next().unwrap_or("");
        self.file_has(HEADERS)
            || (self.source.is_none() && NAMESPACES.iter().any(|it| after_type.starts_with(it)))
            || self.function.contains(DEVICE_STUB)
            || self.function == "_start"
    }

    /// Whether it is of a script that pip has written to start a package, such as `bin/vllm`.
    fn is_entry_point(&self) -> bool {
        let name = self.file().rsplit_once("/bin/").map(|(_, name)| name);
        self.function == "<module>" && name.is_some_and(|name| !name.contains(['/', '.']))
    }

    /// Whether it is of the user's own code.
    fn is_own(&self) -> bool {
        let is_of_others = match self.is_python() {
            true => self.is_entry_point() || self.file() == NO_FILE,
            false => self.is_borrowed(),
        };
        !(is_of_others
            || self.is_in_library()
            || self.file_has(INSTALLED)
            || self.file_has(GENERATED))
    }

    /// Whether it is of an installed program, such as vLLM, that uses a framework.
    fn is_of_installed_program(&self) -> bool {
        (self.module == Some(PYTHON_PACKAGE) || self.file_has(&["-packages/"]))
            && !self.file_has(FRAMEWORKS)
            && !self.file_has(GENERATED)
    }

    /// Whether it is one of the C functions of Python's interpreter.
    pub fn is_of_interpreter(&self) -> bool {
        self.module_name()
            .trim_start_matches("lib")
            .starts_with("python")
    }
}

/// The outermost function of a package's, or else of a library's.
fn library_call(frames: &[Frame]) -> Option<String> {
    const PLUMBING: [&str; 8] = [
        "libamdhip",
        "libhsa",
        "libffi",
        "libc.",
        "libc-",
        "libstdc++",
        "ld-",
        "_ctypes",
    ];
    let is_plumbing = |frame: &Frame| {
        frame.is_of_interpreter()
            || frame.function.starts_with(['[', '<'])
            || frame.function.contains(DEVICE_STUB)
            || frame.function == "_start"
            || frame
                .source
                .is_some_and(|(file, _)| file.contains("/include/hip/"))
            || PLUMBING
                .iter()
                .any(|start| frame.module_name().starts_with(start))
    };
    let mut called = frames.iter().filter(|frame| !is_plumbing(frame));
    let frame = called
        .clone()
        .find(|it| it.is_python())
        .or_else(|| called.next())?;
    Some(codeobj::abbreviate(frame.function, LONGEST_FUNCTION))
}

/// The place of the innermost frame that the user could change. `frames` has the outermost first.
fn own_frame(frames: &[Frame]) -> Option<usize> {
    let innermost = |test: fn(&Frame) -> bool| frames.iter().rposition(test);
    // `multiprocessing` starts its workers with `python -c` too.
    let command_line = || {
        let first = frames.iter().position(Frame::is_python)?;
        let is_worker = frames.iter().any(|frame| frame.function == "spawn_main");
        (frames[first].file() == NO_FILE && !is_worker).then_some(first)
    };
    // A library of the user's may lack the lines that its caller has.
    innermost(|frame| frame.is_own() && frame.source.is_some())
        .or_else(command_line)
        .or_else(|| innermost(|frame| frame.is_python() && frame.is_of_installed_program()))
        .or_else(|| innermost(|frame| frame.is_own()))
}

fn site_of(frames: &[Frame]) -> Option<LaunchSite> {
    let own = own_frame(frames);
    let called = &frames[own.map_or(0, |index| index + 1)..];
    let operator = torch::operator(called).or_else(|| library_call(called));
    let frame = own.map(|index| frames[index]);
    let (file, line) = frame.and_then(|frame| frame.source).unzip();
    Some(LaunchSite {
        file: file.map(str::to_owned),
        line,
        function: frame
            .map(|it| it.function.to_owned())
            .or(operator.clone())?,
        operator,
    })
}

impl Stacks {
    /// `None` if a runtime's own thread made the launch.
    pub fn launch_site(&self, stack: StackId) -> Option<LaunchSite> {
        let mut frames = self.frames(stack);
        frames.reverse();
        site_of(&frames)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each frame is `module|function|file`, the outermost first. Its line is its place, from 1.
    fn site(frames: &[&str]) -> Option<(String, Option<String>)> {
        let frames = Vec::from_iter((1..).zip(frames).map(|(line, text)| {
            let parts = Vec::from_iter(text.split('|'));
            Frame {
                module: Some(parts[0]),
                function: parts[1],
                source: parts.get(2).map(|file| (*file, line)),
                address: 0,
                is_inlined: false,
            }
        }));
        site_of(&frames).map(|site| (site.to_string(), site.operator))
    }

    fn found(site: &str, operator: Option<&str>) -> Option<(String, Option<String>)> {
        Some((site.to_owned(), operator.map(str::to_owned)))
    }

    #[test]
    fn a_forward_kernel_is_the_script_s_line_and_the_outermost_operator() {
        let frames = [
            "[python]|Net.forward|/home/a/model.py",
            "[python]|Linear.forward|/v/lib/python3.12/site-packages/torch/nn/modules/linear.py",
            "/v/libtorch_cpu.so|at::_ops::linear::call(at::Tensor const&)",
            "/v/libtorch_cpu.so|at::_ops::addmm::call(at::Tensor const&)",
        ];
        assert_eq!(
            site(&frames),
            found("model.py:1 (Net.forward)", Some("aten::linear"))
        );
    }

    #[test]
    fn a_backward_kernel_has_only_its_operator() {
        let frames = [
            "/lib/libc.so.6|start_thread",
            "/v/libtorch_cpu.so|torch::autograd::Engine::thread_main(std::shared_ptr<GraphTask>)",
            "/v/libtorch_cpu.so|torch::autograd::generated::MulBackward0::apply(std::vector<T>&&)",
            "/v/libtorch_cpu.so|at::_ops::mul_Tensor::call(at::Tensor const&)",
        ];
        assert_eq!(site(&frames), found("MulBackward0", Some("MulBackward0")));
    }

    #[test]
    fn what_torch_compile_generates_is_not_the_user_s() {
        let frames = [
            "[python]|step|/home/a/train.py",
            "[python]|call|/tmp/torchinductor_a/xy/cxy.py",
            "[python]|launcher|<string>",
        ];
        assert_eq!(site(&frames).unwrap().0, "train.py:1 (step)");
        let typed = ["[python]|<module>|<string>", frames[1], frames[2]];
        assert_eq!(site(&typed).unwrap().0, "<string>:1 (<module>)");
    }

    #[test]
    fn without_a_script_the_line_is_that_of_the_installed_program() {
        for start in ["/v/bin/vllm", "<string>"] {
            let frames = [
                &format!("[python]|<module>|{start}"),
                "[python]|spawn_main|/v/lib/python3.12/multiprocessing/spawn.py",
                "[python]|Llama.forward|/v/lib/python3.12/site-packages/vllm/llama.py",
                "[python]|call|/home/a/.cache/vllm/torch_compile_cache/1f/inductor_cache/c.py",
                "[python]|run|/v/lib/python3.12/site-packages/torch/_inductor/runtime/heuristics.py",
            ];
            assert_eq!(site(&frames).unwrap().0, "llama.py:3 (Llama.forward)");
        }
    }

    #[test]
    fn a_template_without_lines_is_known_by_its_namespace() {
        let frames = [
            "/a/libhipace.so|solve(std::vector<double>&)",
            "/a/libhipace.so|void Kokkos::parallel_for<Policy, F>(Policy const&, F const&)",
        ];
        assert!(site(&frames).unwrap().0.starts_with("solve"));
    }

    #[test]
    fn stubs_and_the_templates_of_libraries_are_not_the_user_s() {
        let frames = [
            "/a/app|main|/a/main.hip",
            "/a/app|thrust::sort<int>(int)|/x/include/thrust/sort.h",
            "/a/app|__device_stub__sort(int)|/a/main.hip",
        ];
        assert_eq!(site(&frames).unwrap().0, "main.hip:1 (main)");
        assert_eq!(
            site(&["/a/app|_start", "/a/app|step()"]),
            found("step()", None)
        );
        assert_eq!(
            site(&[
                "/lib/libc.so.6|clone3",
                "/r/libamdhip64.so.7|[libamdhip64.so.7]"
            ]),
            None
        );
    }
}

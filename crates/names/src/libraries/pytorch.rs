//! PyTorch's loops. A few templates serve hundreds of operations, and the operation is a functor
//! or a lambda deep in their arguments.

use crate::family::Family;
use crate::kernel::Kernel;
use crate::outline::{Outline, typed};
use crate::syntax::{self, Segment};
use crate::{types, words};

/// Templates that only pass on the functor among their arguments.
const WRAPPERS: [&str; 8] = [
    "apply",
    "gpu_kernel_impl",
    "gpu_index_kernel",
    "BinaryFunctor",
    "AUnaryFunctor",
    "BUnaryFunctor",
    "ReduceOp",
    "func_wrapper_t",
];
/// Words of a functor's name that are not the operation.
const FILLERS: [&str; 13] = [
    "cuda", "functor", "kernel", "impl", "internal", "op", "ops", "launch", "direct", "on", "self",
    "other", "out",
];

pub fn operation(kernel: &Kernel) -> Option<Outline> {
    let name = kernel.own.name;
    let is_pytorch = kernel.is_in("at") || kernel.own.arguments.contains("at::native::");
    let (kind, family) = match name {
        "multi_tensor_apply_kernel" => ("foreach", Family::Elementwise),
        _ if !is_pytorch => return None,
        "reduce_kernel" => ("reduce", Family::Reduce),
        "distribution_elementwise_grid_stride_kernel" => ("random", Family::Random),
        _ if name.contains("elementwise_kernel") => ("elementwise", Family::Elementwise),
        _ => return None,
    };
    let functor = Functor::find(kernel.own)?;
    let operation = operation_in(functor.name);
    let family = match (family, operation.as_str()) {
        (Family::Elementwise, "fill" | "copy") => Family::Copy,
        (Family::Elementwise, name) if name.ends_with("_copy") => Family::Copy,
        (Family::Elementwise, "lp_norm") => Family::Reduce,
        _ => family,
    };
    let text = match operation.as_str() {
        "bfloat16_copy" => "copy<float to bf16>".to_owned(),
        "float16_copy" => "copy<float to fp16>".to_owned(),
        "bfloat16tofloat32_copy" => "copy<bf16 to float>".to_owned(),
        "float16tofloat32_copy" => "copy<fp16 to float>".to_owned(),
        _ => typed(&operation, functor.number_type),
    };
    let outline = Outline::new(&[kind, &text], family);
    let [operands, access, cast] = hints(kernel);
    let vector = (kernel.own.arguments().next()).filter(|_| access == "vectorized");
    let vector = vector.map_or(String::new(), |width| format!("x{width}"));
    Some(outline.with_hints(&[operands, access, cast, &vector]))
}

fn hints(kernel: &Kernel) -> [&'static str; 3] {
    let first_in = |text: &str, choices: &[(&str, &'static str)]| {
        let choice = choices.iter().find(|(sign, _)| text.contains(sign));
        choice.map_or("", |(_, hint)| *hint)
    };
    let operands = [
        ("UnaryFunctor<", "scalar"),
        ("FunctorOn", "scalar"),
        ("OpScalarList", "scalars"),
        ("OpScalar", "scalar"),
    ];
    let loops = [
        ("vectorized_", "vectorized"),
        ("unrolled_", "unrolled"),
        ("elementwise_kernel", "strided"),
    ];
    let casts = [("WithCast<", "cast"), ("_nocast<", "nocast")];
    [
        first_in(kernel.own.arguments, &operands),
        first_in(kernel.own.name, &loops),
        first_in(kernel.own.arguments, &casts),
    ]
}

struct Functor<'a> {
    name: &'a str,
    number_type: Option<&'static str>,
}

impl<'a> Functor<'a> {
    fn find(kernel: Segment<'a>) -> Option<Self> {
        let is_functor = |argument: &&str| {
            let head = argument.split('<').next().unwrap_or("");
            types::is_class(argument) && !head.contains("Metadata")
        };
        let mut functors = kernel.arguments().filter(is_functor);
        let mut path = syntax::path(functors.next()?);
        // An outer functor has the tensor's type, where an inner one has that of the arithmetic.
        let mut number_type = None;
        for _ in 0..types::DEEPEST {
            let at = syntax::owner(&path)?;
            let owner = match path[at].parameters {
                None if at > 0 && !path[at - 1].arguments.is_empty() => path[at - 1],
                _ => path[at],
            };
            number_type = number_type.or_else(|| element_type(owner.arguments));
            let inner = if WRAPPERS.contains(&owner.name.trim_end_matches("_nocast")) {
                owner.arguments().find(is_functor)
            } else if is_foreach_frame(owner.name) {
                functors.next()
            } else {
                None
            };
            match inner {
                Some(inner) => path = syntax::path(inner),
                None => {
                    let of_lambda = || element_type(path.last()?.parameters?);
                    return Some(Self {
                        name: owner.name,
                        number_type: number_type.or_else(of_lambda),
                    });
                }
            }
        }
        None
    }
}

/// Such as `BinaryOpListAlphaFunctor`, whose operation is the kernel's next argument.
fn is_foreach_frame(name: &str) -> bool {
    ["UnaryOp", "BinaryOp", "TernaryOp", "PointwiseOp"]
        .iter()
        .any(|start| name.starts_with(start))
}

/// A `bool` beside another type is a mask or a result.
fn element_type(list: &str) -> Option<&'static str> {
    let values = syntax::list(list).filter(|argument| !argument.ends_with('*'));
    values
        .filter_map(types::number_type)
        .min_by_key(|name| *name == "bool")
}

/// `add` for `CUDAFunctor_add`, and `gelu_backward` for `GeluBackwardCUDAKernelImpl`.
fn operation_in(functor: &str) -> String {
    let functor = functor.strip_suffix("_and_transform").unwrap_or(functor);
    let mut operation = String::new();
    for part in functor.split('_') {
        let mut follows_digit = false;
        for word in words::split(part).map(str::to_lowercase) {
            let is_digit = word.starts_with(|first: char| first.is_ascii_digit());
            if !FILLERS.contains(&word.as_str()) {
                let is_joined = operation.is_empty() || is_digit || follows_digit;
                operation.extend([if is_joined { "" } else { "_" }, &word]);
            }
            follows_digit = is_digit;
        }
    }
    match operation.as_str() {
        "" => functor.to_owned(),
        "max_nan" => "max".to_owned(),
        "min_nan" => "min".to_owned(),
        "multiplies" => "mul".to_owned(),
        "divides" => "div".to_owned(),
        "plus" => "add".to_owned(),
        "minus" => "sub".to_owned(),
        _ => operation,
    }
}

//! The parallel algorithms of rocPRIM, and of hipCUB, CUB and Thrust.

use super::loops::{users_class, users_code};
use crate::family::Family;
use crate::kernel::Kernel;
use crate::outline::{Outline, typed};
use crate::words::Words;
use crate::{syntax, types};

/// Thrust runs many algorithms as one loop. Each row has a sign in the loop's arguments, and the
/// algorithm.
const THRUST_LOOPS: [(&str, &str); 8] = [
    ("fill_n<", "fill"),
    ("fill::functor<", "fill"),
    ("fill_functor<", "fill"),
    ("copy::functor<", "copy"),
    ("compute_sequence_value<", "sequence"),
    ("tabulate::functor<", "tabulate"),
    ("_transform_f<", "transform"),
    ("for_each_f<", "for_each"),
];

pub fn algorithm(kernel: &Kernel) -> Option<Outline> {
    let libraries = [
        ("rocprim", "rocPRIM"),
        ("hipcub", "hipCUB"),
        ("cub", "CUB"),
        ("thrust", "Thrust"),
    ];
    let (_, library) = libraries.iter().find(|(name, _)| kernel.is_in(name))?;
    let arguments = kernel.own.arguments;
    let name = match kernel.own.name {
        "trampoline_kernel" => behind_trampoline(kernel).unwrap_or("kernel"),
        "_kernel_agent" => syntax::path(kernel.own.arguments().next()?).pop()?.name,
        "kernel" | "static_kernel" => kernel.scopes.last()?.name,
        own => own,
    };
    let is_loop = matches!(bare(name), "parallel_for" | "ParallelFor" | "for_each");
    let behind_loop = THRUST_LOOPS
        .iter()
        .find(|(sign, _)| is_loop && arguments.contains(sign));
    let operation = behind_loop.map_or(bare(name), |(_, operation)| operation);
    let words = Words::of(operation);
    let family = if words.has_any("reduce scan sort") {
        Family::Reduce
    } else if words.has_any("memcpy copy fill") {
        Family::Copy
    } else if is_loop || words.has_any("transform for") {
        Family::Elementwise
    } else {
        Family::Reduce
    };
    let class = || users_class(arguments, types::DEEPEST).filter(|_| family == Family::Elementwise);
    let operation = match users_code(arguments).or_else(class) {
        Some(code) => format!("{operation} {code}"),
        None => {
            // Thrust's other types are those of its indices.
            let pointee = arguments.split_once("device_ptr<").map(|(_, rest)| rest);
            let pointee = pointee.and_then(|rest| types::number_type(rest.split('>').next()?));
            typed(
                operation,
                pointee.or_else(|| types::first_number_type(arguments)),
            )
        }
    };
    Some(Outline::new(&[library, &operation], family))
}

/// From ROCm 7.1 all of rocPRIM's kernels have one name. The algorithm is the function whose lambda
/// it runs, and a name that is cut short may still have the algorithm's configuration.
fn behind_trampoline<'a>(kernel: &Kernel<'a>) -> Option<&'a str> {
    let paths = || kernel.own.arguments().map(syntax::path);
    let is_lambda = |path: &Vec<syntax::Segment>| path.iter().any(|part| part.lambda.is_some());
    if let Some(path) = paths().find(is_lambda) {
        return Some(path[syntax::owner(&path)?].name);
    }
    paths().find_map(|path| {
        let name = path.last()?.name;
        let wrapped = || name.strip_prefix("wrapped_")?.strip_suffix("_config");
        name.strip_suffix("_config_selector").or_else(wrapped)
    })
}

/// `radix_sort` for `device_radix_sort_kernel`.
fn bare(name: &str) -> &str {
    let name = ["__", "device_", "Device"]
        .iter()
        .fold(name, |name, start| name.strip_prefix(start).unwrap_or(name));
    ["_kernel", "Kernel", "_impl", "Agent"]
        .iter()
        .fold(name, |name, end| name.strip_suffix(end).unwrap_or(name))
}

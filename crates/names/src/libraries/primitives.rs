//! The parallel algorithms of rocPRIM, and of hipCUB, CUB and Thrust.

use super::loops::users_code;
use crate::family::Family;
use crate::kernel::Kernel;
use crate::outline::{Outline, typed};
use crate::words::Words;
use crate::{syntax, types};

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
    let operation = bare(name);
    let words = Words::of(operation);
    let family = if !words.has_any("transform for for_each") || words.has_any("reduce scan") {
        match words.has_any("memcpy copy") {
            true => Family::Copy,
            false => Family::Reduce,
        }
    } else if arguments.contains("fill::functor<") || arguments.contains("fill_functor<") {
        Family::Copy
    } else {
        Family::Elementwise
    };
    let parts = match users_code(arguments) {
        Some(code) => [operation.to_owned(), code],
        None if family == Family::Copy && !words.has_any("memcpy copy") => [
            typed("fill", types::first_number_type(arguments)),
            String::new(),
        ],
        None => [
            typed(operation, types::first_number_type(arguments)),
            String::new(),
        ],
    };
    Some(Outline::new(&[library, &parts[0], &parts[1]], family))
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

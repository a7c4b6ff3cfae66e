//! Kernels that their own name describes.

use crate::family::Family;
use crate::kernel::Kernel;
use crate::outline::{AIM, CUT, Outline, TOLERATED, width};
use crate::{syntax, types};

/// Namespaces that say nothing about a kernel.
const SILENT_NAMESPACES: [&str; 8] = [
    "at", "native", "detail", "details", "impl", "Impl", "internal", "cuda",
];

/// The function's name, then as far as they fit its template arguments and its namespaces.
pub fn function(kernel: &Kernel) -> Outline {
    let mut text = with_arguments(kernel.own.name, kernel.own.arguments);
    let scopes = kernel.scopes.iter().rev().map(|scope| scope.name);
    for scope in scopes.filter(|scope| !SILENT_NAMESPACES.contains(scope)) {
        if width(scope) + "::".len() + width(&text) > AIM {
            break;
        }
        text = format!("{scope}::{text}");
    }
    let text = if text.is_empty() { "(no name)" } else { &text };
    Outline::new(&[text], None)
}

fn with_arguments(name: &str, arguments: &str) -> String {
    let arguments = syntax::list(arguments).take(TOLERATED / 3);
    let mut arguments = Vec::from_iter(arguments.map(types::shorten));
    if arguments.is_empty() {
        return name.to_owned();
    }
    let whole = format!("{name}<{}>", arguments.join(", "));
    if width(&whole) <= TOLERATED {
        return whole;
    }
    while arguments.pop().is_some() && !arguments.is_empty() {
        let start = format!("{name}<{}, …>", arguments.join(", "));
        if width(&start) <= CUT {
            return start;
        }
    }
    name.to_owned()
}

/// CUTLASS and rocRAND have one function for all kernels, whose first argument is the real one.
pub fn entry_point(kernel: &Kernel) -> Option<Outline> {
    let is_cutlass = kernel.is_in("cutlass")
        && matches!(kernel.own.name, "Kernel" | "Kernel2" | "device_kernel");
    let is_rocrand = kernel.is_in("rocrand_impl")
        && matches!(kernel.own.name, "kernel_wrapper" | "trampoline_kernel");
    (is_cutlass || is_rocrand).then_some(())?;
    let real = types::find_nested(kernel.own.arguments, types::DEEPEST, &|argument| {
        let own = *syntax::path(argument).last()?;
        (!own.name.to_lowercase().starts_with("enable_")).then_some(own)
    })?;
    Some(if is_rocrand {
        Outline::new(&["rocRAND", real.name], Family::Random)
    } else {
        let family = Family::of_words(real.name).unwrap_or(Family::Gemm);
        Outline::new(&[real.name], family)
    })
}

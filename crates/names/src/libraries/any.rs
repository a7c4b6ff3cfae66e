//! Kernels that their own name describes.

use super::nvidia;
use crate::family::Family;
use crate::kernel::Kernel;
use crate::outline::{AIM, Outline, TOLERATED, typed, width};
use crate::{syntax, types};

/// Namespaces that say nothing about a kernel.
const SILENT_NAMESPACES: [&str; 8] = [
    "at", "native", "detail", "details", "impl", "Impl", "internal", "cuda",
];

/// Types that are mostly those of indices.
const SILENT_TYPES: [&str; 7] = ["int", "uint", "long", "ulong", "bool", "void", "…"];
/// More than can ever be shown.
const MOST_ARGUMENTS: usize = 32;

/// The function's name, then as far as they fit its template arguments and its namespaces.
pub fn function(kernel: &Kernel) -> Outline {
    let scopes = kernel.scopes.iter().rev().map(|scope| scope.name);
    let mut scopes = scopes.filter(|scope| !SILENT_NAMESPACES.contains(scope));
    let mut name = kernel.own.name.to_owned();
    if name.eq_ignore_ascii_case("kernel")
        && let Some(scope) = scopes.next()
    {
        name = format!("{scope}::{name}");
    }
    let mut text = with_arguments(&name, kernel.own.arguments);
    for scope in scopes {
        if width(scope) + "::".len() + width(&text) > AIM {
            break;
        }
        text = format!("{scope}::{text}");
    }
    let text = if text.is_empty() { "(no name)" } else { &text };
    // The instances of a variadic template may differ in nothing else.
    let arguments = Vec::from_iter(kernel.own.arguments());
    let count = match arguments[..] {
        [.., one, two, three] if one == two && two == three && three.ends_with('*') => {
            format!("{} args", arguments.len())
        }
        _ => String::new(),
    };
    Outline::new(&[text], None).with_hints(&[&count])
}

/// Where not all arguments fit, it keeps those that say most: functors, and types of elements.
fn with_arguments(name: &str, arguments: &str) -> String {
    let arguments = Vec::from_iter(syntax::list(arguments).take(MOST_ARGUMENTS));
    if arguments.is_empty() {
        return name.to_owned();
    }
    let all = Vec::from_iter(arguments.iter().copied().map(types::shorten));
    let whole = format!("{name}<{}>", all.join(", "));
    if width(&whole) <= TOLERATED {
        return whole;
    }
    let mut telling = Vec::new();
    for (argument, short) in arguments.iter().zip(&all) {
        let short = short.trim_end_matches('*');
        let is_size = types::literal(argument).is_some() && !argument.starts_with("(ggml_type)");
        if !is_size && !SILENT_TYPES.contains(&short) && !telling.contains(&short) {
            telling.push(short);
        }
    }
    if telling.is_empty() {
        telling = all.iter().map(String::as_str).collect();
    }
    let mut text = format!("{name}<");
    for short in telling {
        if width(&text) + width(short) + ", …>".chars().count() <= AIM {
            text.extend([short, ", "]);
        } else if !text.ends_with('<') {
            break;
        }
    }
    match text.ends_with('<') {
        true => name.to_owned(),
        false => text + "…>",
    }
}

/// CUTLASS and rocRAND have one function for all kernels, whose first argument is the real one.
pub fn entry_point(kernel: &Kernel) -> Option<Outline> {
    let is_cutlass = kernel.namespaces().starts_with("cutlass")
        && matches!(kernel.own.name, "Kernel" | "Kernel2" | "device_kernel");
    let is_rocrand = kernel.is_in("rocrand_impl")
        && matches!(kernel.own.name, "kernel_wrapper" | "trampoline_kernel");
    (is_cutlass || is_rocrand).then_some(())?;
    let real = types::find_nested(kernel.own.arguments, types::DEEPEST, &|argument| {
        let own = *syntax::path(argument).last()?;
        (!own.name.to_lowercase().starts_with("enable_")).then_some(own)
    })?;
    Some(if is_rocrand {
        let operation = typed(real.name, types::first_number_type(kernel.own.arguments));
        Outline::new(&["rocRAND", &operation], Family::Random)
    } else {
        let family = Family::of_words(real.name).unwrap_or(Family::Gemm);
        nvidia::product(real.name).unwrap_or_else(|| Outline::new(&[real.name], family))
    })
}

//! Tensile's kernels, as in rocBLAS and hipBLASLt: `Cijk_Alik_Bljk_BBS_BH_MT256x224x64_…`.
//!
//! The name has the indices of C, A and B, then the types of the input, output and arithmetic,
//! then settings, of which `MT` is the tile of a workgroup and its depth.

use crate::family::Family;
use crate::kernel::Kernel;
use crate::outline::Outline;

const TYPES: [(&str, &str); 15] = [
    ("F8", "fp8"),
    ("B8", "bf8"),
    ("F6", "fp6"),
    ("B6", "bf6"),
    ("F4", "fp4"),
    ("I8", "int8"),
    ("4xi8", "int8x4"),
    ("H", "fp16"),
    ("B", "bf16"),
    ("S", "fp32"),
    ("D", "fp64"),
    ("C", "complex64"),
    ("Z", "complex128"),
    ("X", "xf32"),
    ("I", "int32"),
];

pub fn gemm(kernel: &Kernel) -> Option<Outline> {
    let name = kernel.own.name;
    let name = name.strip_prefix("Custom_").unwrap_or(name);
    let fields = name.strip_prefix("Cijk_").or(name.strip_prefix("Cij_"))?;
    let fields = Vec::from_iter(fields.split('_'));
    let type_of = |field: &str| {
        let known = TYPES.iter().find(|(code, _)| field.starts_with(code));
        known.map_or("", |(_, name)| name)
    };
    let [a, b, types, settings @ ..] = &fields[..] else {
        return Some(helper(name, type_of(fields[0])));
    };
    if !a.starts_with("Ai") && !a.starts_with("Al") {
        return Some(helper(name, type_of(a)));
    }
    let input = match type_of(types) {
        "fp32" if settings.contains(&"MX") => "xf32",
        input => input,
    };
    let tile = settings.iter().find_map(|field| field.strip_prefix("MT"));
    let operation = |field: &str, plain: &str| match field {
        _ if field.ends_with('C') => 'C',
        _ if field.starts_with(plain) => 'N',
        _ => 'T',
    };
    let transposition = String::from_iter([operation(a, "Ai"), operation(b, "Bl")]);
    let outline = Outline::new(&["GEMM", input, tile.unwrap_or("")], Family::Gemm);
    Some(outline.with_hints(&[&transposition, types]))
}

/// A GEMM that splits its sum over workgroups has a kernel before it, or one after it.
fn helper(name: &str, number_type: &str) -> Outline {
    let job = match name.contains("_PostGSU") {
        true => "split-K sum",
        false if number_type.is_empty() => "",
        false => "beta only",
    };
    Outline::new(&["GEMM", job, number_type], Family::Gemm)
}

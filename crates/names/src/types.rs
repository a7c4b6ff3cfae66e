//! Short spellings of template arguments: types of numbers, literals, classes and lambdas.

use crate::syntax::{self, Segment};

/// How far a search descends into nested template arguments.
pub const DEEPEST: usize = 8;

const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// `enum ggml_type`, by value. Gaps are types that were withdrawn.
const GGML_TYPES: &str = "f32 f16 q4_0 q4_1 4 5 q5_0 q5_1 q8_0 q8_1 q2_K q3_K q4_K q5_K q6_K q8_K \
    iq2_xxs iq2_xs iq3_xxs iq1_s iq4_nl iq3_s iq2_s iq4_xs i8 i16 i32 i64 f64 iq1_m bf16 31 32 33 \
    tq1_0 tq2_0 36 37 38 mxfp4 nvfp4 q1_0 q2_0";

/// The short name of a type of number, given without its namespace.
pub fn number_type_named(name: &str) -> Option<&'static str> {
    Some(match name {
        "float" => "float",
        "double" => "double",
        "bool" => "bool",
        "char" => "char",
        "short" => "short",
        "int" => "int",
        "long" | "long long" => "long",
        "signed char" => "int8",
        "unsigned char" => "uint8",
        "unsigned short" => "ushort",
        "unsigned int" => "uint",
        "unsigned long" | "unsigned long long" => "ulong",
        "__int128" => "int128",
        "unsigned __int128" => "uint128",
        "Half" | "half" | "__half" | "_Float16" | "half_t" => "fp16",
        "BFloat16" | "bfloat16_t" | "__bf16" | "hip_bfloat16" | "__hip_bfloat16"
        | "__nv_bfloat16" | "rocblas_bfloat16" => "bf16",
        "Float8_e4m3fn"
        | "Float8_e4m3fnuz"
        | "__hip_fp8_e4m3"
        | "__hip_fp8_e4m3_fnuz"
        | "__nv_fp8_e4m3"
        | "f8_fnuz_t"
        | "f8_ocp_t" => "fp8",
        "Float8_e5m2"
        | "Float8_e5m2fnuz"
        | "__hip_fp8_e5m2"
        | "__hip_fp8_e5m2_fnuz"
        | "__nv_fp8_e5m2"
        | "bf8_fnuz_t"
        | "bf8_ocp_t" => "bf8",
        "__half2" => "fp16x2",
        "__hip_bfloat162" | "__nv_bfloat162" => "bf16x2",
        "f4x2_pk_t" | "pk_float4_e2m1_t" | "fp4x2_t" => "fp4",
        _ => return None,
    })
}

/// A type without `const`, pointers and references.
fn pointee(mut text: &str) -> &str {
    loop {
        let bare = text.trim_end_matches(['*', '&', ' ']);
        let bare = bare.strip_suffix(" const").unwrap_or(bare);
        let bare = bare.strip_prefix("const ").unwrap_or(bare);
        if bare.len() == text.len() {
            return bare;
        }
        text = bare;
    }
}

/// The short name of a type of number, or of what a pointer to one points at.
pub fn number_type(argument: &str) -> Option<&'static str> {
    let bare = pointee(argument);
    if bare.len() > 64 {
        return None;
    }
    match bare.split_once('<') {
        Some((class, part)) if class.contains("complex") => match part {
            "float>" => Some("cfloat"),
            "double>" => Some("cdouble"),
            _ => None,
        },
        // PyTorch's kernels that only move elements know nothing of them but their size.
        Some((class, size)) if class.ends_with("::OpaqueType") => match syntax::number_in(size)? {
            1 => Some("1 byte"),
            2 => Some("2 bytes"),
            4 => Some("4 bytes"),
            8 => Some("8 bytes"),
            _ => None,
        },
        Some(_) => None,
        None => number_type_named(bare.rsplit(':').next()?),
    }
}

/// The value of a literal, without its cast or suffix.
pub fn literal(argument: &str) -> Option<&str> {
    let (cast, value) = match argument.strip_prefix('(') {
        Some(_) => argument.rsplit_once(')')?,
        None => ("", argument),
    };
    let digits = value.trim_end_matches(['u', 'l']);
    match (cast, digits.parse::<i128>()) {
        ("(ggml_type", Ok(index)) => {
            let name = GGML_TYPES.split(' ').nth(index.try_into().ok()?);
            name.or(Some(digits))
        }
        ("(char", Ok(code @ 65..=90)) => LETTERS.get(code as usize - 65..code as usize - 64),
        (_, Ok(_)) => Some(digits),
        _ => matches!(value, "true" | "false").then_some(value),
    }
}

/// Whether an argument is a class, a lambda or a function, which may say what a kernel does.
pub fn is_class(argument: &str) -> bool {
    argument != "void" && literal(argument).is_none() && number_type(argument).is_none()
}

/// The first type of number in a list, looking into nested lists as they come.
pub fn first_number_type(arguments: &str) -> Option<&'static str> {
    find_nested(arguments, DEEPEST, &number_type)
}

/// The first argument, in the order of reading, of which `pick` makes something.
pub fn find_nested<'a, T>(
    arguments: &'a str,
    depth: usize,
    pick: &impl Fn(&'a str) -> Option<T>,
) -> Option<T> {
    let deeper = depth.checked_sub(1)?;
    syntax::list(arguments).find_map(|argument| {
        pick(argument).or_else(|| {
            let mut segments = syntax::path(argument).into_iter();
            segments.find_map(|segment| find_nested(segment.arguments, deeper, pick))
        })
    })
}

/// A template argument in a word or two.
pub fn shorten(argument: &str) -> String {
    if let Some(value) = literal(argument) {
        return value.to_owned();
    }
    let stars = "*".repeat(argument[pointee(argument).len()..].matches('*').count());
    if let Some(name) = number_type(argument) {
        return format!("{name}{stars}");
    }
    let path = syntax::path(argument);
    match path.last() {
        Some(last) if last.name == "HIP_vector_type" => {
            last.arguments().map(shorten_flat).collect::<String>() + &stars
        }
        _ => callable(&path).unwrap_or_else(|| "…".to_owned()) + &stars,
    }
}

fn shorten_flat(argument: &str) -> &str {
    literal(argument).or(number_type(argument)).unwrap_or("")
}

/// Names a class, or a lambda by its function, as `advance::lambda2`. A lambda that only wraps
/// another, as those of an application's own `parallel_for` do, is named by that other.
pub fn callable<'a>(path: &[Segment<'a>]) -> Option<String> {
    let number = |path: &[Segment]| path.iter().find_map(|segment| segment.lambda);
    let mut path = path.to_vec();
    for _ in 0..DEEPEST {
        let mut inner = path[syntax::owner(&path)?].arguments().map(syntax::path);
        match inner.find(|inner| number(inner).is_some() && number(&path).is_some()) {
            Some(inner) => path = inner,
            None => break,
        }
    }
    let name = path[syntax::owner(&path)?].name;
    Some(match number(&path) {
        Some(number) => format!("{name}::lambda{number}"),
        None => name.to_owned(),
    })
}

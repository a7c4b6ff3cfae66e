//! Composable Kernel, in its first form (`ck`) and its second (`ck_tile`).

use crate::family::Family;
use crate::kernel::Kernel;
use crate::outline::Outline;
use crate::syntax::{self, Segment};
use crate::types;

/// `ck::kernel_gemm_xdl_cshuffle_v3<ck::GridwiseGemm_xdl_cshuffle_v3<…>, …>`
pub fn gridwise(kernel: &Kernel) -> Option<Outline> {
    kernel.is_in("ck").then_some(())?;
    let name = kernel.own.name.strip_prefix("kernel_")?;
    // What follows the operation is how it is done.
    let methods = ["_xdl", "_wmma", "_dl", "_multi", "_2lds"];
    let end = methods.iter().filter_map(|method| name.find(method)).min();
    let operation = match &name[..end.unwrap_or(name.len())] {
        _ if name.ends_with("bwd_weight") => "conv_bwd_weight",
        "gemm" => "GEMM",
        "batched_gemm" => "batched GEMM",
        "grouped_gemm" => "grouped GEMM",
        "moe_gemm" | "moe_mxgemm" => "MoE GEMM",
        other => other,
    };
    let family = match name.contains("gemm_softmax_gemm") {
        true => Some(Family::Attention),
        false => Family::of_words(operation),
    };
    let grid = (kernel.own.arguments().next()).and_then(|first| syntax::path(first).pop());
    let tile = grid.and_then(gridwise_tile).unwrap_or_default();
    let outline = Outline::new(&["CK", operation, input_type(kernel.own), &tile], family);
    Some(outline.with_hints(&[&layouts(kernel.own)]))
}

/// The tile is in the first long run of integers, after the size of the workgroup.
fn gridwise_tile(grid: Segment) -> Option<String> {
    let name = grid.name.to_lowercase();
    (name.contains("cshuffle") || name.contains("moegemm")).then_some(())?;
    let integer = |argument: &str| {
        let digits = argument.strip_prefix("(int)").unwrap_or(argument);
        digits.parse::<u32>().ok()
    };
    let arguments = Vec::from_iter(grid.arguments().map(integer));
    let run = arguments
        .split(Option::is_none)
        .find(|run| run.len() >= 8)?;
    let before_tile = match run[0]? {
        // The size of a block that shares a scale comes first.
        _ if name.contains("mx") => 2,
        // The three sides of such a block follow the workgroup's size.
        _ if name.contains("scale") => 4,
        // The number of prefetching stages comes first.
        ..=2 => 2,
        _ => 1,
    };
    let tile = &run[before_tile..];
    Some(format!("{}x{}x{}", tile[0]?, tile[1]?, tile[2]?))
}

/// `ck_tile::kentry<2, ck_tile::FmhaFwdKernel<…>, …>`
pub fn tile(kernel: &Kernel) -> Option<Outline> {
    (kernel.is_in("ck_tile") && kernel.own.name.starts_with("kentry")).then_some(())?;
    let is_tag = |name: &str| name.starts_with("gfx") || name.starts_with("kernel_attr");
    let classes = kernel.own.arguments().filter(|text| types::is_class(text));
    let real =
        (classes.filter_map(|text| syntax::path(text).pop())).find(|own| !is_tag(own.name))?;
    let operation = match real.name.replace("Kernel", "").as_str() {
        "Gemm" | "UniversalGemm" => "GEMM".to_owned(),
        "BatchedGemm" => "batched GEMM".to_owned(),
        "GroupedGemm" => "grouped GEMM".to_owned(),
        other => other.to_owned(),
    };
    let tile = shape_tile(real.arguments).unwrap_or_default();
    let family = Family::of_words(real.name).unwrap_or(Family::Other);
    let outline = Outline::new(&["CK", &operation, input_type(real), &tile], family);
    Some(outline.with_hints(&[&layouts(real)]))
}

/// A `TileGemmShape` or `TileFmhaShape` starts with a sequence of the tile's M, N and K.
fn shape_tile(arguments: &str) -> Option<String> {
    let shapes = ["TileGemmShape<", "TileFmhaShape<", "TileFmhaBwdShape<"];
    let (_, shape) = shapes.iter().find_map(|name| arguments.split_once(name))?;
    let sequence = syntax::path(syntax::list(shape).next()?).pop()?;
    let sides: Vec<&str> = sequence.arguments().map_while(types::literal).collect();
    Some(sides.get(..3)?.join("x"))
}

fn input_type(class: Segment) -> &'static str {
    let named = |argument| match argument {
        "_BitInt(8)" => Some("fp8"),
        "unsigned _BitInt(8)" => Some("bf8"),
        _ => match types::number_type(argument)? {
            // The library has long kept bfloat16 in this type.
            "ushort" => Some("bf16"),
            "float" => Some("fp32"),
            "double" => Some("fp64"),
            // These are indices, as in `integral_constant<int, 4>`.
            "int" | "long" | "bool" => None,
            other => Some(other),
        },
    };
    types::find_nested(class.arguments, types::DEEPEST, &named).unwrap_or("")
}

/// `RC` for a row-major A and a column-major B, as the library's own tools write it.
fn layouts(class: Segment) -> String {
    let layouts = class.arguments.split("gemm::").skip(1);
    let letters = layouts.filter(|rest| rest.starts_with("RowM") || rest.starts_with("ColumnM"));
    letters.take(2).map(|rest| &rest[..1]).collect()
}

//! The GEMMs and convolutions of cuBLAS and cuDNN, as traces from NVIDIA's GPUs name them.

use crate::family::Family;
use crate::outline::Outline;

/// `sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64_…` and
/// `cutlass_80_tensorop_bf16_s16816gemm_relu_bf16_128x64_64x6_tn_align8`
pub fn product(name: &str) -> Option<Outline> {
    (name.starts_with("cutlass") || name.contains("_xmma_")).then_some(())?;
    let fields = Vec::from_iter(name.split('_'));
    let operations = [
        ("fprop", "conv fwd", Family::Convolution),
        ("dgrad", "conv bwd", Family::Convolution),
        ("wgrad", "conv wrw", Family::Convolution),
        ("gemm", "GEMM", Family::Gemm),
    ];
    let (at, operation, family) = operations.iter().find_map(|(word, operation, family)| {
        let at = fields.iter().position(|field| field.ends_with(word))?;
        Some((at, operation, *family))
    })?;
    let types = [
        ("bf16", "bf16"),
        ("f16", "fp16"),
        ("tf32", "tf32"),
        ("f32", "fp32"),
        ("f64", "fp64"),
        ("e4m3", "fp8"),
        ("i8", "int8"),
        ("sgemm", "fp32"),
    ];
    let input = fields[at..].iter().find_map(|field| {
        let known = types.iter().find(|(start, _)| field.starts_with(start));
        known.map(|(_, name)| *name)
    });
    let is_tile = |field: &&str| {
        let mut sides = field.split('x');
        field.contains('x') && sides.all(|side| side.parse::<u16>().is_ok())
    };
    let mut shapes = fields
        .iter()
        .map(|field| field.trim_start_matches("tilesize"));
    let mut tile = shapes.find(is_tile)?.to_owned();
    // CUTLASS has the tile's depth in the next field, with the number of stages.
    if let Some((depth, _)) = shapes
        .next()
        .filter(is_tile)
        .and_then(|next| next.split_once('x'))
        && tile.matches('x').count() == 1
    {
        tile = format!("{tile}x{depth}");
    }
    let is_transposition = |field: &&&str| matches!(**field, "nn" | "nt" | "tn" | "tt");
    let transposition = fields.iter().find(is_transposition).unwrap_or(&"");
    let outline = Outline::new(&[operation, input.unwrap_or(""), &tile], family);
    Some(outline.with_hints(&[&transposition.to_uppercase()]))
}

//! Names that a compiler or a library's generator strings together from fields.

use crate::family::Family;
use crate::kernel::{self, Kernel};
use crate::outline::{AIM, Outline, cut};
use crate::words::Words;

/// Operations that compute nothing, and so are the first to go from a long name.
const VIEWS: &str = "to_copy unsafe_view view as_strided clone empty_like expand native permute \
    select slice split squeeze t transpose unsqueeze";

fn is_number(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
}

/// PyTorch's compiler writes `triton_KIND_fused_OPERATIONS_INDEX`. The operations are all that the
/// kernel has a part in, so a pointwise kernel that names a convolution only adds its bias.
pub fn inductor(kernel: &Kernel) -> Option<Outline> {
    let (kind, rest) = kernel.own.name.strip_prefix("triton_")?.split_once('_')?;
    let rest = rest.strip_prefix("fused_").unwrap_or(rest);
    let words = Words::of(rest);
    let (kind, family) = match kind {
        "poi" => ("elementwise", Family::Elementwise),
        "for" => ("foreach", Family::Elementwise),
        "red" | "per" if words.has_any("*norm softmax rsqrt") => ("reduce", Family::Norm),
        "red" | "per" => ("reduce", Family::Reduce),
        "spl" => ("scan", Family::Reduce),
        "tem" if words.has_any("mm bmm addmm baddbmm") => ("GEMM", Family::Gemm),
        "tem" if words.has_any("convolution") => ("conv", Family::Convolution),
        "tem" if words.has_any("flex attention") => ("attention", Family::Attention),
        "tem" => ("template", Family::Other),
        _ => return None,
    };
    // The index is how people find the kernel in the generated code.
    let (operations, index) = match rest.rsplit_once('_') {
        Some((operations, index)) if is_number(index) => (operations, index),
        _ => (rest, ""),
    };
    let mut operations = format!("_{operations}_");
    let room = AIM.saturating_sub("Triton   ".len() + kind.len() + index.len());
    if operations.len() > room + 2 {
        let without = |text: String, view| text.replace(&format!("_{view}_"), "_");
        let arithmetic = VIEWS.split(' ').fold(operations.clone(), without);
        if arithmetic.contains(char::is_alphabetic) {
            operations = arithmetic;
        }
    }
    let operations = Vec::from_iter(operations.split('_').filter(|word| !word.is_empty()));
    let parts = ["Triton", kind, &cut(&operations.join("_"), room), index];
    Some(Outline::new(&parts, family))
}

/// LLVM writes `__omp_offloading_DEVICE_FILE_FUNCTION_lLINE`, and Cray's Fortran
/// `FUNCTION$MODULE_$ck_LLINE_INDEX`.
pub fn openmp(kernel: &Kernel) -> Option<Outline> {
    let name = kernel.own.name;
    let (function, line) = match name.strip_prefix("__omp_offloading_") {
        Some(fields) => {
            let rest = fields.splitn(3, '_').nth(2)?;
            let (at, _) = (rest.rmatch_indices("_l")).find(|(at, _)| is_number(&rest[at + 2..]))?;
            (&rest[..at], &rest[at + 2..])
        }
        None => {
            let (scopes, line) = name.split_once("$ck_L")?;
            (scopes.split('$').next()?.trim_end_matches('_'), line)
        }
    };
    let line = line.split(|digit: char| !digit.is_ascii_digit()).next()?;
    // Flang's names are in lower case, with a capital for each kind of scope: `_QMmodulePsolve`.
    let function = match function.strip_prefix("_Q") {
        Some(scopes) => scopes.rsplit(char::is_uppercase).next()?,
        None => function,
    };
    let function = kernel::readable(function);
    let function = Kernel::parse(&function).own.name;
    let text = format!("{}:{line}", cut(function, AIM));
    let family = Family::of_words(function).unwrap_or(Family::Other);
    Some(Outline::new(&[&text], family))
}

/// `ncclDevKernel_AllReduce_Sum_bf16_RING_LL`. One kernel serves several algorithms and protocols,
/// so those in its name need not be the ones that ran.
pub fn nccl(kernel: &Kernel) -> Option<Outline> {
    let name = kernel.own.name;
    let fields = (name.strip_prefix("ncclDevKernel_")).or(name.strip_prefix("ncclKernel_"))?;
    let (operation, rest) = fields.split_once('_').unwrap_or((fields, ""));
    let is_method = |field: &&str| {
        let methods = [
            "RING", "TREE", "COLLNET", "DIRECT", "CHAIN", "NVLS", "PAT", "SIMPLE",
        ];
        methods.contains(field) || field.starts_with("LL")
    };
    // Only a reduction looks at the elements.
    let reduction = rest.split('_').filter(|_| operation.contains("Reduce"));
    let mut parts = vec!["NCCL", operation];
    parts.extend(reduction.filter(|field| !is_method(field) && *field != "t"));
    Some(Outline::new(&parts, Family::Collective))
}

/// MIOpen's convolutions in assembly: `igemm_fwd_gtcx3_nhwc_bf16_bx0_ex1_bt128x128x32_…` and
/// `miopenSp3AsmConv_v30_3_1_gfx9_fp32_f2x3_stride1`.
pub fn miopen(kernel: &Kernel) -> Option<Outline> {
    let fields = Vec::from_iter(kernel.own.name.split('_'));
    let starting = |starts: &[&str]| {
        let is_wanted = |field: &&&str| starts.iter().any(|start| field.starts_with(start));
        fields.iter().find(is_wanted).copied().unwrap_or("")
    };
    let (method, tile) = match fields[..] {
        ["igemm", direction @ ("fwd" | "bwd" | "wrw"), ..] => {
            (direction, starting(&["bt"]).trim_start_matches("bt"))
        }
        [first, _, ..] if first.starts_with("miopenSp3AsmConv") => {
            ("Winograd", starting(&["f2x", "f3x"]))
        }
        _ => return None,
    };
    let parts = ["conv", method, starting(&["fp", "bf", "int"]), tile];
    Some(Outline::new(&parts, Family::Convolution).with_hints(&[starting(&["nchw", "nhwc"])]))
}

/// The kernels with which HIP and OpenCL carry out calls such as `hipMemcpy` and `hipMemset`.
pub fn rocclr(kernel: &Kernel) -> Option<Outline> {
    let job = kernel.own.name.strip_prefix("__amd_rocclr_")?;
    let family = match Words::of(job).has_any("stream_ops batch_mem_op scheduler gws") {
        true => Family::Other,
        false => Family::Copy,
    };
    Some(Outline::new(&["runtime", job], family))
}

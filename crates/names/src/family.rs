//! The kinds of work that kernels do, and the words of a name that give each away.

use crate::words::Words;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Family {
    /// Communication between GPUs, sends and receives included.
    Collective,
    Copy,
    Attention,
    Gemm,
    Convolution,
    Random,
    Norm,
    Reduce,
    Elementwise,
    Other,
}

/// Libraries all of whose kernels communicate, as a word of a kernel's name or of its namespace.
const COMMUNICATION_LIBRARIES: &str = "nccl* rccl* msccl* rocshmem* nvshmem* roc_shmem quickreduce deep_ep mori userbuffers \
     kuserbuffers symmetric_memory";
const COLLECTIVES: &str = "all_reduce allreduce* all_gather allgather* reduce_scatter reducescatter* all_to_all \
     alltoall* all_2_all sendrecv cross_device_reduce multimem \
     ggml_cuda_ar_kernel ep_dispatch ep_combine";
/// With one of these, a collective's word is about the threads of one GPU, or about a step before
/// or after the exchange.
const LOCAL_WORK: &str = "warp_all* wave_all* block_all* dispatch_layout";

/// The first row that has one of a name's words decides. Convolutions come before GEMMs, since
/// most are implicit GEMMs. A plain `copy` comes after both, since it may say how one loads.
const WORDS: [(Family, &str); 10] = [
    (Family::Elementwise, "rope_norm masked_fill"),
    (
        Family::Copy,
        "memcpy memset reshape_and_cache concat_and_cache",
    ),
    (
        Family::Attention,
        "attn attention attend flash flashattn fattn fmha* mha mla sdpa bwd_kernel_dk_dv \
         bwd_kernel_dq bwd_kernel_fuse",
    ),
    (
        Family::Convolution,
        "conv convolution convolve igemm_fwd igemm_bwd igemm_wrw implicit_gemm fprop *dgrad \
         *wgrad winograd scudnn im_2_col im_2_d_2_col im_3_d_2_col col_2_im",
    ),
    (
        Family::Gemm,
        "*gemm gemmk gemmt *gemv* matmul mat_mul mat_mult matmult matrix_mul* \
         mul_mat bmm addmm scaled_mm flatmm nvjet wv_split_k llmm marlin fmoe fused_moe \
         split_kreduce split_k_reduce splitk_reduce",
    ),
    (
        Family::Copy,
        "copy scopy cpy fill cat concat sub_tensor_op_with_scalar",
    ),
    (
        Family::Random,
        "distribution rand randn random randperm rng rocrand hiprand curand philox xorwow",
    ),
    (
        Family::Norm,
        "*norm normalization rms bn_fw bn_bw bn_fwd bn_bwd ln_fwd ln_bwd *softmax soft_max \
         rowwise_moments gamma_beta",
    ),
    (
        Family::Reduce,
        "reduce reduction sum asum dot nrm_2 argmax argmin arg_max iamax iamin *sort sorting topk \
         top_k scan cumsum histogram",
    ),
    (
        Family::Elementwise,
        "elementwise pointwise eltwise unary binary_op bin_bcast add mul scale scal sscal hscal *axpy triad \
         activation relu gelu silu swiglu sigmoid tanh clamp dropout rope rotary quant quantize \
         dequant dequantize cast convert adam adamw op_tensor",
    ),
];

impl Family {
    /// Its name for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::Collective => "collective",
            Self::Copy => "copy and fill",
            Self::Attention => "attention",
            Self::Gemm => "GEMM",
            Self::Convolution => "convolution",
            Self::Random => "random",
            Self::Norm => "norm and softmax",
            Self::Reduce => "reduce and sort",
            Self::Elementwise => "elementwise",
            Self::Other => "other",
        }
    }

    /// The family that the words of an operation name. It is never `Collective`.
    pub(crate) fn of_words(name: &str) -> Option<Self> {
        (!name.is_empty()).then_some(())?;
        let words = Words::of(name);
        let row = WORDS.iter().find(|(_, patterns)| words.has_any(patterns));
        row.map(|(family, _)| *family)
    }

    /// The function's own name counts before its namespaces.
    pub(crate) fn of_function(name: &str, namespaces: &str) -> Self {
        let (own, around) = (Words::of(name), Words::of(namespaces));
        let communicates = own.has_any(COMMUNICATION_LIBRARIES)
            || around.has_any(COMMUNICATION_LIBRARIES)
            || own.has_any(COLLECTIVES);
        if communicates && !own.has_any(LOCAL_WORK) {
            return Self::Collective;
        }
        // aiter's paged attention. Elsewhere these two letters mean other things.
        if around.has_any("aiter") && own.has_any("pa") {
            return Self::Attention;
        }
        // A library of GEMMs, such as `fbgemm_gpu`, has many other kernels.
        let is_nameless = name.eq_ignore_ascii_case("kernel");
        let of_namespace = || {
            let family = Self::of_words(namespaces)?;
            (is_nameless || matches!(family, Self::Attention | Self::Random)).then_some(family)
        };
        let family = Self::of_words(name).or_else(of_namespace);
        family.unwrap_or(Self::Other)
    }
}

//! What kind of work an instruction is, by its name.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum InstructionClass {
    Vector,
    Matrix,
    VectorMemory,
    Scratch,
    Lds,
    Scalar,
    ScalarMemory,
    Branch,
    Wait,
    Barrier,
    Other,
}

impl InstructionClass {
    pub fn of(text: &str) -> Self {
        let starts = |any: &[&str]| any.iter().any(|start| text.starts_with(start));
        match () {
            () if starts(&["v_mfma", "v_smfmac", "v_wmma", "v_swmmac"]) => Self::Matrix,
            () if starts(&["v_"]) => Self::Vector,
            () if starts(&["global_", "flat_", "buffer_", "tbuffer_", "image_"]) => {
                Self::VectorMemory
            }
            () if starts(&["scratch_"]) => Self::Scratch,
            () if starts(&["ds_"]) => Self::Lds,
            () if starts(&[
                "s_load",
                "s_buffer_",
                "s_store",
                "s_atomic",
                "s_dcache",
                "s_memtime",
                "s_memrealtime",
            ]) =>
            {
                Self::ScalarMemory
            }
            () if starts(&["s_branch", "s_cbranch", "s_setpc", "s_swappc", "s_call"]) => {
                Self::Branch
            }
            () if starts(&["s_wait"]) => Self::Wait,
            () if starts(&["s_barrier"]) => Self::Barrier,
            () if starts(&["s_nop", "s_endpgm", "s_sleep", "s_code_end", "s_delay_alu"]) => {
                Self::Other
            }
            () if starts(&["s_"]) => Self::Scalar,
            () => Self::Other,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::VectorMemory => "vector memory",
            Self::ScalarMemory => "scalar memory",
            Self::Lds => "LDS",
            other => other.into(),
        }
    }
}

// Kernels whose metadata was written by hand, as Tensile's is: it counts only the VGPRs, and has no
// .agpr_count.
.amdgcn_target "amdgcn-amd-amdhsa--gfx942"

.macro kernel name, vgprs, agprs
  .text
  .globl \name
  .p2align 8
  .type \name, @function
\name:
  s_endpgm
  .rodata
  .p2align 6
  .amdhsa_kernel \name
    .amdhsa_next_free_vgpr \vgprs + \agprs
    .amdhsa_accum_offset \vgprs
    .amdhsa_next_free_sgpr 40
  .end_amdhsa_kernel
.endm

kernel late, 256, 256
// The compiler, too, allocates 176 registers to keep a third wave out.
kernel like_padding, 112, 64
kernel plain, 64, 0

.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.target: amdgcn-amd-amdhsa--gfx942
amdhsa.kernels:
  - {.name: late, .symbol: late.kd, .vgpr_count: 256, .sgpr_count: 40, .wavefront_size: 64, .max_flat_workgroup_size: 256,
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .kernarg_segment_size: 0, .kernarg_segment_align: 8}
  - {.name: like_padding, .symbol: like_padding.kd, .vgpr_count: 112, .sgpr_count: 40, .wavefront_size: 64, .max_flat_workgroup_size: 256,
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .kernarg_segment_size: 0, .kernarg_segment_align: 8}
  - {.name: plain, .symbol: plain.kd, .vgpr_count: 64, .sgpr_count: 40, .wavefront_size: 64, .max_flat_workgroup_size: 256,
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .kernarg_segment_size: 0, .kernarg_segment_align: 8}
.end_amdgpu_metadata

//! Finds the library that a kernel is from.

use super::{any, composable_kernel, generated, loops, nvidia, primitives, pytorch, tensile};
use crate::kernel::Kernel;
use crate::outline::Outline;

const LIBRARIES: [fn(&Kernel) -> Option<Outline>; 14] = [
    tensile::gemm,
    pytorch::operation,
    composable_kernel::gridwise,
    composable_kernel::tile,
    primitives::algorithm,
    loops::kokkos,
    loops::raja,
    generated::inductor,
    generated::openmp,
    generated::nccl,
    generated::miopen,
    generated::rocclr,
    |kernel| nvidia::product(kernel.own.name),
    any::entry_point,
];

pub fn outline(kernel: &Kernel) -> Outline {
    let known = LIBRARIES.iter().find_map(|library| library(kernel));
    known.unwrap_or_else(|| any::function(kernel))
}

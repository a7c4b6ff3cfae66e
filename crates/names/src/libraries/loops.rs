//! Kokkos and RAJA, whose kernels run a loop's body that the application wrote.

use crate::family::Family;
use crate::kernel::Kernel;
use crate::outline::{Outline, TOLERATED, typed, width};
use crate::{syntax, types};

/// The outermost namespaces of what is not the application's code.
const FRAMEWORKS: [&str; 10] = [
    "std",
    "Kokkos",
    "RAJA",
    "camp",
    "rocprim",
    "hipcub",
    "thrust",
    "cub",
    "cuda",
    "at_cuda_detail",
];

fn is_framework(path: &[syntax::Segment]) -> bool {
    path.first().is_none_or(|outermost| {
        FRAMEWORKS.contains(&outermost.name) || outermost.name.starts_with("__nv_")
    })
}

/// The first lambda of the application's among some template arguments.
pub fn users_code(arguments: &str) -> Option<String> {
    (arguments.contains("lambda") || arguments.contains("$_")).then_some(())?;
    types::find_nested(arguments, types::DEEPEST, &|argument| {
        let path = syntax::path(argument);
        let is_lambda = path.iter().any(|segment| segment.lambda.is_some());
        (is_lambda && !is_framework(&path)).then(|| types::callable(&path))?
    })
}

/// The first class of the application's among some template arguments.
pub fn users_class(arguments: &str, depth: usize) -> Option<String> {
    types::find_nested(arguments, depth, &|argument| {
        let path = syntax::path(argument);
        (types::is_class(argument) && !is_framework(&path)).then(|| types::callable(&path))?
    })
}

/// `hip_parallel_launch_local_memory<ParallelFor<BODY, RangePolicy<HIP, TAG>, HIP>>`
pub fn kokkos(kernel: &Kernel) -> Option<Outline> {
    (kernel.is_in("Kokkos") && kernel.own.name.contains("_parallel_launch_")).then_some(())?;
    let driver = syntax::path(kernel.own.arguments().next()?).pop()?;
    let (pattern, family) = match driver.name {
        "ParallelFor" => ("for", Family::Other),
        "ParallelReduce" => ("reduce", Family::Reduce),
        "ParallelScan" | "ParallelScanWithTotal" => ("scan", Family::Reduce),
        other => (other, Family::Other),
    };
    let mut arguments = driver.arguments();
    let mut body = syntax::path(arguments.next()?);
    if let Some(combined) = body
        .last()
        .filter(|own| own.name.starts_with("CombinedFunctor"))
    {
        body = syntax::path(combined.arguments().next()?);
    }
    let own = body[syntax::owner(&body)?];
    let of_views = match own.name {
        "ViewValueFunctor" => "initialize",
        "ViewFill" => "fill",
        "ViewCopy" => "deep_copy",
        _ => "",
    };
    if is_framework(&body) && !of_views.is_empty() {
        let operation = typed(of_views, types::first_number_type(own.arguments));
        return Some(Outline::new(&["Kokkos", &operation], Family::Copy));
    }
    let wrapped = is_framework(&body).then(|| users_code(own.arguments));
    let mut code = wrapped.flatten().or_else(|| types::callable(&body))?;
    // A class with several loops has a tag for each, which the policy names.
    let policy = arguments.next().and_then(|text| syntax::path(text).pop());
    if let Some(tag) = policy.and_then(|policy| users_class(policy.arguments, 1)) {
        let both = format!("{code} {tag}");
        let fits = "Kokkos  ".len() + pattern.len() + width(&both) <= TOLERATED;
        code = if fits { both } else { tag };
    }
    let family = Family::of_words(&code).unwrap_or(family);
    Some(Outline::new(&["Kokkos", pattern, &code], family))
}

/// `RAJA::policy::hip::impl::forall_hip_kernel<POLICY, ITERATOR, BODY, …>` and its kin.
pub fn raja(kernel: &Kernel) -> Option<Outline> {
    kernel.is_in("RAJA").then_some(())?;
    let pattern = match kernel.own.name {
        name if name.starts_with("forall") => "forall",
        name if name.starts_with("launch") => "launch",
        name if name.contains("KernelLauncher") => "kernel",
        _ => return None,
    };
    let arguments = kernel.own.arguments;
    let code = users_code(arguments).or_else(|| users_class(arguments, types::DEEPEST))?;
    let family = Family::of_words(&code).unwrap_or(Family::Other);
    Some(Outline::new(&["RAJA", pattern, &code], family))
}

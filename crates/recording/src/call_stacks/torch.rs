//! PyTorch's names for operators, from the names of its C++ functions.

use super::stacks::Frame;

/// The words of the commonest overloads whose names begin in lower case, as in `to.dtype_layout`.
#[rustfmt::skip]
const OVERLOADS: [&str; 16] = [
    "out", "grad_input", "int", "vec", "dtype", "dtype_layout", "device", "other", "self",
    "memory_format", "tensor_lr", "correction", "src", "value", "dim", "input",
];
/// Operators whose own names end in such a word.
const WHOLE: [&str; 3] = ["unique_dim", "take_along_dim", "norm_except_dim"];
/// The nodes of the backward pass that PyTorch does not generate.
const WRITTEN_NODES: [&str; 3] = ["AccumulateGrad", "CopyBackwards", "CopySlices"];

/// The C++ name of `add_.Tensor` is `add__Tensor`, and PyTorch's own profiler calls it `add_`.
fn without_overload(name: &str) -> &str {
    let capital = name
        .match_indices('_')
        .find(|(at, _)| name[at + 1..].starts_with(char::is_uppercase));
    let mut name = capital.map_or(name, |(at, _)| &name[..at]);
    while let Some(rest) = OVERLOADS
        .iter()
        .find_map(|word| name.strip_suffix(word)?.strip_suffix('_'))
        .filter(|rest| !rest.is_empty() && !WHOLE.contains(&name))
    {
        name = rest;
    }
    name
}

/// The node of the backward pass that these frames run, or else their outermost operator. `frames`
/// has the outermost first.
pub fn operator(frames: &[Frame]) -> Option<String> {
    let between = |start: &'static str, end: &'static str| {
        let rests = frames
            .iter()
            .filter_map(move |frame| frame.function.strip_prefix(start));
        let names = rests.filter_map(move |rest| Some(rest.split_once(end)?.0));
        names.filter(|name| !name.contains(['(', ':']))
    };
    let backward = between("torch::autograd::generated::", "::apply(")
        .chain(between("torch::autograd::", "::apply(").filter(|it| WRITTEN_NODES.contains(it)))
        .map(str::to_owned);
    let forward =
        between("at::_ops::", "::call(").map(|name| format!("aten::{}", without_overload(name)));
    backward.chain(forward).next()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is an operator and its overload in PyTorch's native_functions.yaml.
    #[test]
    fn an_operator_is_named_without_its_overload() {
        let all = "add.Tensor add_.Tensor to.dtype_layout sum.dim_IntList mean.dim mm. copy_. \
                   softmax.int div.Tensor_mode gelu_backward.grad_input _fused_adamw_.tensor_lr \
                   take_along_dim. where.self layer_norm. mm.dtype_out";
        for (operator, overload) in all.split(' ').filter_map(|it| it.split_once('.')) {
            let in_cpp = format!(
                "{operator}{}{overload}",
                ["_", ""][usize::from(overload.is_empty())]
            );
            assert_eq!(without_overload(&in_cpp), operator);
        }
    }
}

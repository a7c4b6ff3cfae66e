//! Each sampled kernel's hottest lines and instructions.

use console::truncate_str;
use report::units::{counted, percent};
use report::{PcMetrics, SampledKernel, Waves};

use super::unshown;
use crate::terminal::table;

const SHOWN_KERNELS: usize = 5;
/// Of lines, and of instructions: as a rule, and for a kernel that is shown in full.
const SHOWN_ROWS: [usize; 2] = [5, 20];
const WIDEST_CODE: usize = 52;

pub fn render(sampled: &PcMetrics, is_close_up: bool) -> String {
    let shown = SHOWN_ROWS[usize::from(is_close_up)];
    let kernels = sampled.kernels.iter().take(SHOWN_KERNELS);
    let kernels = kernels.map(|kernel| of_kernel(kernel, sampled.all.samples, shown));
    let invalid = (sampled.invalid > 0).then(|| {
        format!(
            "The GPU marked {} as invalid.\n",
            counted(sampled.invalid, "more sample", "more samples")
        )
    });
    Vec::from_iter(kernels).join("\n")
        + &unshown::more(sampled.kernels.len(), SHOWN_KERNELS, "sampled kernels")
        + &invalid.unwrap_or_default()
}

fn of_kernel(kernel: &SampledKernel, all_samples: u64, shown: usize) -> String {
    let whole = kernel.waves.samples;
    let share = |samples: u64, whole: u64| percent(samples as f64, whole as f64);
    let mut text = format!(
        "Inside {}: {} ({})",
        kernel.name,
        counted(whole, "PC sample", "PC samples"),
        share(whole, all_samples)
    );
    text.extend(
        kernel
            .waves
            .issued
            .map(|issued| format!(", {} of them stalled", share(whole - issued, whole))),
    );
    text += "\n";
    let row = |waves: &Waves, place: String, code: &str| {
        let activity =
            waves
                .mostly
                .as_ref()
                .map(|words| match waves.mostly_samples == waves.samples {
                    true => words.clone(),
                    false => format!("{words} ({})", share(waves.mostly_samples, waves.samples)),
                });
        let code = Vec::from_iter(code.split_whitespace()).join(" ");
        let code = truncate_str(&code, WIDEST_CODE, "...").replace(char::is_control, " ");
        vec![
            share(waves.samples, whole),
            waves.samples.to_string(),
            place,
            code,
            activity.unwrap_or_default(),
        ]
    };
    let lines = kernel.lines.iter().take(shown).map(|line| {
        row(
            &line.waves,
            line.short_place.clone(),
            line.source.as_deref().unwrap_or(""),
        )
    });
    let instructions = kernel.instructions.iter().take(shown).map(|it| {
        let address = it.address.map(|address| format!("at {address:#x}"));
        let place = address
            .into_iter()
            .chain(it.line.map(|line| format!("line {line}")));
        row(&it.waves, Vec::from_iter(place).join(", "), &it.text)
    });
    for (rows, code) in [
        (Vec::from_iter(lines), "Source"),
        (instructions.collect(), "Instruction"),
    ] {
        if !rows.is_empty() {
            text += &table::align(&["Share", "Samples", "Where", code, "A wave there"], &rows);
        }
    }
    text
}

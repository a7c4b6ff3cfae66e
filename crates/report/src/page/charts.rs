//! A kernel's charts, as SVG. They hold numbers only, never a user's text.

use codeobj::Needs;
use plotters::prelude::*;
use recording::BUCKETS_PER_DOUBLING;

use crate::metrics::KernelMetrics;
use crate::units::duration;

const SIZE: (u32, u32) = (340, 170);
const BLUE: RGBColor = RGBColor(47, 111, 176);
const ORANGE: RGBColor = RGBColor(217, 107, 31);

type Chart<'a, 'b> = ChartContext<
    'a,
    SVGBackend<'b>,
    Cartesian2d<plotters::coord::types::RangedCoordf64, plotters::coord::types::RangedCoordf64>,
>;

fn chart(
    x: std::ops::Range<f64>,
    top: f64,
    [x_name, y_name]: [&str; 2],
    x_label: fn(&f64) -> String,
    draw: impl FnOnce(&mut Chart) -> Option<()>,
) -> Option<String> {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
    let mut chart = ChartBuilder::on(&area)
        .margin(8)
        .margin_right(24)
        .x_label_area_size(36)
        .y_label_area_size(52)
        .build_cartesian_2d(x, 0.0..top)
        .ok()?;
    let whole = |value: &f64| {
        if value.fract() == 0.0 {
            format!("{value}")
        } else {
            String::new()
        }
    };
    let mut mesh = chart.configure_mesh();
    mesh.disable_mesh()
        .x_labels(5)
        .y_labels(5)
        .label_style(("sans-serif", 14))
        .x_desc(x_name)
        .y_desc(y_name)
        .x_label_formatter(&x_label)
        .y_label_formatter(&whole)
        .draw()
        .ok()?;
    draw(&mut chart)?;
    area.present().ok()?;
    drop((chart, area));
    Some(svg)
}

fn histogram(kernel: &KernelMetrics) -> Option<String> {
    let place = |time: u64| {
        ((time.max(1) as f64).log2() * BUCKETS_PER_DOUBLING).round() / BUCKETS_PER_DOUBLING
    };
    let first = place(kernel.histogram.first()?.0);
    let last = place(kernel.histogram.last()?.0);
    let top = kernel.histogram.iter().map(|(_, calls)| *calls).max()? as f64;
    chart(
        first - 1.0..last + 1.25,
        1.1 * top,
        ["Duration", "Calls"],
        |power| duration(power.exp2()),
        |chart| {
            let bar = |(time, calls): &(u64, u64)| {
                Rectangle::new(
                    [
                        (place(*time), 0.0),
                        (place(*time) + 0.9 / BUCKETS_PER_DOUBLING, *calls as f64),
                    ],
                    BLUE.filled(),
                )
            };
            chart
                .draw_series(kernel.histogram.iter().map(bar))
                .ok()
                .map(drop)
        },
    )
}

/// Occupancy as one need runs from 0 to `most`, with a dot where the kernel is.
fn occupancy(
    needs: Needs,
    name: &str,
    most: u32,
    step: usize,
    need: fn(&mut Needs) -> &mut u32,
) -> Option<String> {
    let now = needs.occupancy()?;
    let own = *need(&mut needs.clone());
    let mut points: Vec<(f64, f64)> = Vec::new();
    for amount in (0..=most.max(own).min(1 << 19)).step_by(step) {
        let mut changed = needs;
        *need(&mut changed) = amount;
        let at = f64::from(amount);
        let waves = f64::from(changed.occupancy()?.waves);
        match points.last().copied() {
            Some((_, before)) if before == waves && amount < most => {}
            Some((_, before)) => points.extend([
                (at - step as f64, before),
                (at - step as f64, waves),
                (at, waves),
            ]),
            None => points.push((at, waves)),
        }
    }
    chart(
        0.0..f64::from(most.max(own)),
        f64::from(now.most) + 0.5,
        [name, "Waves per SIMD"],
        |amount| format!("{amount}"),
        |chart| {
            chart
                .draw_series(LineSeries::new(points, BLUE.stroke_width(2)))
                .ok()?;
            chart
                .draw_series([Circle::new(
                    (f64::from(own), f64::from(now.waves)),
                    4,
                    ORANGE.filled(),
                )])
                .ok()
                .map(drop)
        },
    )
}

pub fn of_kernel(kernel: &KernelMetrics) -> Vec<String> {
    let by_registers = kernel.needs.and_then(|needs| {
        let (name, most) = if needs.arch.has_unified_registers() {
            ("VGPRs and AGPRs", 512)
        } else {
            ("VGPRs", 256)
        };
        let as_vgprs = Needs {
            vgprs: needs.vector_registers(),
            agprs: 0,
            ..needs
        };
        occupancy(as_vgprs, name, most, 4, |needs| &mut needs.vgprs)
    });
    let by_lds = kernel.needs.and_then(|needs| {
        occupancy(needs, "LDS bytes", 64 << 10, 512, |needs| {
            &mut needs.lds_bytes
        })
    });
    [histogram(kernel), by_registers, by_lds]
        .into_iter()
        .flatten()
        .collect()
}

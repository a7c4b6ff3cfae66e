//! Figures for people.

pub fn duration(nanoseconds: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    let (scale, unit) = units
        .into_iter()
        .find(|(scale, _)| nanoseconds.abs() >= *scale)
        .unwrap_or((1.0, "ns"));
    format!("{:.1} {unit}", nanoseconds / scale)
}

pub fn percent(part: f64, whole: f64) -> String {
    format!(
        "{:.1}%",
        if whole > 0.0 {
            100.0 * part / whole
        } else {
            0.0
        }
    )
}

/// A counter's value.
pub fn figure(value: f64) -> String {
    match value.abs() {
        size if size.fract() == 0.0 || size >= 1000.0 => format!("{value:.0}"),
        size if size >= 0.1 => format!("{value:.2}"),
        _ => format!("{value:.1e}"),
    }
}

#[test]
fn a_figure_keeps_its_leading_digits_at_any_size() {
    let durations = [999.0, 1500.0, -2_340_000.0, 61e9].map(duration);
    assert_eq!(durations, ["999.0 ns", "1.5 us", "-2.3 ms", "61.0 s"]);
    assert_eq!(
        [64.0, 1234.56, 0.126, 0.00034].map(figure),
        ["64", "1235", "0.13", "3.4e-4"]
    );
}

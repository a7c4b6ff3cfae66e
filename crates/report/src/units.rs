//! Figures for people.

/// A number of at least 1 with three significant digits or more.
fn digits(value: f64) -> String {
    if value.abs() < 9.995 {
        format!("{value:.2}")
    } else {
        format!("{value:.1}")
    }
}

pub fn duration(nanoseconds: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    let mut fitting = units
        .iter()
        .filter(|(scale, _)| nanoseconds.abs() >= *scale);
    match fitting.next() {
        Some((scale, unit)) => format!("{} {unit}", digits(nanoseconds / scale)),
        None => format!("{nanoseconds:.0} ns"),
    }
}

/// A count with a decimal prefix before its unit, as in `8.39 MB` and `137.4 GFLOP`.
pub fn amount(count: f64, unit: &str) -> String {
    let prefixes = [(1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    match prefixes.iter().find(|(scale, _)| count.abs() >= *scale) {
        Some((scale, prefix)) => format!("{} {prefix}{unit}", digits(count / scale)),
        None => format!("{count:.0} {unit}"),
    }
}

/// So many of `unit` in a nanosecond, as in `1.45 TB/s`.
pub fn rate(per_nanosecond: f64, unit: &str) -> String {
    amount(per_nanosecond * 1e9, &format!("{unit}/s"))
}

/// A share that is not 0 never reads as 0.
pub fn percent(part: f64, whole: f64) -> String {
    let percent = if whole > 0.0 {
        100.0 * part / whole
    } else {
        0.0
    };
    if percent > 0.0 && percent < 0.05 {
        return "<0.1%".to_owned();
    }
    format!("{percent:.1}%")
}

/// A count with its noun, as in `1 kernel` and `1,024 kernels`.
pub fn counted(count: u64, singular: &str, plural: &str) -> String {
    let noun = if count == 1 { singular } else { plural };
    format!("{} {noun}", indicatif::HumanCount(count))
}

/// Some things in a sentence, as in `a, b and c`.
pub fn listed(items: &[String]) -> String {
    match items {
        [before @ .., last] if !before.is_empty() => format!("{} and {last}", before.join(", ")),
        _ => items.concat(),
    }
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
    assert_eq!(durations, ["999 ns", "1.50 us", "-2.34 ms", "61.0 s"]);
    assert_eq!(
        [64.0, 1234.56, 0.126, 0.00034].map(figure),
        ["64", "1235", "0.13", "3.4e-4"]
    );
    assert_eq!(
        [amount(8_388_608.0, "B"), rate(1448.9, "B")],
        ["8.39 MB", "1.45 TB/s"]
    );
    assert_eq!(
        [0.0, 0.01, 1.0].map(|part| percent(part, 100.0)),
        ["0.0%", "<0.1%", "1.0%"]
    );
}

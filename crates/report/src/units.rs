//! Figures for people.

fn three_digits(value: f64) -> String {
    let decimals = match value.abs() {
        ..0.09995 => 4,
        0.09995..0.9995 => 3,
        0.9995..9.995 => 2,
        9.995..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

/// A value in three significant digits, with the name of the largest scale that it reaches.
fn scaled(value: f64, scales: &[(f64, &str)]) -> Option<String> {
    let (scale, name) = scales
        .iter()
        .find(|(scale, _)| value.abs() >= 0.9995 * scale)?;
    Some(format!("{} {name}", three_digits(value / scale)))
}

pub fn duration(nanoseconds: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    scaled(nanoseconds, &units).unwrap_or_else(|| format!("{nanoseconds:.0} ns"))
}

/// A count with a decimal prefix before its unit, as in `8.39 MB` and `137 GFLOP`.
pub fn amount(count: f64, unit: &str) -> String {
    let prefixes = [(1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    scaled(count, &prefixes).unwrap_or_else(|| format!("{count:.0} ")) + unit
}

pub fn energy(joules: f64) -> String {
    let units = [
        (1e9, "GJ"),
        (1e6, "MJ"),
        (1e3, "kJ"),
        (1.0, "J"),
        (1e-3, "mJ"),
    ];
    scaled(joules, &units).unwrap_or_else(|| format!("{:.0} uJ", joules * 1e6))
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
    match percent.abs() {
        0.0 => "0%".to_owned(),
        ..0.01 => "<0.01%".to_owned(),
        _ => three_digits(percent) + "%",
    }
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
    let durations = [999.0, 1_949_079.0, -234_400.0, 999_700.0, 61e9].map(duration);
    assert_eq!(
        durations,
        ["999 ns", "1.95 ms", "-234 us", "1.00 ms", "61.0 s"]
    );
    assert_eq!(
        [64.0, 1234.56, 0.126, 0.00034].map(figure),
        ["64", "1235", "0.13", "3.4e-4"]
    );
    assert_eq!(
        [amount(8_388_608.0, "B"), rate(1448.9, "B")],
        ["8.39 MB", "1.45 TB/s"]
    );
    assert_eq!(
        [0.0, 0.001, 0.5, 1.0, 102.0].map(|part| percent(part, 100.0)),
        ["0%", "<0.01%", "0.500%", "1.00%", "102%"]
    );
}

//! Numbers as rocprofv3 writes them.

/// As C's `%.*e`, whose exponent has a sign and two digits.
pub fn scientific(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$e}");
    match text
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text,
    }
}

/// Six decimals from 1 up, else scientific.
pub fn fixed(value: f64) -> String {
    if value >= 1.0 {
        format!("{value:.6}")
    } else {
        scientific(value, 8)
    }
}

/// A mean or a deviation in a file of statistics.
pub fn statistic(value: f64) -> String {
    if value > 0.01 {
        format!("{value:.6}")
    } else {
        scientific(value, 8)
    }
}

/// A share in a file of statistics.
pub fn percentage(value: f64) -> String {
    match value {
        1.0.. => format!("{value:.2}"),
        _ if value > 0.01 => format!("{value:.4}"),
        _ => scientific(value, 3),
    }
}

#[test]
fn an_exponent_is_written_as_printf_writes_it() {
    // printf '%.3e' 1234.5678 0.00012 0 1e-120
    let texts = [1234.5678, 0.00012, 0.0, 1e-120].map(|value| scientific(value, 3));
    assert_eq!(texts, ["1.235e+03", "1.200e-04", "0.000e+00", "1.000e-120"]);
}

//! Numbers as a spreadsheet shows them, with marks between thousands and either decimal mark.

const MARKS: [char; 2] = ['.', ','];
/// These only ever stand between thousands.
const SPACES: [char; 3] = [' ', '\'', '’'];

fn is_group_mark(mark: char) -> bool {
    MARKS.contains(&mark) || SPACES.contains(&mark)
}

/// A whole number, which may have marks between thousands and a fraction of zeros.
pub fn whole(text: &str) -> Option<u64> {
    let groups: Vec<&str> = text.split(is_group_mark).collect();
    match groups[..] {
        [ref before @ .., fraction]
            if fraction.len() != 3 && fraction.bytes().all(|digit| digit == b'0') =>
        {
            before
                .iter()
                .skip(1)
                .all(|group| group.len() == 3)
                .then(|| before.concat())
        }
        _ => groups[1..]
            .iter()
            .all(|group| group.len() == 3)
            .then(|| groups.concat()),
    }?
    .parse()
    .ok()
}

/// A number as programs print it, if no spreadsheet could have meant another by it. That spares
/// most cells the search for marks.
pub fn plain(text: &str) -> Option<f64> {
    let could_group = text.len() > 4 && text.as_bytes()[text.len() - 4] == b'.';
    let value: f64 = text.parse().ok()?;
    (value.is_finite() && !could_group).then_some(value)
}

/// The whole number nearest to one that has no exponent, if its spelling leaves no doubt. A float
/// would change the last digits of a time from a host that has been up for months.
pub fn rounded(text: &str) -> Option<u64> {
    let fraction = decimal_mark(text).and_then(|mark| text.split_once(mark));
    match fraction {
        _ if text.contains(['e', 'E']) => None,
        Some((before, after)) => whole(before)?.checked_add(u64::from(after >= "5")),
        None => whole(text),
    }
}

/// The step of the last digit of a number with an exponent, such as 10 for `1.25E+3`.
pub fn last_digit_step(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['e', 'E'])?;
    let decimals = digits.split_once(MARKS).map_or(0, |(_, after)| after.len());
    Some(
        10f64.powi(
            exponent
                .parse::<i32>()
                .ok()?
                .saturating_sub(decimals as i32),
        ),
    )
}

/// The decimal mark that a number's spelling shows. The mark in `1,216` could be for either.
pub fn decimal_mark(text: &str) -> Option<char> {
    let last = text.chars().rfind(|mark| MARKS.contains(mark))?;
    let other = if last == '.' { ',' } else { '.' };
    let (before, after) = text.trim_start_matches(['-', '+']).rsplit_once(last)?;
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let could_group = (1..=3).contains(&before.len())
        && !before.starts_with('0')
        && after.len() == 3
        && is_digits(before)
        && is_digits(after);
    let mark = if before.contains(last) { other } else { last };
    (!could_group && real(text, mark).is_some()).then_some(mark)
}

pub fn real(text: &str, decimal_mark: char) -> Option<f64> {
    let (before, after) = text.split_once(decimal_mark).unwrap_or((text, ""));
    let mut groups = before.split(is_group_mark);
    let first = groups.next()?.to_owned();
    let digits = groups.try_fold(first, |all, group| (group.len() == 3).then(|| all + group))?;
    if after.is_empty() {
        digits.parse()
    } else {
        format!("{digits}.{after}").parse()
    }
    .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spelling_shows_its_decimal_mark_or_does_not() {
        for (text, mark, value) in [
            ("12,5", ',', 12.5),
            ("0.216", '.', 0.216),
            ("1216,000", ',', 1216.0),
            ("-1,216,000", '.', -1_216_000.0),
            ("1.216,5", ',', 1216.5),
            ("1 216,500", ',', 1216.5),
            ("1,2e3", ',', 1200.0),
        ] {
            assert_eq!(
                (decimal_mark(text), real(text, mark)),
                (Some(mark), Some(value)),
                "{text}"
            );
        }
        for text in ["1,216", "-12.500", "1216", "10.0.0.1", "a,b"] {
            assert_eq!(decimal_mark(text), None, "{text}");
        }
        assert_eq!(
            ['.', ','].map(|mark| real("1,216", mark)),
            [Some(1216.0), Some(1.216)]
        );
    }

    #[test]
    fn a_large_time_keeps_every_digit() {
        let all = [
            "13386742234691895",
            "13,386,742,234,691,895",
            "13386742234691895.125",
            "13.386.742.234.691.894,5",
        ];
        assert_eq!(all.map(rounded), [Some(13_386_742_234_691_895); 4]);
    }

    #[test]
    fn a_whole_number_may_have_groups_and_a_fraction_of_zeros() {
        let all = [
            "1,216",
            "1.216",
            "1'216",
            "1216.0",
            "1,216.00",
            "1216,000000",
        ];
        assert_eq!(all.map(whole), [Some(1216); 6]);
        assert_eq!(
            ["12.5", "-3", "1,21", "x", "0."].map(whole),
            [None, None, None, None, Some(0)]
        );
    }
}

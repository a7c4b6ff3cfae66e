//! Values whose type differs between releases, and events that are not quite JSON.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::Deserialize;
use serde_json::value::RawValue;

/// A value of any type, or a missing one. A number may be written as a string.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub struct Loose<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Loose<'a> {
    /// Without a string's quotes, but with its escapes.
    pub fn spelling(self) -> &'a str {
        self.0.map_or("", |raw| raw.get().trim_matches('"'))
    }

    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0?.get()).ok()
    }

    /// Empty for anything but a string.
    pub fn text(self) -> Cow<'a, str> {
        let unescaped = self.parse::<&str>().map(Cow::Borrowed);
        unescaped.unwrap_or_else(|| self.parse::<String>().unwrap_or_default().into())
    }

    pub fn whole(self) -> Option<u64> {
        self.spelling().trim_end_matches(".0").parse().ok()
    }

    pub fn small(self) -> Option<u32> {
        self.whole()?.try_into().ok()
    }

    /// Microseconds as nanoseconds. A float would keep only a quarter of a microsecond of a time
    /// since 1970.
    pub fn nanoseconds(self) -> Option<i64> {
        let text = self.spelling();
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let fraction = fraction.get(..fraction.len().min(18))?;
        let mut all = fraction.chars().map(|digit| digit.to_digit(10));
        let size = whole.trim_start_matches('-').parse::<u64>().ok()?;
        let size = all.try_fold(i128::from(size), |sum, it| Some(sum * 10 + i128::from(it?)))?;
        let shift = i32::from(exponent.parse::<i8>().ok()?) + 3 - fraction.len() as i32;
        let scale = 10i128.checked_pow(shift.unsigned_abs())?;
        let size = match shift < 0 {
            true => (size + scale / 2) / scale,
            false => size.checked_mul(scale)?,
        };
        i64::try_from(if whole.starts_with('-') { -size } else { size }).ok()
    }
}

/// PyTorch copies users' bytes into strings unescaped, and prints a copy's bandwidth as `inf` or
/// `N/A`. A metric of rocprofv3's may be `NaN`. Such a value is mended in `spare`.
pub fn parse_mended<'a, T: Deserialize<'a>>(bytes: &'a [u8], spare: &'a mut String) -> Option<T> {
    static NOT_A_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)(":\s*)-?(inf|infinity|nan|n/a)(\s*[,}])"#).expect("a valid pattern")
    });
    let as_it_is = str::from_utf8(bytes).ok();
    as_it_is
        .and_then(|text| serde_json::from_str(text).ok())
        .or_else(|| {
            let text = String::from_utf8_lossy(bytes).replace(char::is_control, " ");
            *spare = NOT_A_NUMBER.replace_all(&text, "${1}null$3").into_owned();
            serde_json::from_str(spare).ok()
        })
}

#[test]
fn microseconds_keep_their_nanoseconds() {
    for (text, nanoseconds) in [
        ("1712345678901234.567", Some(1_712_345_678_901_234_567)),
        ("\"12\"", Some(12_000)),
        ("2.5", Some(2_500)),
        ("0.0129999999", Some(13)),
        ("1.712345678901234e+15", Some(1_712_345_678_901_234_000)),
        ("1e-3", Some(1)),
        ("-0.5", Some(-500)),
        ("1e30", None),
        ("null", None),
    ] {
        let value: Loose = serde_json::from_str(text).unwrap();
        assert_eq!(value.nanoseconds(), nanoseconds, "{text}");
    }
}

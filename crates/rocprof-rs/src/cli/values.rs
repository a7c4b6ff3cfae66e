//! Parsers for the values of flags. clap prints their errors after the flag and the value.

use std::ops::RangeInclusive;

use clap::ValueEnum;

const SHORTEST_INTERVAL_NS: u64 = 100_000;
const LONGEST_INTERVAL_NS: u64 = 3_600_000_000_000;
const SMALLEST_SHARD_BYTES: u64 = 64 << 10;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ValueError {
    #[error("write it as in 5%")]
    NotAPercentage,
    #[error("write it with its unit, as in 500us, 10ms or 1s")]
    NotADuration,
    #[error("it must be from 100us to 1h")]
    IntervalOutOfRange,
    #[error("{0}")]
    NotASize(parse_size::Error),
    #[error("a shard needs at least 64K")]
    ShardTooSmall,
    #[error("{0} is not a dispatch or a rising range of them, counted from 1, as in [1-3],8")]
    NotIterations(String),
    #[error("a period is a delay, a time above 0 and a number of repeats, as in 10:0.5:3")]
    NotAPeriod,
}

#[derive(Clone, Copy, ValueEnum, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum TimeUnit {
    Hour,
    Min,
    Sec,
    Msec,
    Usec,
    Nsec,
}

impl TimeUnit {
    pub fn nanoseconds(self) -> u64 {
        match self {
            Self::Hour => 3_600_000_000_000,
            Self::Min => 60_000_000_000,
            Self::Sec => 1_000_000_000,
            Self::Msec => 1_000_000,
            Self::Usec => 1_000,
            Self::Nsec => 1,
        }
    }
}

pub fn percent(text: &str) -> Result<f64, ValueError> {
    match text.trim_end_matches('%').trim().parse() {
        Ok(percent) if percent >= 0.0 => Ok(percent),
        _ => Err(ValueError::NotAPercentage),
    }
}

/// The time between two readings of a GPU's counters, in nanoseconds.
pub fn interval(text: &str) -> Result<u64, ValueError> {
    let time: jiff::SignedDuration = text.parse().map_err(|_| ValueError::NotADuration)?;
    match u64::try_from(time.as_nanos()) {
        Ok(nanoseconds @ SHORTEST_INTERVAL_NS..=LONGEST_INTERVAL_NS) => Ok(nanoseconds),
        _ => Err(ValueError::IntervalOutOfRange),
    }
}

/// The time between two readings of a GPU's sensors, in nanoseconds. A number alone is in
/// milliseconds.
pub fn power_interval(text: &str) -> Result<u64, ValueError> {
    match text.parse::<f64>() {
        Ok(_) => interval(&format!("{text}ms")),
        Err(_) => interval(text),
    }
}

/// A time from the start of a run, in nanoseconds. A number alone is in seconds.
pub fn moment(text: &str) -> Result<u64, ValueError> {
    let time = match text.parse() {
        Ok(seconds) => jiff::SignedDuration::try_from_secs_f64(seconds),
        Err(_) => text.parse(),
    };
    let nanoseconds = time.map_err(|_| ValueError::NotADuration)?.as_nanos();
    u64::try_from(nanoseconds).map_err(|_| ValueError::NotADuration)
}

/// A shard's largest size in bytes. As in SLURM, K, M and G are powers of 1,024.
pub fn shard_size(text: &str) -> Result<u64, ValueError> {
    match parse_size::Config::new().with_binary().parse_size(text) {
        Ok(bytes @ SMALLEST_SHARD_BYTES..) => Ok(bytes),
        Ok(_) => Err(ValueError::ShardTooSmall),
        Err(error) => Err(ValueError::NotASize(error)),
    }
}

/// Checks a regular expression, and keeps its text for the processes that will use it.
pub fn regex(text: &str) -> Result<String, regex_lite::Error> {
    regex_lite::Regex::new(text).map(|_| text.to_owned())
}

/// The ranges in one value of `--kernel-iteration-range`.
#[derive(Clone, Debug, PartialEq)]
pub struct Iterations(pub Vec<RangeInclusive<u64>>);

/// Brackets only separate, as they do for rocprofv3.
pub fn iterations(text: &str) -> Result<Iterations, ValueError> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let last = if last.is_empty() {
            Ok(u64::MAX)
        } else {
            last.parse()
        };
        match (first.parse(), last) {
            (Ok(first), Ok(last)) if first <= last && last > 0 => Ok(first..=last),
            _ => Err(ValueError::NotIterations(item.to_owned())),
        }
    };
    let tight = text.split('-').map(str::trim).collect::<Vec<_>>().join("-");
    let items = tight
        .split(['[', ']', ',', ' '])
        .filter(|item| !item.is_empty());
    items.map(range).collect::<Result<_, _>>().map(Iterations)
}

/// A collection period whose times are in the unit that another flag gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UnitlessPeriod {
    pub delay: f64,
    pub duration: f64,
    pub repeats: u64,
}

pub fn period(text: &str) -> Result<UnitlessPeriod, ValueError> {
    let time = |text: &str| {
        let time: f64 = text.parse().ok()?;
        (time.is_finite() && time >= 0.0).then_some(time)
    };
    let parse = || match text.split(':').map(str::trim).collect::<Vec<_>>()[..] {
        [delay, duration, repeats] => Some(UnitlessPeriod {
            delay: time(delay)?,
            duration: time(duration).filter(|duration| *duration > 0.0)?,
            repeats: repeats.parse().ok()?,
        }),
        _ => None,
    };
    parse().ok_or(ValueError::NotAPeriod)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_needs_a_unit_and_lies_between_100_us_and_an_hour() {
        assert_eq!(interval("100us"), Ok(100_000));
        assert_eq!(interval("1h"), Ok(3600 * 1_000_000_000));
        assert_eq!(interval("10"), Err(ValueError::NotADuration));
        for text in ["99us", "61m", "-1s"] {
            assert_eq!(
                interval(text),
                Err(ValueError::IntervalOutOfRange),
                "{text}"
            );
        }
    }

    #[test]
    fn sizes_are_in_powers_of_1024() {
        assert_eq!(shard_size("64K"), Ok(65_536));
        assert_eq!(shard_size("2GiB"), Ok(2_147_483_648));
        assert_eq!(shard_size("65535"), Err(ValueError::ShardTooSmall));
    }

    #[test]
    fn iterations_may_have_brackets_spaces_and_an_open_end() {
        let ranges = vec![1..=3, 8..=8, 20..=u64::MAX];
        assert_eq!(iterations("[1 - 3],8 20-"), Ok(Iterations(ranges)));
        for text in ["0", "3-1", "x"] {
            assert_eq!(
                iterations(text),
                Err(ValueError::NotIterations(text.into()))
            );
        }
    }

    #[test]
    fn a_period_has_three_parts_and_a_duration_above_zero() {
        let expected = UnitlessPeriod {
            delay: 10.0,
            duration: 0.5,
            repeats: 3,
        };
        assert_eq!(period("10: 0.5 :3"), Ok(expected));
        for text in ["1:1", "1:0:1", "-1:1:1", "inf:1:1", "1:1:0.5"] {
            assert_eq!(period(text), Err(ValueError::NotAPeriod), "{text}");
        }
    }

    #[test]
    fn the_percent_sign_is_optional() {
        assert_eq!([percent("2.5 %"), percent("2.5")], [Ok(2.5), Ok(2.5)]);
        assert_eq!(percent("-1%"), Err(ValueError::NotAPercentage));
    }
}

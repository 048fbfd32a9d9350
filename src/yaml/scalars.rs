//! Durations and times as people write them, and text written so that it stays text.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The version of a format, with or without quotes.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "serde_json::Value", extend("enum" = [1, "1"]))]
pub struct Version(pub u32);

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let number = text.trim_end_matches(".0").parse();
        number.map(Self).map_err(|_| format!("`{text}` is not the format's version; write `version: 1`"))
    }
}

/// A length of time with its unit, such as `90s` or `5 min`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema, derive_more::Display)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
#[display("{}", humantime::format_duration(*_0))]
pub struct Period(pub Duration);

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const A_WEEK: Duration = Duration::from_secs(7 * 24 * 3600);
        match humantime::parse_duration(text.trim()) {
            Ok(length) if length <= A_WEEK => Ok(Self(length)),
            Ok(_) if text.contains('M') => Err(format!("`{text}` is months; minutes are written with a small m")),
            Ok(_) => Err(format!("`{text}` is longer than a week, which is the limit")),
            Err(_) => Err(format!("`{text}` is not a duration; write a number and a unit, such as 30s or 5m")),
        }
    }
}

/// An instant, with the offset that makes it the same one for everybody.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Moment(pub Timestamp);

impl TryFrom<String> for Moment {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let tight = text.trim().replace(" UTC", "Z").replace(" Z", "Z").replace(" +", "+").replace(" -", "-");
        tight.parse().map(Self).map_err(|_| match tight.parse::<jiff::civil::DateTime>() {
            Ok(_) => format!("`{text}` has no time zone, so it is ambiguous; add Z or an offset such as +01:00"),
            Err(_) => format!("`{text}` is not a time; write it like 2027-01-09T22:00:00Z"),
        })
    }
}

/// A scalar that reads back as the same text, in block and in flow style.
pub fn quote(text: &str) -> String {
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./@".contains(c))
        && !["true", "false", "null", "yes", "no", "on", "off", "y", "n"].contains(&&*text.to_lowercase());
    if plain {
        return text.into();
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if breaks_line(c) => format!("\\u{:04x}", c as u32),
        _ => c.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// Text for a comment, which must not run on into a line of its own.
pub fn comment(text: &str) -> String {
    text.chars().map(|c| if breaks_line(c) { ' ' } else { c }).collect()
}

fn breaks_line(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn quoted_text_reads_back(text in "(?s).{0,12}|[a-z0-9:#,*@ -]{0,8}") {
            let document = format!("# {}\n[{}]", comment(&text), quote(&text));
            let read: Vec<serde_json::Value> = serde_saphyr::from_str(&document).unwrap();
            assert_eq!(read, [text]);
        }
    }

    #[test]
    fn durations_need_a_unit() {
        for text in ["5m", "300s", "5 min"] {
            assert_eq!(Period::try_from(text.to_owned()).unwrap().0.as_secs(), 300);
        }
        assert!(Period::try_from("300".to_owned()).is_err() && Period::try_from("5M".to_owned()).is_err());
    }

    #[test]
    fn times_need_a_zone() {
        let read = |text: &str| Moment::try_from(text.to_owned()).map(|moment| moment.0);
        assert_eq!(read("2027-01-09 23:00 +01:00"), read("2027-01-09T22:00:00Z"));
        assert!(read("2027-01-09T22:00:00").unwrap_err().contains("ambiguous"));
    }
}

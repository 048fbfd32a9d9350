//! Numbers in JSON, which keep all their digits: an engine's have up to 155, and a float would drop most.

use std::io::{self, Write};

use serde_json::Number;
use serde_json::ser::Formatter;

/// Writes a number that a float holds without loss as a float is written, which is how stored digests have it.
pub(super) struct DigestFormatter;

impl Formatter for DigestFormatter {
    fn write_number_str<W: ?Sized + Write>(&mut self, writer: &mut W, written: &str) -> io::Result<()> {
        let is_whole = written.parse::<i64>().is_ok() || written.parse::<u64>().is_ok();
        let is_short = |_: &f64| written.parse::<f64>().is_ok_and(|float| float.to_string() == written);
        // serde_json's own reading of a float can be off in the last place, and stored digests have that too.
        match serde_json::from_str::<f64>(written).ok().filter(|_| !is_whole).filter(is_short) {
            Some(float) => self.write_f64(writer, float),
            None => writer.write_all(written.as_bytes()),
        }
    }
}

/// A plan writes a fraction that is exactly a float, such as 2^-30, in that float's shortest form. A state has every digit.
pub fn is_same_number(one: &Number, other: &Number) -> bool {
    let is_shortened = |short: &Number, long: &Number| {
        let in_full = |float: f64| format!("{float:.1074}").trim_end_matches('0').trim_end_matches('.').to_owned();
        let is_float_of = |float: f64| float.to_string() == short.as_str() && in_full(float) == long.as_str();
        short.as_f64().is_some_and(is_float_of)
    };
    one == other || is_shortened(one, other) || is_shortened(other, one)
}

#[cfg(test)]
mod tests {
    use serde_json::Value as Json;

    use super::is_same_number;
    use crate::files::{digest, digest_of};

    fn of(text: &str) -> String {
        digest_of(&serde_json::from_str::<Json>(text).unwrap())
    }

    #[test]
    fn ordinary_numbers_have_the_digests_that_they_had_as_floats() {
        let printed = "[0,-7,18446744073709551615,1.5,0.1,0.000000001,0.30000000000000004]";
        assert_eq!(of(printed), digest("[0,-7,18446744073709551615,1.5,0.1,1e-9,0.30000000000000004]"));
    }

    #[test]
    fn the_last_of_many_digits_counts() {
        for start in ["123456789012345678901234", "0.123456789012345678901234", &"9".repeat(400)] {
            let [one, other] = [5, 6].map(|last| format!("{start}{last}"));
            assert_ne!(of(&one), of(&other));
            assert!(!is_same_number(&one.parse().unwrap(), &other.parse().unwrap()));
        }
        let same = |short: &str, long: &str| is_same_number(&short.parse().unwrap(), &long.parse().unwrap());
        assert!(same("0.0000000009313225746154785", "0.000000000931322574615478515625"));
        assert!(!same("0.5", "0.5000000000000000000000001"));
    }
}

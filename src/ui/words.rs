//! Pieces of text that several screens share.

use std::fmt::Display;

/// " (a, b)", or nothing if there are no items.
pub fn aside<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { String::new() } else { format!(" ({})", items.join(separator)) }
}

/// A cell for a list that may be empty.
pub fn or_dash(items: &[String], separator: &str) -> String {
    if items.is_empty() { "-".into() } else { items.join(separator) }
}

pub fn serial(serial: Option<u64>) -> String {
    serial.map_or("-".into(), |serial| serial.to_string())
}

/// "4m 10s left", in whole seconds that are rounded up.
pub fn time_left(until: jiff::Timestamp) -> String {
    let milliseconds = u64::try_from(until.duration_since(jiff::Timestamp::now()).as_millis()).unwrap_or_default();
    format!("{} left", humantime::format_duration(std::time::Duration::from_secs(milliseconds.div_ceil(1000))))
}

pub fn time(at: jiff::Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

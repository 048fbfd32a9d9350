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

pub fn time(at: jiff::Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

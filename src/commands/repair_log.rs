//! The record of every lock that was released and every state that was restored: JSON Lines, only appended to.

use std::io::Write;

use serde_json::{Value as Json, json};

use crate::executor::Session;
use crate::files;
use crate::finding::Result;
use crate::ids::StackId;

const VERSION: u32 = 1;

/// An intent is recorded before the act, and its result after it.
pub fn record(session: &Session, event: &str, stack: &StackId, mut details: Json) -> Result<()> {
    (details["version"], details["at"]) = (json!(VERSION), json!(jiff::Timestamp::now()));
    (details["event"], details["stack"]) = (json!(event), json!(stack));
    let path = session.own.repair_log();
    // A line that a crash has torn must not swallow the next one.
    let is_torn = std::fs::read(&path).is_ok_and(|bytes| bytes.last().is_some_and(|last| *last != b'\n'));
    let mut file = files::append_private(&path)?;
    file.write_all(format!("{}{details}\n", if is_torn { "\n" } else { "" }).as_bytes())?;
    Ok(file.sync_data()?)
}

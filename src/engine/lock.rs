//! Who holds a state's lock.

use std::path::Path;

use serde::Deserialize;

/// Each field is empty where the backend does not tell.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct LockHolder {
    #[serde(rename = "ID")]
    pub id: String,
    pub who: String,
    pub operation: String,
    pub created: String,
}

impl LockHolder {
    /// Reads the holder from the prose of a failure to lock. A failure that is not contention, such as a missing
    /// permission, has none.
    pub(super) fn from_error(detail: &str) -> Option<Self> {
        let contention = ["Lock Info:", "resource temporarily unavailable", "already locked", "PreconditionFailed"];
        contention.iter().any(|sign| detail.contains(sign)).then_some(())?;
        // An s3 error has `RequestID:` and `HostID:` further up, so a label counts only at the start of a line.
        let record = detail.split_once("Lock Info:").map_or("", |(_, record)| record);
        let field = |label: &str| {
            record.lines().find_map(|line| line.trim().strip_prefix(label)).unwrap_or_default().trim().to_owned()
        };
        // The pg backend describes the caller itself.
        if detail.contains("Workspace is already locked") {
            return Some(Self::default());
        }
        Some(Self { id: field("ID:"), who: field("Who:"), operation: field("Operation:"), created: field("Created:") })
    }

    /// The record that the local backend keeps beside a locked state.
    pub(super) fn beside(state: &Path) -> Option<Self> {
        let record = state.with_file_name(format!(".{}.lock.info", state.file_name()?.to_string_lossy()));
        serde_json::from_slice(&std::fs::read(record).ok()?).ok()
    }
}

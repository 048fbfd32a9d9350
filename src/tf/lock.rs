//! Who holds a state's lock.

use std::io;

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use rustix::process::{FlockType, fcntl_getlk};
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
        let contention =
            ["Lock Info:", "resource temporarily unavailable", "already locked", "(lock ID: ", "PreconditionFailed"];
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
        // So do `remote` and `cloud`, whose cause has the ID that frees the lock: ORGANIZATION/WORKSPACE.
        let cause = detail.split_once("Lock Info:").map_or(detail, |(cause, _)| cause);
        let cause = cause.split_whitespace().collect::<Vec<_>>().join(" ");
        if let Some((id, _)) = cause.split_once("(lock ID: \"").and_then(|(_, rest)| rest.split_once('"')) {
            return Some(Self { id: id.into(), ..Self::default() });
        }
        // So does Terraform's http backend, and only the cause has the holder's ID.
        let held =
            detail.split_once("already locked:").and_then(|it| it.1.split_whitespace().next()?.strip_prefix("ID="));
        if let Some(id) = held.filter(|id| *id != field("ID:")) {
            return Some(Self { id: id.into(), ..Self::default() });
        }
        Some(Self { id: field("ID:"), who: field("Who:"), operation: field("Operation:"), created: field("Created:") })
    }

    /// The holder of a local state's lock and its process, as the kernel tells without any lock being taken.
    pub fn of_local(state: &Utf8Path) -> io::Result<Option<(Self, i32)>> {
        let held = match fs_err::File::open(state) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            file => fcntl_getlk(file?.file(), &FlockType::WriteLock.into())?,
        };
        let process = held.map(|held| held.pid.map_or(0, |pid| pid.as_raw_nonzero().get()));
        Ok(process.map(|process| (Self::beside(state).unwrap_or_default(), process)))
    }

    /// A lock file has it in RFC 3339, and an error as Go prints a time.
    pub fn created_at(&self) -> Option<Timestamp> {
        let words: Vec<_> = self.created.split(' ').take(3).collect();
        self.created.parse().ok().or_else(|| format!("{}T{}", words.first()?, words.get(1..)?.concat()).parse().ok())
    }

    pub fn is_on_this_machine(&self) -> bool {
        let machine = rustix::system::uname();
        self.who.rsplit_once('@').is_some_and(|(_, host)| host.as_bytes() == machine.nodename().to_bytes())
    }

    /// The record that the local backend keeps beside a locked state.
    pub(super) fn beside(state: &Utf8Path) -> Option<Self> {
        let record = state.with_file_name(format!(".{}.lock.info", state.file_name()?));
        serde_json::from_slice(&std::fs::read(record).ok()?).ok()
    }
}

/// An engine that is running in a folder or in a private copy of it, where the system has /proc to tell.
pub fn engine_process_in(folder: &Utf8Path, is_unit: bool) -> Option<u32> {
    let tail = folder.canonicalize_utf8().ok()?.strip_prefix("/").ok()?.to_owned();
    let is_engine = |process: &Utf8PathBuf| {
        std::fs::read_to_string(process.join("comm"))
            .is_ok_and(|name| name.starts_with("tofu") || name.trim() == "terraform")
    };
    // Terragrunt runs it in a cache below the folder. In one of tforch's, nothing tells whose it is.
    let is_folder = |cwd: Utf8PathBuf| {
        let cache = cwd.as_str().split_once("/.terragrunt-cache/").map(|(unit, _)| Utf8Path::new(unit));
        cache.unwrap_or(&cwd).ends_with(&tail) || (is_unit && cwd.as_str().contains("/terragrunt/download/"))
    };
    let is_there = |process: &Utf8PathBuf| process.join("cwd").read_link_utf8().is_ok_and(is_folder);
    let mut there = crate::files::entries("/proc".into()).filter(is_engine).filter(is_there);
    there.find_map(|process| process.file_name()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::LockHolder;

    #[test]
    fn a_record_that_describes_the_caller_names_no_holder() {
        let holder = |cause: &str| {
            let holder =
                LockHolder::from_error(&format!("Error message: {cause}\nLock Info:\n  ID: 7\n  Who: me@here\n"));
            holder.map(|it| format!("{}|{}", it.id, it.who)).unwrap()
        };
        assert_eq!(holder("workspace already locked (lock ID: \"acme/net\")"), "acme/net|");
        assert_eq!(holder("workspace already locked by a run (lock\nID: \"acme/net\")"), "acme/net|");
        assert_eq!(holder("PreconditionFailed"), "7|me@here");
    }
}

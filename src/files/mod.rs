//! Reading and writing files so that nothing is misread, half written or left open to other users.

mod digest_key;
mod numbers;
pub mod relative;
mod text;
mod tforch_dir;

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use camino::{Utf8DirEntry, Utf8Path, Utf8PathBuf};
pub use digest_key::DigestKey;
use fs_err::os::unix::fs::OpenOptionsExt;
pub use numbers::is_same_number;
use sha2::{Digest, Sha256};
pub use text::{decode, decode_lossy, read_text};
pub use tforch_dir::{TFORCH_DIR, TforchDir};

/// Creates a folder, and its parents, that only this user can enter.
pub fn create_private_dir(path: impl AsRef<Path>) -> io::Result<()> {
    let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&path);
    created.map_err(|error| naming(path.as_ref(), error))
}

/// Opens a file that only this user can read, for appending.
pub fn append_private(path: impl AsRef<Path>) -> io::Result<fs_err::File> {
    fs_err::OpenOptions::new().create(true).append(true).mode(0o600).open(path.as_ref())
}

/// Replaces a file in one step and syncs it, so that a crash or a full disk leaves the old content.
/// An existing file keeps its permissions, and a new one gets `mode`.
pub fn write_whole(path: impl AsRef<Path>, content: &[u8], mode: u32) -> io::Result<()> {
    let path = path.as_ref();
    let target = std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let folder = target.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let permissions = target.metadata().map_or_else(|_| PermissionsExt::from_mode(mode), |old| old.permissions());
    let write = || {
        let mut file = tempfile::Builder::new().prefix(".tforch-").permissions(permissions).tempfile_in(folder)?;
        file.as_file_mut().write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(&target)?;
        sync_dir(folder)
    };
    write().map_err(|error| naming(path, error))
}

/// The absolute path, with links resolved. Paths go into journals, JSON and HCL, so it must be UTF-8.
pub fn canonicalize(path: impl AsRef<Path>) -> io::Result<Utf8PathBuf> {
    let invalid = |path: PathBuf| io::Error::other(format!("the path {path:?} is not UTF-8: rename that folder"));
    Utf8PathBuf::from_path_buf(fs_err::canonicalize(path)?).map_err(invalid)
}

/// What is in a folder of tforch's own. One that cannot be read has nothing.
pub fn entries(folder: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> + use<> {
    folder.read_dir_utf8().into_iter().flatten().flatten().map(Utf8DirEntry::into_path)
}

pub fn sync_dir(path: impl AsRef<Path>) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Whether some process holds an exclusive lock on the file. The kernel drops a lock with its holder, so the answer
/// cannot be fooled by a crash or by a reused process id.
pub fn probe_lock(path: impl AsRef<Path>) -> io::Result<bool> {
    let file = match fs_err::File::open(path.as_ref()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        file => file?,
    };
    match file.file().try_lock_shared() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => {
            Err(io::Error::new(error.kind(), format!("cannot lock {}: {error}", file.path().display())))
        }
    }
}

/// As `probe_lock`, where a lock that cannot be probed counts as held.
pub fn is_locked(path: impl AsRef<Path>) -> bool {
    probe_lock(path).unwrap_or(true)
}

pub fn free_bytes(path: impl AsRef<Path>) -> Option<u64> {
    let disk = rustix::fs::statvfs(path.as_ref()).ok().filter(|disk| disk.f_blocks > 0)?;
    // The superuser may also fill the blocks that are held in reserve.
    let blocks = if rustix::process::geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
    Some(blocks.saturating_mul(disk.f_frsize))
}

/// SHA-256, in hexadecimal.
pub fn digest(content: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(content))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The digest of a value's JSON. Maps must be sorted ones, which `serde_json::Value`'s are.
pub fn digest_of(value: &impl serde::Serialize) -> String {
    let mut writer = serde_json::Serializer::with_formatter(Vec::new(), numbers::DigestFormatter);
    digest(value.serialize(&mut writer).map(|()| writer.into_inner()).unwrap_or_default())
}

/// A readable file name that no other text shares, also where the file system ignores case.
pub fn safe_name(text: &str) -> String {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '_';
    if !text.is_empty() && text.len() <= 80 && text.chars().all(plain) {
        return text.into();
    }
    let readable: String = text.to_lowercase().chars().map(|c| if plain(c) { c } else { '-' }).take(60).collect();
    format!("{readable}.{}", &digest(text)[..8])
}

fn naming(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_is_free_only_if_that_can_be_seen() {
        let folder = tempfile::tempdir().unwrap();
        let (path, tangled) = (folder.path().join("lock"), folder.path().join("loop"));
        assert!(!is_locked(&path));
        let file = File::create(&path).unwrap();
        assert!(!is_locked(&path));
        file.lock().unwrap();
        std::os::unix::fs::symlink(&tangled, &tangled).unwrap();
        assert!(is_locked(&path) && is_locked(&tangled) && probe_lock(&tangled).is_err());
    }

    #[test]
    fn safe_names_stay_apart_and_inside_their_folder() {
        let names = ["a/b", "a-b", "A-b", "../b", ".", ""].map(safe_name);
        assert!(names.iter().all(|name| !name.contains('/') && name.len() > 2));
        assert_eq!(names.iter().collect::<std::collections::BTreeSet<_>>().len(), names.len());
    }
}

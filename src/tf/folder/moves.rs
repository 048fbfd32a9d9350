//! Removing and moving whatever is at a path.

use std::io;

use camino::Utf8Path;

/// Never follows a link.
pub fn remove(path: &Utf8Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs_err::remove_dir_all(path),
        Ok(_) => fs_err::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// As `mv`, which is needed between file systems and for a folder that came with a container's image.
pub fn move_path(from: &Utf8Path, to: &Utf8Path) -> io::Result<()> {
    match fs_err::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            let moved = std::process::Command::new("mv").arg("-f").arg(from).arg(to).output()?;
            if moved.status.success() { Ok(()) } else { Err(error) }
        }
        renamed => renamed,
    }
}

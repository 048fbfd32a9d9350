//! The files that a command of the user's names, such as its script.

use std::os::unix::fs::PermissionsExt;

use super::private::ABSENT;
use super::{Fingerprint, Sources};
use crate::files::{self, relative};

impl Sources<'_> {
    /// Their digests. A file that git lacks counts only if it is a program, since any other may be one that a step writes.
    pub fn named_by(&self, command: &str, folder: &str) -> Fingerprint {
        let is_program =
            |file: &str| self.project.root.join(file).metadata().is_ok_and(|it| it.permissions().mode() & 0o111 != 0);
        let counts = |file: &String| {
            !self.passed_over.contains(file.as_str())
                && (self.tracked.contains(file) || (self.untracked.contains(file) && is_program(file)))
        };
        // The shell's words keep a name with a space whole, and the pieces part a name from an operator beside it.
        let words = shlex::split(command).unwrap_or_default();
        let pieces = command.split(|c: char| c.is_whitespace() || ";&|()<=\"'`".contains(c));
        let files = words.iter().map(String::as_str).chain(pieces).map(|word| relative::join(folder, word));
        files.filter(counts).map(|file| (file.clone(), self.file_digest(&file))).collect()
    }

    pub fn file_digest(&self, file: &str) -> String {
        self.content(file).map_or_else(|| ABSENT.into(), files::digest)
    }
}

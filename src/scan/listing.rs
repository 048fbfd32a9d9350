//! The entries of one folder, and the names that a walk treats apart.

use camino::Utf8Path;

use crate::files::TFORCH_DIR;

/// These hold copies of code, never stacks of their own.
pub const SKIPPED: [&str; 5] = [".git", ".terraform", ".terragrunt-cache", "node_modules", TFORCH_DIR];
pub const TERRAGRUNT_FILES: [&str; 3] = ["terragrunt.hcl", "terragrunt.hcl.json", "terragrunt.stack.hcl"];

/// The names in one folder, sorted.
#[derive(Default)]
pub struct Listing {
    /// Links are among these.
    pub files: Vec<String>,
    pub folders: Vec<String>,
    pub links: Vec<String>,
    pub fault: Option<String>,
}

impl Listing {
    pub fn of(folder: &Utf8Path) -> Self {
        let mut listing = Self::default();
        let entries = match std::fs::read_dir(folder) {
            Ok(entries) => entries,
            Err(error) => return Self { fault: Some(error.to_string()), ..listing },
        };
        for entry in entries {
            match entry.and_then(|entry| Ok((entry.file_type()?, entry))) {
                Ok((kind, entry)) => {
                    let name = entry.file_name().to_string_lossy().into_owned();
                    listing.links.extend(kind.is_symlink().then(|| name.clone()));
                    if kind.is_dir() { listing.folders.push(name) } else { listing.files.push(name) }
                }
                Err(error) => listing.fault = Some(error.to_string()),
            }
        }
        listing.files.sort();
        listing.folders.sort();
        listing
    }
}

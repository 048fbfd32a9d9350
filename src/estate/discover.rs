//! Finding the folders that hold code.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::is_code_file;
use crate::config::PathPattern;
use crate::files::{OWN_DIR, relative};
use crate::finding::{Code, Finding};

/// These hold copies of code, never stacks of their own.
const SKIPPED: [&str; 5] = [".git", ".terraform", ".terragrunt-cache", "node_modules", OWN_DIR];

/// The folders of the repository at `home`, counted from the root.
/// Git's ignore rules are not applied, because an engine loads ignored files too.
pub fn code_folders(root: &Path, home: &str, exclude: &[PathPattern]) -> (BTreeSet<String>, Vec<Finding>) {
    let (mut folders, mut findings) = (BTreeSet::new(), Vec::new());
    let top = PathBuf::from(relative::join(&root.to_string_lossy(), home));
    let (mut walked, mut pending) = (vec![top.canonicalize().unwrap_or(top.clone())], vec![top.clone()]);
    while let Some(start) = pending.pop() {
        let wanted = |entry: &walkdir::DirEntry| {
            let skipped = SKIPPED.iter().any(|name| entry.file_name() == *name)
                || (!exclude.is_empty()
                    && exclude.iter().any(|pattern| pattern.matches(&relative::of(&top, entry.path()))));
            entry.depth() == 0 || entry.file_type().is_file() || !skipped
        };
        for entry in WalkDir::new(&start).into_iter().filter_entry(wanted) {
            match entry {
                Ok(entry) if !entry.file_type().is_dir() && is_code_file(&entry.file_name().to_string_lossy()) => {
                    folders.insert(relative::parent(&relative::of(root, entry.path())).to_owned());
                }
                Ok(entry) if entry.file_name() == "terragrunt.hcl" => {
                    findings.push(terragrunt(&relative::of(root, entry.path())))
                }
                Ok(entry) if entry.file_type().is_symlink() => {
                    // A link into what is walked anyway would show its stacks twice, and a link above it for ever.
                    if let Ok(target) = entry.path().canonicalize()
                        && target.is_dir()
                        && !walked.iter().any(|seen| target.starts_with(seen) || seen.starts_with(&target))
                    {
                        walked.push(target);
                        pending.push(entry.into_path());
                    }
                }
                Ok(_) => {}
                Err(error) => findings.push(unreadable(root, &error)),
            }
        }
    }
    (folders, findings)
}

fn terragrunt(file: &str) -> Finding {
    let message = format!(
        "{} is run by Terragrunt, whose `dependency` blocks and generated backends are not read",
        relative::parent(file)
    );
    Finding::note(Code::TerragruntFolder, message).file(file)
}

fn unreadable(root: &Path, error: &walkdir::Error) -> Finding {
    let folder = relative::of(root, error.path().unwrap_or(root));
    let cause = error.io_error().map(ToString::to_string).unwrap_or_default();
    Finding::warning(Code::ParseError, format!("cannot look into {folder}, so any stack in it is not seen: {cause}"))
        .file(&folder)
        .hint("Make it readable, or list it under `exclude` in tforch.yaml.")
}

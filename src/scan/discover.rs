//! Finding the folders that hold code, and loading each as it is found.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::catalog::Catalog;
use super::is_code_file;
use super::module::Module;
use super::scan::FOLDERS_PER_JOB;
use crate::config::PathPattern;
use crate::files::{TFORCH_DIR, relative};
use crate::finding::{Code, Finding};

/// These hold copies of code, never stacks of their own.
pub const SKIPPED: [&str; 5] = [".git", ".terraform", ".terragrunt-cache", "node_modules", TFORCH_DIR];
pub const TERRAGRUNT_FILES: [&str; 3] = ["terragrunt.hcl", "terragrunt.hcl.json", "terragrunt.stack.hcl"];

/// The names in one folder, sorted.
#[derive(Default)]
pub struct Listing {
    /// Links are among these.
    pub files: Vec<String>,
    pub folders: Vec<String>,
    links: Vec<String>,
    fault: Option<String>,
}

impl Listing {
    pub fn of(folder: &Path) -> Self {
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

#[derive(Default)]
pub struct Found {
    pub modules: Vec<Arc<Module>>,
    pub findings: Vec<Finding>,
    links: Vec<String>,
}

/// A walk over one repository. Git's ignore rules are not applied, because an engine loads ignored files too.
pub struct Walk<'a> {
    pub root: &'a Path,
    pub catalog: &'a Catalog<'a>,
    /// The repository, counted from the root.
    pub home: &'a str,
    pub exclude: &'a [PathPattern],
    /// Other repositories, which have walks of their own.
    pub elsewhere: BTreeSet<&'a str>,
}

impl Walk<'_> {
    pub fn run(&self) -> Found {
        let mut found = self.visit(self.home);
        let mut walked: Vec<PathBuf> = self.root.join(self.home).canonicalize().into_iter().collect();
        while let Some(link) = found.links.pop() {
            // A link into what is walked anyway would show its stacks twice, and a link above it for ever.
            if let Ok(target) = self.root.join(&link).canonicalize()
                && target.is_dir()
                && !walked.iter().any(|seen| target.starts_with(seen) || seen.starts_with(&target))
            {
                walked.push(target);
                found = merge(found, self.visit(&link));
            }
        }
        found
    }

    fn visit(&self, dir: &str) -> Found {
        let (listing, mut found) = (Listing::of(&self.root.join(dir)), Found::default());
        let below = |names: &[String]| -> Vec<String> {
            let paths =
                names.iter().filter(|name| !SKIPPED.contains(&name.as_str())).map(|name| relative::join(dir, name));
            let is_excluded =
                |path: &String| self.exclude.iter().any(|pattern| pattern.matches(&relative::between(self.home, path)));
            paths.filter(|path| !is_excluded(path) && !self.elsewhere.contains(path.as_str())).collect()
        };
        let folders = below(&listing.folders);
        found.links = below(&listing.links);
        found.findings.extend(listing.fault.as_ref().map(|cause| unreadable(dir, cause)));
        found.findings.extend(
            listing
                .files
                .iter()
                .filter(|name| TERRAGRUNT_FILES.contains(&name.as_str()))
                .map(|name| terragrunt(&relative::join(dir, name))),
        );
        if listing.files.iter().any(|name| is_code_file(name)) {
            found.modules.push(self.catalog.listed_module(dir, listing));
        }
        let folders = folders.par_iter().with_max_len(FOLDERS_PER_JOB);
        merge(found, folders.map(|folder| self.visit(folder)).reduce(Found::default, merge))
    }
}

fn merge(mut first: Found, second: Found) -> Found {
    first.modules.extend(second.modules);
    first.findings.extend(second.findings);
    first.links.extend(second.links);
    first
}

fn terragrunt(file: &str) -> Finding {
    let message = format!(
        "{} is run by Terragrunt, whose `dependency` blocks and generated backends are not read",
        relative::parent(file)
    );
    Finding::note(Code::TerragruntFolder, message).file(file)
}

fn unreadable(folder: &str, cause: &str) -> Finding {
    Finding::warning(Code::ParseError, format!("cannot look into {folder}, so any stack in it is not seen: {cause}"))
        .file(folder)
        .hint("Make it readable, or list it under `exclude` in tforch.yaml.")
}

//! Finding the folders that hold code, and loading each as it is found.

use std::sync::Arc;

use camino::Utf8PathBuf;
use rayon::prelude::*;

use super::catalog::Catalog;
use super::listing::{Listing, SKIPPED, TERRAGRUNT_FILES};
use super::module::Module;
use super::scanner::Repository;
use crate::files::relative;
use crate::finding::{Finding, warning};
use crate::graph::is_code_file;

/// Left to itself, rayon makes a few large jobs, and one thread then finishes the last of them alone.
pub const FOLDERS_PER_JOB: usize = 16;

#[derive(Default)]
pub struct Found {
    pub modules: Vec<Arc<Module>>,
    pub terragrunt: Vec<TerragruntFolder>,
    pub findings: Vec<Finding>,
    links: Vec<String>,
}

pub struct TerragruntFolder {
    /// It may have no code.
    pub module: Arc<Module>,
    /// Which of Terragrunt's files are in it.
    pub names: Vec<&'static str>,
}

/// A walk over one repository. Git's ignore rules are not applied, because an engine loads ignored files too.
pub struct Walk<'a> {
    pub catalog: &'a Catalog<'a>,
    pub repo: &'a Repository<'a>,
    /// Every repository, since each has a walk of its own.
    pub repos: &'a [Repository<'a>],
}

impl Walk<'_> {
    pub fn run(&self) -> Found {
        let (root, mut found) = (self.catalog.scanner.root, self.visit(&self.repo.folder));
        let mut walked: Vec<Utf8PathBuf> = root.join(&self.repo.folder).canonicalize_utf8().into_iter().collect();
        while let Some(link) = found.links.pop() {
            // A link into what is walked anyway would show its stacks twice, and a link above it for ever.
            if let Ok(target) = root.join(&link).canonicalize_utf8()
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
        let (listing, mut found) = (Listing::of(&self.catalog.scanner.root.join(dir)), Found::default());
        let below = |names: &[String]| -> Vec<String> {
            let paths =
                names.iter().filter(|name| !SKIPPED.contains(&name.as_str())).map(|name| relative::join(dir, name));
            paths.filter(|path| !self.repo.excludes(path) && !self.repos.iter().any(|it| it.folder == *path)).collect()
        };
        let folders = below(&listing.folders);
        found.links = below(&listing.links);
        found.findings.extend(listing.fault.as_ref().map(|cause| unreadable(dir, cause)));
        let names: Vec<_> =
            TERRAGRUNT_FILES.into_iter().filter(|name| listing.files.iter().any(|it| it == name)).collect();
        let has_code = listing.files.iter().any(|name| is_code_file(name));
        if has_code || !names.is_empty() {
            let module = self.catalog.listed_module(dir, listing);
            found.modules.extend(has_code.then(|| module.clone()));
            found.terragrunt.extend((!names.is_empty()).then_some(TerragruntFolder { module, names }));
        }
        let folders = folders.par_iter().with_max_len(FOLDERS_PER_JOB);
        merge(found, folders.map(|folder| self.visit(folder)).reduce(Found::default, merge))
    }
}

fn merge(mut first: Found, second: Found) -> Found {
    first.modules.extend(second.modules);
    first.terragrunt.extend(second.terragrunt);
    first.findings.extend(second.findings);
    first.links.extend(second.links);
    first
}

fn unreadable(folder: &str, cause: &str) -> Finding {
    warning!(ParseError, "cannot look into {folder}, so any stack in it is not seen: {cause}")
        .file(folder)
        .hint("Make it readable, or list it under `exclude` in tforch.yaml.")
}

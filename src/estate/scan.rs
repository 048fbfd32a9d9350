//! From a tree of files to an estate: load every folder, evaluate those that nothing calls, then link them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::catalog::Catalog;
use super::instance::{Instance, settings_of};
use super::model::{Backend, Variable};
use super::module::Module;
use super::trace::{Arguments, Trace};
use super::variables::Assignments;
use super::{Estate, Output, Stack, discover, graph, link};
use crate::config::Config;
use crate::files::relative;
use crate::finding::{Code, Finding, Place, Result};
use crate::hcl::{Guard, Name, Value};
use crate::repo::{CodeOwners, Repo};

/// Room for the evaluator's deepest recursion. Only the pages that are touched take up memory.
const THREAD_STACK: usize = 256 << 20;

#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    /// The tree to read, which may be another revision's.
    pub root: &'a Path,
    /// The working tree, where local states are and where absolute paths lead.
    pub real_root: &'a Path,
    /// Files of the working tree that git ignores, and that another revision's tree therefore lacks.
    pub private_files: &'a BTreeSet<String>,
    pub config: &'a Config,
    pub environment: &'a BTreeMap<String, String>,
    pub reads_tofu_files: bool,
    pub jobs: usize,
}

/// A folder that nothing calls as a module. It is a stack if it shows signs of a state, or if a reference finds it.
pub struct Candidate {
    pub stack: Stack,
    pub is_stack: bool,
    pub findings: Vec<Finding>,
}

impl Scanner<'_> {
    pub fn scan(&self) -> Result<Estate> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.jobs).stack_size(THREAD_STACK).build();
        Ok(pool.map_err(anyhow::Error::from)?.install(|| self.scan_in_pool()))
    }

    fn scan_in_pool(&self) -> Estate {
        let (folders, mut findings) = discover::code_folders(self.root, &self.config.exclude);
        let catalog = Catalog::new(self.root, self.reads_tofu_files);
        let modules: Vec<_> = folders.par_iter().map(|dir| catalog.module(dir)).collect();
        let callees: HashSet<String> = modules.iter().flat_map(|module| module.local_callees()).collect();
        let called: HashSet<String> = callees.iter().flat_map(|dir| [dir.clone(), catalog.real_name(dir)]).collect();
        let roots =
            modules.into_par_iter().filter(|module| !called.contains(&module.dir) && !module.code_files.is_empty());
        let top = Repo::holding(self.real_root).map_or(self.real_root.into(), |repo| repo.top().to_owned());
        let (owners, root_from_top) = (CodeOwners::load(&top), relative::of(&top, self.real_root));
        let candidate = |module: std::sync::Arc<Module>| {
            let mut candidate = self.examine(&catalog, &module);
            for owner in module.code_files.iter().flat_map(|file| owners.of(&relative::join(&root_from_top, file))) {
                if !candidate.stack.owners.contains(owner) {
                    candidate.stack.owners.push(owner.clone());
                }
            }
            candidate
        };
        let candidates = roots.map(candidate).collect();
        findings.extend(catalog.faults());
        let mut estate = link::link(candidates);
        graph::spread_secrecy(&mut estate);
        findings.append(&mut estate.findings);
        findings.extend(graph::cycles(&estate));
        let order = |finding: &Finding| {
            (
                finding.severity,
                finding.code,
                finding.stack.clone(),
                finding.file.clone(),
                finding.line,
                finding.message.clone(),
            )
        };
        findings.sort_by_cached_key(order);
        findings.dedup();
        Estate { findings, ..estate }
    }

    fn examine(&self, catalog: &Catalog, module: &Module) -> Candidate {
        let (dir, workspace) = (module.dir.as_str(), Value::text("default"));
        let trace = Trace {
            scanner: self,
            catalog,
            stack_id: dir,
            dir,
            workspace,
            budget: Default::default(),
            seen: Default::default(),
        };
        let assignments = Assignments::gather(self, module);
        let top = Place::new(&module.code_files[0], 1);
        let nothing = Arguments::new();
        let bare = Instance::new(&trace, module, &nothing, Guard::Plain);
        let assign = |(name, value): (&Name, _)| (name.clone(), bare.evaluator(&top).evaluate(value));
        let arguments: Arguments = assignments.values.iter().map(assign).collect();

        trace.include(module);
        let instance = Instance::new(&trace, module, &arguments, Guard::Plain);
        let outputs = module.outputs.iter().zip(instance.evaluate()).map(|(block, (name, value))| {
            instance.evaluator(&block.place).escape(&value);
            let mut origins = Vec::new();
            value.visit_unknowns(&mut |unknown| origins.extend_from_slice(&unknown.origins));
            (name, Output { place: block.place.clone(), secret: block.body.is_true("sensitive"), origins })
        });
        let outputs = outputs.collect();

        let block = module.backend.as_ref();
        let kind: Name = block.map_or("local", |block| block.labels.first().unwrap_or(&block.kind)).into();
        let settings =
            block.map_or(Value::Null, |block| settings_of(&mut instance.evaluator(&block.place), &block.body));
        let place = block.map(|block| block.place.clone());
        let location = trace.locate(&Value::Text(kind.clone()), &settings, &trace.workspace, place.as_ref());

        let mut seen = trace.seen.take();
        seen.findings.extend(assignments.faults);
        if trace.budget.is_spent() {
            let finding = Finding::error(
                Code::LimitExceeded,
                format!("{dir} takes too long to evaluate, so its reads are not all seen"),
            );
            seen.findings.push(
                finding
                    .stack(dir)
                    .at(&top)
                    .hint("Look for very large products of lists, or very long chains of locals."),
            );
        }
        let has_state = || {
            ["terraform.tfstate", "terraform.tfstate.d"].iter().any(|name| match self.root == self.real_root {
                true => module.has_entry(name),
                false => self.real_root.join(dir).join(name).exists(),
            })
        };
        let is_stack = block.is_some() || !seen.references.is_empty() || has_state();
        let variable = |block: &crate::hcl::Block| {
            (
                block.label(0).into(),
                Variable { secret: block.body.is_true("sensitive") || block.body.is_true("ephemeral") },
            )
        };
        let stack = Stack {
            id: dir.into(),
            dir: dir.into(),
            backend: Backend { kind, settings: settings.to_json().unwrap_or_default(), place },
            location,
            owners: Vec::new(),
            outputs,
            variables: module.variables.iter().map(variable).collect(),
            references: seen.references,
            modules: seen.modules,
            code_files: seen.code_files,
            var_files: assignments.files,
            inputs: seen.inputs,
            credentials: seen.credentials,
            needs_providers: seen.needs_providers,
            has_unscanned_modules: seen.has_unscanned_modules,
        };
        Candidate { stack, is_stack, findings: seen.findings }
    }

    /// Where a file that the code needs can be read.
    pub(super) fn locate(&self, file: &str) -> Option<PathBuf> {
        let is_private = || self.private_files.iter().any(|private| relative::is_within(file, private));
        let own = Some(self.root.join(file)).filter(|path| path.is_file());
        own.or_else(|| is_private().then(|| self.real_root.join(file)).filter(|path| path.is_file()))
    }

    pub(super) fn private_files_in(&self, dir: &str) -> impl Iterator<Item = String> {
        let files = self.private_files.iter().filter(move |file| relative::parent(file) == dir);
        files.map(|file| relative::name(file).to_owned())
    }
}

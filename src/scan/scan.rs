//! From a tree of files to an estate: load every folder, evaluate those that nothing calls, then link them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::candidate::Candidate;
use super::catalog::Catalog;
use super::discover::Walk;
use super::variants::Folder;
use super::{StackGraph, graph, link, sparse};
use crate::config::{self, Config};
use crate::files::relative;
use crate::finding::{Code, Finding, Result};
use crate::git::{CodeOwners, Repo};

/// Room for the evaluator's deepest recursion. Only the pages that are touched take up memory.
const THREAD_STACK: usize = 256 << 20;
/// Left to itself, rayon makes a few large jobs, and one thread then finishes the last of them alone.
pub(super) const FOLDERS_PER_JOB: usize = 16;
/// A workspace that is found through a reference may have references that find more.
const MOST_WORKSPACE_ROUNDS: usize = 32;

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
    /// Whether to record each stack's flows, which only a rehearsal needs.
    pub traces_flows: bool,
    pub jobs: usize,
}

/// A repository that is scanned: the root's own, or a further one from the settings.
pub struct Home<'a> {
    pub name: Option<&'a str>,
    /// Counted from the root.
    pub folder: String,
    pub config: &'a Config,
    owners: CodeOwners,
    /// The top of its checkout, and the root, as absolute paths.
    top: String,
    root: String,
}

impl Home<'_> {
    /// The id of a folder that is counted from this repository.
    pub fn id_of(&self, folder: &str) -> String {
        self.name.map_or(folder.into(), |name| format!("{name}:{folder}"))
    }

    pub fn owners_of(&self, file: &str) -> impl Iterator<Item = &String> + use<'_> {
        self.owners.of(&relative::between(&self.top, &relative::join(&self.root, file)))
    }
}

impl<'a> Scanner<'a> {
    pub fn scan(&self) -> Result<StackGraph> {
        let mut others = Vec::new();
        for (name, path) in &self.config.repositories {
            let Some(folder) =
                self.real_root.join(relative::as_typed(path)).canonicalize().ok().filter(|folder| folder.is_dir())
            else {
                let finding =
                    config::source(".").fault(path.line, format!("the repository {name} is not at {}", path.value));
                return Err(finding
                    .hint("Check it out there, or correct the path. Its readers would be missed without it.")
                    .into());
            };
            let folder = relative::of(self.real_root, &folder);
            others.push((name.as_str(), Config::load(self.real_root, &folder)?, folder));
        }
        let others = others.iter().map(|(name, config, folder)| self.home(Some(name), folder, config));
        let homes: Vec<_> = [self.home(None, ".", self.config)].into_iter().chain(others).collect();
        let threads = self.jobs.min(std::thread::available_parallelism().map_or(1, |cores| cores.get()));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(THREAD_STACK).build();
        let pool = pool.map_err(anyhow::Error::from)?;
        // Git is asked while the code is read. Another revision's tree is laid out whole.
        let checkouts = if self.root == self.real_root { &homes[..] } else { &[] };
        let (mut estate, gaps) = std::thread::scope(|scope| {
            let gaps =
                scope.spawn(|| checkouts.iter().map(|home| sparse::Gap::of(self.root, home)).collect::<Vec<_>>());
            (pool.install(|| self.scan_homes(&homes)), gaps.join().expect("asking git does not panic"))
        });
        let sparse: Vec<_> = gaps.iter().flat_map(|gap| gap.findings(&estate)).collect();
        estate.findings.extend(sparse);
        estate.findings.sort_by(|a, b| order(a).cmp(&order(b)));
        estate.findings.dedup();
        Ok(estate)
    }

    fn home<'h>(&self, name: Option<&'h str>, folder: &str, config: &'h Config) -> Home<'h> {
        let real = PathBuf::from(relative::join(&self.real_root.to_string_lossy(), folder));
        let top = Repo::holding(&real).map_or(real, |repo| repo.top().to_owned());
        Home {
            name,
            folder: folder.into(),
            config,
            owners: CodeOwners::load(&top),
            top: top.to_string_lossy().into(),
            root: self.real_root.to_string_lossy().into(),
        }
    }

    fn scan_homes(&self, homes: &[Home]) -> StackGraph {
        let catalog = Catalog::new(self);
        let (mut modules, mut findings) = (Vec::new(), Vec::new());
        for home in homes {
            let elsewhere = homes.iter().map(|other| other.folder.as_str()).collect();
            let found = Walk {
                root: self.root,
                catalog: &catalog,
                home: &home.folder,
                exclude: &home.config.exclude,
                elsewhere,
            }
            .run();
            modules.extend(found.modules.into_iter().map(|module| (home, module)));
            findings.extend(found.findings);
        }
        let callees: HashSet<String> = modules.par_iter().flat_map_iter(|(_, module)| module.local_callees()).collect();
        let called: HashSet<String> = callees.iter().flat_map(|dir| [dir.clone(), catalog.real_name(dir)]).collect();
        let roots = modules.iter().filter(|(_, module)| !called.contains(&module.dir) && !module.code_files.is_empty());
        let roots: Vec<_> = roots.map(|(home, module)| Folder { scanner: self, home, module }).collect();

        let examine = |(at, folder): (usize, &Folder)| {
            folder
                .variants()
                .into_iter()
                .map(|variant| Candidate::examine(&catalog, folder, at, variant))
                .collect::<Vec<_>>()
        };
        let mut candidates: Vec<_> =
            roots.par_iter().with_max_len(FOLDERS_PER_JOB).enumerate().flat_map_iter(examine).collect();
        drop_computed_callees(&mut candidates, &called);
        for round in 0.. {
            let named = link::named_workspaces(&candidates);
            let Some((at, _)) = named.first() else { break };
            if round == MOST_WORKSPACE_ROUNDS {
                findings.push(endless_workspaces(&roots[*at].module.code_files[0]));
                break;
            }
            candidates.par_extend(
                named
                    .par_iter()
                    .map(|(at, name)| Candidate::examine(&catalog, &roots[*at], *at, roots[*at].workspace(name))),
            );
        }

        findings.extend(catalog.faults());
        let habits = catalog.habits();
        drop(roots);
        drop(modules);
        let mut estate = link::link(candidates, homes);
        // From here on one thread is enough, so another can free the syntax trees.
        let trees = catalog.into_trees();
        rayon::spawn(|| drop(trees));
        graph::spread_secrecy(&mut estate);
        findings.append(&mut estate.findings);
        findings.extend(graph::cycles(&estate));
        StackGraph { findings, habits, ..estate }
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

/// A module that a computed `source` chooses shows only once its caller is evaluated. The folders beside it are
/// taken for the other choices, unless it lies among stacks.
fn drop_computed_callees(candidates: &mut Vec<Candidate>, called_by_name: &HashSet<String>) {
    let callers = candidates.iter().map(|it| &it.stack).filter(|stack| stack.needs_variables_early);
    let chosen: HashSet<String> =
        callers.flat_map(|stack| &stack.modules).filter(|dir| !called_by_name.contains(*dir)).cloned().collect();
    let mut libraries: HashSet<&str> = chosen.iter().map(|dir| relative::parent(dir)).collect();
    for sure in candidates.iter().filter(|it| it.has_own_state || it.stack.needs_variables_early) {
        libraries.remove(relative::parent(&sure.stack.dir));
    }
    let is_module = |dir: &str| chosen.contains(dir) || libraries.contains(relative::parent(dir));
    candidates.retain(|it| it.has_own_state || !is_module(&it.stack.dir));
}

fn endless_workspaces(file: &str) -> Finding {
    let message = format!(
        "references lead from workspace to workspace more than {MOST_WORKSPACE_ROUNDS} times, so those of {} are not all seen",
        relative::parent(file)
    );
    Finding::error(Code::LimitExceeded, message).file(file).hint("List them in a `workspaces` rule in tforch.yaml.")
}

fn order(finding: &Finding) -> impl Ord {
    (finding.severity, finding.code, &finding.stack, &finding.file, finding.line, &finding.message)
}

//! All the units of a scan: each `terragrunt.hcl` is evaluated, and those that turn out to be no units are dropped.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::files::ConfigFiles;
use super::reading::Reading;
use super::stack_files::StackFile;
use super::unit::UnitCandidate;
use crate::files::relative;
use crate::finding::{Finding, count, note};
use crate::graph::{Stack, UnitSource};
use crate::scan::candidate::Candidate;
use crate::scan::catalog::Catalog;
use crate::scan::discover::{FOLDERS_PER_JOB, TerragruntFolder};
use crate::scan::listing::{STACK_FILE, UNIT_FILES};
use crate::scan::scanner::Repository;
use crate::scan::trace::Trace;
use crate::scan::variants::Folder;

pub struct Estate {
    pub units: Vec<Candidate>,
    /// The folders whose code only Terragrunt runs: those of units, of their modules, and of templates for units.
    pub folders: HashSet<String>,
    pub findings: Vec<Finding>,
}

impl Estate {
    /// `called` has the folders that some code calls as modules. The units' folders are numbered down from the
    /// largest index, to keep them apart from those of plain stacks.
    pub fn read(catalog: &Catalog, found: &[(&Repository, TerragruntFolder)], called: &HashSet<String>) -> Self {
        let scanner = catalog.scanner;
        let paths = found.iter().flat_map(|(_, it)| it.names.iter().map(|name| relative::join(&it.module.dir, name)));
        let files = ConfigFiles::new(scanner, paths.collect());
        let folders: Vec<_> = found.iter().map(|(repo, it)| Folder { scanner, repo, module: &it.module }).collect();
        let has = |at: usize, name: &str| found[at].1.names.contains(&name);

        let read_stack_file = |at: usize| {
            let (folder, variant) = (&folders[at], folders[at].listed_variants().swap_remove(0));
            let trace = Trace::new(catalog, &variant, folder.module);
            let (files, repo, notes) = (&files, folder.repo, Default::default());
            let reading = Reading { files, trace: &trace, repo, variant: &variant, notes };
            (&folder.module.dir, StackFile::read(&reading, &relative::join(&folder.module.dir, STACK_FILE)))
        };
        let stack_files: Vec<_> = (0..found.len()).filter(|&at| has(at, STACK_FILE)).map(read_stack_file).collect();
        let templates: HashSet<&String> = stack_files.iter().flat_map(|(_, file)| &file.templates).collect();
        let unseen = stack_files.iter().filter(|(dir, _)| !templates.contains(dir));
        let mut findings: Vec<_> = unseen.filter_map(|(_, file)| file.unseen.clone()).collect();

        let read_units = |at: usize| {
            let folder = &folders[at];
            let name = UNIT_FILES.iter().find(|name| has(at, name) && !templates.contains(&folder.module.dir));
            let file = name.and_then(|name| files.load(&relative::join(&folder.module.dir, name)));
            let states = file.iter().flat_map(|file| folder.listed_variants().into_iter().map(move |it| (file, it)));
            let read = |(file, variant)| UnitCandidate::read(catalog, &files, folder, file, usize::MAX - at, variant);
            states.map(read).collect::<Vec<_>>()
        };
        let mut units: Vec<_> =
            (0..found.len()).into_par_iter().with_max_len(FOLDERS_PER_JOB).flat_map_iter(read_units).collect();
        drop_other_configurations(&mut units, called);
        findings.extend(unknown_outputs(&units));

        let (faults, trees) = files.finish();
        rayon::spawn(|| drop(trees));
        findings.extend(faults);
        let stacks = units.iter().map(|unit| &unit.candidate.stack);
        let folders =
            stacks.flat_map(|stack| stack.modules.iter().chain([&stack.dir])).chain(templates).cloned().collect();
        Self { units: units.into_iter().map(|unit| unit.candidate).collect(), folders, findings }
    }
}

/// A `terragrunt.hcl` is no unit if it is only there for others to include or read, or if it lies in a called module.
/// One that a unit depends on is a unit whatever else it is.
fn drop_other_configurations(units: &mut Vec<UnitCandidate>, called: &HashSet<String>) {
    let (mut is_included, mut needed) = (HashMap::<&str, bool>::new(), HashSet::<&str>::new());
    for it in units.iter() {
        let stack = &it.candidate.stack;
        for file in stack.unit.iter().flat_map(|unit| unit.config_files.iter().filter(|file| **file != unit.file)) {
            *is_included.entry(file).or_default() |= it.included.contains(file);
        }
        needed.extend(stack.references.iter().filter_map(|it| it.dependency.as_ref()?.config_file.as_deref()));
    }
    let is_unit = |it: &UnitCandidate| {
        let Stack { dir, unit: Some(unit), .. } = &it.candidate.stack else { return false };
        let has_source = unit.source != UnitSource::Own;
        let is_shared = is_included.get(&*unit.file).is_some_and(|&is_included| is_included || !has_source);
        let is_other = (called.contains(dir) && !has_source) || (is_shared && !it.has_code);
        !is_other || needed.contains(&*unit.file)
    };
    let mut verdicts = units.iter().map(is_unit).collect::<Vec<_>>().into_iter();
    units.retain(|_| verdicts.next() == Some(true));
}

/// One note for all the units, since an estate often takes every module from elsewhere. The addresses are left out,
/// because a URL may carry a token.
fn unknown_outputs(units: &[UnitCandidate]) -> Option<Finding> {
    let is_remote =
        |it: &&UnitCandidate| it.candidate.stack.unit.as_ref().is_some_and(|it| it.source == UnitSource::Remote);
    let mut remote: Vec<_> = units.iter().filter(is_remote).collect();
    remote.sort_by_key(|unit| &unit.candidate.stack.id);
    let first = remote.first()?;
    let whose = if remote.len() == 1 { first.candidate.stack.id.to_string() } else { count(remote.len(), "unit") };
    let finding = note!(
        UnscannedModule,
        "the `source` of {whose} is remote or cannot be worked out, so the outputs are not known"
    )
    .at(&first.source_place)
    .hint("Reads of those outputs are listed, and are checked only by a plan.");
    Some(finding.evidence(remote.iter().filter(|_| remote.len() > 1).map(|unit| unit.candidate.stack.id.to_string())))
}

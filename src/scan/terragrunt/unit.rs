//! One state of a unit: its configuration is evaluated, and then its module with what that gives it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::config::{Config, OWN};
use super::files::{ConfigFile, ConfigFiles};
use super::generated::Generated;
use super::handover::{self, ExtraArguments};
use super::reading::{Notes, Reading};
use super::source::Source;
use crate::files::relative;
use crate::finding::{Place, warning};
use crate::graph::{Input, Unit, UnitSource, is_code_file};
use crate::hcl::{self, Name};
use crate::scan::candidate::Candidate;
use crate::scan::catalog::Catalog;
use crate::scan::given::Given;
use crate::scan::module::Module;
use crate::scan::trace::Trace;
use crate::scan::variants::{Folder, Variant};

pub struct UnitCandidate {
    pub candidate: Candidate,
    /// The files that it includes.
    pub included: BTreeSet<Name>,
    /// The code in its own folder makes or publishes something, and does not only declare variables for others.
    pub has_code: bool,
    /// Where its `source` is written.
    pub source_place: Place,
}

impl UnitCandidate {
    /// The module of `folder` is the code in the unit's own folder, which may be none.
    pub fn read(
        catalog: &Catalog,
        files: &ConfigFiles,
        folder: &Folder,
        file: &Arc<ConfigFile>,
        index: usize,
        variant: Variant,
    ) -> Self {
        let own = folder.module;
        let trace = Trace::new(catalog, &variant, own);
        let reading = Reading { files, trace: &trace, repo: folder.repo, variant: &variant, notes: Default::default() };
        reading.load(&file.name);
        let config = Config::of(&reading, file.clone());
        config.evaluate();
        config.register_bare_paths();

        let (source, mut generated) = (Source::of(&config), Generated::of(&config));
        let sourced = source.folder.as_ref().filter(|dir| **dir != own.dir).map(|dir| catalog.module(dir));
        let is_absent = sourced.as_ref().is_some_and(|module| module.code_files.is_empty());
        if let (UnitSource::Local(dir), true, true) = (&source.kind, is_absent, generated.files.is_empty()) {
            let finding = warning!(UnscannedModule, "the source of {} is {dir}, where there is no code", variant.id);
            reading
                .report(finding.hint("Check its `source`, or check out the submodule that holds it."), &source.place);
            generated.has_unread_code = true;
        }
        let is_module_read = source.folder.is_some() && (!is_absent || !generated.has_unread_code);
        let has_unread_code = generated.has_unread_code || reading.notes.borrow().has_unread_config;
        let (state, extra) = (handover::remote_state(&config), ExtraArguments::of(&config));
        let mut given = Given::new(config.scope(OWN).top(), &own.dir);
        let composed = compose(&trace, own, sourced.as_deref(), generated, &mut given);
        let module = composed.as_ref().or(sourced.as_deref()).unwrap_or(own);

        let inputs = config.merged("inputs");
        let may_have_other_code = has_unread_code || !is_module_read || source.kind == UnitSource::Remote;
        given.inputs = handover::variables(&config, &inputs, module, may_have_other_code);
        let other_origins = handover::other_origins(&config);
        let (has_hooks, has_encryption) = (handover::note_hooks(&config), state.has_encryption);
        given.backend = state.backend;
        given.may_have_unseen_backend = has_unread_code || !is_module_read;
        given.runs_in_cache = source.kind != UnitSource::Own;
        extra.add_to(&mut given);
        let Notes { config_files, included, variables, has_outside_values, .. } = reading.notes.take();
        (given.seen, given.is_spent) = (trace.seen.take(), trace.budget.is_spent());

        let mut candidate = Candidate::read_given(catalog, &Folder { module, ..*folder }, index, variant, Some(given));
        (candidate.is_stack, candidate.has_own_state) = (true, true);
        let stack = &mut candidate.stack;
        stack.code_files.extend(config_files.iter().cloned());
        stack.modules.extend(sourced.iter().map(|module| module.dir.clone()));
        stack.module_versions.extend(source.version.map(|version| ("terraform.source".into(), version)));
        if let Some(sourced) = &sourced {
            let copied: Vec<_> = stack.inputs.iter().filter_map(|it| beside_unit(it, &sourced.dir, &own.dir)).collect();
            stack.inputs.extend(copied);
        }
        stack.has_encryption |= has_encryption;
        stack.has_unscanned_modules |= !is_module_read || source.kind == UnitSource::Remote;
        stack.needs_providers |= may_have_other_code;
        stack.has_resources |= may_have_other_code;
        stack.unit = Some(Box::new(Unit {
            file: file.name.clone(),
            config_files,
            source: source.kind,
            inputs,
            other_origins,
            is_module_read,
            has_unread_code,
            has_outside_values,
            has_hooks,
            environment_variables: variables,
        }));
        let has_resources = own.others.iter().any(|block| &*block.kind == "resource");
        let has_code = has_resources || !own.calls.is_empty() || !own.outputs.is_empty();
        Self { candidate, included, has_code, source_place: source.place }
    }
}

/// The root module as Terragrunt lays it out: the source, the unit's own files over that, and then the generated ones.
/// Nothing if it is one folder's code as it stands.
fn compose(
    trace: &Trace,
    own: &Module,
    sourced: Option<&Module>,
    generated: Generated,
    given: &mut Given,
) -> Option<Module> {
    let base = sourced.unwrap_or(own);
    let mut files = Vec::new();
    // A file that cannot be read has been reported with its folder.
    for file in own.code_files.iter().filter(|_| sourced.is_some()) {
        let body = hcl::read_file(&trace.scanner.root.join(&**file), file).unwrap_or_default();
        trace.seen.borrow_mut().code_files.insert(file.clone());
        files.push((Name::from(relative::name(file)), body));
    }
    let exists = |name: &str| {
        let has = |module: &Module| module.code_files.iter().any(|file| relative::name(file) == name);
        [base, own].iter().any(|module| has(module) || module.other_entries.iter().any(|entry| entry == name))
    };
    for file in generated.files.into_iter().filter(|file| !(file.yields && exists(&file.name))) {
        if is_code_file(&file.name) {
            files.retain(|(name, _)| *name != file.name);
            files.push((file.name, file.body));
        } else {
            given.generated_values.insert(file.name.to_string(), file.body);
        }
    }
    given.files_beside = trace.scanner.files_beside(own);
    (!files.is_empty()).then(|| base.with_files(files))
}

/// A file that the module names in its own folder may be one that Terragrunt has copied there from the unit's.
fn beside_unit(input: &Input, source: &str, unit: &str) -> Option<Input> {
    let rest = input.start.strip_prefix(source)?.strip_prefix('/')?;
    let start = if unit == "." { rest.into() } else { format!("{unit}/{rest}") };
    Some(Input { start, ..input.clone() })
}

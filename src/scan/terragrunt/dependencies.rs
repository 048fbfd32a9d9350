//! `dependency` and `dependencies` blocks, as references.

use std::collections::BTreeSet;

use super::config::{Config, Scope, Symbol, object_of};
use super::merging::{self, Strategy};
use super::reading::setting;
use crate::files::relative;
use crate::finding::{Place, error, warning};
use crate::graph::{Dependency, Reference, Target};
use crate::hcl::{Block, Name, Value};
use crate::scan::listing::{GENERATED_UNITS, STACK_FILE, UNIT_FILES};

impl Config<'_> {
    /// What `dependency` is in the code.
    pub fn dependencies(&self) -> Value {
        let blocks = self.merged_scopes().flat_map(|scope| scope.file().blocks("dependency"));
        Value::map(blocks.filter_map(|block| Some((block.label(0).into(), self.dependency(block.label(0))?))))
    }

    /// Registers the dependency with this label, and gives the object that the code sees.
    pub fn dependency(&self, label: &str) -> Option<Value> {
        let mut blocks = self.merged_scopes().filter_map(|scope| block_in(scope, label));
        // One in a file that is not merged can still be reached through `expose`.
        let unmerged = || (0..self.parts.len()).find_map(|part| block_in(self.scope(part), label));
        let (scope, block) = blocks.next().or_else(unmerged)?;
        Some(self.once(Symbol::Dependency(label.into()), &block.place, || {
            let mut settings = object_of(&mut scope.evaluator(&block.place), &block.body);
            for (scope, block) in blocks.filter(|(scope, _)| scope.own().strategy == Strategy::Deep) {
                let mut evaluator = scope.evaluator(&block.place);
                let lower = object_of(&mut evaluator, &block.body);
                settings = merging::deep(&evaluator, &lower, &without_empty_path(&settings));
            }
            let outputs = self.register(format!("dependency.{label}").into(), &settings, &block.place);
            let inputs = Value::unknown("the inputs of another unit are not followed", Some(block.place.clone()));
            merging::shallow(&settings, &Value::map([("outputs".into(), outputs), ("inputs".into(), inputs)]))
        }))
    }

    /// Registers the paths of `dependencies` blocks, which only give an order.
    pub fn register_bare_paths(&self) {
        for scope in self.merged_scopes() {
            let (Some(place), Some(paths)) =
                (scope.place_of("dependencies"), setting(&scope.field("dependencies"), "paths"))
            else {
                continue;
            };
            let (elements, is_exact) = scope.evaluator(place).elements(&paths);
            for (_, path) in elements {
                let enabled = if is_exact { Value::Null } else { Value::unknown("the list is not wholly known", None) };
                let settings = [("config_path", path), ("skip_outputs", Value::Bool(true)), ("enabled", enabled)];
                self.register("dependencies".into(), &Value::map(settings.map(|(name, it)| (name.into(), it))), place);
            }
        }
    }

    fn register(&self, name: Name, settings: &Value, place: &Place) -> Value {
        let flag = |name: &str, absent: bool| setting(settings, name).map_or(Some(absent), |value| value.as_bool());
        let enabled = flag("enabled", true);
        let reads_state = enabled != Some(false) && flag("skip_outputs", false) != Some(true);
        let strategy = setting(settings, "mock_outputs_merge_strategy_with_state");
        let is_shallow = |strategy: &Value| matches!(strategy.as_text().as_deref(), Some("no_merge" | "shallow"));
        let merges_deeply = strategy.as_ref().is_some_and(|strategy| !is_shallow(strategy));
        let merges_mocks = strategy.map_or(flag("mock_outputs_merge_with_state", false) != Some(false), |strategy| {
            strategy.as_text().as_deref() != Some("no_merge")
        });
        let mocks = setting(settings, "mock_outputs").unwrap_or(Value::Null);
        let commands = setting(settings, "mock_outputs_allowed_terraform_commands").filter(Value::is_known);
        let commands = commands.as_ref().and_then(Value::as_sequence).unwrap_or_default();
        let may_be_applied = commands.is_empty() || commands.contains(&Value::text("apply"));
        let fallbacks = if merges_mocks || may_be_applied || !reads_state { mocks.clone() } else { Value::Null };

        let path = setting(settings, "config_path").unwrap_or_else(|| Value::failure("it has no `config_path`", None));
        let (config_file, is_missing, doubt) = match self.config_named(&path, place) {
            Named::File(file) => (Some(file), false, None),
            Named::Nothing(file) => (Some(file), true, None),
            Named::Unknown(doubt) => (None, false, Some(doubt)),
        };
        if let (Some(file), true, None | Some(true)) = (&config_file, is_missing, enabled) {
            let (id, folder) = (&self.reading.variant.id, relative::parent(file));
            let finding = match enabled {
                Some(_) => error!(MissingUnit, "{id} depends on {folder}, where there is no unit"),
                None => warning!(MissingUnit, "{id} may depend on {folder}, where there is no unit"),
            };
            let hint = "Correct the path, which starts at the unit's folder also in an included file, or remove the dependency.";
            self.reading.report(finding.address(&name).hint(hint), place);
        }
        // Until its unit is found, the state may be anywhere.
        let anywhere = doubt.unwrap_or_else(|| Value::unknown("it is the state of another unit", Some(place.clone())));
        let location = self.reading.trace.locate(&anywhere, &Value::Null, &Value::Null, Some(place));
        let reference = Reference {
            name,
            place: place.clone(),
            dependency: Some(Box::new(Dependency { config_file, reads_state, mocks, merges_mocks, merges_deeply })),
            location,
            arguments: None,
            in_any_workspace: None,
            dormant: enabled == Some(false),
            is_phantom: is_missing || (enabled == Some(false) && !path.is_known()),
            reads: BTreeSet::new(),
            escape: None,
            target: Target::Unknown,
        };
        self.reading.trace.add_reference(reference, fallbacks)
    }

    fn config_named(&self, path: &Value, place: &Place) -> Named {
        let (reading, files) = (self.reading, self.reading.files);
        let unknown = |reason: &str| Value::unknown(reason, Some(place.clone()));
        let Some(text) = path.as_text() else {
            return Named::Unknown(Value::unknown_from(std::slice::from_ref(path), || unknown("the path is no text")));
        };
        let path = reading.resolve(&self.dir, &text);
        match files.config_at(&path) {
            Some(file) if files.was_found(&file) => Named::File(file),
            Some(file) => {
                let folder = reading.trace.catalog.real_name(relative::parent(&file));
                Named::File(relative::join(&folder, relative::name(&file)))
            }
            None if files.was_found(&relative::join(&path, STACK_FILE)) || path.contains(GENERATED_UNITS) => {
                Named::Unknown(unknown(&format!("it names what a {STACK_FILE} generates")))
            }
            None => {
                let is_file = UNIT_FILES.contains(&relative::name(&path));
                let file = if is_file { path } else { relative::join(&path, UNIT_FILES[1]) };
                // Another repository need not be checked out.
                if reading.is_in_checkout(&file) { Named::Nothing(file) } else { Named::File(file) }
            }
        }
    }
}

/// What a `config_path` leads to.
enum Named {
    File(String),
    /// The file that would have to be there.
    Nothing(String),
    Unknown(Value),
}

fn block_in<'a>(scope: Scope<'a>, label: &str) -> Option<(Scope<'a>, &'a Block)> {
    Some((scope, scope.file().blocks("dependency").rfind(|block| block.label(0) == label)?))
}

/// In a deep merge, an empty `config_path` leaves the included one as it is.
fn without_empty_path(settings: &Value) -> Value {
    let entries = settings.as_map().into_iter().flatten().map(|(name, value)| (name.clone(), value.clone()));
    Value::map(entries.filter(|(name, value)| &**name != "config_path" || *value != Value::text("")))
}

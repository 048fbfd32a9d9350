//! What a unit's configuration hands to the engine: variables, a backend, extra arguments and hooks.

use std::collections::BTreeSet;

use super::config::{Config, OWN};
use super::files::Entry;
use super::reading::setting;
use crate::hcl::{Block, Body, Guard, Name, Origin, Piece, Value};
use crate::scan::bodies::Arguments;
use crate::scan::given::{Given, GivenBackend};
use crate::scan::module::Module;

/// The values that `inputs` gives to the module's variables.
pub fn variables(config: &Config, inputs: &Value, module: &Module, may_have_other_code: bool) -> Arguments {
    let (scope, place) = (config.scope(OWN), config.place_of("inputs"));
    let evaluator = scope.evaluator(&place);
    if may_have_other_code {
        let call = Block { kind: "module".into(), labels: Vec::new(), body: Body::default(), place: place.clone() };
        config.reading.trace.mention_argument(&call, "", "", inputs);
    }
    // Whole outputs in a variable are followed into the module. As the inputs themselves, they have no names to go by.
    if may_have_other_code || inputs.as_map().is_none() {
        evaluator.escape(inputs);
    }
    let value = |name: &Name| match inputs {
        Value::Map(_) | Value::Null | Value::Unknown(_) => setting(inputs, name),
        _ => Some(evaluator.select(inputs, &Value::Text(name.clone()), Guard::IfPresent)).filter(|it| !it.fails()),
    };
    let names = module.variables.iter().filter_map(|variable| variable.labels.first());
    names.filter_map(|name| Some((name.clone(), value(name)?))).collect()
}

/// The outputs that reach anything but `inputs`.
pub fn other_origins(config: &Config) -> BTreeSet<Origin> {
    let (scope, mut origins) = (config.scope(OWN), BTreeSet::new());
    let names: BTreeSet<_> = config.merged_scopes().flat_map(|scope| scope.field_names()).collect();
    for name in names.into_iter().filter(|name| &***name != "inputs") {
        let value = config.merged(name);
        scope.evaluator(&config.place_of(name)).escape(&value);
        value.visit_unknowns(&mut |unknown| origins.extend(unknown.origins.iter().cloned()));
    }
    origins
}

pub struct RemoteState {
    pub backend: Option<GivenBackend>,
    pub has_encryption: bool,
}

pub fn remote_state(config: &Config) -> RemoteState {
    let state = config.merged("remote_state");
    let backend = setting(&state, "backend").map(|kind| GivenBackend {
        kind,
        settings: setting(&state, "config").unwrap_or(Value::map([])),
        is_generated: setting(&state, "generate").is_some(),
        place: config.place_of("remote_state"),
    });
    RemoteState { backend, has_encryption: setting(&state, "encryption").is_some() }
}

/// Notes the scripts that hooks run, and tells whether there is any hook.
pub fn note_hooks(config: &Config) -> bool {
    let terraform = config.merged("terraform");
    let kinds = ["before_hook", "after_hook", "error_hook"].map(|kind| setting(&terraform, kind));
    for hook in kinds.iter().flatten().flat_map(Value::children) {
        let words = setting(hook, "execute").unwrap_or(Value::Null);
        config.reading.note_program(&config.dir, words.as_sequence().unwrap_or_default());
    }
    kinds.iter().any(Option::is_some)
}

/// What `extra_arguments` adds to a plan.
#[derive(Default)]
pub struct ExtraArguments {
    var_files: Vec<String>,
    vars: Arguments,
    environment: Arguments,
}

impl ExtraArguments {
    pub fn of(config: &Config) -> Self {
        let blocks = setting(&config.merged("terraform"), "extra_arguments").unwrap_or(Value::Null);
        let mut extra = Self::default();
        for block in blocks.children() {
            let list = |name: &str| match setting(block, name) {
                Some(Value::List(items) | Value::Set(items)) => items.to_vec(),
                other => other.into_iter().collect(),
            };
            let may_plan = |command: &Value| command.as_text().is_none_or(|it| matches!(&*it, "plan" | "apply"));
            if !list("commands").iter().any(may_plan) {
                continue;
            }
            let mut files = Vec::new();
            let mut words = list("arguments").into_iter();
            while let Some(word) = words.next() {
                let mut value_of = |flag: &str| match word == Value::text(flag) {
                    true => words.next(),
                    false => after(&word, &format!("{flag}=")),
                };
                files.extend(value_of("-var-file"));
                extra.vars.extend(value_of("-var").as_ref().and_then(assignment));
            }
            for file in files.iter().chain(&list("required_var_files")).chain(&list("optional_var_files")) {
                extra.add_var_file(config, file);
            }
            extra
                .environment
                .extend(setting(block, "env_vars").and_then(|it| it.as_map().cloned()).unwrap_or_default());
        }
        extra
    }

    fn add_var_file(&mut self, config: &Config, path: &Value) {
        let reading = config.reading;
        reading.note_path(&config.dir, path);
        let file = path.as_text().map(|path| reading.resolve(&config.dir, &path));
        self.var_files.extend(file.filter(|it| reading.is_in_checkout(it) && reading.files.entry(it) == Entry::File));
    }

    pub fn add_to(self, given: &mut Given) {
        let variable = |(name, value): (&Name, &Value)| Some((name.strip_prefix("TF_VAR_")?.into(), value.clone()));
        given.inputs.extend(self.environment.iter().filter_map(variable));
        given.workspace = self.environment.get("TF_WORKSPACE").cloned();
        (given.var_files, given.vars) = (self.var_files, self.vars);
    }
}

/// The rest of a text, which may have gaps, that begins with `prefix`.
fn after(text: &Value, prefix: &str) -> Option<Value> {
    let mut pieces = text.pieces();
    let Some(Piece::Text(start)) = pieces.first_mut() else { return None };
    *start = start.strip_prefix(prefix)?.into();
    Some(Value::concatenate(pieces))
}

/// `NAME=VALUE`.
fn assignment(text: &Value) -> Option<(Name, Value)> {
    let Some(Piece::Text(start)) = text.pieces().into_iter().next() else { return None };
    let (name, _) = start.split_once('=')?;
    Some((name.into(), after(text, &format!("{name}="))?))
}
